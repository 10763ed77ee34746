//! What flows from server to client, across eras: questions, progress, logs and changes.

use crate::rig::*;

fn sampling() -> Value {
    let message = json!({"role": "user", "content": {"type": "text", "text": "Name a colour."}});
    json!({"messages": [message], "maxTokens": 10})
}

/// Makes `get_user` ask one question and return the answer as its text.
fn asks(mock: &Mock, method: &'static str, params: Value) {
    mock.on_tool("get_user", move |request| {
        request.ask(method, params.clone(), |answer| {
            Reply::text(answer.to_string())
        })
    });
}

#[test]
fn each_kind_of_question_is_answered() {
    for route in routes_to(&[Transport::Stdio, Transport::HttpJson, Transport::OldSse]) {
        let rig = route.rig_with(&route.mock(), "", "sampling = true");
        let client = rig.client_named("ann");
        for (method, params) in [
            ("elicitation/create", elicitation("Who are you?")),
            ("roots/list", json!({})),
            ("sampling/createMessage", sampling()),
        ] {
            asks(&rig.mock, method, params);
            let answer = Message::parse(client.call("get_user", json!({})).text()).json;
            assert_eq!(answer, answers_as("ann")(&client.wait_for(method, 1)[0]));
        }
        let shown = client.heard("elicitation/create").remove(0);
        assert_eq!(shown.params(), &elicitation("Who are you?"));
    }
}

#[test]
fn several_rounds_run_a_handshake_era_tool_once() {
    for route in routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            request.ask("elicitation/create", elicitation("Who?"), |who| {
                request.ask("roots/list", json!({}), |roots| {
                    Reply::text(format!(
                        "{} {}",
                        who["content"]["name"], roots["roots"][0]["uri"]
                    ))
                })
            })
        });
        let reply = rig.client_named("ann").call("get_user", json!({"id": 7}));
        assert_eq!(reply.text(), r#""ann" "file:///ann""#);
        let calls = rig.mock.calls();
        assert_eq!(calls.len(), if route.server == Era::Legacy { 1 } else { 3 });
        assert!(
            calls
                .iter()
                .all(|call| call.arguments() == &json!({"id": 7}))
        );
    }
}

#[test]
fn prompts_and_resources_may_ask_too() {
    for route in routes()
        .into_iter()
        .filter(|route| route.client != route.server)
    {
        let mock = route.mock();
        mock.set_prompts([prompt("summary", "Sum up.")])
            .set_resources([resource("crm://a")]);
        let rig = route.rig_with(&mock, "", "");
        let client = rig.client_named("ann");
        for (method, params) in [
            ("prompts/get", json!({"name": "summary"})),
            ("resources/read", json!({"uri": "crm://a"})),
        ] {
            mock.on(method, |request| {
                request.ask("elicitation/create", elicitation("Who?"), |answer| {
                    Reply::Result(json!({"messages": [], "contents": [], "answer": answer}))
                })
            });
            let reply = client.request(method, params);
            assert_eq!(reply.result()["answer"]["content"]["name"], "ann");
        }
    }
}

#[test]
fn sampling_is_neither_offered_nor_relayed_by_default() {
    for route in routes() {
        let rig = route.rig();
        asks(&rig.mock, "sampling/createMessage", sampling());
        rig.mock.on_tool("list_orders", |request| {
            Reply::text(request.capabilities().to_string())
        });
        let client = rig.client_named("ann");

        let offered = client.call("list_orders", json!({})).text();
        assert!(
            offered.contains("elicitation") && !offered.contains("sampling"),
            "{offered}"
        );
        let reply = client.call("get_user", json!({}));
        let seen = format!("{reply:?} {:?}", client.inbox());
        assert!(!seen.contains("Name a colour"), "{seen}");
    }
}

#[test]
fn a_client_is_not_asked_what_it_cannot_answer() {
    for route in routes() {
        let rig = route.rig();
        asks(&rig.mock, "elicitation/create", elicitation("Who?"));
        let client = rig.client();
        let reply = client.call("get_user", json!({}));
        assert!(client.heard("elicitation/create").is_empty());
        // Between two modern peers, the client can refuse the question for itself.
        if (route.client, route.server) != (Era::Modern, Era::Modern) {
            assert_ne!(reply.json["result"]["resultType"], "input_required");
        }
        assert_works(&client);
    }
}

#[test]
fn a_parked_call_resumes_only_with_its_own_state_and_only_once() {
    for route in routes()
        .into_iter()
        .filter(|r| (r.client, r.server) == (Era::Modern, Era::Legacy))
    {
        let rig = route.rig();
        asks(&rig.mock, "elicitation/create", elicitation("Who?"));
        let client = rig.client_named("ann");
        let first = client
            .start("tools/call", json!({"name": "get_user"}))
            .wait();
        let state = first.result()["requestState"].as_str().unwrap();
        let key = first.result()["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap();
        let retry = |tool: &str, state: &str| {
            let answers = json!({key: {"action": "accept", "content": {"name": "ann"}}});
            let params = json!({"name": tool, "inputResponses": answers, "requestState": state});
            client.start("tools/call", params).wait()
        };

        refusal(&retry("get_user", &format!("{state}0")));
        refusal(&retry("list_orders", state));
        assert!(retry("get_user", state).text().contains("ann"));
        refusal(&retry("get_user", state));
        assert_eq!(rig.mock.calls().len(), 1);
    }
}

#[test]
fn progress_arrives_in_order_under_the_clients_token() {
    for route in routes() {
        let rig = route.rig();
        let heard = Latch::default();
        let latch = heard.clone();
        rig.mock.on_tool("get_user", move |request| {
            (1..=3).for_each(|step| request.progress(step, "working"));
            latch.wait();
            Reply::Default
        });
        let client = rig.client();
        let call = client.start_call("get_user", json!({}));
        let token = &call.request().params()["_meta"]["progressToken"];
        for (step, note) in (1..).zip(client.wait_for("notifications/progress", 3)) {
            let expected = json!({"progressToken": token, "progress": step, "message": "working"});
            assert_eq!(note.params(), &expected);
        }
        heard.open();
        assert_eq!(call.wait().text(), "called get_user");
    }
}

#[test]
fn a_cancellation_reaches_the_server() {
    for route in routes() {
        let rig = route.rig();
        let stopped = run_until_cancelled(&rig.mock, "get_user");
        let client = rig.client();
        let call = client.start_call("get_user", json!({}));
        rig.mock.wait_for("tools/call", 1);
        call.cancel();
        stopped.wait();
        assert_works(&client);
    }
}

#[test]
fn logs_follow_the_level_that_the_client_chose() {
    const LEVEL: &str = "io.modelcontextprotocol/logLevel";
    for route in routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            if request.era() == Era::Legacy || request.params()["_meta"][LEVEL].is_string() {
                for level in ["debug", "error"] {
                    request.notify(
                        "notifications/message",
                        json!({"level": level, "data": "x"}),
                    );
                }
            }
            Reply::Default
        });
        let client = rig.client();
        let mut params = json!({"name": "get_user"});
        if route.client == Era::Legacy {
            client
                .request("logging/setLevel", json!({"level": "warning"}))
                .result();
        } else {
            client.call("get_user", json!({})).text();
            assert!(
                client.heard("notifications/message").is_empty(),
                "logs are opt-in"
            );
            params["_meta"] = json!({LEVEL: "warning"});
        }
        client.request("tools/call", params).text();
        assert_eq!(
            client.wait_for("notifications/message", 1)[0].params()["level"],
            "error"
        );
    }
}

#[test]
fn changes_reach_a_listening_client() {
    for route in routes() {
        let mock = route.mock();
        mock.set_prompts([prompt("summary", "Sum up.")])
            .set_resources([resource("crm://a")]);
        let rig = route.rig_with(&mock, "", "");
        let client = rig.client();
        client.listen(&["crm://a"]);
        assert_works(&client);

        for list in ["tools", "prompts", "resources"] {
            mock.announce(list);
            let heard = client.wait_for(&format!("notifications/{list}/list_changed"), 1);
            let subscription =
                &heard[0].params()["_meta"]["io.modelcontextprotocol/subscriptionId"];
            assert_eq!(
                subscription.is_null(),
                route.client == Era::Legacy,
                "{heard:?}"
            );
        }
        let updated = "notifications/resources/updated";
        mock.notify(updated, json!({"uri": "crm://other"}))
            .notify(updated, json!({"uri": "crm://a"}));
        assert_eq!(client.wait_for(updated, 1)[0].params()["uri"], "crm://a");
        if route.server == Era::Legacy {
            assert_eq!(
                mock.wait_for("resources/subscribe", 1)[0].params()["uri"],
                "crm://a"
            );
        }
    }
}

#[test]
fn a_subscription_survives_the_servers_restart() {
    for route in http_routes() {
        let mock = route.mock();
        let rig = route.rig_with(mock.set_resources([resource("crm://a")]), "", "");
        let client = rig.client();
        client.listen(&["crm://a"]);
        assert_works(&client);
        mock.clear().restart();
        wait_until("the server's return", || {
            client.call("get_user", json!({})).succeeded()
        });
        if route.server == Era::Legacy {
            mock.wait_for("resources/subscribe", 1);
        }
        let updated = "notifications/resources/updated";
        mock.notify(updated, json!({"uri": "crm://a"}));
        client.wait_for(updated, 1);
    }
}

#[test]
fn a_restarted_server_may_be_slow_to_take_a_subscription_again() {
    let is_old = |route: &Route| (route.client, route.server) == (Era::Legacy, Era::Legacy);
    let route = http_routes().into_iter().find(is_old).unwrap();
    let mock = route.mock();
    let rig = route.rig_with(mock.set_resources([resource("crm://a")]), "", "");
    let client = rig.client();
    client.listen(&["crm://a"]);
    mock.on("resources/subscribe", |_| Reply::Silence);
    mock.clear().restart();
    wait_until("the server's return", || {
        client.call("get_user", json!({})).succeeded()
    });
    mock.wait_for("resources/subscribe", 1);
    assert_works(&client);
    assert!(mock.requests("notifications/cancelled").is_empty());
}

#[test]
fn a_change_of_roots_reaches_the_server() {
    let changed = "notifications/roots/list_changed";
    for route in routes()
        .into_iter()
        .filter(|r| (r.client, r.server) == (Era::Legacy, Era::Legacy))
    {
        let rig = route.rig();
        let dial = rig.dial().answering(answers_as("ann"));
        let client = dial
            .capabilities(json!({"roots": {"listChanged": true}}))
            .connect(Era::Legacy);
        assert_works(&client);
        client.notify(changed, json!({}));
        assert_eq!(
            rig.mock.wait_for(changed, 1)[0].peer,
            rig.mock.calls()[0].peer
        );
    }
}

#[test]
fn a_question_that_the_server_withdraws_is_withdrawn_from_the_client() {
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        let rig = Route { upstream, ..PLAIN }.rig();
        let shown = Latch::default();
        let latch = shown.clone();
        rig.mock.on_tool("get_user", move |request| {
            let params = elicitation("Who?");
            let question = json!({"jsonrpc": "2.0", "id": 7, "method": "elicitation/create", "params": params});
            let _ = request.send(&question.to_string());
            latch.wait();
            request.notify("notifications/cancelled", json!({"requestId": 7}));
            Reply::Silence
        });
        let client = rig
            .dial()
            .capabilities(json!({"elicitation": {}}))
            .connect(Era::Legacy);
        client.start_call("get_user", json!({}));
        let question = client.wait_for("elicitation/create", 1).remove(0);
        shown.open();
        assert_eq!(
            &client.wait_for("notifications/cancelled", 1)[0].params()["requestId"],
            question.id()
        );
    }
}

#[test]
fn a_burst_of_notifications_arrives_whole_and_before_the_reply() {
    const BURST: u64 = 3000;
    for route in routes()
        .into_iter()
        .filter(|route| route.client == route.server)
    {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            (1..=BURST).for_each(|step| request.progress(step, "working"));
            Reply::Default
        });
        let client = rig.client();
        client.start_call("get_user", json!({})).wait().text();
        let steps = client.heard("notifications/progress").into_iter();
        let steps: Vec<_> = steps
            .filter_map(|note| note.params()["progress"].as_u64())
            .collect();
        assert!(
            steps.iter().copied().eq(1..=BURST),
            "{} arrived",
            steps.len()
        );
    }
}

#[test]
fn a_lost_connection_does_not_cancel_a_handshake_era_call() {
    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    rig.mock.on_tool("get_user", |_| Reply::Silence);
    let client = rig.client();
    let call = client.start_call("get_user", json!({}));
    rig.mock.wait_for("tools/call", 1);
    call.hang_up();
    assert_works(&client);
    assert!(rig.mock.requests("notifications/cancelled").is_empty());
    call.cancel();
    rig.mock.wait_for("notifications/cancelled", 1);
}
