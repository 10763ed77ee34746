//! Pins that must be refused: each says why, serves nothing, and is not built upon.

use std::fs;
use std::time::Duration;

use pinhold_testkit::{Era, Signal, wait_for};

use super::*;

#[track_caller]
fn assert_refused(project: &Project, crm: &Mock, status: &str, words: &str) {
    crm.clear();
    let report = project
        .run(&["verify", "crm", "--format", "json"])
        .exits(1)
        .json();
    assert_eq!(report["servers"][0]["status"], status);
    project.run(&["verify", "crm"]).exits(1).says(words);
    project.run(&["audit", "crm"]).exits(2).says(words);
    let before = project.read(PINS);
    project
        .run(&["pin", "crm", "--yes", "--accept", "crm:*"])
        .exits(2)
        .says(words);
    project
        .run(&["classify", "crm:*", "privileged"])
        .exits(2)
        .says(words);
    assert_eq!(project.read(PINS), before);
    assert_serves_nothing(project, crm, words);
}

#[track_caller]
fn assert_serves_nothing(project: &Project, crm: &Mock, words: &str) {
    let gateway = project.serve();
    let client = gateway.client("", Era::Legacy);
    let names = client.tool_names();
    assert!(
        !names.iter().any(|name| name.starts_with("crm")),
        "{names:?}"
    );
    let direct = gateway.dial("crm").without_opening(Era::Legacy);
    assert!(!direct.call("get_user", json!({})).succeeded());
    gateway.wait_for_stderr(words);
    assert!(crm.received().is_empty());
}

#[test]
fn edited_pins_are_refused() {
    let (project, crm) = pinned_crm();
    project.write(PINS, project.read(PINS).replace("Look up", "Give away"));
    assert_refused(&project, &crm, "edited", "edited after they were signed");
    project
        .run(&["sign", "--yes"])
        .exits(2)
        .says("is not the hash of the definition");
}

#[test]
fn unsigned_pins_are_refused_until_someone_signs() {
    let (project, crm) = pinned_crm();
    fs::remove_file(project.path(SIGNATURE)).unwrap();
    assert_refused(&project, &crm, "unsigned", "are unsigned");
    let before = project.read(PINS);
    project.run(&["sign"]).exits(1).says("Look up a user.");
    project.run(&["sign", "--yes"]).exits(0);
    project.run(&["verify"]).exits(0);
    assert_eq!(project.read(PINS), before);
}

#[test]
fn another_servers_pins_are_refused() {
    let crm = Mock::http().with_tools([get_user()]);
    let other = Mock::http().with_tools([get_user()]);
    let project = Project::pinned([("crm", &crm), ("other", &other)]);
    project.write(PINS, project.read("pins/other.json"));
    project.write(SIGNATURE, project.read("pins/other.json.sig"));
    assert_refused(&project, &crm, "other_server", "signed for another server");
}

#[test]
fn pins_signed_by_a_stranger_are_refused_and_add_no_trust() {
    let (project, crm) = pinned_crm();
    let stranger = Project::pinned([("crm", &crm)]);
    restore(&project, &snapshot(&stranger));
    assert_refused(&project, &crm, "untrusted", "not by a trusted key");
    assert_eq!(fs::read_dir(project.path("trust")).unwrap().count(), 1);
}

#[test]
fn rolled_back_pins_are_refused_until_they_are_signed_afresh() {
    let (project, crm) = pinned_crm();
    let old = snapshot(&project);
    repin(&project, &crm, "Look up one user.");
    let newer = pin_file(&project)["serial"].as_u64();
    restore(&project, &old);
    assert_refused(&project, &crm, "rolled_back", "rolled back");
    project.run(&["sign", "--yes"]).exits(0).says("new serial");
    project.run(&["verify"]).exits(0);
    assert!(pin_file(&project)["serial"].as_u64() > newer);
}

#[test]
fn pinning_afresh_is_no_rollback() {
    let (project, _crm) = pinned_crm();
    fs::remove_dir_all(project.path("pins")).unwrap();
    assert_eq!(audit(&project, 1)[0]["class"], "pin_unavailable");
    project.pin().run(&["verify"]).exits(0);
}

#[test]
fn a_changed_endpoint_is_not_contacted_until_it_is_approved() {
    let (project, crm) = pinned_crm();
    let twin = Mock::http().with_tools([get_user()]);
    project.write(
        "pinhold.toml",
        project
            .read("pinhold.toml")
            .replace(&crm.url(), &twin.url()),
    );
    project.run(&["verify"]).exits(1).says("differs in `url`");
    assert_eq!(audit(&project, 1)[0]["class"], "endpoint_drift");
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("--accept crm:@endpoint");
    project.run(&["pin", "--propose"]).exits(1);
    assert_serves_nothing(&project, &twin, "endpoint_drift");
    assert!(twin.http_requests().is_empty());

    project.run(&["pin", "--accept", "crm:@endpoint"]).exits(0);
    audit(&project, 0);
}

#[test]
fn a_token_is_in_no_file_or_message_and_may_be_replaced() {
    let crm = Mock::stdio().with_tools([get_user()]);
    let [program, argument] = crm.command();
    let project = Project::new();
    let configure = |token: &str| {
        let args = json!([argument, "--token", token]);
        let toml = format!(
            "[servers.crm]\ncommand = {program:?}\nargs = {args}\nenv = {{ API_KEY = {token:?} }}\n"
        );
        project.write("pinhold.toml", toml);
    };
    let token = "q7Zr2LmX9vTb4KdW8sYh3NcF";
    configure(token);
    let output = project.run(&["pin", "--yes"]).exits(0).output();
    assert!(!output.contains(token) && !project.read(PINS).contains(token));
    configure("w5Jk8PaQ1xRe6GuV2mBt9HzD");
    audit(&project, 0);
}

#[test]
fn a_checkout_with_crlf_or_a_byte_order_mark_verifies() {
    let (project, crm) = pinned_crm();
    assert!(project.read("pins/.gitattributes").contains("eol=lf"));
    let key = trusted_key(&project);
    for path in [project.path(PINS), project.path(SIGNATURE), key] {
        project.write(
            &path,
            format!("\u{feff}{}", project.read(&path).replace('\n', "\r\n")),
        );
    }
    project.run(&["verify"]).exits(0);
    repin(&project, &crm, "Look up one user.");
    project.run(&["verify"]).exits(0);
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let (project, _crm) = pinned_crm();
    project.write(
        PINS,
        project.read(PINS).replace("\"format\": 1", "\"format\": 2"),
    );
    project
        .run(&["sign", "--yes"])
        .exits(2)
        .says("upgrade pinhold");
}

#[test]
fn expired_pins_are_refused_until_they_are_renewed() {
    let (project, crm) = pinned_crm();
    project.run(&["pin", "--yes", "--expires", "0s"]).exits(0);
    project.run(&["verify"]).exits(1).says("expired at");
    crm.clear();
    assert_serves_nothing(&project, &crm, "expired at");
    project.run(&["pin", "--yes"]).exits(1).says("--expires");
    project.run(&["pin", "--yes", "--expires", "90d"]).exits(0);
    project.run(&["verify"]).exits(0).says("until");
    project
        .run(&["pin", "--yes", "--expires", "never"])
        .exits(0);
    assert!(!project.read(PINS).contains("expires_at"));
}

#[test]
fn audit_and_verify_write_nothing() {
    let (project, crm) = pinned_crm();
    crm.set_tools([tool("get_user", "Changed.")]);
    fs::remove_dir_all(project.pinhold_home()).unwrap();
    let before = snapshot(&project);
    audit(&project, 1);
    project.run(&["verify"]).exits(0);
    assert!(!project.pinhold_home().exists());
    assert_eq!(snapshot(&project), before);
}

/// Each round kills `pin` at a later change in the pins folder, so that every step gets its turn.
#[test]
fn a_killed_pin_leaves_pins_that_verify() {
    let (project, crm) = pinned_crm();
    let folder = || -> Vec<_> {
        let entries = fs::read_dir(project.path("pins")).unwrap().flatten();
        entries
            .map(|it| {
                (
                    it.file_name(),
                    it.metadata().and_then(|it| it.modified()).ok(),
                )
            })
            .collect()
    };
    for round in 0..16 {
        let description = format!("Look up a user, take {round}.");
        crm.set_tools([tool("get_user", &description)]).clear();
        let mut last = folder();
        let pin = project.spawn(&["pin", "--accept", "crm:get_user"]);
        crm.wait_for("tools/list", 1);
        let mut changes = 0;
        while pin.is_running() && changes <= round % 6 {
            let now = folder();
            changes += usize::from(now != last);
            last = now;
            std::thread::sleep(Duration::from_micros(20));
        }
        pin.signal(Signal::KILL);
        wait_for("the process to end", || (!pin.is_running()).then_some(()));
        project.run(&["verify"]).exits(0);
    }
    repin(&project, &crm, "Look up a user at last.");
    let names = folder().into_iter().map(|it| it.0.into_string().unwrap());
    assert_eq!(names.filter(|name| name.ends_with(".sig")).count(), 1);
}
