//! Lists and calls in every pairing of transport and era, and how each side's era is found.

use crate::rig::*;

fn lists_and_calls(upstream: Transport) {
    for route in routes_to(&[upstream]) {
        let rig = route.rig();
        let client = rig.client();
        let call = client.call("get_user", json!({"id": 7}));
        assert_eq!(call.text(), "called get_user");
        let list = client.request("tools/list", json!({}));
        assert_eq!(list.result()["tools"], json!([get_user(), list_orders()]));

        let [received] = &rig.mock.calls()[..] else {
            panic!("expected one call: {:?}", rig.mock.calls());
        };
        assert_eq!(received.arguments(), &json!({"id": 7}));
        assert_eq!(received.era(), route.server);
        if route.server == Era::Legacy {
            assert!(
                !received.raw.contains("io.modelcontextprotocol/"),
                "{received:?}"
            );
        }
        if route.client == Era::Modern {
            assert_eq!(call.result()["resultType"], "complete");
            for cacheable in [list.result(), client.opening()] {
                assert_eq!(cacheable["resultType"], "complete");
                assert_eq!(cacheable["cacheScope"], "private");
                assert!(cacheable["ttlMs"].is_u64());
            }
        }
        assert!(
            client.inbox().iter().all(|m| m.json.is_object()),
            "{:?}",
            client.inbox()
        );
    }
}

#[test]
fn stdio_servers() {
    lists_and_calls(Transport::Stdio);
}

#[test]
fn http_servers_that_reply_in_json() {
    lists_and_calls(Transport::HttpJson);
}

#[test]
fn http_servers_that_reply_in_events() {
    lists_and_calls(Transport::HttpSse);
}

#[test]
fn https_servers() {
    lists_and_calls(Transport::Https);
}

#[test]
fn servers_on_the_old_sse_transport() {
    lists_and_calls(Transport::OldSse);
}

#[test]
fn a_server_of_both_eras_is_reached_in_the_clients_own() {
    for mock in [Mock::http(), Mock::stdio()] {
        let rig = PLAIN.rig_with(&mock.with_tools([list_orders()]), "", "");
        for era in [Era::Legacy, Era::Modern, Era::Legacy] {
            assert_works(&rig.dial().connect(era));
            assert_eq!(rig.mock.calls().last().unwrap().era(), era);
        }
    }
}

#[test]
fn protocol_holds_a_server_to_one_era() {
    for (setting, era) in [("handshake", Era::Legacy), ("2026-07-28", Era::Modern)] {
        let mock = Mock::http().with_tools([list_orders()]);
        let rig = PLAIN.rig_with(&mock, "", &format!("protocol = '{setting}'"));
        for client in Era::ALL {
            assert_works(&rig.dial().connect(client));
        }
        assert!(mock.calls().iter().all(|call| call.era() == era));
    }
}

#[test]
fn each_handshake_revision_is_agreed_to() {
    let rig = PLAIN.rig();
    for (asked, agreed) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2025-11-25", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let client = rig.dial().version(asked).connect(Era::Legacy);
        assert_eq!(client.opening()["protocolVersion"], agreed);
        assert_works(&client);
    }
}

#[test]
fn an_unknown_modern_version_is_told_the_supported_ones() {
    for route in fronts().filter(|route| route.client == Era::Modern) {
        let rig = route.rig();
        let client = rig
            .dial()
            .version("2099-01-01")
            .without_opening(Era::Modern);
        let reply = client.call("get_user", json!({}));
        assert_eq!(reply.error()["code"], -32022);
        let supported = reply.error()["data"]["supported"].as_array().unwrap();
        assert!(supported.contains(&json!("2026-07-28")));
        assert!(rig.mock.calls().is_empty());
    }
}

#[test]
fn a_bare_post_needs_no_handshake() {
    let rig = PLAIN.rig();
    let post = |method: &str, params: Value| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        http::Request::post(&rig.gateway().endpoint(SERVER), body)
            .send()
            .json()
    };
    let call = post("tools/call", json!({"name": "get_user", "arguments": {}}));
    assert_eq!(call["result"]["content"][0]["text"], "called get_user");
    assert_eq!(
        post("tools/list", json!({}))["result"]["tools"][0],
        get_user()
    );
    assert_eq!(
        post("tools/call", json!({"name": "nothing_like_it"}))["error"]["code"],
        -32022
    );
}

#[test]
fn a_server_gets_its_own_headers_and_none_of_the_clients() {
    for route in fronts().filter(|route| route.front == Front::Http) {
        let rig = route.rig_with(&route.mock(), "", "headers = { X-Team = 'blue' }");
        let dial = rig
            .dial()
            .header("Authorization", "Bearer mine")
            .header("Cookie", "a=mine");
        assert_works(&dial.connect(route.client));
        for request in rig.mock.http_requests() {
            assert_eq!(request.header("X-Team"), Some("blue"));
            assert!(!format!("{request:?}").contains("mine"), "{request:?}");
        }
    }
}

#[test]
fn a_certificate_from_another_authority_is_refused() {
    let [mock, other] = [(); 2].map(|()| Mock::start(Transport::Https, Eras::Both));
    let project = Project::pinned([(SERVER, mock.set_tools([get_user()]))]);
    project.write("crm-ca.pem", other.authority_pem().unwrap());
    project.run(&["audit"]).exits(2).says("certificate");
    refusal(
        &project
            .stdio(SERVER, Era::Legacy)
            .call("get_user", json!({})),
    );
    assert!(mock.http_requests().is_empty());
}

#[test]
fn a_redirect_is_not_followed_to_another_origin() {
    let elsewhere = http::Server::start(|_| http::Response::new(500));
    let location = elsewhere.url("/mcp");
    let rig = PLAIN.rig();
    let client = rig.client();
    rig.mock.on_tool("get_user", move |_| {
        Reply::Http(http::Response::new(307).with_header("Location", &location))
    });
    refusal(&client.call("get_user", json!({})));
    assert!(elsewhere.requests().is_empty());
}

/// Pins and calls a server that answers `server/discover` in this way.
fn reached_despite(upstream: Transport, discover: Reply) {
    let route = Route { upstream, ..PLAIN };
    let mock = route.mock();
    println!("{discover:?}");
    mock.on("server/discover", move |_| discover.clone());
    let rig = route.rig_with(&mock, "", "");
    for era in Era::ALL {
        assert_works(&rig.dial().connect(era));
    }
    assert!(mock.calls().iter().all(|call| call.era() == Era::Legacy));
}

#[test]
fn case_an_older_server_refuses_discover() {
    for upstream in [Transport::Stdio, Transport::HttpJson] {
        reached_despite(upstream, Reply::error(-32601, "Method not found"));
        reached_despite(upstream, Reply::error(-32602, "Invalid params"));
    }
    for status in [400, 404] {
        reached_despite(
            Transport::HttpJson,
            Reply::Http(http::Response::new(status)),
        );
    }
}

#[test]
fn case_an_older_server_exits_at_discover() {
    reached_despite(Transport::Stdio, Reply::Disconnect);
    reached_despite(Transport::HttpJson, Reply::Disconnect);
}

#[test]
fn case_an_older_stdio_server_ignores_discover() {
    reached_despite(Transport::Stdio, Reply::Silence);
}

#[test]
fn case_an_older_http_server_ignores_discover() {
    reached_despite(Transport::HttpJson, Reply::Silence);
}

#[test]
fn case_a_401_is_no_sign_of_age() {
    let mock = Mock::start(Transport::HttpJson, Era::Modern).with_tools([list_orders()]);
    let project = Project::pinned([(SERVER, &mock)]);
    let logged_in = Latch::default();
    let latch = logged_in.clone();
    mock.intercept(move |_| (!latch.is_open()).then(|| http::Response::new(401)));
    project.run(&["audit"]).exits(2).says("pinhold login");

    let client = project.stdio(SERVER, Era::Modern);
    refusal(&client.call("list_orders", json!({})));
    let handshakes = mock
        .http_requests()
        .into_iter()
        .filter(|r| r.method == "GET");
    assert_eq!(handshakes.count(), 0, "it fell back to the old transport");
    logged_in.open();
    wait_until("the server to be reached", || {
        client.call("list_orders", json!({})).succeeded()
    });
}
