//! Named tokens, and what keeps agents apart.

use pinhold_testkit::{Dial, Signal, wait_until};

use super::*;

const TWO: &str = r#"
[agents.alice]
token = "${ALICE_TOKEN}"
[agents.bob]
token = "bob-0123456789abcdef"
servers = ["notes"]
[approvals]
hold = "0s"
desktop = false
"#;

fn project(servers: &[(&str, &Mock)]) -> Project {
    let project = Project::pinned(servers.iter().copied());
    // As `$(cat FILE)` does not leave it, but a secret store may.
    project.set_env("ALICE_TOKEN", &format!("{ALICE}\n"));
    project.configure(TWO);
    project
}

#[test]
fn only_a_known_token_gets_in_and_it_goes_no_further() {
    let mock = notes();
    let project = project(&[("notes", &mock)]);
    let gateway = project.serve();
    for token in [
        None,
        Some(""),
        Some("mallory-0123456789abcdef"),
        Some(&ALICE[1..]),
    ] {
        let response = list(&gateway, "notes", token);
        assert_eq!(response.status, 401, "{token:?}");
        assert!(
            response
                .header("www-authenticate")
                .unwrap()
                .starts_with("Bearer")
        );
    }
    assert_eq!(list(&gateway, "no-such-server", None).status, 401);
    assert_eq!(http::get(&gateway.url("/readyz")).status, 200);

    assert!(
        client(&gateway, "notes", ALICE)
            .call("get_note", json!({}))
            .succeeded()
    );
    assert_eq!(mock.calls().len(), 1);
    assert!(
        mock.http_requests()
            .iter()
            .all(|it| it.header("authorization").is_none())
    );
    let metrics = http::get(&gateway.admin_url("/metrics")).body;
    assert!(metrics.contains(r#"pinhold_authentications_total{outcome="missing"} 2"#));
    gateway.stop();
    let log = project.run(&["log", "export"]).stdout;
    assert!(log.contains(r#""agent":"alice""#) && log.contains("unauthenticated"));
    assert!(!log.contains(ALICE));
}

#[test]
fn an_agent_reaches_only_its_servers() {
    let (notes, vault) = (notes(), notes());
    vault.set_resources([json!({"uri": "vault://a", "name": "a"})]);
    let project = project(&[("notes", &notes), ("vault", &vault)]);
    let gateway = project.serve();
    assert_eq!(list(&gateway, "vault", Some(BOB)).status, 404);
    let (alice, bob) = (client(&gateway, "", ALICE), client(&gateway, "", BOB));
    assert_eq!(alice.tool_names().len(), 6);
    assert!(
        bob.tool_names()
            .iter()
            .all(|name| name.starts_with("notes__"))
    );
    assert_eq!(
        bob.call("vault__get_note", json!({})).reason(),
        "tool_unpinned"
    );
    alice
        .request("resources/read", json!({"uri": "vault://a"}))
        .result();
    bob.request("resources/read", json!({"uri": "vault://a"}))
        .error();
    let own = Dial::stdio(project.command(&["stdio", "vault", "--agent", "bob"]));
    let own = own.without_opening(Era::Modern);
    own.request("resources/read", json!({"uri": "vault://a"}))
        .error();
    assert_eq!(own.call("get_note", json!({})).reason(), "tool_unpinned");
    assert!(vault.calls().is_empty());
    assert_eq!(vault.requests("resources/read").len(), 1);
}

#[test]
fn agents_share_no_session_process_or_approval() {
    let mock = Mock::stdio().with_tools([
        tool("get_note", "Get a note."),
        tool("delete_note", "Delete a note."),
    ]);
    let project = project(&[("notes", &mock)]);
    let gateway = project.serve();
    let (alice, bob) = (
        client(&gateway, "notes", ALICE),
        client(&gateway, "notes", BOB),
    );
    for agent in [&alice, &bob] {
        assert!(agent.call("get_note", json!({})).succeeded());
    }
    assert_ne!(mock.calls()[0].peer, mock.calls()[1].peer);

    let mut borrowed = alice.http_request(alice.message("tools/list", json!({})));
    assert_eq!(borrowed.send().status, 200);
    borrowed
        .headers
        .set("Authorization", &format!("Bearer {BOB}"));
    assert_eq!(borrowed.send().status, 404);

    assert_eq!(
        refusal(&alice.call("delete_note", json!({}))),
        "approval_pending"
    );
    project
        .run(&["approvals", "approve", &pending(&project)])
        .exits(0);
    assert_eq!(
        refusal(&bob.call("delete_note", json!({}))),
        "approval_pending"
    );
    assert_eq!(mock.calls().len(), 2);
    assert!(alice.call("delete_note", json!({})).succeeded());
}

#[test]
fn a_running_gateway_takes_less_at_once_and_more_only_when_told() {
    let mock = notes();
    let project = project(&[("notes", &mock)]);
    let gateway = project.serve();
    let status = |token| list(&gateway, "notes", token).status;
    let alice = client(&gateway, "notes", ALICE);

    project.configure(&format!(
        "[agents.bob]\ntoken = '{BOB}'\nservers = []\n[agents.relay]\ntoken = '{RELAY}'\n"
    ));
    wait_until("alice's removal", || status(Some(ALICE)) == 401);
    let call = alice.message("tools/call", json!({"name": "get_note"}));
    assert_eq!(alice.http_request(call).send().status, 401);
    assert_eq!((status(Some(BOB)), status(Some(RELAY))), (404, 401));
    gateway.wait_for_stderr("`agents.relay` may weaken protection");
    gateway.signal(Signal::HUP);
    wait_until("the new agent", || status(Some(RELAY)) == 200);

    project.configure("");
    wait_until("the last removal", || status(Some(RELAY)) == 401);
    assert_eq!(status(None), 401);
    assert!(mock.calls().is_empty());
}

#[test]
fn unsafe_settings_stop_the_start() {
    let project = Project::new();
    let agent = |name, token| format!("[agents.{name}]\ntoken = '{token}'\n");
    let (open, local) = ("0.0.0.0:0", "127.0.0.1:0");
    for (settings, address, cause) in [
        (String::new(), open, "callers do not authenticate"),
        (agent("a", ALICE), open, "needs TLS"),
        (agent("a", "short"), local, "16 or more"),
        (agent("a", "${UNSET}"), local, "needs the variable UNSET"),
        (
            agent("a", ALICE) + &agent("b", ALICE),
            local,
            "also the token of `a`",
        ),
        (agent("local", ALICE), local, "not a usable name"),
        (
            "[agents.a]\nservers = []".into(),
            local,
            "no way to authenticate",
        ),
        (
            format!("{AGENTS}[signed_calls]\ncalls = ['priviliged']"),
            local,
            "neither a class nor",
        ),
        (
            format!("{AGENTS}[signed_calls]\ncalls = ['billing:update_*']"),
            local,
            "whose server is not configured",
        ),
        (
            "[identity]\nworkload_api = 'agent.sock'".into(),
            local,
            "must be unix:///PATH",
        ),
        (AGENTS.into(), local, "svid.pem: it does not exist"),
    ] {
        project.configure(&settings);
        let run = project.run(&["serve", "--listen", address, "--admin-listen", local]);
        assert!(!run.exits(2).says(cause).output().contains(ALICE));
    }
}

pub fn pending(project: &Project) -> String {
    let all = project.run(&["approvals", "--format", "json"]).json();
    let requests = all.get("requests").unwrap_or(&all);
    requests[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_file_that_is_caught_being_saved_locks_nobody_out() {
    let mock = notes();
    let project = project(&[("notes", &mock)]);
    let (gateway, settings) = (project.serve(), project.read("pinhold.toml"));
    project.write("pinhold.toml", "");
    gateway.wait_for_stderr("is empty");
    project.write("pinhold.toml", settings);
    assert!(
        client(&gateway, "notes", ALICE)
            .call("get_note", json!({}))
            .succeeded()
    );
}
