//! Arguments against the pinned schema.

use pinhold_testkit::{Era, Mock, Value, json};

use crate::{assert_runs, project, stopped};

fn taking(name: &str, schema: Value) -> Value {
    let schema = json!({ "type": "object", "properties": { "id": schema }, "required": ["id"] });
    json!({ "name": name, "description": "A ticket.", "inputSchema": schema })
}

#[test]
fn a_write_with_bad_arguments_never_reaches_the_server() {
    let tools = ["get_ticket", "update_ticket", "delete_ticket"];
    let mock =
        Mock::http().with_tools(tools.map(|name| taking(name, json!({ "type": "integer" }))));
    let project = project(&mock, "");
    let gateway = project.serve();
    for era in [Era::Legacy, Era::Modern] {
        let client = gateway.client("files", era);
        for tool in ["update_ticket", "delete_ticket"] {
            let told = stopped(&client, &mock, tool, json!({ "id": "7" }));
            assert!(
                told.contains(r#"at /id, the value is not of type "integer""#),
                "{told}"
            );
        }
        assert_runs(
            &client,
            &mock,
            "update_ticket",
            json!({ "id": 7, "extra": [1.5] }),
        );
        assert_runs(&client, &mock, "get_ticket", json!({ "id": "7" }));
    }
    let waiting = project.run(&["approvals", "list"]).output();
    assert!(!waiting.contains("delete_ticket"), "{waiting}");
}

#[test]
fn a_schema_that_cannot_be_compiled_is_reported_and_the_tool_works() {
    let mock =
        Mock::http().with_tools([taking("update_ticket", json!({ "$ref": "#/$defs/gone" }))]);
    let project = pinhold_testkit::Project::new();
    project.add("files", &mock);
    project
        .run(&["pin", "--yes"])
        .exits(0)
        .says("cannot be compiled");
    let client = project.stdio("files", Era::Legacy);
    assert_runs(&client, &mock, "update_ticket", json!({ "id": 1 }));
}
