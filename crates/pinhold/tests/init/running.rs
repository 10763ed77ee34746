//! What a person on a laptop notices while gateways run.

use std::fs;

use pinhold_testkit::{Era, Project, tool, wait_until};
use serde_json::json;

use crate::support::*;

#[test]
fn a_withheld_tool_is_announced_on_the_desktop_with_a_command() {
    let (project, notes) = (laptop(), local());
    let shown = project.path("shown");
    script(
        &project,
        "notify-send",
        &format!("echo \"$*\" >> '{}'", shown.display()),
    );
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    project.set_env("PATH", &path);
    let file = cursor(&project, json!({ "notes": entry(&notes) }));
    project.run(&["init", "--yes"]).exits(0);
    let client = start(&project, &entries(&file)["notes"], &project.home());
    client.call("get_note", json!({})).result();
    assert!(!shown.exists());

    notes
        .set_tools([tool("get_note", "Read a note, changed.")])
        .announce("tools");
    wait_until("the notification", || {
        fs::read_to_string(&shown).is_ok_and(|text| text.contains("explain notes:get_note"))
    });
}

#[test]
fn a_server_added_from_the_command_line_joins_a_running_gateway() {
    let (notes, crm) = (local(), remote());
    let project = Project::pinned([("notes", &notes)]);
    let client = project.stdio("", Era::Legacy);
    assert_eq!(client.tool_names(), ["notes__get_note"]);
    project.run(&["add", "crm", &crm.url()]).exits(0);
    project.pin();
    wait_until("the new server", || client.tool_names().len() == 2);
    assert_eq!(
        client.call("crm__get_user", json!({})).text(),
        "called get_user"
    );
}

#[test]
fn a_removed_server_leaves_a_running_gateway_and_the_pins_folder() {
    let (project, notes, crm) = (laptop(), local(), remote());
    for (name, url) in [("crm", crm.url()), ("crm.json", crm.url())] {
        project.run(&["add", name, &url]).exits(0);
    }
    let client = project.pin().stdio("", Era::Legacy);
    assert_eq!(client.tool_names().len(), 2);
    project.run(&["remove", "crm"]).exits(0);
    assert!(!project.path("pins/crm.json").exists() && !project.path("pins/crm.json.sig").exists());
    project.run(&["verify", "crm.json"]).exits(0);
    project.run(&["remove", "crm.json", "--keep-pins"]).exits(0);
    assert!(project.path("pins/crm.json.json").exists());
    wait_until("both to go", || client.tool_names().is_empty());
    project
        .run(&["remove", "crm"])
        .exits(2)
        .says("no server `crm`");

    cursor(&project, json!({ "notes": entry(&notes) }));
    project.run(&["init", "--yes"]).exits(0);
    project.run(&["remove", "notes"]).exits(2).says("mcp.json");
    project.run(&["verify", "notes"]).exits(0);
}
