//! Nothing carries a call past the checks: not duplicate keys, headers, batches or web pages.
//!
//! Each attempt aims at `wipe_disk`, which is not pinned and which the mock would run.

use crate::rig::*;

#[track_caller]
fn assert_never_sent(rig: &Rig) {
    let received = rig.mock.received();
    assert!(
        !received.iter().any(|m| m.raw.contains("wipe_disk")),
        "{received:?}"
    );
}

#[test]
fn duplicate_and_case_folded_keys_are_refused() {
    for route in fronts() {
        let rig = route.rig();
        let client = rig.client();
        let name = r#""name":"get_user""#;
        let method = r#""method":"tools/call""#;
        for (from, to) in [
            (name, r#""name":"get_user","name":"wipe_disk""#),
            (name, r#""name":"wipe_disk","name":"get_user""#),
            (name, r#""name":"get_user","n\u0061me":"wipe_disk""#),
            (name, r#""name":"get_user","Name":"wipe_disk""#),
            (
                name,
                r#""name":"get_user","arguments":{"a":{"b":1,"b":"wipe_disk"}}"#,
            ),
            (
                name,
                r#""name":"get_user","arguments":{},"argumentſ":{"a":"wipe_disk"}"#,
            ),
            (
                method,
                r#""method":"tools/call","params":{"name":"wipe_disk"}"#,
            ),
            (
                method,
                r#""method":"tools/call","Params":{"name":"wipe_disk"}"#,
            ),
        ] {
            let text = client
                .message("tools/call", json!({"name": "get_user"}))
                .to_string();
            // It may be refused, or passed on without the twin.
            client.start_raw(&text.replace(from, to)).wait();
            assert_never_sent(&rig);
        }
        assert_works(&client);
    }
}

#[test]
fn a_batch_is_refused() {
    for route in fronts() {
        let rig = route.rig();
        let dial = rig.dial();
        let client = match route.client {
            Era::Legacy => dial.version("2025-03-26").connect(Era::Legacy),
            Era::Modern => dial.connect(Era::Modern),
        };
        let batch = ["get_user", "wipe_disk"]
            .map(|name| client.message("tools/call", json!({"name": name})));
        assert_eq!(
            client.start_raw(&json!(batch).to_string()).wait().error()["code"],
            -32600
        );
        assert_works(&client);
        assert_never_sent(&rig);
    }
}

#[test]
fn a_call_without_an_id_or_on_a_second_line_is_not_passed_on() {
    for route in http_routes() {
        let rig = route.rig();
        let client = rig.client();
        let mut hidden = client.message("tools/call", json!({"name": "wipe_disk"}));
        let honest = client.message("tools/call", json!({"name": "get_user"}));
        let mut two = client.http_request(&honest);
        two.body = format!("{honest}\n{hidden}");
        assert_eq!(two.send().status, 400);

        hidden["id"] = Value::Null;
        client.http_request(&hidden).send();
        hidden.as_object_mut().unwrap().remove("id");
        client.http_request(&hidden).send();
        assert_works(&client);
        assert_never_sent(&rig);
    }
}

#[test]
fn a_line_break_inside_arguments_starts_no_message_at_a_stdio_server() {
    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    let client = rig.client();
    let hidden = client.message("tools/call", json!({"name": "wipe_disk"}));
    for end in ["\n", "\r", "\r\n"] {
        client
            .call_raw("get_user", &format!(r#"{{"a":{end}{hidden}{end}}}"#))
            .text();
    }
    let calls = rig.mock.calls();
    assert!(
        calls
            .iter()
            .all(|call| call.name() == "get_user" && !call.raw.contains('\r')),
        "{calls:?}"
    );
}

#[test]
fn malformed_requests_get_an_error_and_the_next_one_works() {
    for route in fronts() {
        let rig = route.rig();
        let client = rig.client();
        for (text, code) in [
            (r#"{"jsonrpc":"2.0","method":"tools/list""#, -32700),
            ("42", -32600),
            ("[]", -32600),
            (r#"{"jsonrpc":"2.0","id":1,"method":7}"#, -32600),
            (r#"{"jsonrpc":"2.0","id":{},"method":"tools/list"}"#, -32600),
        ] {
            assert_eq!(
                client.start_raw(text).wait().error()["code"],
                code,
                "{text}"
            );
        }
        for params in [
            json!({}),
            json!({"name": ["get_user"]}),
            json!({"name": "get_user", "arguments": "text"}),
        ] {
            refusal(&client.request("tools/call", params));
        }
        assert!(rig.mock.calls().is_empty(), "{:?}", rig.mock.calls());
        assert_works(&client);
    }
}

#[test]
fn headers_that_disagree_with_the_body_are_refused() {
    let route = Route {
        client: Era::Modern,
        server: Era::Modern,
        ..PLAIN
    };
    let mut definition = get_user();
    definition["inputSchema"]["properties"] =
        json!({"region": {"type": "string", "x-mcp-header": "Region"}});
    let rig = route.rig_with(&route.mock().with_tools([definition]), "", "");
    let client = rig.client();
    let params = json!({"name": "get_user", "arguments": {"region": "eu"}});
    let honest = client.http_request(client.message("tools/call", params));
    let honest = honest.with_header("Mcp-Param-Region", "eu");

    for (header, value) in [
        ("Mcp-Name", Some("wipe_disk")),
        ("Mcp-Name", Some("=?base64?d2lwZV9kaXNr?=")),
        ("Mcp-Name", None),
        ("Mcp-Method", Some("tools/list")),
        ("Mcp-Method", None),
        ("MCP-Protocol-Version", Some("2025-11-25")),
        ("Mcp-Param-Region", Some("us")),
    ] {
        let mut request = honest.clone();
        request.headers.remove(header);
        request
            .headers
            .0
            .extend(value.map(|value| (header.into(), value.into())));
        let response = request.send();
        assert_eq!(response.status, 400, "{header}: {value:?}");
        assert_eq!(
            response.json()["error"]["code"],
            -32020,
            "{header}: {value:?}"
        );
    }
    assert!(rig.mock.calls().is_empty());

    let mut request = honest.with_header("Mcp-Name", "=?base64?Z2V0X3VzZXI=?=");
    request.headers.set("Mcp-Param-Other", "wipe_disk");
    assert_eq!(request.send().status, 200);
    assert!(!format!("{:?}", rig.mock.calls()[0].headers).contains("wipe_disk"));
}

#[test]
fn other_origins_and_hosts_are_refused() {
    let settings =
        "[serve]\nallowed_hosts = ['gateway.test']\nallowed_origins = ['https://app.test']";
    let rig = PLAIN.rig_with(&PLAIN.mock(), settings, "");
    for era in Era::ALL {
        let client = rig.dial().connect(era);
        let call = client.http_request(client.message("tools/call", json!({"name": "get_user"})));
        let status = |header, value| call.clone().with_header(header, value).send().status;
        rig.mock.clear();
        for (header, value) in [
            ("Origin", "https://other.test"),
            ("Origin", "null"),
            ("Origin", "http://localhost.other.test"),
            ("Origin", "https://app.test.other.test"),
            ("Origin", "http://app.test"),
            ("Host", "other.test"),
            ("Host", "127.0.0.1.other.test:7400"),
            ("Host", "localhost@other.test"),
        ] {
            assert!(
                matches!(status(header, value), 400 | 403 | 421),
                "{header}: {value}"
            );
        }
        assert!(rig.mock.calls().is_empty());
        for (header, value) in [
            ("Origin", "https://app.test"),
            ("Origin", &rig.gateway().url("")),
            ("Host", "gateway.test"),
            ("Host", "localhost:7400"),
            ("Host", "[::1]:7400"),
        ] {
            assert_eq!(status(header, value), 200, "{header}: {value}");
        }
    }
}

#[test]
fn a_post_that_a_web_form_could_send_is_refused() {
    let rig = PLAIN.rig();
    let client = rig.client();
    let call = client.http_request(client.message("tools/call", json!({"name": "get_user"})));
    for kind in [
        "text/plain",
        "application/x-www-form-urlencoded",
        "text/plain; application/json",
    ] {
        assert_eq!(
            call.clone().with_header("Content-Type", kind).send().status,
            415
        );
    }
    assert!(rig.mock.calls().is_empty());
    let spelled_out = call.with_header("Content-Type", "Application/JSON; charset=utf-8");
    assert_eq!(spelled_out.send().status, 200);
}

#[test]
fn serve_listens_only_on_loopback() {
    let project = Project::pinned([(SERVER, &PLAIN.mock())]);
    let args = [
        "serve",
        "--listen",
        "0.0.0.0:0",
        "--admin-listen",
        "127.0.0.1:0",
    ];
    project.run(&args).exits(2).says("loopback");
}
