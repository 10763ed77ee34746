//! Mutual TLS between an agent's own `pinhold stdio` and a gateway.

use pinhold_testkit::{Process, Reply, wait_until};

use super::*;

pub const MUTUAL: &str = "[serve]\nmutual_tls = true\n";

/// Starts a command that listens with TLS, and gives its origin.
pub fn start(project: &Project, args: &[&str]) -> (Process, String) {
    let process = project.spawn(&[args, &["--listen", "127.0.0.1:0"]].concat());
    let line = process.wait_for_stderr("listening on https://");
    let origin = line
        .trim_start_matches("listening on ")
        .trim_end_matches("/mcp");
    (process, origin.to_owned())
}

fn gateway(domain: &Domain, mock: &Mock) -> (Project, Process, String) {
    let settings = format!("{AGENTS}{MUTUAL}[signed_calls]\ncalls = ['internal-write']");
    let project = domain.project("self", &settings);
    project.add("notes", mock).pin();
    let (process, origin) = start(&project, &["serve", "--admin-listen", "127.0.0.1:0"]);
    (project, process, origin)
}

fn sidecar(domain: &Domain, name: &str, origin: &str, expected: &str) -> Project {
    let project = domain.project(name, "[identity]\nfolder = 'ids/self'");
    let (expected, audience) = (id(expected), id("self"));
    project.append(&format!(
        "[servers.notes]\nurl = '{origin}/mcp/notes'\nspiffe_id = '{expected}'\nsign_for = '{audience}'"
    ));
    project
}

#[test]
fn an_unmodified_agent_gets_signed_calls_with_all_their_rounds() {
    let (domain, mock) = (Domain::new(), notes());
    mock.on_tool("update_note", |request| {
        let question =
            json!({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}});
        request.ask("elicitation/create", question, |answer| {
            Reply::text(answer["action"].as_str().unwrap_or("no answer"))
        })
    });
    let (_project, _gateway, origin) = gateway(&domain, &mock);
    let alice = sidecar(&domain, "alice", &origin, "self");
    alice.pin();
    for era in Era::ALL {
        let dial = alice
            .dial_stdio("notes")
            .answering(|_| json!({"action": "accept", "content": {}}));
        assert_eq!(
            dial.connect(era)
                .call("update_note", json!({"id": 1.0}))
                .text(),
            "accept"
        );
    }
    assert!(mock.calls().iter().all(|it| !it.raw.contains("pinhold/")));

    let changed = alice
        .read("pinhold.toml")
        .replacen("example.org/self", "example.org/bob", 1);
    alice.write("pinhold.toml", changed);
    alice.run(&["audit"]).says("endpoint");
    assert_eq!(
        alice
            .stdio("notes", Era::Legacy)
            .call("get_note", json!({}))
            .reason(),
        "tool_poisoned"
    );
}

#[test]
fn each_side_refuses_the_wrong_certificate() {
    let (domain, mock) = (Domain::new(), notes());
    let (project, _gateway, origin) = gateway(&domain, &mock);
    let pin = |project: &Project| project.run(&["pin", "--yes"]).exits(2);
    pin(&sidecar(&domain, "alice", &origin, "bob")).says("it has another id");
    pin(&sidecar(&domain, "stranger", &origin, "self")).says("does not accept this pinhold");

    let imposter = sidecar(&Domain::new(), "alice", &origin, "self");
    pin(&imposter).says("no trusted authority");
    imposter.write(
        "ids/self/svid_bundle.pem",
        project.read("ids/self/svid_bundle.pem"),
    );
    pin(&imposter).says("does not accept this pinhold");
}

#[test]
fn new_certificates_and_authorities_are_taken_without_a_restart() {
    let (old, new, mock) = (Domain::new(), Domain::new(), notes());
    let (project, gateway, origin) = gateway(&old, &mock);
    let alice = sidecar(&old, "alice", &origin, "self");
    let running = alice.pin().stdio("notes", Era::Legacy);
    let works = || running.call("update_note", json!({})).succeeded();
    assert!(works());

    project.write("ids/self/svid.pem", "half written");
    wait_until("a complaint", || {
        assert!(works());
        gateway.stderr().contains("keeping the certificate in use")
    });
    new.issue("self", &project.path("ids/self"));
    wait_until("the old authority to be refused", || !works());
    new.issue("alice", &alice.path("ids/self"));
    wait_until("the new one to be accepted", works);
}

#[test]
fn the_local_authority_issues_and_renews() {
    let project = Project::new();
    project.configure("[identity]\nfolder = 'me'");
    let issue =
        |args: &[&str]| project.run(&[&["identity", "issue", "--out", "me"], args].concat());
    issue(&["a"]).exits(2).says("pinhold identity init");
    project.run(&["identity", "init", "example.org"]).exits(0);
    project
        .run(&["identity", "init", "example.org"])
        .exits(2)
        .says("holds an authority already");
    issue(&["spiffe://other.example/a"])
        .exits(2)
        .says("outside this authority's trust domain");
    issue(&["a b"]).exits(2).says("is not a SPIFFE id");
    issue(&["a", "--ttl", "90d"]).exits(2).says("--renew");

    let renewer = project.spawn(&[
        "identity", "issue", "agent/a", "--out", "me", "--ttl", "2s", "--renew",
    ]);
    renewer.wait_for_stdout("Issued");
    let first = project.read("me/svid.pem");
    wait_until("a renewal", || project.read("me/svid.pem") != first);
    drop(renewer);
    issue(&["agent/b"]).exits(0);
    project
        .run(&["identity", "show"])
        .says("spiffe://example.org/agent/b");
}
