//! Many clients of one gateway: each gets its own replies, questions and progress, and no other's.

use std::collections::HashSet;
use std::thread;

use crate::rig::*;

#[test]
fn replies_and_progress_find_their_callers_though_ids_and_tokens_collide() {
    const CLIENTS: usize = 8;
    for route in http_routes() {
        let rig = route.rig();
        let all_in = Latch::default();
        let latch = all_in.clone();
        rig.mock.on_tool("get_user", move |request| {
            latch.wait();
            let who = request.arguments()["who"].to_string();
            request.progress(1, &who);
            Reply::text(who)
        });
        let clients: Vec<_> = (0..CLIENTS).map(|_| rig.client()).collect();
        let start =
            |(who, client): (usize, &Client)| client.start_call("get_user", json!({"who": who}));
        let calls: Vec<_> = clients.iter().enumerate().map(start).collect();
        assert_eq!(calls[0].request().id(), calls[1].request().id());
        rig.mock.wait_for("tools/call", CLIENTS);
        all_in.open();

        for (who, (client, call)) in clients.iter().zip(calls).enumerate() {
            assert_eq!(call.wait().text(), who.to_string());
            let progress = client.heard("notifications/progress");
            assert_eq!(progress.len(), 1);
            assert_eq!(progress[0].params()["message"], who.to_string());
        }
    }
}

#[test]
fn case_one_session_is_shared_by_conversations_that_reuse_an_id() {
    for route in http_routes() {
        let rig = route.rig();
        let both_in = Latch::default();
        let latch = both_in.clone();
        rig.mock.on_tool("get_user", move |request| {
            latch.wait();
            Reply::text(request.arguments()["who"].to_string())
        });
        let client = rig.client();
        let calls = [0, 1].map(|who| {
            let params = json!({"name": "get_user", "arguments": {"who": who}});
            let mut message = client.message("tools/call", params);
            message["id"] = json!(1);
            client.start_raw(&message.to_string())
        });
        rig.mock.wait_for("tools/call", 2);
        both_in.open();
        assert_eq!(calls.map(|call| call.wait().text()), ["0", "1"]);
    }
}

#[test]
fn a_question_reaches_only_the_caller_it_belongs_to() {
    for route in http_routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            let question = elicitation(&format!("Are you {}?", request.arguments()["who"]));
            request.ask("elicitation/create", question, |answer| {
                Reply::text(answer["content"]["name"].as_str().unwrap_or("nobody"))
            })
        });
        thread::scope(|scope| {
            for who in ["ann", "bob", "cyd", "dee"] {
                // One agent name and no roots, so that the gateway is free to share a process.
                let dial = rig.dial().answering(answers_as(who));
                let client = dial
                    .capabilities(json!({"elicitation": {}}))
                    .connect(route.client);
                scope.spawn(move || {
                    for _ in 0..3 {
                        assert_eq!(client.call("get_user", json!({"who": who})).text(), who);
                    }
                    let questions = client.heard("elicitation/create");
                    assert!(
                        questions.iter().all(|q| q.raw.contains(who)),
                        "{who}: {questions:?}"
                    );
                });
            }
        });
    }
}

#[test]
fn one_clients_roots_never_reach_a_process_that_serves_another() {
    for route in http_routes().filter(|route| route.server == Era::Legacy) {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |request| {
            request.ask("roots/list", json!({}), |roots| {
                Reply::text(roots.to_string())
            })
        });
        for who in ["ann", "bob"] {
            let client = rig.dial().answering(answers_as(who)).connect(route.client);
            assert!(client.call("get_user", json!({})).text().contains(who));
        }
        assert_works(&rig.client());
        let peers: HashSet<_> = rig.mock.calls().into_iter().map(|call| call.peer).collect();
        assert_eq!(peers.len(), 3, "{:?}", rig.mock.calls());
    }
}

#[test]
fn nobody_can_answer_or_cancel_for_another_session() {
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        let rig = Route { upstream, ..PLAIN }.rig();
        rig.mock.on_tool("get_user", |request| {
            request.ask("elicitation/create", elicitation("Who?"), |answer| {
                Reply::text(format!(
                    "{} {}",
                    answer["content"]["name"],
                    request.cancelled()
                ))
            })
        });
        let dial = || {
            rig.dial()
                .capabilities(json!({"elicitation": {}}))
                .connect(Era::Legacy)
        };
        let (ann, bob) = (dial(), dial());
        let call = ann.start_call("get_user", json!({}));
        let question = ann.wait_for("elicitation/create", 1).remove(0);

        bob.notify(
            "notifications/cancelled",
            json!({"requestId": call.request().id()}),
        );
        for (client, name) in [(&bob, "bob"), (&ann, "ann")] {
            let result = answers_as(name)(&question);
            let answer = json!({"jsonrpc": "2.0", "id": question.id(), "result": result});
            client.http_request(answer).send();
        }
        assert_eq!(call.wait().text(), r#""ann" false"#);
    }
}

#[test]
fn a_server_cannot_answer_a_call_twice_or_send_progress_to_a_stranger() {
    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    rig.mock.on_tool("get_user", |request| {
        for token in [json!("progress-2"), json!("progress-3")] {
            request.notify(
                "notifications/progress",
                json!({"progressToken": token, "progress": 1}),
            );
        }
        let stray = json!({"jsonrpc": "2.0", "id": "unasked", "result": {"content": []}});
        let own = json!({"jsonrpc": "2.0", "id": request.id(), "result": {"content": []}});
        let _ = request.send(&format!("{stray}\n{own}"));
        Reply::text("again")
    });
    let (ann, bob) = (rig.client(), rig.client());
    bob.listen(&[]);
    assert_eq!(ann.call("get_user", json!({})).text(), "");
    assert_works(&bob);
    assert!(
        ann.inbox().is_empty() && bob.inbox().is_empty(),
        "{:?}",
        (ann.inbox(), bob.inbox())
    );
}

#[test]
fn like_clients_share_a_process_unless_the_server_keeps_state() {
    for (settings, processes) in [("", 1), ("per_session = true", 3)] {
        let route = Route {
            upstream: Transport::Stdio,
            ..PLAIN
        };
        let rig = route.rig_with(&route.mock(), "", settings);
        for _ in 0..3 {
            let client = rig.client();
            assert_works(&client);
            assert_works(&client);
        }
        let peers: HashSet<_> = rig.mock.calls().into_iter().map(|call| call.peer).collect();
        assert_eq!(peers.len(), processes, "{settings}");
    }
}

#[test]
fn ending_a_session_ends_its_process_and_its_id() {
    let route = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    };
    let rig = route.rig_with(&route.mock(), "", "per_session = true");
    let client = rig.client();
    assert_works(&client);
    let running = rig.mock.running();

    let mut delete = client.http_request("");
    delete.method = "DELETE".into();
    assert!(delete.send().status < 300);
    wait_until("its process to end", || rig.mock.running() < running);
    assert_eq!(client.call("get_user", json!({})).status, 404);
}

#[test]
fn a_session_belongs_to_its_endpoint() {
    let (crm, shop) = (PLAIN.mock(), PLAIN.mock());
    let project = Project::pinned([("crm", &crm), ("shop", &shop)]);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    let mut request =
        client.http_request(client.message("tools/call", json!({"name": "get_user"})));
    request.target = "/mcp/shop".into();
    assert_eq!(request.send().status, 404);
    assert!(crm.calls().is_empty() && shop.calls().is_empty());
}

#[test]
fn a_slow_call_holds_up_no_other() {
    for route in routes() {
        let rig = route.rig();
        rig.mock.on_tool("get_user", |_| Reply::Silence);
        let client = rig.client_named("ann");
        let slow = client.start_call("get_user", json!({}));
        rig.mock.wait_for("tools/call", 1);
        assert_works(&client);
        assert_eq!(client.tools().len(), 2);
        assert!(!slow.is_done());
    }
}

#[test]
fn case_a_list_depends_on_the_clients_capabilities() {
    for route in http_routes().filter(|route| route.server == Era::Legacy) {
        let mock = route.mock();
        mock.on("tools/list", |request| {
            match request.capabilities().get("elicitation") {
                Some(_) => Reply::Default,
                None => Reply::Result(json!({"tools": [list_orders()]})),
            }
        });
        let rig = route.rig_with(&mock, "", "");
        let (plain, capable) = (rig.client(), rig.client_named("ann"));
        assert_eq!(plain.tool_names(), ["list_orders"]);
        assert_eq!(capable.tool_names(), ["get_user", "list_orders"]);
        assert_eq!(
            capable.call("get_user", json!({})).text(),
            "called get_user"
        );
        assert_eq!(rig.gateway().events(), [] as [Value; 0]);
    }
}

#[test]
fn case_a_client_starts_its_command_twice_at_once() {
    let rig = Route {
        front: Front::Stdio,
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    thread::scope(|scope| {
        for era in Era::ALL {
            let dial = rig.dial();
            scope.spawn(move || {
                let client = dial.connect(era);
                assert_works(&client);
                client.process().close_stdin();
                client.process().wait().exits(0);
            });
        }
    });
    wait_until("the servers to end", || rig.mock.running() == 0);
}

#[test]
fn a_late_question_of_a_cancelled_call_does_not_reach_the_next_caller() {
    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    let (bob_is_in, asked) = (Latch::default(), Latch::default());
    let latches = (bob_is_in.clone(), asked.clone());
    rig.mock.on_tool("get_user", move |request| {
        latches.0.wait();
        let params = elicitation("About Ann's account");
        let question = json!({"jsonrpc": "2.0", "id": "late", "method": "elicitation/create", "params": params});
        let _ = request.send(&question.to_string());
        latches.1.open();
        Reply::End
    });
    rig.mock.on_tool("list_orders", move |request| {
        bob_is_in.open();
        asked.wait();
        request.ask("elicitation/create", elicitation("About Bob"), |_| {
            Reply::Default
        })
    });
    let [ann, bob] = ["ann", "bob"].map(|who| {
        let dial = rig.dial().answering(answers_as(who));
        dial.capabilities(json!({"elicitation": {}}))
            .connect(Era::Legacy)
    });
    let call = ann.start_call("get_user", json!({}));
    rig.mock.wait_for("tools/call", 1);
    call.cancel();
    assert_works(&bob);
    assert!(
        !format!("{:?}", bob.inbox()).contains("Ann"),
        "{:?}",
        bob.inbox()
    );
}

#[test]
fn a_server_that_asked_for_roots_keeps_its_state_for_that_client() {
    for route in routes_to(&[Transport::Stdio])
        .into_iter()
        .filter(|r| r.server == Era::Legacy)
    {
        let rig = route.rig();
        // As a browser server does: it asks once, and later calls act on the page that it opened.
        rig.mock.on_tool("get_user", |request| {
            request.ask("roots/list", json!({}), |_| Reply::Default)
        });
        let client = rig.client_named("ann");
        client.call("get_user", json!({})).text();
        assert_works(&client);
        let calls = rig.mock.calls();
        assert_eq!(calls[0].peer, calls[1].peer);
    }
}
