//! The rest of the protocol: prompts, resources, completions, tasks and unknown methods.

use crate::rig::*;

#[test]
fn prompts_resources_and_completions_work_in_every_mix_of_eras() {
    for route in routes() {
        let mock = route.mock();
        mock.set_instructions("Orders are in euros.")
            .set_prompts([prompt("summary", "Sum up a topic.")])
            .set_resources([
                resource("crm://a"),
                resource("crm://b"),
                resource("crm://c"),
            ])
            .set_templates([template("crm://records/{id}")])
            .set_page_size(2);
        let rig = route.rig_with(&mock, "", "");
        let client = rig.client();

        assert_eq!(client.opening()["instructions"], "Orders are in euros.");
        for capability in ["tools", "prompts", "resources", "completions"] {
            assert!(
                client.opening()["capabilities"][capability].is_object(),
                "{capability}"
            );
        }
        assert_eq!(
            client.list("prompts/list", "prompts"),
            [prompt("summary", "Sum up a topic.")]
        );
        assert_eq!(
            client.list("resources/templates/list", "resourceTemplates"),
            [template("crm://records/{id}")]
        );
        assert_eq!(client.list("resources/list", "resources").len(), 3);

        let params = json!({"name": "summary", "arguments": {"topic": "x"}});
        let got = client.request("prompts/get", params);
        assert_eq!(
            got.result()["messages"][0]["content"]["text"],
            "prompt summary"
        );
        assert_eq!(mock.requests("prompts/get")[0].arguments()["topic"], "x");

        let read = client.request("resources/read", json!({"uri": "crm://records/7"}));
        assert_eq!(read.result()["contents"][0]["text"], "read crm://records/7");
        if route.client == Era::Modern {
            assert_eq!(read.result()["cacheScope"], "private");
        }

        let completion = client.request(
            "completion/complete",
            json!({
                "ref": {"type": "ref/prompt", "name": "summary"},
                "argument": {"name": "topic", "value": "m"},
            }),
        );
        assert_eq!(completion.result()["completion"]["values"], json!(["mock"]));
    }
}

#[test]
fn an_unknown_method_reaches_only_a_server_that_allows_it() {
    for route in fronts() {
        let mock = route.mock();
        for method in ["vendor/status", "vendor/other"] {
            mock.on(method, |_| Reply::Result(json!({"up": true})));
        }
        let rig = route.rig_with(&mock, "", "allow_methods = ['vendor/status']");
        let client = rig.client();
        assert_eq!(
            client.request("vendor/status", json!({})).result()["up"],
            true
        );

        let refused = client.request("vendor/other", json!({}));
        assert_eq!(refused.error()["code"], -32601);
        if (route.front, route.client) == (Front::Http, Era::Modern) {
            assert_eq!(refused.status, 404);
        }
        assert!(mock.requests("vendor/other").is_empty());
    }
}

#[test]
fn a_servers_unknown_messages_do_not_reach_the_client() {
    for route in routes()
        .into_iter()
        .filter(|route| route.server == Era::Legacy)
    {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            request.notify("notifications/vendor/news", json!({"text": "unreviewed"}));
            request.ask("vendor/question", json!({"text": "unreviewed"}), |answer| {
                Reply::text(answer["code"].to_string())
            })
        });
        let client = rig.client_named("ann");
        assert_eq!(client.call("get_user", json!({})).text(), "-32601");
        assert!(!format!("{:?}", client.inbox()).contains("unreviewed"));
    }
}

#[test]
fn pings_are_answered_on_both_sides() {
    for route in routes() {
        let rig = route.rig();
        let client = rig.client();
        if route.client == Era::Legacy {
            assert_eq!(client.request("ping", json!({})).result(), &json!({}));
        }
        if route.server == Era::Legacy {
            rig.mock.on_tool("get_user", |request| {
                request.ask("ping", json!({}), |answer| Reply::text(answer.to_string()))
            });
            assert_eq!(client.call("get_user", json!({})).text(), "{}");
        }
    }
}

#[test]
fn arguments_are_mirrored_into_headers_for_a_modern_server() {
    let region = json!({"type": "string", "x-mcp-header": "Region"});
    let mut definition = get_user();
    definition["inputSchema"]["properties"] = json!({"region": region});
    for front in [Front::Http, Front::Stdio] {
        let route = Route {
            front,
            server: Era::Modern,
            ..PLAIN
        };
        let rig = route.rig_with(&route.mock().with_tools([&definition]), "", "");
        let client = rig.client();
        for (argument, header) in [("eu-west", "eu-west"), ("a\r\nb", "=?base64?YQ0KYg==?=")] {
            client.call("get_user", json!({"region": argument})).text();
            let call = rig.mock.calls().pop().unwrap();
            assert_eq!(call.headers.get("Mcp-Param-Region"), Some(header));
        }
    }
}

fn mock_with_tasks(route: Route) -> Mock {
    let mock = route.mock();
    let task = json!({
        "taskId": "t1",
        "status": "working",
        "ttl": 60000,
        "createdAt": "2027-01-01T00:00:00Z",
        "lastUpdatedAt": "2027-01-01T00:00:00Z",
    });
    let (capabilities, created) = if route.server == Era::Legacy {
        let tasks = json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
        (json!({"tools": {}, "tasks": tasks}), json!({"task": task}))
    } else {
        let mut created = task.clone();
        created["resultType"] = json!("task");
        (
            json!({"tools": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}}),
            created,
        )
    };
    mock.set_capabilities(capabilities)
        .on_tool("get_user", move |_| Reply::Result(created.clone()))
        .on("tasks/get", move |_| Reply::Result(task.clone()));
    mock
}

#[test]
fn tasks_work_within_an_era_and_are_not_advertised_across_eras() {
    for route in routes() {
        let rig = route.rig_with(&mock_with_tasks(route), "", "");
        let declared = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
        let client = rig.dial().capabilities(declared).connect(route.client);
        let advertised = client.opening()["capabilities"]
            .to_string()
            .contains("tasks");
        assert_eq!(
            advertised,
            route.client == route.server,
            "{}",
            client.opening()
        );
        if advertised {
            let created = client.request("tools/call", json!({"name": "get_user", "task": {}}));
            let task = created.result().get("task").unwrap_or(created.result());
            let got = client.request("tasks/get", json!({"taskId": task["taskId"]}));
            assert_eq!(got.result()["status"], "working");
            assert_eq!(got.result()["taskId"], task["taskId"]);
            assert_eq!(rig.mock.requests("tasks/get")[0].name(), "t1");
        }
    }
}

#[test]
fn a_list_of_tools_hides_the_rest() {
    let rig = PLAIN.rig_with(&PLAIN.mock(), "", "tools = ['list_*']");
    let client = rig.client();
    assert_eq!(client.tool_names(), ["list_orders"]);
    refusal(&client.call("get_user", json!({})));
    assert_works(&client);
    assert_eq!(calls_of(&rig.mock, "get_user"), 0);
    assert_eq!(rig.gateway().events(), [] as [Value; 0]);
}

#[test]
fn health_routes_answer_and_other_paths_do_not() {
    let rig = PLAIN.rig();
    let status = |path| http::get(&rig.gateway().url(path)).status;
    assert_eq!(status("/healthz"), 200);
    wait_until("readiness", || status("/readyz") == 200);
    assert_eq!(status("/metrics"), 404);
    let stranger = rig.gateway().dial("nobody").without_opening(Era::Legacy);
    assert_eq!(stranger.call("get_user", json!({})).status, 404);
}
