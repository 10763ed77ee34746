//! A change to any one field, at any depth, is drift; a change of order is not.

use pinhold_testkit::{Era, wait_until};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

/// A tool with every standard member, and `unknown` as one that nobody has defined.
fn rich_tool(unknown: Value) -> Value {
    json!({
        "title": "Find",
        "description": "Find a user.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "role": {"type": "string", "enum": ["admin", "guest"], "default": "guest"},
                "page": {
                    "properties": {"size": {"description": "How many.", "maximum": 9007199254740992u64}},
                    "required": ["size", "from"],
                },
            },
            "required": ["role", "page"],
        },
        "outputSchema": {"type": "object", "properties": {"id": {"type": "string"}}},
        "annotations": {"readOnlyHint": true},
        "icons": [{"src": "https://example.com/icon.png"}],
        "_meta": {"vendor/flag": null},
        "x-unknown": unknown,
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        "[a-z é]{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from),
            prop::collection::btree_map("[a-z/~]{1,4}", inner, 1..3).prop_map(|it| json!(it)),
        ]
    })
}

/// Every value that differs from `value` in one place: changed, removed or added.
fn one_step_from(value: &Value) -> Vec<Value> {
    let with = |change: &dyn Fn(&mut Value)| {
        let mut changed = value.clone();
        change(&mut changed);
        changed
    };
    let mut steps = Vec::new();
    match value {
        Value::Null => steps.push(json!(false)),
        Value::Bool(flag) => steps.push(json!(!flag)),
        Value::Number(number) => steps.push(json!(number.as_i64().unwrap() + 1)),
        Value::String(text) => steps.push(json!(format!("{text} "))),
        Value::Array(items) => {
            steps.push(with(&|it| it.as_array_mut().unwrap().push(json!("added"))));
            steps.push(with(&|it| drop(it.as_array_mut().unwrap().pop())));
            for (index, item) in items.iter().enumerate() {
                steps.extend(
                    one_step_from(item)
                        .iter()
                        .map(|new| with(&|it| it[index] = new.clone())),
                );
            }
        }
        Value::Object(members) => {
            steps.push(with(&|it| it["added"] = json!({})));
            for (key, member) in members {
                steps.push(with(&|it| drop(it.as_object_mut().unwrap().remove(key))));
                steps.extend(
                    one_step_from(member)
                        .iter()
                        .map(|new| with(&|it| it[key] = new.clone())),
                );
            }
        }
    }
    steps
}

fn named(mut tool: Value, name: &str) -> Value {
    tool["name"] = json!(name);
    tool
}

/// The same value with keys and `required` entries in reverse.
pub fn reordered(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(reordered).collect(),
        Value::Object(members) => Value::Object(
            members
                .iter()
                .rev()
                .map(|(key, member)| match member {
                    Value::Array(names) if key == "required" => {
                        (key.clone(), names.iter().rev().cloned().collect())
                    }
                    _ => (key.clone(), reordered(member)),
                })
                .collect(),
        ),
        other => other.clone(),
    }
}

#[test]
fn any_one_change_strips_that_tool_names_the_field_and_stops_its_calls() {
    let mut runner = TestRunner::deterministic();
    let unknown = prop::collection::vec(any_json(), 8)
        .new_tree(&mut runner)
        .unwrap();
    let original = rich_tool(unknown.current().into());
    let changed = one_step_from(&original);
    let names: Vec<String> = (0..changed.len()).map(|n| format!("get_{n}")).collect();
    assert!(changed.len() > 80);

    let control = named(original.clone(), "get_control");
    let tools = names.iter().map(|name| named(original.clone(), name));
    let crm = Mock::http().with_tools(tools.chain([control.clone()]));
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    assert_eq!(client.tools().len(), changed.len() + 1);

    let tools = changed
        .iter()
        .zip(&names)
        .map(|(tool, name)| named(tool.clone(), name));
    crm.set_tools(tools.chain([reordered(&control)]).rev())
        .announce("tools");
    let signals = audit(&project, 1);
    wait_until("the changed tools to go", || {
        client.tools() == [control.clone()]
    });
    wait_until("every event", || gateway.events().len() >= changed.len());
    let events = gateway.events();
    for (tool, name) in changed.iter().zip(&names) {
        let fields = [
            ("description", "description_changed"),
            ("inputSchema", "input_schema_changed"),
            ("outputSchema", "output_schema_changed"),
            ("annotations", "annotation_changed"),
        ];
        let field = fields.iter().find(|(key, _)| tool[key] != original[key]);
        let field = field.map_or("descriptor_changed", |it| it.1);
        for reports in [&signals, &events] {
            let is_it =
                |it: &&Value| it["tool_name"] == **name && it["class"] == "descriptor_drift";
            assert_eq!(
                reports.iter().find(is_it).unwrap()["field"],
                field,
                "{tool}"
            );
        }
        assert_eq!(
            client.call(name, json!({})).reason(),
            "tool_poisoned",
            "{tool}"
        );
    }
    assert!(crm.calls().is_empty());
    assert!(signals.iter().all(|it| it["tool_name"] != "get_control"));
    assert!(
        client
            .call("get_control", json!({"role": "guest", "page": 1}))
            .succeeded()
    );
}

#[test]
fn a_quarantine_outlasts_other_pinning_and_ends_with_approval_of_that_tool() {
    let teams = |description| tool("list_teams", description);
    let crm = Mock::http().with_tools([get_user(), teams("List teams.")]);
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    crm.set_tools([tool("get_user", "Changed."), teams("List teams.")])
        .announce("tools");
    gateway.wait_for_event("descriptor_drift");
    wait_until("the quarantine to be stored", || {
        crm.set_tools([get_user(), teams("List teams.")]);
        project
            .run(&["pin", "--yes"])
            .output()
            .contains("still in quarantine")
    });

    crm.set_tools([
        get_user(),
        teams("List teams."),
        tool("list_roles", "List roles."),
    ]);
    project.run(&["pin", "--accept", "crm:list_roles"]).exits(1);
    project
        .run(&["classify", "crm:get_user", "internal-write"])
        .exits(0);
    crm.announce("tools");
    wait_until("the new pins", || {
        client.tool_names() == ["list_roles", "list_teams"]
    });
    assert_eq!(client.call("get_user", json!({})).reason(), "tool_poisoned");
    assert!(crm.calls().is_empty());

    project.run(&["pin", "--accept", "crm:get_user"]).exits(0);
    wait_until("the tool to return", || {
        client.call("get_user", json!({})).succeeded()
    });
}
