//! Each stated limit refuses what is past it, names itself, and leaves the gateway working.

use crate::rig::*;

const MEBIBYTE: usize = 1 << 20;

fn nested(depth: usize) -> String {
    format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth))
}

#[track_caller]
fn assert_names(response: &Response, limit: &str) {
    assert!(
        refusal(response).contains(&format!("limits.{limit}")),
        "{response:?}"
    );
}

#[test]
fn case_a_large_result_arrives_and_one_past_the_limit_fails_alone() {
    for (front, upstream) in [
        (Front::Http, Transport::Stdio),
        (Front::Stdio, Transport::HttpSse),
        (Front::Http, Transport::HttpJson),
        (Front::Http, Transport::OldSse),
    ] {
        let route = Route {
            front,
            upstream,
            ..PLAIN
        };
        let rig = route.rig_with(&route.mock(), "[limits]\nmessage = '6MiB'", "");
        rig.mock.on_tool("get_user", |request| {
            let size = request.arguments()["size"].as_u64().unwrap() as usize;
            let result = format!(
                r#"{{"content":[{{"type":"text","text":"{}"}}]}}"#,
                "word ".repeat(size / 5)
            );
            // The id comes last, as the TypeScript SDK writes it.
            Reply::Raw(format!(
                r#"{{"result":{result},"jsonrpc":"2.0","id":{}}}"#,
                request.id()
            ))
        });
        let refused = hold(&rig.mock, "list_orders");
        let client = rig.client();
        assert_eq!(
            client
                .call("get_user", json!({"size": 5 * MEBIBYTE}))
                .text()
                .len(),
            5 * MEBIBYTE
        );

        let bystander = client.start_call("list_orders", json!({}));
        rig.mock.wait_for("tools/call", 2);
        assert_names(
            &client.call("get_user", json!({"size": 7 * MEBIBYTE})),
            "message",
        );
        refused.open();
        assert_eq!(bystander.wait().text(), "called list_orders");
    }
}

#[test]
fn a_request_past_the_size_limit_is_refused() {
    for route in fronts() {
        let rig = route.rig_with(&route.mock(), "[limits]\nmessage = '64KiB'", "");
        let client = rig.client();
        assert_names(
            &client.call("get_user", json!({"a": "x ".repeat(40_000)})),
            "message",
        );
        assert!(rig.mock.calls().is_empty());
        client
            .call("get_user", json!({"a": "x ".repeat(30_000)}))
            .text();
    }
}

#[test]
fn deep_nesting_is_refused_in_both_directions() {
    for route in routes()
        .into_iter()
        .filter(|route| route.client == route.server)
    {
        let rig = route.rig();
        let client = rig.client();
        assert_names(&client.call_raw("get_user", &nested(100_000)), "nesting");
        assert!(rig.mock.calls().is_empty());
        client.call_raw("get_user", &nested(100)).text();

        rig.mock
            .on_tool("get_user", |_| Reply::RawResult(nested(100_000)));
        assert_names(&client.call("get_user", json!({})), "nesting");
        assert_works(&client);
    }
}

#[test]
fn too_many_tools_or_pages_cannot_be_checked() {
    let settings = "[limits]\ntools = 3\npages = 5";
    let mut rig = PLAIN.rig_with(&PLAIN.mock(), settings, "");
    rig.mock.set_tools(
        (0..4)
            .map(|n| tool(&format!("extra_{n}"), "More."))
            .chain([get_user()]),
    );
    rig.project.run(&["audit"]).exits(2).says("limits.tools");

    rig.mock.on("tools/list", |request| {
        let cursor = format!(
            "{}+",
            request.params()["cursor"].as_str().unwrap_or_default()
        );
        Reply::Result(json!({"tools": [], "nextCursor": cursor}))
    });
    rig.project.run(&["audit"]).exits(2).says("limits.pages");
    rig.restart();
    refusal(&rig.client().call("get_user", json!({})));
    assert!(rig.mock.calls().is_empty());
}

#[test]
fn calls_in_flight_are_capped() {
    for route in fronts() {
        let rig = route.rig_with(&route.mock(), "[limits]\ncalls = 2", "");
        let done = hold(&rig.mock, "get_user");
        let client = rig.client();
        let calls = [(); 2].map(|()| client.start_call("get_user", json!({})));
        rig.mock.wait_for("tools/call", 2);
        assert_names(&client.call("list_orders", json!({})), "calls");
        assert_eq!(rig.mock.calls().len(), 2);
        done.open();
        assert!(calls.iter().all(|call| call.wait().succeeded()));
        assert_works(&client);
    }
}

#[test]
fn an_agent_that_takes_all_it_can_leaves_calls_and_sessions_for_another() {
    let agents = ["greedy", "modest"]
        .map(|name| format!("[agents.{name}]\ntoken = \"{name}-0123456789abcdef\"\n"));
    let settings = format!("[limits]\ncalls = 5\nsessions = 5\n{}", agents.concat());
    let rig = PLAIN.rig_with(&PLAIN.mock(), &settings, "");
    let connect = |name: &str| {
        let token = format!("Bearer {name}-0123456789abcdef");
        rig.dial()
            .header("Authorization", &token)
            .connect(Era::Legacy)
    };
    let done = hold(&rig.mock, "get_user");
    let greedy = [(); 4].map(|()| connect("greedy"));
    let calls = greedy
        .each_ref()
        .map(|it| it.start_call("get_user", json!({})));
    rig.mock.wait_for("tools/call", 4);
    assert_names(&greedy[0].call("list_orders", json!({})), "calls");
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}});
    assert_names(&greedy[0].request("initialize", hello), "sessions");

    assert_works(&connect("modest"));
    assert_eq!(rig.mock.calls().len(), 5);
    done.open();
    assert!(calls.iter().all(|call| call.wait().succeeded()));
}

#[test]
fn a_tightened_limit_reaches_clients_that_are_connected() {
    for route in fronts() {
        let rig = route.rig();
        let (client, large) = (rig.client(), json!({"note": "a ".repeat(50_000)}));
        assert!(client.call("get_user", large.clone()).succeeded());
        rig.project.append("[limits]\nmessage = \"64KiB\"");
        wait_until("the limit", || {
            !client.call("get_user", large.clone()).succeeded()
        });
        assert_names(&client.call("get_user", large), "message");
        assert_works(&client);
    }
}

#[test]
fn questions_that_nobody_answers_do_not_lock_others_out() {
    let route = Route {
        client: Era::Modern,
        upstream: Transport::Stdio,
        ..PLAIN
    };
    let rig = route.rig_with(&route.mock(), "[limits]\nprocesses = 2\nidle = \"5s\"", "");
    rig.mock.on_tool("get_user", |request| {
        request.ask("elicitation/create", elicitation("Who?"), |_| {
            Reply::Default
        })
    });
    let dial = rig.dial().capabilities(json!({"elicitation": {}}));
    let client = dial.connect(Era::Modern);
    // More than there are processes, and each is left at its first question.
    for _ in 0..3 {
        wait_until("a process", || {
            let reply = client.start_call("get_user", json!({})).wait();
            reply.raw.contains("input_required")
        });
    }
    assert_eq!(calls_of(&rig.mock, "get_user"), 3);
}

#[test]
fn abandoned_sessions_do_not_lock_new_clients_out() {
    let rig = PLAIN.rig_with(&PLAIN.mock(), "[limits]\nsessions = 3", "");
    let clients: Vec<_> = (0..10).map(|_| rig.client()).collect();
    assert_works(clients.last().unwrap());
    let open = clients
        .iter()
        .filter(|client| client.request("ping", json!({})).status == 200);
    assert!(open.count() <= 3);
}

#[test]
fn processes_are_capped_and_idle_ones_end() {
    let route = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    };
    let rig = route.rig_with(
        &route.mock(),
        "[limits]\nprocesses = 3",
        "per_session = true",
    );
    for _ in 0..8 {
        let reply = rig.client().call("get_user", json!({}));
        if !reply.succeeded() {
            assert_names(&reply, "processes");
        }
    }
    wait_until("the cap to hold", || rig.mock.running() <= 3);

    let rig = route.rig_with(&route.mock(), "[limits]\nidle = '2s'", "per_session = true");
    // On a busy machine a session can go idle before its first call.
    let works = || rig.client().call("get_user", json!({})).succeeded();
    for _ in 0..3 {
        wait_until("a call to work", works);
    }
    wait_until("idle processes to end", || rig.mock.running() <= 1);
    wait_until("a call to work again", works);
}
