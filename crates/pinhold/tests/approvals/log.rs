//! `pinhold log`.

use pinhold_testkit::{Era, json};

use crate::scene::*;

/// Three calls and a refusal. Gives what the gateway printed.
fn traffic(scene: &Scene) -> String {
    let gateway = scene.serve();
    let client = gateway.client("dns", Era::Legacy);
    for name in ["private-a", "private-b", "private-a"] {
        client.call(LOOK_UP, json!({ "name": name })).text();
    }
    assert!(!client.call("no\u{1b}[2Jsuch\ntool", json!({})).succeeded());
    gateway.stop().stderr
}

#[test]
fn every_call_and_refusal_is_recorded_without_its_arguments() {
    let scene = Scene::new("");
    traffic(&scene);
    let calls = scene.records(&["--kind", "call", "--server", "dns", "--since", "1h"]);
    let hashes: Vec<_> = calls.iter().map(|call| &call["arguments_hash"]).collect();
    assert!(hashes.len() == 3 && hashes[0] == hashes[2] && hashes[0] != hashes[1]);
    assert_eq!(
        (&calls[0]["agent"], &calls[0]["tool"]),
        (&json!("local"), &json!(LOOK_UP))
    );
    assert!(
        scene
            .read("pins/dns.json")
            .contains(calls[0]["pin_hash"].as_str().unwrap())
    );
    assert_eq!(scene.records(&["--kind", "refusal"]).len(), 1);
    assert_eq!(scene.records(&["--kind", "call", "-n", "2"]), calls[1..]);
    assert_eq!(scene.records(&["--until", "2020-01-31 14:00"]).len(), 0);

    let text = scene.run(&["log"]).exits(0).stdout;
    assert_eq!(text.lines().count(), scene.records(&[]).len());
    assert!(!text.contains('\u{1b}') && !text.contains("private"));
    scene
        .run(&["log", "--since", "yesterdy"])
        .exits(2)
        .says("such as 2h");
    scene
        .run(&["log", "--server", "dsn"])
        .exits(0)
        .says("no server `dsn`");
    scene
        .run(&["log", "verify", "--server", "dns"])
        .exits(2)
        .says("whole log");
}

#[test]
fn following_shows_new_records() {
    let scene = Scene::new("");
    let follower = scene.spawn(&["log", "--follow", "--kind", "call"]);
    scene
        .stdio("dns", Era::Legacy)
        .call(LOOK_UP, json!({}))
        .text();
    follower.wait_for_stdout("dns:get_record");
}

#[test]
fn the_summary_says_what_enforcing_would_have_stopped() {
    let scene = Scene::new("mode = \"observe\"\n[enforce]\ncalls = false");
    scene.run(&["log", "summary"]).exits(0).says("Nothing");
    let gateway = scene.serve();
    let client = gateway.client("dns", Era::Legacy);
    for tool in [OVERRIDE, LOOK_UP, OVERRIDE] {
        client.call(tool, arguments()).text();
    }
    scene.dns.set_tools(dns_tools("Changed.")).announce("tools");
    gateway.wait_for_event("descriptor_drift");
    gateway.stop();
    let summary = scene.run(&["log", "summary", "--format", "json"]).json();
    let rows = summary["would_stop"].as_array().unwrap().iter();
    let rows: Vec<_> = rows
        .map(|row| json!([row["kind"], row["tool"], row["records"]]))
        .collect();
    assert_eq!(
        rows,
        [json!(["call", OVERRIDE, 2]), json!(["signal", OVERRIDE, 1])]
    );
}

#[test]
fn verify_finds_edited_removed_and_reordered_records() {
    let first = "(SELECT MIN(id) FROM evidence WHERE events LIKE '%get_record%')";
    for (sql, found) in [
        (
            "UPDATE evidence SET events = replace(events, 'local', 'other')".into(),
            "edited",
        ),
        (
            format!("DELETE FROM evidence WHERE id = {first}"),
            "removed",
        ),
        (
            "DELETE FROM evidence WHERE writer <> 'state'".into(),
            "removed",
        ),
        (
            format!("UPDATE evidence SET id = 999 WHERE id = {first}"),
            "reordered",
        ),
    ] {
        let scene = Scene::new("");
        traffic(&scene);
        scene.run(&["log", "verify"]).exits(0).says("intact");
        rusqlite::Connection::open(scene.database())
            .unwrap()
            .execute_batch(&sql)
            .unwrap();
        scene.run(&["log", "verify"]).exits(1).says(found);
        scene.run(&["log", "checkpoint"]).exits(2);
    }
}

#[test]
fn printed_checkpoints_show_that_the_whole_log_was_replaced() {
    let scene = Scene::new("");
    let printed = traffic(&scene);
    scene.write(
        "kept.log",
        format!("\u{feff}{}", printed.replace('\n', "\r\n")),
    );
    scene.write("now.log", scene.run(&["log", "checkpoint"]).exits(0).stdout);
    scene.write("other.log", "nothing of use\n");
    let against = |file| scene.run(&["log", "verify", "--checkpoints", file]);
    against("kept.log").exits(0).says("It agrees with");
    against("now.log").exits(0).says("It agrees with");
    against("other.log").exits(2).says("pinhold-checkpoint");

    std::fs::remove_dir_all(scene.database().parent().unwrap()).unwrap();
    traffic(&scene);
    scene.run(&["log", "verify"]).exits(0);
    against("kept.log").exits(1).says("checkpoint");
}
