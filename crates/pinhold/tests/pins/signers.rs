//! Several keys: thresholds, rotation and removal.

use std::fs;

use pinhold_testkit::{Era, Process, Run, wait_until};

use super::*;

/// Runs pinhold in the same checkout as another person, who has a key and a state of their own.
fn as_person(project: &Project, person: &str, args: &[&str]) -> Run {
    let mut command = project.command(args);
    Process::spawn(command.env("PINHOLD_HOME", project.home().join(person))).wait()
}

fn trust(project: &Project, person: &str) {
    as_person(
        project,
        person,
        &["trust", "add", "--personal", "--name", person],
    )
    .exits(0);
}

fn first_key(project: &Project) -> String {
    let report = project.run(&["verify", "--format", "json"]).json();
    report["servers"][0]["signers"][0]["fingerprint"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn a_teammate_cannot_sign_until_their_key_is_added() {
    let (project, crm) = pinned_crm();
    crm.set_tools([tool("get_user", "Look up one user.")]);
    let before = snapshot(&project);
    for command in [
        &["pin", "--accept", "crm:*"][..],
        &["sign", "--yes"],
        &["classify", "crm:*", "privileged"],
    ] {
        as_person(&project, "bob", command)
            .exits(2)
            .says("pinhold trust add");
    }
    assert_eq!(snapshot(&project), before);
    trust(&project, "bob");
    as_person(&project, "bob", &["pin", "--accept", "crm:*"]).exits(0);
    project.run(&["verify"]).exits(0).says("signed by bob");
}

#[test]
fn one_key_signing_twice_does_not_meet_a_threshold_of_two() {
    let (project, _crm) = pinned_crm();
    project.configure("[trust]\nthreshold = 2");
    let key = trusted_key(&project);
    project.write("trust/same-key-again.pub", project.read(key));
    project.write("pins/crm.json.0123456789ab.sig", project.read(SIGNATURE));
    project.run(&["sign", "--yes"]).exits(0).says("already");
    project
        .run(&["verify"])
        .exits(1)
        .says("1 of the 2 signatures");

    trust(&project, "bob");
    let before = project.read(PINS);
    as_person(&project, "bob", &["sign", "--yes"])
        .exits(0)
        .says("Look up a user.");
    project.run(&["verify"]).exits(0).says("bob");
    assert_eq!(project.read(PINS), before);
}

#[test]
fn a_change_is_served_only_once_enough_keys_have_signed_it() {
    let (project, crm) = pinned_crm();
    trust(&project, "bob");
    as_person(&project, "bob", &["sign", "--yes"]).exits(0);
    project.configure("[trust]\nthreshold = 2");
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);

    crm.set_tools([get_user(), tool("list_teams", "List teams.")]);
    project
        .run(&["pin", "--accept", "crm:*"])
        .exits(0)
        .says("1 more signature");
    gateway.wait_for_stderr("1 of the 2 signatures");
    assert_eq!(client.tool_names(), ["get_user"]);
    // Building on them would sign the first person's change unseen.
    as_person(&project, "bob", &["classify", "crm:*", "privileged"]).exits(2);

    as_person(&project, "bob", &["sign", "--yes"]).exits(0);
    wait_until("the second tool", || client.tool_names().len() == 2);

    crm.set_tools([tool("get_user", "Changed.")])
        .announce("tools");
    let event = gateway.wait_for_event("descriptor_drift");
    let approvers = event["approvers"].as_array().unwrap();
    assert!(approvers.len() == 2 && approvers.contains(&json!("bob")));
}

#[test]
fn a_key_is_rotated_without_downtime_and_removing_the_last_stops_the_server() {
    let (project, crm) = pinned_crm();
    let old = first_key(&project);
    trust(&project, "new");
    as_person(&project, "new", &["sign", "--yes"]).exits(0);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);

    let removal = project.run(&["trust", "remove", &old]).exits(0);
    assert!(!removal.output().contains("not served"));
    crm.set_tools([get_user(), tool("list_teams", "List teams.")]);
    as_person(&project, "new", &["pin", "--accept", "crm:*"]).exits(0);
    wait_until("the new pins", || {
        assert!(client.call("get_user", json!({})).succeeded());
        client.tool_names().len() == 2
    });

    project
        .run(&["trust", "remove", "new"])
        .exits(0)
        .says("`crm` is not served");
    wait_until("the server to be stopped", || offered(&client).is_empty());
    crm.clear();
    assert!(!client.call("get_user", json!({})).succeeded());
    assert!(crm.calls().is_empty());
}

#[test]
fn a_trust_folder_outside_the_checkout_is_the_only_one_that_counts() {
    let (project, _crm) = pinned_crm();
    let deployed = project.home().join("deployed-trust");
    fs::create_dir(&deployed).unwrap();
    project.configure(&format!("[trust]\ndir = {deployed:?}"));
    trust(&project, "ops");
    project
        .run(&["verify"])
        .exits(1)
        .says("not by a trusted key");
    as_person(&project, "ops", &["sign", "--yes"]).exits(0);
    let keys = project
        .run(&["trust", "list", "--format", "json"])
        .exits(0)
        .json();
    assert_eq!(
        (&keys["keys"][0]["name"], &keys["keys"][0]["signed"]),
        (&json!("ops"), &json!(["crm"]))
    );
    project.run(&["verify"]).exits(0);
}

#[test]
fn only_a_public_key_is_added() {
    let (project, _crm) = pinned_crm();
    let private = project.pinhold_home().join("signing_key");
    project
        .run(&["trust", "add", private.to_str().unwrap()])
        .exits(2)
        .says("private key");
    project
        .run(&["trust", "add", "pinhold.toml"])
        .exits(2)
        .says("neither an SSH public key");
    project
        .run(&["trust", "add", "--personal"])
        .exits(0)
        .says("already");
    assert_eq!(fs::read_dir(project.path("trust")).unwrap().count(), 1);
}

#[test]
fn without_a_login_name_the_signer_is_named_after_the_account() {
    let crm = Mock::http().with_tools([get_user()]);
    let project = unpinned(&crm);
    project.set_env("USER", "").pin();
    let account = project.program("id").arg("-un").output().unwrap();
    let name = match account.status.success() {
        true => str::from_utf8(&account.stdout).unwrap().trim(),
        false => "unknown",
    };
    assert_eq!(pin_file(&project)["approved_by"], name);
}
