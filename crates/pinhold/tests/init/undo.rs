//! `init --undo` after the files have moved on.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn edits_elsewhere_in_the_file_are_kept_to_the_byte() {
    let (project, notes) = (laptop(), local());
    let file = cursor(&project, json!({ "notes": entry(&notes) }));
    let edit = |text: String| {
        let new = "// added later\n\"mcpServers\": { \"new\": { \"url\": \"https://a.example\" },";
        text.replace("\"mcpServers\": {", new)
    };
    let expected = edit(project.read(&file));
    project.run(&["init", "--yes"]).exits(0);
    project.write(&file, edit(project.read(&file)));
    project
        .run(&["init", "--undo", "--dry-run"])
        .exits(0)
        .says("would be restored");
    assert_ne!(project.read(&file), expected);
    project.run(&["init", "--undo"]).exits(0);
    assert_eq!(project.read(&file), expected);
}

#[test]
fn edits_inside_a_reformatted_and_renamed_entry_are_kept() {
    let (project, notes, crm) = (laptop(), local(), remote());
    let header = |token: &str| json!({ "Authorization": format!("Bearer {token}") });
    let mut expected = json!({
        "notes": entry(&notes),
        "crm": { "type": "http", "url": crm.url(), "headers": header(TOKEN) },
    });
    let file = cursor(&project, expected.clone());
    project.run(&["init", "--yes"]).exits(0);

    let mut now = entries(&file);
    now["crm"]["env"]["CRM_AUTHORIZATION"] = json!("rotated");
    now["crm"]["timeout"] = json!(5);
    now["notes"]["env"]["LEVEL"] = json!("debug");
    let now = json!({ "renamed": now["notes"], "crm": now["crm"] });
    project.write(&file, json!({ "mcpServers": now }).to_string());
    project.run(&["init", "--undo"]).exits(0);

    expected["crm"]["headers"] = header("rotated");
    expected["crm"]["timeout"] = json!(5);
    expected["notes"]["env"] = json!({ "LEVEL": "debug" });
    assert_eq!(
        entries(&file),
        json!({ "renamed": expected["notes"], "crm": expected["crm"] })
    );
}

#[test]
fn edits_inside_a_toml_entry_are_kept() {
    let (project, crm) = (laptop(), remote());
    let text = format!(
        "[mcp_servers.crm]\nurl = '{}'\nhttp_headers = {{ A = '{TOKEN}' }}\n",
        crm.url()
    );
    let file = install(&project, ".codex/config.toml", &text);
    project.run(&["init", "--yes"]).exits(0);
    let edited = project
        .read(&file)
        .replace(TOKEN, "rotated")
        .replace("\nargs", "\n# mine\nrequired = true\nargs");
    project.write(&file, edited);
    project.run(&["init", "--undo"]).exits(0);
    let expected = format!(
        "[mcp_servers.crm]\nurl = \"{}\"\n# mine\nrequired = true\nhttp_headers = {{ A = \"rotated\" }}\n",
        crm.url()
    );
    assert_eq!(project.read(&file), expected);
}

#[test]
fn adopting_again_uses_the_same_pins() {
    let (project, notes) = (laptop(), local());
    let file = cursor(&project, json!({ "notes": entry(&notes) }));
    let state = || {
        [
            project.read(&file),
            project.read("pinhold.toml"),
            project.read("pins/notes.json"),
        ]
    };
    project.run(&["init", "--yes"]).exits(0);
    let adopted = state();
    project.run(&["init", "--undo"]).exits(0);
    project
        .run(&["init", "--undo"])
        .exits(0)
        .says("No client's entry");
    project.run(&["init", "--yes"]).exits(0);
    assert_eq!(state(), adopted);
}

#[test]
fn it_works_with_the_configuration_gone_and_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (project, notes) = (laptop(), local());
    let link = cursor(&project, json!({ "notes": entry(&notes) }));
    let (original, target) = (project.read(&link), project.path("dotfile.json"));
    fs::rename(&link, &target).unwrap();
    symlink(&target, &link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o600)).unwrap();
    project.run(&["init", "--yes"]).exits(0);
    fs::remove_file(project.path("pinhold.toml")).unwrap();
    project
        .run(&["init", "--undo", "--config", "pinhold.toml"])
        .exits(0);
    assert!(link.is_symlink());
    assert_eq!(project.read(&target), original);
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn without_a_usable_record_nothing_is_guessed() {
    let (project, notes) = (laptop(), local());
    let file = cursor(&project, json!({ "notes": entry(&notes) }));
    project.run(&["init", "--yes"]).exits(0);
    let adopted = project.read(&file);
    let mut files = our_files(&project).into_iter();
    let (record, _) = files
        .find(|(path, _)| path.ends_with("adopted.json"))
        .unwrap();

    project.write(&record, r#"{"version": 2}"#);
    project
        .run(&["init", "--undo"])
        .exits(2)
        .says("newer pinhold");
    fs::remove_file(&record).unwrap();
    project.run(&["init", "--undo"]).exits(2).says("no record");
    assert_eq!(project.read(&file), adopted);
}
