//! Each client's file, saved in each way, goes behind pinhold and comes back the same.

use std::fs;

use pinhold_testkit::Era;
use serde_json::json;

use crate::support::*;

/// Where the client keeps its file, from the home folder, and a sample of it.
type Sample = (&'static str, &'static str);

const VSCODE: Sample = (
    ".config/Code/User/mcp.json",
    include_str!("files/vscode.jsonc"),
);

fn round_trip((path, sample): Sample, save: fn(String) -> Vec<u8>) -> String {
    let (project, notes, crm) = (laptop(), local(), remote());
    project.set_env("CRM_TOKEN", "from-the-shell");
    let [program, address] = notes.command();
    let text = sample
        .replace("@PROGRAM@", &program)
        .replace("@ADDRESS@", &address)
        .replace("@URL@", &crm.url())
        .replace("@PROJECT@", project.folder().to_str().unwrap())
        .replace("@TOKEN@", TOKEN);
    let original = save(text);
    let file = install(&project, path, &original);

    let init = project.run(&["init", "--yes"]).exits(0);
    assert!(!init.output().contains(TOKEN), "{}", init.output());
    assert_nowhere(&project, TOKEN);
    let adopted = fs::read(&file).unwrap();
    assert_eq!(adopted[..2], original[..2], "the byte order mark changed");
    let text = pinhold_system::read_text(&file).unwrap();
    assert!(
        text.contains(TOKEN) && !text.contains(&program) && !text.contains(&crm.url()),
        "{text}"
    );
    let crlf = text.matches("\r\n").count();
    assert!(crlf == 0 || crlf == text.matches('\n').count(), "{text:?}");

    let before = (
        project.read("pinhold.toml"),
        project.read(format!("pins/{}", first_pin(&project))),
    );
    project
        .run(&["init", "--yes"])
        .exits(0)
        .says("Nothing was changed");
    assert_eq!(fs::read(&file).unwrap(), adopted);
    assert_eq!(project.read("pinhold.toml"), before.0);
    assert_eq!(
        project.read(format!("pins/{}", first_pin(&project))),
        before.1
    );

    project.run(&["init", "--undo"]).exits(0);
    assert_eq!(fs::read(&file).unwrap(), original);
    text
}

fn first_pin(project: &pinhold_testkit::Project) -> String {
    let files = project.path("pins").read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".json")).min().unwrap()
}

fn saved_every_way(sample: Sample) {
    round_trip(sample, String::into_bytes);
    round_trip(sample, |text| {
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).into()
    });
}

#[test]
fn claude_desktop() {
    let path = ".config/Claude/claude_desktop_config.json";
    let sample = (path, include_str!("files/claude_desktop.json"));
    saved_every_way(sample);
    round_trip(sample, |text| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    });
}

#[test]
fn claude_code() {
    saved_every_way((".claude.json", include_str!("files/claude_code.json")));
}

#[test]
fn cursor_editor() {
    saved_every_way((".cursor/mcp.json", include_str!("files/cursor.json")));
}

#[test]
fn vs_code() {
    saved_every_way(VSCODE);
}

#[test]
fn windsurf() {
    saved_every_way((
        ".codeium/windsurf/mcp_config.json",
        include_str!("files/windsurf.json"),
    ));
}

#[test]
fn codex() {
    saved_every_way((".codex/config.toml", include_str!("files/codex.toml")));
}

#[test]
fn gemini() {
    saved_every_way((".gemini/settings.json", include_str!("files/gemini.jsonc")));
}

#[test]
fn zed() {
    saved_every_way((".config/zed/settings.json", include_str!("files/zed.jsonc")));
}

#[test]
fn comments_trailing_commas_and_placeholders_are_kept() {
    let text = round_trip(VSCODE, String::into_bytes);
    let mut rest = text.as_str();
    for kept in [
        "// Shared with the team",
        r#"{ "type": "promptString", "id": "key", "password": true },"#,
        "/* staging only */",
        "\"type\": \"stdio\",\n\t\t\t\"command\": ",
        ", // ask Dana",
        "// rotates monthly",
        r#""CRM_AUTHORIZATION": "${input:key}""#,
        "// the index",
        r#""PORT": 8080,"#,
        "\"dev\": { \"watch\": \"src/**/*.ts\" },\n\t\t},\n\t},\n}\n",
    ] {
        rest = rest
            .split_once(kept)
            .unwrap_or_else(|| panic!("no {kept} in\n{text}"))
            .1;
    }
}

#[test]
fn the_client_starts_it_elsewhere_with_another_environment_and_the_pins_hold() {
    let (project, notes, crm) = (laptop(), local(), remote());
    let [program, address] = notes.command();
    let args = json!([address, "--token", TOKEN, "${workspaceFolder}"]);
    let file = cursor(
        &project,
        json!({
            "notes": { "command": program, "args": args, "env": { "LEVEL": "warn", "HOME": "/srv" } },
            "crm": { "url": crm.url(), "headers": { "Authorization": format!("Bearer {TOKEN}") } },
        }),
    );
    project.run(&["init", "--yes"]).exits(0);
    notes.clear();
    crm.clear();

    let (mut entries, elsewhere) = (entries(&file), project.home().canonicalize().unwrap());
    let workspace = &mut entries["notes"]["env"]["NOTES_WORKSPACE_FOLDER"];
    assert_eq!(workspace, "${workspaceFolder}");
    *workspace = json!("/another/workspace");
    let client = start(&project, &entries["notes"], &elsewhere);
    assert_eq!(client.call("get_note", json!({})).text(), "called get_note");
    let process = notes.processes().pop().unwrap();
    assert_eq!(process.folder, elsewhere);
    assert_eq!(
        (&*process.env["LEVEL"], &*process.env["HOME"]),
        ("warn", "/srv")
    );
    assert!(!process.env.values().any(|value| value == TOKEN));
    assert!(!client.process().stderr().contains(TOKEN));

    let client = start(&project, &entries["crm"], &elsewhere);
    assert_eq!(client.call("get_user", json!({})).text(), "called get_user");
    let sent = crm.http_requests().pop().unwrap();
    assert_eq!(
        sent.header("authorization"),
        Some(&*format!("Bearer {TOKEN}"))
    );
    assert_nowhere(&project, TOKEN);
}

#[test]
fn a_terminal_command_takes_the_entrys_value_and_not_the_shells() {
    let (project, notes) = (laptop(), local());
    let mut entry = entry(&notes);
    entry["env"] = json!({ "API_KEY": TOKEN });
    cursor(&project, json!({ "notes": entry }));
    project.set_env("API_KEY", "for-another-service");
    project.run(&["init", "--yes"]).exits(0);
    project.run(&["audit"]).exits(0);
    project
        .serve()
        .client("notes", Era::Legacy)
        .call("get_note", json!({}))
        .result();
    assert!(
        notes
            .processes()
            .iter()
            .all(|process| process.env["API_KEY"] == TOKEN)
    );

    // Another configuration that uses the same names is lent nothing.
    project.write("other/pinhold.toml", project.read("pinhold.toml"));
    project.run(&["--config", "other", "pin", "--yes"]).exits(0);
    assert_eq!(
        notes.processes().pop().unwrap().env["API_KEY"],
        "for-another-service"
    );
}

#[test]
fn a_terminal_command_names_a_variable_that_only_the_client_knows() {
    let (project, notes) = (laptop(), local());
    let mut entry = entry(&notes);
    entry["env"] = json!({ "API_KEY": "${input:key}" });
    project.write(
        ".vscode/mcp.json",
        json!({ "servers": { "notes": entry } }).to_string(),
    );
    project
        .run(&["init", "--yes"])
        .exits(0)
        .says("reviewed without API_KEY");
    project
        .run(&["audit"])
        .exits(2)
        .says("needs the variable API_KEY");
    project.set_env("API_KEY", "given").run(&["audit"]).exits(0);
}

#[test]
fn an_env_file_still_reaches_the_server() {
    let (project, notes) = (laptop(), local());
    let mut entry = entry(&notes);
    entry["envFile"] = json!("${workspaceFolder}/.env");
    project.write(
        ".env",
        format!("# keys\r\nexport API_KEY=\"{TOKEN}\"\r\nLEVEL=warn # why\r\n"),
    );
    project.write(
        ".vscode/mcp.json",
        json!({ "servers": { "notes": entry } }).to_string(),
    );
    project.run(&["init", "--yes"]).exits(0);
    project.run(&["audit"]).exits(0);
    let env = notes.processes().pop().unwrap().env;
    assert_eq!((&*env["API_KEY"], &*env["LEVEL"]), (TOKEN, "warn"));
    assert_nowhere(&project, TOKEN);
}
