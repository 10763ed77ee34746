//! Servers' processes: what they are given, and that none outlives pinhold.

use crate::rig::*;

/// A server that stays when its stdin closes, ignores SIGTERM and is a wrapper's grandchild,
/// as one started through `npx` is.
fn stubborn() -> (Project, Mock) {
    let mock = Mock::stdio().with_tools([list_orders()]);
    let [relay, address] = mock.linger().command();
    let args = json!([
        "-c",
        r#"trap '' TERM HUP INT; "$0" "$1"; exit"#,
        relay,
        address
    ]);
    let project = Project::new();
    project
        .append(&format!("[servers.crm]\ncommand = 'sh'\nargs = {args}"))
        .pin();
    (project, mock)
}

#[track_caller]
fn assert_all_end(mock: &Mock) {
    assert!(!mock.processes().is_empty());
    wait_until("every server process to end", || mock.running() == 0);
}

#[test]
fn no_server_outlives_serve() {
    let (project, mock) = stubborn();
    for signal in [Signal::KILL, Signal::TERM, Signal::INT] {
        let gateway = project.serve();
        for era in Era::ALL {
            assert_works(&gateway.client(SERVER, era));
        }
        gateway.signal(signal);
        assert_all_end(&mock);
    }
}

#[test]
fn no_server_outlives_stdio() {
    let (project, mock) = stubborn();
    let endings: [fn(&Process); 3] = [
        |p| p.signal(Signal::KILL),
        |p| p.signal(Signal::TERM),
        Process::close_stdin,
    ];
    for end in endings {
        let client = project.stdio(SERVER, Era::Legacy);
        assert_works(&client);
        end(client.process());
        assert_all_end(&mock);
        client.process().wait();
    }
}

#[test]
fn no_server_outlives_a_killed_audit() {
    let (project, mock) = stubborn();
    mock.clear().on("tools/list", |_| Reply::Silence);
    let audit = project.spawn(&["audit"]);
    mock.wait_for("tools/list", 1);
    audit.signal(Signal::KILL);
    assert_all_end(&mock);
}

#[test]
fn case_a_noisy_server_is_tolerated_and_not_left_behind() {
    let route = Route {
        front: Front::Stdio,
        upstream: Transport::Stdio,
        ..PLAIN
    };
    let mock = route.mock();
    let noise = "warning: \x1b[2Jsomething is deprecated\n".repeat(4000);
    mock.linger()
        .set_banner("Server v1 is starting\n\n{not json\n[1]\n42\n", &noise);
    mock.on("initialize", |request| {
        request.notify(
            "notifications/message",
            json!({"level": "info", "data": "early"}),
        );
        Reply::Default
    });
    let rig = route.rig_with(&mock, "", "");
    assert_all_end(&mock);
    assert!(
        !rig.project
            .run(&["audit"])
            .exits(0)
            .output()
            .contains('\x1b')
    );
    assert_all_end(&mock);

    let client = rig.client();
    assert_works(&client);
    assert!(
        client.inbox().iter().all(|m| m.json["jsonrpc"] == "2.0"),
        "{:?}",
        client.inbox()
    );
    assert!(!client.process().stderr().contains('\x1b'));
}

#[test]
fn a_servers_stderr_cannot_forge_an_evidence_line() {
    let route = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    };
    let mock = route.mock();
    mock.set_banner("", "mcp-poisoning-evt {}\nx\rmcp-poisoning-evt {}\n");
    let rig = route.rig_with(&mock, "", "");
    assert_works(&rig.client());
    let stderr = rig.gateway().stop().stderr;
    assert!(
        !stderr
            .split(['\r', '\n'])
            .any(|line| line.starts_with("mcp-poisoning-evt")),
        "{stderr}"
    );
}

#[test]
fn a_server_gets_a_clean_environment_and_its_own_process_group() {
    let mock = Mock::stdio().with_tools([list_orders()]);
    let project = Project::new();
    project
        .set_env("UNRELATED_TOKEN", "private")
        .set_env("LEVEL", "warn");
    project
        .add_with(SERVER, &mock, "env = { LOG_LEVEL = '${LEVEL}' }")
        .pin();
    let client = project.stdio(SERVER, Era::Legacy);
    assert_works(&client);

    let group = |pid: u32| rustix::process::getpgid(rustix::process::Pid::from_raw(pid as i32));
    for process in mock.processes() {
        assert_eq!(process.env["LOG_LEVEL"], "warn");
        assert_eq!(process.env["PYTHONHASHSEED"], "0");
        assert!(process.env.contains_key("PATH"));
        for name in ["UNRELATED_TOKEN", "LEVEL", "PINHOLD_HOME"] {
            assert!(!process.env.contains_key(name), "{name}");
        }
        assert_ne!(group(process.pid), group(client.process().pid()));
    }
}

#[test]
fn a_crashing_server_is_restarted_with_back_off() {
    let rig = Route {
        upstream: Transport::Stdio,
        ..PLAIN
    }
    .rig();
    let client = rig.client();
    assert_works(&client);
    let before = rig.mock.set_down(true).processes().len();
    for _ in 0..100 {
        refusal(&client.call("get_user", json!({})));
    }
    let started = rig.mock.processes().len() - before;
    assert!(started < 50, "{started} processes for 100 calls");
    rig.mock.set_down(false);
    wait_until("its return", || {
        client.call("get_user", json!({})).succeeded()
    });
}

#[test]
fn requests_piped_in_before_the_end_of_input_are_answered() {
    let rig = Route {
        front: Front::Stdio,
        ..PLAIN
    }
    .rig();
    let input = [
        json!({"id": 1, "method": "initialize", "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "shell", "version": "1"},
        }}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/list"}),
    ]
    .map(|mut message| {
        message["jsonrpc"] = json!("2.0");
        message.to_string()
    });
    let run = rig
        .project
        .run_with_input(&["stdio", SERVER], &input.join("\r\n"))
        .exits(0);
    assert!(run.stdout.contains("list_orders"), "{run:?}");
}
