//! A gateway that asks a real auditor, whose own pins, policy and model decide.

use super::spiffe::{MUTUAL, start};
use super::*;

const POLICY: &str = r#"package pinhold

deny contains "not bob" if input.agent == "bob"

ask contains "a person should see this" if input.arguments.id == 3
"#;

fn gateway(domain: &Domain, mock: &Mock, url: &str, deadline: &str) -> (Project, Gateway) {
    let settings = format!(
        "[identity]\nfolder = 'ids/self'\n[enforce]\ncalls = false\n\
         [agents.alice]\ntoken = '{ALICE}'\nspiffe_id = 'spiffe://example.org/alice'\n\
         [agents.bob]\ntoken = '{BOB}'\nspiffe_id = 'spiffe://example.org/bob'\n\
         [quorum]\ncalls = ['read-only', 'internal-write']\nneeded = 1\ndeadline = '{deadline}'\n\
         auditors = [{{ spiffe_id = 'spiffe://example.org/a1', url = '{url}' }}]"
    );
    let project = domain.project("relay", &settings);
    let gateway = project.add("notes", mock).pin().serve();
    (project, gateway)
}

fn send(domain: &Domain, gateway: &Gateway, agent: &str, tool: &str, note: u8) -> String {
    let client = client(gateway, "notes", if agent == "bob" { BOB } else { ALICE });
    let arguments = json!({"id": note});
    let wanted = Call {
        aud: id("relay"),
        args: Digest::of(arguments.to_string().as_bytes()),
        ..statement(tool, &client)
    };
    let meta = json!({"pinhold/call": domain.sign(agent, wanted).token});
    let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
    refusal(&client.request("tools/call", params))
}

#[test]
fn an_auditor_decides_by_its_own_pins_policy_and_model() {
    let model = http::Server::start(|request| {
        let case = request.json()["messages"][1]["content"].to_string();
        let content = match case {
            _ if case.contains(":4}") => r#"{"allow": false}"#,
            _ if case.contains(":5}") => "I would rather not say.",
            _ => r#"{"allow": true}"#,
        };
        http::Response::new(200).with_json(json!({"choices": [{"message": {"content": content}}]}))
    });
    let (domain, mock) = (Domain::new(), notes());
    let settings = format!("{AGENTS}{MUTUAL}[policy]\nfiles = ['rules.rego']");
    let auditor = domain.project("a1", &settings);
    auditor
        .write("rules.rego", POLICY)
        .add("notes", &mock)
        .pin();
    auditor.append(&format!(
        "[auditor]\njudge = 'Only tidy up.'\n[scan.model]\nurl = '{}'",
        model.url("/v1")
    ));
    let (process, url) = start(&auditor, &["auditor"]);

    mock.set_tools([
        tool("get_note", "Get a note, or two."),
        tool("update_note", "Update a note."),
    ]);
    let (project, gateway) = gateway(&domain, &mock, &url, "60s");
    for (agent, tool, note) in [
        ("alice", "get_note", 1),
        ("bob", "update_note", 2),
        ("alice", "update_note", 3),
        ("alice", "update_note", 4),
        ("alice", "update_note", 5),
    ] {
        assert_eq!(
            send(&domain, &gateway, agent, tool, note),
            "quorum_not_reached",
            "{note}"
        );
    }
    assert!(mock.calls().is_empty());
    assert_eq!(send(&domain, &gateway, "alice", "update_note", 6), "it ran");
    assert!(model.requests()[0].body.contains("Only tidy up."));

    let metrics = http::get(&gateway.admin_url("/metrics")).body;
    for line in [
        "pinhold_audited_calls_total 1",
        "pinhold_quorum_seconds_count 1",
        r#"pinhold_votes_total{outcome="denied"} 5"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} in {metrics}");
    }
    let login = http::get(project.run(&["dashboard"]).exits(0).stdout.trim());
    let cookie = login.header("Set-Cookie").unwrap().split(';').next();
    let page = http::Request::new("GET", &gateway.admin_url("/"));
    let page = page.with_header("Cookie", cookie.unwrap()).send().body;
    let tile = page
        .split_once("Calls audited")
        .unwrap()
        .1
        .split("</div>")
        .next();
    assert!(tile.is_some_and(|it| it.contains(">100%<") && it.contains("of 1 call")));
    process.stop();
    let log = auditor.run(&["log", "export", "--decision", "denied"]);
    log.says("tool_poisoned")
        .says("policy_denied")
        .says("approval_unsigned")
        .says("judge_denied");
}

#[test]
fn silence_until_the_deadline_is_a_refusal() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (domain, mock) = (Domain::new(), notes());
    let url = format!("https://{}", silent.local_addr().unwrap());
    let (_project, gateway) = gateway(&domain, &mock, &url, "200ms");
    assert_eq!(
        send(&domain, &gateway, "alice", "update_note", 1),
        "quorum_not_reached"
    );
    gateway.wait_for_stderr("no vote from spiffe://example.org/a1");
    assert!(mock.calls().is_empty());
}
