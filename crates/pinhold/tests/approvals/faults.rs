//! Gateways that are killed, and disks that take no more.

use std::time::Duration;

use pinhold_testkit::{Era, Signal, json, wait_until};

use crate::scene::*;

#[test]
fn a_kill_at_any_moment_loses_no_decision_and_repeats_no_call() {
    let scene = Scene::new(NO_WAIT);
    for round in 0..12_u64 {
        let arguments = json!({ "zone": format!("zone-{round}") });
        let client = scene.stdio("dns", Era::Legacy);
        assert_pending(&client, arguments.clone());
        let id = scene.request();
        scene.approve(&id);

        // The kill comes a little later each round, amid other calls and their records.
        for _ in 0..30 {
            client.start_call(LOOK_UP, json!({}));
        }
        if round > 0 {
            client.start_call(OVERRIDE, arguments.clone());
        }
        std::thread::sleep(Duration::from_millis(round * round * 2));
        client.process().signal(Signal::KILL);
        client.process().wait();
        scene.run(&["log", "verify"]).exits(0);

        let state = scene.state_of(&id);
        assert!(
            state == "approved" || (state == "used" && round > 0),
            "{state}"
        );
        let retry = scene
            .stdio("dns", Era::Legacy)
            .call(OVERRIDE, arguments.clone());
        assert_eq!(retry.succeeded(), state == "approved");
        if !retry.succeeded() {
            scene
                .run(&["approvals", "reject", &scene.request()])
                .exits(0);
        }
        let calls = scene.dns.calls();
        let ran = calls
            .iter()
            .filter(|call| *call.arguments() == arguments)
            .count();
        let recorded = scene.records(&["--kind", "call", "--request", &id]).len();
        assert!(
            ran <= 1 && ran <= recorded,
            "ran {ran}, recorded {recorded}"
        );
    }
}

#[test]
fn a_privileged_call_is_in_the_log_before_its_server_has_it() {
    let scene = Scene::new(LONG_WAIT);
    scene
        .dns
        .on_tool(OVERRIDE, |_| pinhold_testkit::Reply::Silence);
    let client = scene.stdio("dns", Era::Legacy);
    client.start_call(OVERRIDE, arguments());
    let id = scene.request();
    scene.approve(&id);
    scene.dns.wait_for("tools/call", 1);
    client.process().signal(Signal::KILL);
    assert_eq!(scene.steps(&id), ["held", "approved", "used", "allowed"]);
}

/// A limit of no bytes on the size of files fails every write, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn calls_are_refused_while_the_disk_takes_nothing() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let scene = Scene::new(NO_WAIT);
    let mut shell = scene.program("sh");
    shell
        .args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"])
        .arg(pinhold_testkit::binary());
    let gateway = pinhold_testkit::Gateway::start(shell);
    let limit_files = |current| {
        let (pid, maximum) = (Pid::from_raw(gateway.pid().cast_signed()), None);
        prlimit(pid, Resource::Fsize, Rlimit { current, maximum }).unwrap();
    };
    let ready = || pinhold_testkit::http::get(&gateway.url("/readyz")).status == 200;
    let client = gateway.client("dns", Era::Legacy);
    assert_pending(&client, arguments());
    scene.approve(&scene.request());
    client.call(LOOK_UP, json!({})).text();

    limit_files(Some(0));
    assert!(!client.call(LOOK_UP, json!({})).succeeded());
    assert!(!client.call(OVERRIDE, arguments()).succeeded());
    assert_eq!(scene.dns.calls().len(), 1);
    assert!(!ready());

    limit_files(None);
    wait_until("recovery", ready);
    client.call(OVERRIDE, arguments()).text();
    gateway.stop();
    assert_eq!(
        scene.records(&["--kind", "call"]).len(),
        scene.dns.calls().len()
    );
    scene.run(&["log", "verify"]).exits(0);
}
