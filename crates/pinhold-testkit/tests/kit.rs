//! The scripted client against the mock, with no gateway between them.

use std::process::Command;

use pinhold_testkit::{Dial, Era, Mock, Reply, Transport, http, json, tool, wait_until};

fn each_pairing(test: impl Fn(&Mock, Dial, Era)) {
    for transport in [Transport::Stdio, Transport::HttpJson, Transport::HttpSse] {
        for era in Era::ALL {
            println!("{transport:?}, {era:?}");
            let mock = Mock::start(transport, era).with_tools([tool("a", "A."), tool("b", "B.")]);
            let dial = if transport == Transport::Stdio {
                let [program, argument] = mock.command();
                let mut command = Command::new(program);
                command.arg(argument);
                Dial::stdio(command)
            } else {
                Dial::http(&mock.url())
            };
            test(&mock, dial, era);
            wait_until("the process to end", || mock.running() == 0);
        }
    }
}

#[test]
fn lists_are_paged_and_calls_are_recorded_exactly() {
    each_pairing(|mock, dial, era| {
        let client = dial.connect(era);
        assert_eq!(client.tool_names(), ["a", "b"]);
        mock.set_page_size(1);
        let second = client.request("tools/list", json!({"cursor": "1"}));
        assert_eq!(second.result()["tools"], json!([tool("b", "B.")]));

        let arguments = r#"{"n":1e400, "cut":"\ud83d"}"#;
        assert_eq!(client.call_raw("a", arguments).text(), "called a");
        assert!(mock.calls()[0].raw.contains(arguments));
    });
}

#[test]
fn questions_and_notifications_reach_the_client() {
    each_pairing(|mock, dial, era| {
        mock.on_tool("a", |request| {
            request.ask("roots/list", json!({}), |first| {
                request.ask("elicitation/create", json!({}), |second| {
                    Reply::text(format!("{} {}", first["to"], second["to"]))
                })
            })
        });
        let client = dial.answering(|q| json!({"to": q.method()})).connect(era);
        assert_eq!(
            client.call("a", json!({})).text(),
            r#""roots/list" "elicitation/create""#
        );

        mock.announce("tools");
        client.listen(&[]);
        client.wait_for("notifications/tools/list_changed", 1);
    });
}

#[test]
fn a_handler_sees_cancellation() {
    each_pairing(|mock, dial, era| {
        let (sender, seen) = std::sync::mpsc::channel();
        mock.on_tool("a", move |request| {
            let early = request.cancelled();
            request.progress(1, "started");
            wait_until("the cancellation", || request.cancelled());
            sender.send(early).unwrap();
            Reply::End
        });
        let client = dial.connect(era);
        let call = client.start_call("a", json!({}));
        client.wait_for("notifications/progress", 1);
        call.cancel();
        assert_eq!(seen.recv_timeout(pinhold_testkit::DEADLINE), Ok(false));
    });
}

#[test]
fn a_mock_refuses_the_era_that_it_does_not_speak() {
    each_pairing(|_, dial, era| {
        let other = if era == Era::Legacy {
            Era::Modern
        } else {
            Era::Legacy
        };
        let reply = dial.without_opening(other).call("a", json!({}));
        assert!(reply.error()["code"].is_i64());
    });
}

#[test]
fn a_web_server_records_requests() {
    let server = http::Server::start(|request| http::Response::new(201).with_json(&request.body));
    let response = http::Request::post(&server.url("/hook?x=1"), json!({"a": 1})).send();
    assert_eq!((response.status, response.json()), (201, json!({"a": 1})));
    assert_eq!(server.requests()[0].path(), "/hook");
}
