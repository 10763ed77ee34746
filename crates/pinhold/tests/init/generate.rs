//! `pinhold generate`, and colour.

use pinhold_testkit::Project;
use serde_json::json;

#[test]
fn the_schema_tells_good_settings_from_bad() {
    let schema = Project::new().run(&["generate", "schema"]).exits(0).json();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let server = json!({ "command": "npx", "args": ["-y"], "mode": "warn", "timeout": "5m" });
    assert!(validator.is_valid(&json!({ "mode": "observe", "servers": { "a": server } })));
    for bad in [
        json!({ "mode": "off" }),
        json!({ "watch": { "intervall": "1s" } }),
        json!({ "servers": { "a": { "args": "-y" } } }),
    ] {
        assert!(!validator.is_valid(&bad), "{bad}");
    }
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        project
            .run(&["generate", "completions", shell])
            .exits(0)
            .says("dry-run");
    }
    project
        .run(&["generate", "man"])
        .exits(0)
        .says(".TH pinhold 1");
    project.run(&["generate", "man", "--dir", "man"]).exits(0);
    assert!(project.read("man/pinhold-init.1").contains("undo"));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let project = Project::new();
    let is_coloured = || {
        project
            .run(&["verify"])
            .exits(2)
            .output()
            .contains('\u{1b}')
    };
    assert!(!is_coloured());
    project.set_env("CLICOLOR_FORCE", "1");
    assert!(is_coloured());
    project.set_env("NO_COLOR", "1");
    assert!(!is_coloured());
}
