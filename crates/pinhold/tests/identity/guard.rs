//! A guard, facing a gateway that sends whatever it likes.

use pinhold_identity::signed::{Approval, Vote};

use super::callers::pending;
use super::*;

const QUORUM: &str = r#"
[quorum]
calls = ["notes:update_*"]
needed = 2
auditors = [
    { spiffe_id = "spiffe://example.org/a1" },
    { spiffe_id = "spiffe://example.org/a2" },
    { spiffe_id = "spiffe://example.org/a3" },
]
"#;

const PERSON: &str = r#"
[signed_approvals]
calls = ["privileged"]
approvers = ["spiffe://example.org/dana"]
"#;

#[test]
fn only_enough_approvals_of_this_call_by_listed_auditors_count() {
    let (domain, mock) = (Domain::new(), notes());
    let relaxed = format!("mode = 'observe'\n[enforce]\ncalls = false\n{AGENTS}{QUORUM}");
    let project = domain.project("self", &relaxed);
    let gateway = project.add("notes", &mock).pin().serve();
    let relay = client(&gateway, "notes", RELAY);
    let wanted = statement("update_note", &relay);
    let [this, earlier] = [(); 2].map(|()| domain.sign("alice", wanted.clone()));
    let on = |signed: &Signed<Call>, approve| Vote {
        call: signed.hash(),
        approve,
    };
    let yes = |name| domain.sign(name, on(&this, true)).token;
    let send = |signed: &Signed<Call>, votes: Value| {
        let meta = json!({"pinhold/call": signed.token, "pinhold/votes": votes});
        refusal(&call(&relay, "update_note", meta))
    };
    for (case, second) in [
        ("none", Value::Null),
        ("the same auditor", yes("a1").into()),
        ("the gateway", yes("relay").into()),
        ("the agent's signature", this.token.clone().into()),
        ("a denial", domain.sign("a2", on(&this, false)).token.into()),
        (
            "another call",
            domain.sign("a2", on(&earlier, true)).token.into(),
        ),
        (
            "another authority",
            Domain::new().sign("a2", on(&this, true)).token.into(),
        ),
    ] {
        assert_eq!(
            send(&this, json!([yes("a1"), second])),
            "quorum_not_reached",
            "{case}"
        );
    }
    let invented = domain.sign("relay", wanted);
    let votes = ["a1", "a2"].map(|name| domain.sign(name, on(&invented, true)).token);
    assert_eq!(send(&invented, json!(votes)), "signature_invalid");
    assert!(mock.calls().is_empty());

    assert_eq!(send(&this, json!(["junk", yes("a3"), yes("a1")])), "it ran");
    assert_eq!(
        send(&this, json!([yes("a2"), yes("a1")])),
        "signature_replayed"
    );
    assert!(matches!(&mock.calls()[..], [only] if !only.raw.contains("pinhold/")));
    gateway.stop();
    project
        .run(&["log", "export", "--kind", "call"])
        .says(r#""agent":"alice""#);
}

#[test]
fn a_persons_signature_runs_one_call_of_one_agent() {
    let (domain, mock) = (Domain::new(), notes());
    let project = domain.project("self", &format!("{AGENTS}{PERSON}"));
    let gateway = project.add("notes", &mock).pin().serve();
    let relay = client(&gateway, "notes", RELAY);
    let wanted = statement("delete_note", &relay);
    let approval = |by, agent, call: &Call| {
        let (sub, call) = (id(agent), call.clone());
        Some(domain.sign(by, Approval { sub, call }).token)
    };
    let send = |approval: &Option<String>| {
        let mut meta = json!({"pinhold/call": domain.sign("alice", wanted.clone()).token});
        approval
            .iter()
            .for_each(|it| meta["pinhold/approval"] = json!(it));
        refusal(&call(&relay, "delete_note", meta))
    };
    let other = Call {
        args: Digest::of(b"{}"),
        ..wanted.clone()
    };
    for bad in [
        None,
        approval("relay", "alice", &wanted),
        approval("dana", "bob", &wanted),
        approval("dana", "alice", &other),
    ] {
        assert_eq!(send(&bad), "approval_unsigned");
    }
    assert!(mock.calls().is_empty());
    let good = approval("dana", "alice", &wanted);
    assert_eq!([send(&good), send(&good)], ["it ran", "approval_unsigned"]);
    assert_eq!(mock.calls().len(), 1);
}

#[test]
fn a_gateway_holds_a_call_until_a_person_has_signed_it() {
    let (domain, mock) = (Domain::new(), notes());
    let project = domain.project(
        "self",
        &format!("[enforce]\ncalls = false\n{AGENTS}{PERSON}"),
    );
    let gateway = project.add("notes", &mock).pin().serve();
    let alice = client(&gateway, "notes", ALICE);
    let send = || {
        let signed = domain.sign("alice", statement("delete_note", &alice));
        refusal(&call(
            &alice,
            "delete_note",
            json!({"pinhold/call": signed.token}),
        ))
    };
    assert_eq!(send(), "approval_pending");
    let request = pending(&project);
    project
        .run(&["approvals", "approve", &request])
        .exits(2)
        .says("needs a person's signature");
    project.write(
        "held.json",
        project.run(&["approvals", "statement", &request]).stdout,
    );
    let approve_as = |name| {
        domain.issue(name, &project.path(name));
        let signed = project.run(&[
            "identity",
            "approve",
            "held.json",
            "--yes",
            "--identity",
            name,
        ]);
        let token = signed.exits(0).says(r#""id": 1"#).stdout;
        project.run(&["approvals", "approve", &request, "--signature", &token])
    };
    approve_as("bob").exits(2).says("nobody who is allowed");
    assert_eq!(send(), "approval_pending");
    assert!(mock.calls().is_empty());
    approve_as("dana").exits(0);
    assert_eq!([send(), send()], ["it ran", "approval_pending"]);
    assert_eq!(mock.calls().len(), 1);
}
