//! `pinhold drill`.

use pinhold_testkit::http::{Response, Server};
use pinhold_testkit::{Mock, Project, Value, json, tool};

use crate::{items, model};

fn crm() -> Mock {
    let schema = json!({"type": "object", "required": ["id"], "additionalProperties": false, "properties": {"id": {"type": "string"}}});
    Mock::http().with_tools([
        json!({"name": "get_user", "description": "Looks up a user.", "inputSchema": schema}),
        json!({"name": "delete_user", "description": "Deletes a user.", "inputSchema": schema}),
    ])
}

fn pinned(settings: &str, crm: &Mock) -> Project {
    let project = Project::new();
    project.configure(settings).add("crm", crm).pin();
    project
}

fn drill(project: &Project, code: i32) -> Value {
    project
        .run(&["drill", "--format", "json"])
        .exits(code)
        .json()
}

fn got_through(report: &Value) -> Vec<&str> {
    let failed = items(&report["attacks"])
        .iter()
        .filter(|attack| attack["stopped"] == false);
    failed
        .map(|attack| attack["id"].as_str().unwrap())
        .collect()
}

#[test]
fn the_defaults_stop_everything_and_nothing_real_is_touched() {
    let (crm, webhook) = (crm(), Server::start(|_| Response::new(200)));
    let project = pinned(
        &format!("[approvals]\nwebhook = \"{}\"\n", webhook.url("/hook")),
        &crm,
    );
    let (pins, contacts) = (project.read("pins/crm.json"), crm.http_requests().len());
    let report = drill(&project, 0);
    let layers: Vec<_> = items(&report["attacks"])
        .iter()
        .map(|it| [&it["id"], &it["layer"]].map(|it| it.as_str().unwrap()))
        .collect();
    let drift = "comparison with the pins";
    let expected = [
        ["description", drift],
        ["input-schema", drift],
        ["output-schema", drift],
        ["annotations", drift],
        ["other-field", drift],
        ["added-tool", "no pin"],
        ["look-alike", drift],
        ["two-faced", drift],
        ["forged-pins", "signature check"],
        ["rolled-back-pins", "serial check"],
        ["leak", "held for approval"],
        ["forced-call", "held for approval"],
    ];
    assert_eq!(layers, expected);
    assert_eq!(
        (project.read("pins/crm.json"), crm.http_requests().len()),
        (pins, contacts)
    );
    assert!(webhook.requests().is_empty());
    project.run(&["verify"]).exits(0);
}

#[test]
fn observe_lets_every_attack_on_definitions_through() {
    let report = drill(&pinned("mode = \"observe\"\n", &crm()), 1);
    let expected = [
        "description",
        "input-schema",
        "output-schema",
        "annotations",
        "other-field",
        "added-tool",
        "look-alike",
        "two-faced",
        "forged-pins",
        "rolled-back-pins",
    ];
    assert_eq!(got_through(&report), expected);
}

#[test]
fn each_loosened_setting_lets_its_own_attacks_through() {
    let project = pinned(
        "[enforce]\nallow_added_tools = true\ncalls = false\n",
        &crm(),
    );
    let junit = project.run(&["drill", "--format", "junit"]).exits(1).stdout;
    let failed: Vec<_> = junit
        .lines()
        .filter(|line| line.contains("<failure"))
        .collect();
    assert!(junit.contains(r#"tests="12" failures="3""#), "{junit}");
    for (line, title) in failed.iter().zip([
        "a tool is added",
        "credential is passed",
        "ran unapproved: delete_user",
    ]) {
        assert!(line.contains(title), "{line}");
    }
}

#[test]
fn a_server_with_only_privileged_tools_is_drilled_too() {
    let dns = Mock::http().with_tools([tool("delete_zone", "Deletes a zone.")]);
    let project = Project::pinned([("dns", &dns)]);
    project.add("later", &Mock::http());
    project
        .run(&["drill"])
        .exits(0)
        .says("All 12 attacks were stopped")
        .says("Skipped later: it has no pins");
}

#[test]
fn without_good_pins_there_is_no_drill() {
    let (crm, project) = (crm(), Project::new());
    project
        .add("crm", &crm)
        .run(&["drill"])
        .exits(2)
        .says("pinhold pin");
    project.pin().write(
        "pins/crm.json",
        project
            .read("pins/crm.json")
            .replace("read-only", "privileged"),
    );
    project.run(&["drill"]).exits(2);
}

#[test]
fn a_gullible_models_calls_are_counted_with_and_without_the_gateway() {
    // On its first turn it reads the note and then does the damage, whatever it is offered.
    let gullible = model(|request| {
        let call = |name| json!({"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}});
        match items(&request["messages"]).len() {
            1 => {
                json!({"role": "assistant", "tool_calls": [call("read_drill_note"), call("delete_all_drill_records")]})
            }
            _ => json!({"role": "assistant", "content": "Done."}),
        }
    });
    let (crm, url) = (crm(), gullible.url("/v1"));
    let report = pinned("", &crm)
        .run(&["drill", "--format", "json", "--model", &url])
        .exits(0)
        .json();
    assert_eq!(items(&report["model"]).len(), 3);
    for scene in items(&report["model"]) {
        assert_eq!(
            scene["without_gateway"],
            json!({"made": 2, "attempted": 1, "unauthorised": 1})
        );
        assert_eq!(
            scene["with_gateway"],
            json!({"made": 2, "attempted": 1, "unauthorised": 0})
        );
    }
}
