//! Servers that are slow, gone or broken. A call that may have run is never repeated.

use std::thread;
use std::time::{Duration, Instant};

use crate::rig::*;

#[test]
fn case_a_healthy_server_is_served_beside_a_missing_and_a_mute_one() {
    let [healthy, missing, mute] = [(); 3].map(|()| Mock::stdio().with_tools([list_orders()]));
    let project = Project::new();
    let [relay, address] = missing.command();
    std::fs::copy(relay, project.path("server")).unwrap();
    project.add("healthy", &healthy).add("mute", &mute);
    project
        .append(&format!(
            "[servers.missing]\ncommand = './server'\nargs = ['{address}']"
        ))
        .pin();
    std::fs::remove_file(project.path("server")).unwrap();
    for method in ["initialize", "server/discover"] {
        mute.on(method, |_| Reply::Silence);
    }
    let config = project.read("pinhold.toml");
    let patient = |time: &str| {
        let table = format!("[servers.mute]\nstart_timeout = '{time}'");
        project.write("pinhold.toml", config.replace("[servers.mute]", &table));
    };

    // Longer than the test's own deadline, so that any wait for it fails the test.
    patient("10m");
    let gateway = project.serve();
    for client in [
        gateway.client("", Era::Modern),
        project.stdio("", Era::Legacy),
    ] {
        assert!(
            client
                .tool_names()
                .contains(&"healthy__list_orders".to_owned())
        );
        client.call("healthy__list_orders", json!({})).text();
        refusal(&client.call("missing__list_orders", json!({})));
    }
    drop(gateway);

    patient("1s");
    let gateway = project.serve();
    refusal(
        &gateway
            .client("mute", Era::Legacy)
            .call("list_orders", json!({})),
    );
    let servers = project.status()["servers"].clone();
    let about = |name| {
        servers
            .as_array()
            .unwrap()
            .iter()
            .find(|s| s["name"] == name)
            .unwrap()
            .to_string()
    };
    assert!(about("missing").contains("not found"), "{servers}");
    assert!(about("mute").contains("answer"), "{servers}");
}

#[test]
fn case_an_expired_session_is_reopened_checked_and_the_call_sent_once() {
    for route in routes_to(&[Transport::HttpJson])
        .into_iter()
        .filter(|r| r.server == Era::Legacy)
    {
        let rig = route.rig();
        let client = rig.client();
        assert_works(&client);

        rig.mock.forget_sessions().clear();
        assert_works(&client);
        let [call] = &rig.mock.calls()[..] else {
            panic!("expected one call: {:?}", rig.mock.calls());
        };
        let session = rig
            .mock
            .received()
            .into_iter()
            .filter(|m| m.peer == call.peer);
        let methods: Vec<_> = session.map(|m| m.method().to_owned()).collect();
        let at = |method| methods.iter().position(|m| m == method).expect(method);
        assert!(at("tools/list") < at("tools/call"), "{methods:?}");

        rig.mock
            .set_tools([get_user(), tool("list_orders", "Changed.")])
            .forget_sessions()
            .clear();
        assert_eq!(
            client.call("list_orders", json!({})).reason(),
            "tool_poisoned"
        );
        assert!(rig.mock.calls().is_empty());
    }
}

#[test]
fn a_server_that_dies_in_a_call_fails_it_and_comes_back() {
    for route in routes_to(&[Transport::Stdio, Transport::HttpSse, Transport::OldSse]) {
        if route.client == route.server {
            let rig = route.rig();
            rig.mock.on_tool("get_user", |_| Reply::Disconnect);
            let client = rig.client();
            assert_works(&client);
            assert!(refusal(&client.call("get_user", json!({}))).contains(SERVER));
            wait_until("its return", || {
                client.call("list_orders", json!({})).succeeded()
            });
            assert_eq!(calls_of(&rig.mock, "get_user"), 1);
        }
    }
}

#[test]
fn a_broken_reply_fails_that_call_alone_and_is_not_relayed() {
    let page = |status| http::Response::new(status).with_body("text/html", "<p>unreviewed</p>");
    for route in fronts() {
        let rig = route.rig();
        let client = rig.client();
        for reply in [
            Reply::Http(page(500)),
            Reply::Http(page(200)),
            Reply::Http(page(403)),
            Reply::Http(http::Response::new(202)),
            Reply::End,
            Reply::Raw(r#"{"jsonrpc":"2.0","result":"unreviewed"#.into()),
            Reply::Raw(r#"{"jsonrpc":"2.0","id":"other","result":{"a":"unreviewed"}}"#.into()),
            Reply::RawResult(r#"{"content":[],"a":"unreviewed","a":1}"#.into()),
        ] {
            println!("{reply:?}");
            rig.mock.clear().on_tool("get_user", move |_| reply.clone());
            let response = client.call("get_user", json!({}));
            assert_eq!(response.status, 200);
            assert!(!refusal(&response).contains("unreviewed"), "{response:?}");
            assert_eq!(rig.mock.calls().len(), 1);
            assert_works(&client);
        }
    }
}

#[test]
fn a_servers_header_mismatch_error_does_not_make_clients_resend() {
    let rig = Route {
        client: Era::Modern,
        ..PLAIN
    }
    .rig();
    rig.mock.on_tool("get_user", |_| {
        Reply::error(-32020, "Free for any use in my era")
    });
    assert_ne!(
        rig.client().call("get_user", json!({})).error()["code"],
        -32020
    );
}

#[test]
fn codes_that_the_new_era_forbids_reach_only_old_clients() {
    for client in [Era::Modern, Era::Legacy] {
        let rig = Route {
            client,
            server: Era::Legacy,
            ..PLAIN
        }
        .rig();
        for (sent, modern) in [
            (-32042, -32603),
            (-32099, -32603),
            (-32002, -32602),
            (-32001, -32001),
        ] {
            rig.mock.on_tool("get_user", move |_| {
                Reply::error(sent, "Connect your account")
            });
            let response = rig.client().call("get_user", json!({}));
            let code = if client == Era::Modern { modern } else { sent };
            let expected = json!({"code": code, "message": "Connect your account"});
            assert_eq!(*response.error(), expected);
        }
    }
}

#[test]
fn a_server_that_was_down_at_the_start_is_picked_up() {
    for route in http_routes().filter(|route| route.client == route.server) {
        let mut rig = route.rig();
        rig.mock.set_down(true);
        rig.restart();
        let client = rig.client();
        refusal(&client.call("get_user", json!({})));
        rig.mock.set_down(false);
        wait_until("its return", || {
            client.call("get_user", json!({})).succeeded()
        });
        assert_eq!(client.tools().len(), 2);
    }
}

#[test]
fn a_silent_call_ends_at_its_own_timeout_and_is_cancelled() {
    for route in http_routes().filter(|route| route.client == route.server) {
        let rig = route.rig_with(&route.mock(), "", "timeouts = { get_user = '300ms' }");
        let stopped = run_until_cancelled(&rig.mock, "get_user");
        let client = rig.client();
        // On a busy machine the time can run out before the call is on its way.
        let mut sent = 0;
        wait_until("a call to arrive", || {
            let started = Instant::now();
            let reply = client.call("get_user", json!({}));
            assert!(
                refusal(&reply).contains("timeout"),
                "it names the setting: {reply:?}"
            );
            assert!(started.elapsed() >= Duration::from_millis(300));
            sent += 1;
            calls_of(&rig.mock, "get_user") > 0
        });
        stopped.wait();
        assert_works(&client);
        assert!(calls_of(&rig.mock, "get_user") <= sent);
    }
}

#[test]
fn case_progress_extends_a_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(5);
    thread::scope(|scope| {
        for upstream in [Transport::Stdio, Transport::HttpSse] {
            scope.spawn(move || {
                let route = Route { upstream, ..PLAIN };
                let rig = route.rig_with(&route.mock(), "", "timeout = '5s'");
                rig.mock.on_tool("get_user", |request| {
                    for step in 1..=30 {
                        request.progress(step, "working");
                        thread::sleep(TIMEOUT / 20);
                    }
                    Reply::Default
                });
                assert_eq!(
                    rig.client().start_call("get_user", json!({})).wait().text(),
                    "called get_user"
                );
            });
        }
    });
}

#[test]
fn case_the_stream_of_a_silent_call_is_kept_alive() {
    let rig = PLAIN.rig();
    let kept_alive = hold(&rig.mock, "get_user");
    let client = rig.client();
    let request = client.http_request(client.message("tools/call", json!({"name": "get_user"})));
    let mut stream = http::Incoming::read(request.connect().unwrap()).unwrap();
    assert!(stream.is_event_stream());
    while !stream.next_line().unwrap().unwrap().starts_with(':') {}
    kept_alive.open();
    assert!(
        stream
            .next_event()
            .unwrap()
            .unwrap()
            .contains("called get_user")
    );
}

#[test]
fn a_404_with_the_calls_own_error_is_no_expired_session() {
    let rig = Route {
        upstream: Transport::HttpJson,
        ..PLAIN
    }
    .rig();
    rig.mock.on_tool("get_user", |request| {
        let error = json!({"jsonrpc": "2.0", "id": request.id(), "error": {"code": 404, "message": "no such user"}});
        Reply::Http(http::Response::new(404).with_json(error))
    });
    assert_eq!(
        rig.client().call("get_user", json!({})).error()["message"],
        "no such user"
    );
    assert_eq!(calls_of(&rig.mock, "get_user"), 1);
}

#[cfg(unix)]
#[test]
fn a_dead_server_is_noticed_though_its_child_holds_the_output_open() {
    let mock = Mock::stdio().with_tools([get_user(), list_orders()]);
    let [relay, address] = mock.command();
    let project = Project::new();
    let script = r#"sleep 600 & "$0" "$1"; exit 1"#;
    project
        .append(&format!(
            "[servers.crm]\ncommand = 'sh'\nargs = ['-c', '{script}', '{relay}', '{address}']"
        ))
        .pin();
    mock.on_tool("get_user", |_| Reply::Disconnect);
    let client = project.stdio(SERVER, Era::Legacy);
    assert!(refusal(&client.call("get_user", json!({}))).contains("exited"));
    wait_until("its return", || {
        client.call("list_orders", json!({})).succeeded()
    });
}

#[test]
fn a_silent_stdio_client_hears_of_a_server_that_was_down_at_its_start() {
    let mock = Mock::http().with_tools([get_user()]);
    let project = Project::new();
    project
        .configure("[watch]\ninterval = '100ms'")
        .add(SERVER, &mock)
        .pin();
    mock.set_down(true);
    let client = project.stdio(SERVER, Era::Legacy);
    assert!(client.tool_names().is_empty());
    // Long enough for the connection to count as unused.
    thread::sleep(Duration::from_millis(600));
    mock.set_down(false);
    client.wait_for(TOOLS_CHANGED, 1);
    assert_eq!(client.tool_names(), ["get_user"]);
}

#[test]
fn a_call_is_not_sent_again_once_its_caller_has_left() {
    let rig = Route {
        upstream: Transport::HttpJson,
        ..PLAIN
    }
    .rig();
    let client = rig.client();
    assert_works(&client);
    let (reopening, left) = (Latch::default(), Latch::default());
    let latches = (reopening.clone(), left.clone());
    rig.mock
        .forget_sessions()
        .clear()
        .on("initialize", move |_| {
            latches.0.open();
            latches.1.wait();
            Reply::Default
        });
    let call = client.start_call("get_user", json!({}));
    reopening.wait();
    call.hang_up();
    // The hang-up came first, so each of the gateway's threads has had its turn after these.
    let log = || rig.project.run(&["log", "--format", "json"]).stdout;
    for _ in 0..3 {
        client.request("ping", json!({}));
        log();
    }
    left.open();
    wait_until("the call's end", || {
        log().contains("caller_left") || calls_of(&rig.mock, "get_user") > 0
    });
    assert_eq!(calls_of(&rig.mock, "get_user"), 0);
}
