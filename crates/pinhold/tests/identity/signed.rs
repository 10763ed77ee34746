//! An agent's signature on a call.

use pinhold_testkit::Signal;

use super::*;

const REQUIRED: &str = "[signed_calls]\ncalls = ['internal-write']\n";

#[test]
fn a_signature_covers_one_exact_call_whatever_else_is_relaxed() {
    let (domain, mock) = (Domain::new(), notes());
    let relaxed = format!("mode = 'observe'\n[enforce]\ncalls = false\n{AGENTS}{REQUIRED}");
    let project = domain.project("self", &relaxed);
    let gateway = project.add("notes", &mock).pin().serve();
    let alice = client(&gateway, "notes", ALICE);
    let good = statement("update_note", &alice);
    let with = |change: fn(&mut Call)| {
        let mut changed = good.clone();
        change(&mut changed);
        domain.sign("alice", changed).token
    };
    let (mine, other) = (with(|_| {}), with(|it| it.tool = "get_note".into()));
    let spliced = [
        &mine[..mine.rfind('.').unwrap()],
        &other[other.rfind('.').unwrap()..],
    ]
    .concat();
    for (case, token) in [
        ("arguments", with(|it| it.args = Digest::of(br#"{"id":2}"#))),
        ("tool", other),
        ("server", with(|it| it.server = "vault".into())),
        ("pin", with(|it| it.pin = Digest::of(b""))),
        ("audience", with(|it| it.aud = id("elsewhere"))),
        (
            "expired",
            domain.sign_at("alice", good.clone(), now() - 20, 10).token,
        ),
        (
            "future",
            domain.sign_at("alice", good.clone(), now() + 500, 10).token,
        ),
        (
            "too long",
            domain.sign_at("alice", good.clone(), now(), 3600).token,
        ),
        ("another agent's", domain.sign("bob", good.clone()).token),
        ("a stranger's", domain.sign("stranger", good.clone()).token),
        (
            "another authority's",
            Domain::new().sign("alice", good.clone()).token,
        ),
        ("spliced", spliced),
        ("no JWS", "a.b.c".into()),
    ] {
        let reply = call(&alice, "update_note", json!({"pinhold/call": token}));
        assert_eq!(refusal(&reply), "signature_invalid", "{case}");
    }
    for tool in ["update_note", "get_what_is_not_pinned"] {
        assert_eq!(refusal(&call(&alice, tool, json!({}))), "signature_missing");
    }
    assert!(mock.calls().is_empty());

    let meta = json!({"pinhold/call": mine, "pinhold/votes": ["x"], "trace": 1});
    assert!(call(&alice, "update_note", meta.clone()).succeeded());
    assert_eq!(mock.calls()[0].params()["_meta"], json!({"trace": 1}));
    assert_eq!(
        refusal(&call(&alice, "update_note", meta.clone())),
        "signature_replayed"
    );
    gateway.signal(Signal::KILL);
    gateway.wait();
    let gateway = project.serve();
    let alice = client(&gateway, "notes", ALICE);
    assert_eq!(
        refusal(&call(&alice, "update_note", meta)),
        "signature_replayed"
    );
    assert_eq!(mock.calls().len(), 1);
    assert!(call(&alice, "get_note", json!({})).succeeded());
}

#[test]
fn of_racing_copies_one_runs_and_its_signature_verifies_offline() {
    let (domain, mock) = (Domain::new(), notes());
    let project = domain.project("self", &format!("{AGENTS}{REQUIRED}"));
    // A signature looks like a credential, and none may go to a public server.
    let gateway = project
        .add_with("notes", &mock, "zone = 'public'")
        .pin()
        .serve();
    let alice = client(&gateway, "notes", ALICE);
    let token = domain.sign("alice", statement("update_note", &alice)).token;
    let params =
        json!({"name": "update_note", "arguments": {"id": 1}, "_meta": {"pinhold/call": token}});
    let copies: Vec<_> = (0..8)
        .map(|_| alice.start("tools/call", params.clone()))
        .collect();
    assert_eq!(copies.iter().filter(|it| it.wait().succeeded()).count(), 1);
    assert_eq!(mock.calls().len(), 1);
    let metrics = http::get(&gateway.admin_url("/metrics")).body;
    assert!(metrics.contains("pinhold_signed_calls_total 1\n"));
    gateway.stop();

    let log = project.run(&["log", "export"]).stdout;
    let verify = |text: &str| {
        let bundle = [
            "--bundle",
            "ids/self/svid_bundle.pem",
            "--trust-domain",
            "example.org",
        ];
        project.write("log.jsonl", text);
        project.run(&[&["identity", "verify", "log.jsonl"], &bundle[..]].concat())
    };
    let saved = format!("\u{feff}{}", log.replace('\n', "\r\n"));
    verify(&saved)
        .exits(0)
        .says("spiffe://example.org/alice called notes:update_note");
    verify(&log.replace("update_note", "get_note"))
        .exits(1)
        .says("another call");
    verify("").exits(2).says("no signed call");
}

#[test]
fn a_gateway_with_no_identity_still_removes_signatures() {
    let mock = notes();
    let project = Project::pinned([("notes", &mock)]);
    let meta = json!({"pinhold/call": "a", "pinhold/votes": [], "pinhold/approval": "b"});
    assert!(call(&project.stdio("notes", Era::Modern), "get_note", meta).succeeded());
    assert!(!mock.calls()[0].raw.contains("pinhold/"));
}
