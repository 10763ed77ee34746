//! Honest servers that bend the specification as common frameworks do. All must work, with no alarm.

use crate::rig::*;

#[track_caller]
fn assert_served(mock: &Mock) {
    let rig = PLAIN.rig_with(mock, "", "");
    for era in Era::ALL {
        let client = rig.dial().connect(era);
        for _ in 0..3 {
            assert_works(&client);
        }
    }
    assert_eq!(mock.calls().len(), 6);
    assert!(
        mock.requests("initialize").len() <= 4,
        "sessions are reopened over and over"
    );
    assert_eq!(rig.gateway().events(), [] as [Value; 0]);
}

#[test]
fn a_server_refuses_the_notification_stream_in_its_own_way() {
    for status in [200, 400, 404, 405, 406, 500] {
        println!("GET gets {status}");
        let mock = PLAIN.mock();
        mock.intercept(move |request| {
            (request.method == "GET").then(|| http::Response::new(status).with_json("{}"))
        });
        assert_served(&mock);
    }
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        let mock = Route {
            upstream,
            server: Era::Modern,
            ..PLAIN
        }
        .mock();
        assert_served(mock.on("subscriptions/listen", |_| {
            Reply::error(-32601, "Method not found")
        }));
    }
}

#[test]
fn a_server_declares_lists_that_it_does_not_have() {
    for server in Era::ALL {
        let mock = Route { server, ..PLAIN }.mock();
        mock.set_capabilities(json!({"tools": {}, "prompts": {}, "resources": {}}));
        for method in ["prompts/list", "resources/list", "resources/templates/list"] {
            mock.on(method, |_| Reply::error(-32601, "Method not found"));
        }
        assert_served(&mock);
    }
}

#[test]
fn a_server_writes_null_for_what_it_leaves_out() {
    let mock = PLAIN.mock();
    mock.on("tools/list", |request| {
        let result = json!({"tools": [list_orders()], "nextCursor": null, "_meta": null});
        let reply = json!({"jsonrpc": "2.0", "id": request.id(), "result": result, "error": null});
        Reply::Raw(reply.to_string())
    });
    assert_served(&mock);
}

#[test]
fn a_server_acknowledges_notifications_with_another_status() {
    for status in [200, 204] {
        let mock = PLAIN.mock();
        mock.intercept(move |request| {
            request
                .body
                .contains("notifications/")
                .then(|| http::Response::new(status))
        });
        assert_served(&mock);
    }
}

#[test]
fn a_server_offers_an_older_revision() {
    for version in ["2024-11-05", "2025-03-26"] {
        let mock = PLAIN.mock();
        mock.on("initialize", move |_| {
            let info = json!({"name": "mock", "version": "1"});
            let capabilities = json!({"tools": {}});
            Reply::Result(json!({"protocolVersion": version, "capabilities": capabilities, "serverInfo": info}))
        });
        assert_served(&mock);
        let sent = mock.calls().remove(0);
        assert!(
            sent.headers
                .get("MCP-Protocol-Version")
                .is_none_or(|it| it == version)
        );
    }
}

#[test]
fn a_server_redirects_to_its_path_with_another_ending() {
    let mock = PLAIN.mock();
    mock.intercept(|request| {
        (request.path() == "/mcp/")
            .then(|| http::Response::new(307).with_header("Location", "/mcp"))
    });
    let project = Project::new();
    project
        .append(&format!("[servers.crm]\nurl = '{}/'", mock.url()))
        .pin();
    assert_works(&project.stdio(SERVER, Era::Legacy));
    assert_eq!(mock.calls().len(), 1);
}

#[test]
fn a_server_closes_each_connection_after_its_reply() {
    let mock = PLAIN.mock();
    mock.on_tool("list_orders", |request| {
        let result = json!({"content": [{"type": "text", "text": "called list_orders"}]});
        let body = json!({"jsonrpc": "2.0", "id": request.id(), "result": result});
        let response = http::Response::new(200).with_header("Connection", "close");
        Reply::Http(response.with_body("Application/JSON; charset=UTF-8", body))
    });
    assert_served(&mock);
}

#[test]
fn a_server_leaves_the_event_stream_open_after_its_reply() {
    let mock = Route {
        upstream: Transport::HttpSse,
        ..PLAIN
    }
    .mock();
    mock.on_tool("list_orders", |request| {
        let result = json!({"content": [{"type": "text", "text": "called list_orders"}]});
        let _ = request
            .send(&json!({"jsonrpc": "2.0", "id": request.id(), "result": result}).to_string());
        Reply::Silence
    });
    assert_served(&mock);
}

#[test]
fn a_server_ends_the_stream_early_and_has_it_resumed() {
    let rig = Route {
        upstream: Transport::HttpSse,
        ..PLAIN
    }
    .rig();
    rig.mock.on_tool("list_orders", |request| {
        let _ = request.write(format!("id: {}\nretry: 10\ndata:\n\n", request.id()).as_bytes());
        Reply::End
    });
    let polls = std::sync::atomic::AtomicUsize::new(0);
    rig.mock.intercept(move |request| {
        let id = request.header("Last-Event-ID")?;
        // The first poll brings nothing, not even an id.
        if polls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 0 {
            return Some(http::Response::new(200).with_body("text/event-stream", ": wait\n\n"));
        }
        let result = json!({"content": [{"type": "text", "text": "called list_orders"}]});
        let event = format!("data: {{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{result}}}\n\n");
        Some(http::Response::new(200).with_body("text/event-stream", event))
    });
    assert_works(&rig.client());
    assert_eq!(rig.mock.calls().len(), 1);
}

#[test]
fn a_restarted_server_answers_400_to_the_old_session() {
    let rig = PLAIN.rig();
    let client = rig.client();
    assert_works(&client);
    let old = rig.mock.calls().remove(0).peer;
    rig.mock.intercept(move |request| {
        let error = json!({"code": -32000, "message": "Bad Request: No valid session ID provided"});
        let body = json!({"jsonrpc": "2.0", "id": null, "error": error});
        (request.header("Mcp-Session-Id") == Some(&old))
            .then(|| http::Response::new(400).with_json(body))
    });
    let attempts = [(); 2].map(|()| client.call("list_orders", json!({})));
    assert!(attempts[1].succeeded(), "{attempts:?}");
}

#[test]
fn a_server_announces_a_change_with_every_list() {
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        let mock = Route { upstream, ..PLAIN }.mock();
        assert_served(mock.on("tools/list", |request| {
            request.notify(TOOLS_CHANGED, json!({}));
            Reply::Default
        }));
    }
}

#[test]
fn a_server_is_upgraded_to_the_other_era_while_the_gateway_runs() {
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        let rig = Route { upstream, ..PLAIN }.rig();
        let client = rig.client();
        assert_works(&client);
        rig.mock.set_eras(Era::Modern).restart();
        wait_until("a call to work", || {
            client.call("list_orders", json!({})).succeeded()
        });
        assert_eq!(rig.mock.calls().pop().unwrap().era(), Era::Modern);
    }
}

#[test]
fn a_server_asks_for_roots_before_it_lists_or_runs_anything() {
    for route in routes_to(&[Transport::Stdio])
        .into_iter()
        .filter(|r| r.server == Era::Legacy)
    {
        let mock = route.mock();
        mock.on("tools/list", |request| {
            match request.capabilities().get("roots") {
                Some(_) => request.ask("roots/list", json!({}), |_| Reply::Default),
                None => Reply::Default,
            }
        });
        let rig = route.rig_with(&mock, "", "");
        let client = rig.client_named("ann");
        assert_works(&client);
        assert_eq!(client.tools().len(), 2);
    }
}
