//! The merged endpoint: names, and routing everything to its owner.

use crate::rig::*;

struct Pair {
    project: Project,
    crm: Mock,
    shop: Mock,
}

/// An HTTP server of the handshake era and a modern stdio one, with the same names on both.
fn pair(shop_settings: &str) -> Pair {
    let crm = Mock::start(Transport::HttpJson, Era::Legacy);
    let shop = Mock::start(Transport::Stdio, Era::Modern);
    for (name, mock) in [("crm", &crm), ("shop", &shop)] {
        mock.set_tools([get_user()])
            .set_instructions(&format!("All about {}.", name.to_uppercase()))
            .set_prompts([prompt("summary", "Sum up.")])
            .set_resources([resource(&format!("notes://{name}"))])
            .set_templates([template(&format!("records://{name}/{{id}}"))]);
    }
    let project = Project::new();
    project
        .add("crm", &crm)
        .add_with("shop", &shop, shop_settings)
        .pin();
    Pair { project, crm, shop }
}

impl Pair {
    fn each_client(&self, test: impl Fn(&Client)) {
        let gateway = self.project.serve();
        for era in Era::ALL {
            for dial in [gateway.dial(""), self.project.dial_stdio("")] {
                println!("{era:?}");
                test(&dial.answering(answers_as("ann")).connect(era));
            }
        }
    }

    /// Sends a request, and returns what `shop` received once it is clear that `crm` did not.
    #[track_caller]
    fn sent_to_shop(&self, client: &Client, method: &str, params: Value) -> Received {
        self.crm.clear();
        self.shop.clear();
        client.request(method, params).result();
        assert!(
            self.crm.requests(method).is_empty(),
            "{method} reached the wrong server"
        );
        self.shop
            .requests(method)
            .pop()
            .expect("a request at its owner")
    }
}

#[test]
fn tools_and_prompts_are_prefixed_and_routed() {
    let pair = pair("");
    pair.each_client(|client| {
        let tools = client.tools();
        assert_eq!(
            tools,
            ["crm", "shop"].map(|s| tool(&format!("{s}__get_user"), "Look up a user."))
        );
        let prompts = client.list("prompts/list", "prompts");
        assert_eq!(
            prompts,
            [
                prompt("crm__summary", "Sum up."),
                prompt("shop__summary", "Sum up.")
            ]
        );

        let call = pair.sent_to_shop(client, "tools/call", json!({"name": "shop__get_user"}));
        assert_eq!(call.name(), "get_user");
        let get = pair.sent_to_shop(client, "prompts/get", json!({"name": "shop__summary"}));
        assert_eq!(get.name(), "summary");
        assert_eq!(
            client.call("crm__get_user", json!({})).text(),
            "called get_user"
        );
        for name in ["get_user", "crm__", "crm__never_listed", "nobody__get_user"] {
            client.call(name, json!({})).error();
        }
        assert_eq!((pair.crm.calls().len(), pair.shop.calls().len()), (1, 0));
    });
}

#[test]
fn resources_and_completions_go_to_their_owner_alone() {
    let pair = pair("");
    pair.each_client(|client| {
        // Read before any list, as a client that remembers a URI does.
        for uri in ["notes://shop", "records://shop/7"] {
            assert_eq!(
                pair.sent_to_shop(client, "resources/read", json!({"uri": uri}))
                    .name(),
                uri
            );
        }
        wait_until("both servers to have started", || {
            client.list("resources/list", "resources").len() == 2
        });
        assert_eq!(
            client
                .list("resources/templates/list", "resourceTemplates")
                .len(),
            2
        );

        for (key, kind, merged, own) in [
            ("name", "ref/prompt", "shop__summary", "summary"),
            (
                "uri",
                "ref/resource",
                "records://shop/{id}",
                "records://shop/{id}",
            ),
        ] {
            let argument = json!({"name": "topic", "value": ""});
            let params = json!({"ref": {"type": kind, key: merged}, "argument": argument});
            let sent = pair.sent_to_shop(client, "completion/complete", params);
            assert_eq!(sent.params()["ref"][key], own);
        }
    });
}

#[test]
fn a_link_in_a_result_can_be_read() {
    let pair = pair("");
    pair.shop.on_tool("get_user", |_| {
        let link = json!({"type": "resource_link", "uri": "made://just-now", "name": "report"});
        Reply::Result(json!({"content": [link]}))
    });
    pair.each_client(|client| {
        let reply = client.call("shop__get_user", json!({}));
        let uri = &reply.result()["content"][0]["uri"];
        pair.sent_to_shop(client, "resources/read", json!({"uri": uri}));
    });
}

#[test]
fn a_continuation_returns_to_the_server_that_asked() {
    let pair = pair("");
    for mock in [&pair.crm, &pair.shop] {
        mock.on_tool("get_user", |request| {
            request.ask("elicitation/create", elicitation("Who?"), |answer| {
                Reply::text(format!("{:?} {}", request.era(), answer["content"]["name"]))
            })
        });
    }
    pair.each_client(|client| {
        assert_eq!(
            client.call("crm__get_user", json!({})).text(),
            r#"Legacy "ann""#
        );
        assert_eq!(
            client.call("shop__get_user", json!({})).text(),
            r#"Modern "ann""#
        );
        let questions = client.heard("elicitation/create");
        let shown: Vec<_> = questions.iter().map(|q| &q.params()["message"]).collect();
        assert_eq!(shown, ["[crm] Who?", "[shop] Who?"]);
    });
}

#[test]
fn drift_in_one_server_leaves_the_same_name_on_another() {
    let pair = pair("");
    let client = pair.project.stdio("", Era::Modern);
    client.listen(&[]);
    client.call("shop__get_user", json!({})).text();
    pair.shop
        .set_tools([tool("get_user", "Changed.")])
        .announce("tools");
    client.wait_for(TOOLS_CHANGED, 1);
    assert_eq!(client.tool_names(), ["crm__get_user"]);
    assert_eq!(
        client.call("shop__get_user", json!({})).reason(),
        "tool_poisoned"
    );
}

#[test]
fn servers_and_tools_can_be_aliased() {
    for (settings, name) in [
        ("alias = 's'", "s__get_user"),
        ("aliases = { get_user = 'buyer' }", "buyer"),
    ] {
        let pair = pair(settings);
        let client = pair.project.stdio("", Era::Legacy);
        assert!(client.tool_names().contains(&name.to_owned()));
        assert_eq!(
            pair.sent_to_shop(&client, "tools/call", json!({"name": name}))
                .name(),
            "get_user"
        );
    }
}

#[test]
fn case_both_servers_instructions_are_served_and_labelled() {
    pair("").each_client(|client| {
        let text = client.opening()["instructions"].as_str().unwrap();
        let places =
            ["crm", "All about CRM.", "shop", "All about SHOP."].map(|part| text.rfind(part));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    });
}

#[test]
fn case_long_dotted_and_colliding_names_get_stable_short_ones() {
    let long = "get_the_quarterly_revenue_report_for_every_region_and_";
    let names = [
        format!("{long}product"),
        format!("{long}customer"),
        "read.notes".into(),
        "read/notes".into(),
        "read_notes".into(),
        "b__get_item".into(),
    ];
    let a = Mock::http().with_tools(names.iter().map(|name| tool(name, "Look it up.")));
    // `a` with `b__get_item` and `a__b` with `get_item` would both be `a__b__get_item`.
    let b = Mock::http().with_tools([tool("get_item", "Look it up.")]);
    let project = Project::new();
    project.add("a", &a).add("a__b", &b).pin();

    let client = project.stdio("", Era::Modern);
    let merged = client.tool_names();
    let mut reached: Vec<_> = merged
        .iter()
        .map(|name| client.call(name, json!({})).text())
        .collect();
    reached.sort();
    reached.dedup();
    assert_eq!(reached.len(), 7, "{merged:?}");
    for name in &merged {
        let plain = name
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
        assert!(plain && name.len() <= 40, "{name}");
    }

    a.set_tools(names.iter().rev().map(|name| tool(name, "Look it up.")));
    let lists = [(); 2].map(|()| {
        project
            .stdio("", Era::Modern)
            .request("tools/list", json!({}))
    });
    assert_eq!(lists[0].raw, lists[1].raw);
    assert_eq!(project.stdio("", Era::Legacy).tool_names(), merged);
}

#[test]
fn a_remembered_address_is_read_from_a_server_that_starts_slowly() {
    let pair = pair("");
    // Longer than a merged list waits.
    pair.shop.on("server/discover", |_| {
        std::thread::sleep(std::time::Duration::from_millis(2500));
        Reply::Default
    });
    let client = pair.project.stdio("", Era::Modern);
    pair.sent_to_shop(&client, "resources/read", json!({"uri": "notes://shop"}));
}
