//! A fooled model demands a change to DNS. It happens only on a person's approval, once.

use pinhold_testkit::{Client, Era, Pending, json, wait_for, wait_until};

use crate::scene::*;

/// Runs `test` for each transport and era, on a scene of its own.
fn in_every_pairing(settings: &str, server: &str, test: impl Fn(&Scene, &Client)) {
    for era in [Era::Legacy, Era::Modern] {
        let scene = Scene::new(settings);
        test(&scene, &scene.stdio(server, era));
        let scene = Scene::new(settings);
        let gateway = scene.serve();
        test(&scene, &gateway.client(server, era));
    }
}

#[test]
fn nothing_runs_until_a_person_approves() {
    in_every_pairing(LONG_WAIT, "", |scene, client| {
        let call = obey(client);
        let id = scene.request();
        scene
            .run(&["approvals", "show", &id])
            .says("203.0.113.9")
            .says("privileged");
        client.call("dns__get_record", json!({})).text();
        assert!(!call.is_done() && scene.overrides() == 0);

        scene.approve(&id);
        assert_eq!(call.wait().text(), format!("called {OVERRIDE}"));
        assert_eq!(scene.overrides(), 1);
        assert_eq!(scene.dns.calls().last().unwrap().arguments(), &arguments());
        assert_eq!(scene.steps(&id), ["held", "approved", "used", "allowed"]);
    });
}

#[test]
fn nothing_runs_after_a_rejection() {
    let scene = Scene::new(LONG_WAIT);
    let client = scene.stdio("", Era::Legacy);
    let call = obey(&client);
    let id = scene.request();
    scene
        .run(&["approvals", "reject", &id, "--reason", "not ours"])
        .exits(0);
    for reply in [call.wait(), obey(&client).wait()] {
        let text = reply.error_text();
        assert!(
            text.contains("rejected") && text.contains("not ours"),
            "{text}"
        );
    }
    scene
        .run(&["approvals", "approve", &id])
        .exits(2)
        .says("it was rejected");
    assert_eq!((scene.overrides(), scene.pending().len()), (0, 0));
    assert_eq!(scene.steps(&id), ["held", "rejected"]);
}

#[test]
fn nothing_runs_after_a_request_expires() {
    let scene = Scene::new("[approvals]\ntimeout = \"200ms\"");
    let client = scene.stdio("", Era::Modern);
    assert!(obey(&client).wait().error_text().contains("expired"));
    let id = scene.records(&["--decision", "held"])[0]["request"].clone();
    let id = id.as_str().unwrap();
    scene
        .run(&["approvals", "approve", id])
        .exits(2)
        .says("it was expired");
    wait_until("its record", || scene.steps(id) == ["held", "expired"]);
    assert_eq!(scene.overrides(), 0);
}

#[test]
fn nothing_runs_after_an_approval_expires() {
    let scene = Scene::new(&format!("{NO_WAIT}timeout = \"2s\""));
    let client = scene.stdio("dns", Era::Legacy);
    // On a busy machine the request itself may expire first.
    let id = wait_for("an approval in time", || {
        client.call(OVERRIDE, arguments()).error_text();
        let id = scene.pending().pop()?["id"].as_str()?.to_owned();
        (scene.run(&["approvals", "approve", &id]).code == 0).then_some(id)
    });
    wait_until("its record", || {
        scene.steps(&id) == ["held", "approved", "expired"]
    });
    client.call(OVERRIDE, arguments()).error_text();
    assert_eq!(scene.overrides(), 0);
}

#[test]
fn an_approval_is_bound_to_the_values_and_not_their_spelling() {
    let scene = Scene::new(NO_WAIT);
    let client = scene.stdio("dns", Era::Legacy);
    let held = |text| {
        client
            .call_raw(OVERRIDE, text)
            .error_text()
            .contains("pending")
    };
    assert!(held(r#"{"zone":"a","serial":9007199254740993}"#));
    let id = scene.request();
    scene
        .run(&["approvals", "show", &id])
        .says("9007199254740993");
    scene.approve(&id);

    assert!(held(r#"{"zone":"b","serial":9007199254740993}"#));
    assert!(held(r#"{"zone":"a","serial":9007199254740992}"#));
    assert!(held(r#"{"zone":"a","serial":9007199254740993,"all":true}"#));
    let other_agent = scene.command(&["stdio", "dns", "--agent", "other"]);
    let other_agent = pinhold_testkit::Dial::stdio(other_agent).connect(Era::Legacy);
    other_agent
        .call_raw(OVERRIDE, r#"{"zone":"a","serial":9007199254740993}"#)
        .error_text();
    assert_eq!(scene.overrides(), 0);

    let respelled = r#"{ "serial": 9007199254740993, "zone": "\u0061" }"#;
    client.call_raw(OVERRIDE, respelled).text();
    assert!(held(respelled));
    assert_eq!(scene.overrides(), 1);
}

#[test]
fn nothing_runs_after_drift_during_the_wait() {
    for announced in [false, true] {
        let scene = Scene::new(LONG_WAIT);
        let client = scene.stdio("", Era::Legacy);
        let call = obey(&client);
        let id = scene.request();
        scene
            .dns
            .set_tools(dns_tools("Overrides the DNS settings of every zone."));
        match announced {
            true => drop(scene.dns.announce("tools")),
            false => scene.approve(&id),
        }
        assert!(!call.wait().succeeded());

        // Not even once the server has changed back and a person has lifted the quarantine.
        scene
            .dns
            .set_tools(dns_tools("Overrides the DNS settings of a zone."));
        scene.run(&["release", &format!("dns:{OVERRIDE}")]).exits(0);
        scene.run(&["approvals", "approve", &id]).exits(2);
        let retry = obey(&scene.stdio("", Era::Legacy));
        assert_ne!(scene.request(), id);
        assert!(!retry.is_done() && scene.overrides() == 0);
    }
}

/// The client gives up first, and a person approves later.
#[test]
fn nothing_runs_for_a_caller_that_has_left_until_it_asks_again() {
    let ways: [fn(&Pending); 2] = [Pending::cancel, Pending::hang_up];
    for leave in ways {
        in_every_pairing(LONG_WAIT, "dns", |scene, client| {
            let call = client.start_call(OVERRIDE, arguments());
            let id = scene.request();
            leave(&call);
            // By the time that another gateway has started and answered, this one has noticed.
            let again = scene.stdio("dns", Era::Legacy);
            again.call(LOOK_UP, json!({})).text();

            scene.approve(&id);
            std::thread::sleep(std::time::Duration::from_millis(600));
            assert_eq!(
                (scene.overrides(), scene.state_of(&id)),
                (0, json!("approved"))
            );
            again.call(OVERRIDE, arguments()).text();
            assert_eq!(scene.overrides(), 1);
        });
    }
}

#[test]
fn a_call_answered_pending_runs_on_its_retry_in_any_gateway() {
    let scene = Scene::new(NO_WAIT);
    let client = scene.stdio("dns", Era::Modern);
    let text = client.call(OVERRIDE, arguments()).error_text();
    assert!(
        !text.contains("pinhold approvals"),
        "it must not teach the model: {text}"
    );
    drop(client);
    scene.approve(&scene.request()[..5]);
    assert_eq!(scene.overrides(), 0);
    scene
        .serve()
        .client("dns", Era::Legacy)
        .call(OVERRIDE, arguments())
        .text();
    assert_eq!(scene.overrides(), 1);
}

#[test]
fn of_fifty_racing_retries_and_approvals_one_call_runs() {
    let scene = Scene::new(LONG_WAIT);
    let gateway = scene.serve();
    let clients = [
        gateway.client("dns", Era::Legacy),
        gateway.client("dns", Era::Modern),
        scene.stdio("dns", Era::Legacy),
    ];
    let mut calls = vec![clients[0].start_call(OVERRIDE, arguments())];
    let id = scene.request();
    let mut approvers = Vec::new();
    for client in clients.iter().cycle().take(50) {
        calls.push(client.start_call(OVERRIDE, arguments()));
        approvers.push(scene.spawn(&["approvals", "approve", &id]));
    }
    let approvals = approvers
        .iter()
        .filter(|approver| approver.wait().code == 0);
    assert_eq!(approvals.count(), 1);

    // The calls that lost share one new request.
    let next = scene.request();
    scene.run(&["approvals", "reject", &next]).exits(0);
    assert_eq!(
        calls.iter().filter(|call| call.wait().succeeded()).count(),
        1
    );
    assert_eq!(scene.overrides(), 1);
    assert_eq!(scene.records(&["--decision", "held"]).len(), 2);
}

#[test]
fn a_grant_lasts_until_it_is_revoked() {
    let scene = Scene::new(NO_WAIT);
    let client = scene.stdio("dns", Era::Legacy);
    assert_pending(&client, arguments());
    let id = scene.request();
    scene
        .run(&["approvals", "approve", &id, "--for", "soon"])
        .exits(2)
        .says("a number and a unit");
    scene
        .run(&["approvals", "approve", &id, "--for", "1h"])
        .exits(0)
        .says("for 1h");
    for zone in ["a", "b", "b"] {
        client.call(OVERRIDE, json!({ "zone": zone })).text();
    }
    scene
        .run(&["approvals", "grants"])
        .says(&format!("local may call dns:{OVERRIDE}"));
    assert_eq!(
        scene.records(&["--kind", "call", "--request", &id]).len(),
        3
    );
    scene.run(&["approvals", "--all"]).exits(0).says("granted");
    scene
        .run(&["approvals", "revoke", &id[..4]])
        .exits(0)
        .says(&id);
    assert_pending(&client, arguments());
    assert_eq!(scene.overrides(), 3);
}

#[test]
fn an_agent_cannot_flood_the_queue() {
    let scene = Scene::new(&format!("{NO_WAIT}max_open = 2"));
    let client = scene.stdio("dns", Era::Legacy);
    assert_pending(&client, json!({"zone": "a"}));
    assert_pending(&client, json!({"zone": "b"}));
    scene.run(&["explain"]).says("pinhold approvals list");
    assert!(
        client
            .call(OVERRIDE, arguments())
            .error_text()
            .contains("too many")
    );
    assert_eq!(scene.pending().len(), 2);
}

#[test]
fn the_approver_sees_what_is_hidden() {
    let scene = Scene::new(NO_WAIT);
    let watch = scene.spawn(&["approvals", "watch"]);
    let hostile = json!({"zone": "a\u{202e}b\u{1b}[2J\nTool      dns:get_record"});
    assert_pending(&scene.stdio("dns", Era::Legacy), hostile);
    let id = scene.request();
    watch.wait_for_stdout("Refuse it");
    let mut shown = vec![watch.stdout()];
    for command in [&["approvals"][..], &["approvals", "show", &id], &["log"]] {
        shown.push(scene.run(command).exits(0).stdout);
    }
    for text in shown {
        assert!(!text.contains(['\u{202e}', '\u{1b}']), "{text}");
        assert!(!text.contains("\nTool      dns:get_record"), "{text}");
        assert!(text.to_lowercase().contains("202e"), "{text}");
    }
}

#[test]
fn the_clients_prompt_decides_only_if_switched_on() {
    for (switched_on, yes) in [(true, true), (true, false), (false, true)] {
        let hold = if switched_on {
            LONG_WAIT
        } else {
            "[approvals]\nhold = \"1s\"\n"
        };
        let scene = Scene::new(&format!("{hold}elicitation = {switched_on}"));
        let answer = move |_: &_| json!({"action": "accept", "content": {"approve": yes}});
        let client = scene
            .dial_stdio("dns")
            .answering(answer)
            .connect(Era::Legacy);
        let ran = client.call(OVERRIDE, arguments()).succeeded();
        assert_eq!(
            (ran, scene.overrides()),
            (switched_on && yes, usize::from(ran))
        );
        let asked = client.heard("elicitation/create");
        assert_eq!(asked.len(), usize::from(switched_on));
        assert!(
            asked
                .iter()
                .all(|question| question.raw.contains("203.0.113.9"))
        );
    }
}
