//! `pin --from` and `export`: definitions in files.

use super::*;

fn full_tool() -> Value {
    let mut full = get_user();
    full["title"] = json!("Get user");
    full["inputSchema"]["properties"] = json!({"id": {"description": "The id."}});
    full
}

#[test]
fn a_saved_list_in_any_shape_stands_in_for_the_server() {
    let tools = json!([full_tool()]);
    let reply = json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": tools}});
    for file in [
        tools.to_string(),
        json!({"tools": tools}).to_string(),
        format!("\u{feff}{reply:#}\r\n"),
    ] {
        let crm = Mock::http().with_tools([full_tool()]);
        let project = unpinned(&crm);
        project.write("list.json", file);
        project
            .run(&["pin", "crm", "--from", "list.json", "--yes"])
            .exits(0);
        assert!(crm.http_requests().is_empty());
        audit(&project, 0);
        let mut changed = full_tool();
        changed["_meta"] = json!({});
        crm.set_tools([changed]);
        audit(&project, 1);
    }
}

#[test]
fn a_pinned_registry_is_compared_on_the_fields_that_it_has() {
    let crm = Mock::http().with_tools([full_tool()]);
    let project = unpinned(&crm);
    let entry = |server: &str, name: &str| {
        let schema = &full_tool()["inputSchema"];
        json!({"name": name, "server": server, "hash": "0f", "description": "Look up a user.", "inputSchema": schema})
    };
    let registry =
        json!({"crm:get_user": entry("crm", "get_user"), "hr:fire": entry("hr", "fire")});
    project.write("mcp-pinned-registry.json", registry.to_string());
    project
        .run(&["pin", "--from", "mcp-pinned-registry.json", "--yes"])
        .exits(0);
    assert_eq!(pinned_tools(&project), ["get_user"]);
    audit(&project, 0);

    let mut changed = full_tool();
    changed["inputSchema"]["properties"]["id"]["description"] = json!("Your key.");
    crm.set_tools([changed]);
    let signals = audit(&project, 1);
    assert!(
        signals
            .iter()
            .any(|it| it["field"] == "input_schema_changed")
    );
}

#[test]
fn a_file_that_is_no_whole_list_is_refused_with_the_cause() {
    let project = unpinned(&Mock::http());
    for (text, cause) in [
        (
            r#"{"tools": [], "nextCursor": "2"}"#,
            "one page of a longer list",
        ),
        (r#"{"hr:fire": {"name": "fire"}}"#, "only for: hr"),
        (r#"{"servers": 1}"#, "no list of tools"),
        (r#"{"tools": [], "tools": []}"#, "line 1"),
    ] {
        project.write("list.json", text);
        project
            .run(&["pin", "--from", "list.json", "--yes"])
            .exits(2)
            .says(cause);
    }
    assert!(!project.path(PINS).exists());
}

#[test]
fn an_export_holds_the_verified_pins_and_can_be_pinned_elsewhere() {
    let crm = Mock::http().with_tools([full_tool()]);
    crm.set_prompts([json!({"name": "greet"})]);
    let project = Project::pinned([("crm", &crm)]);
    let exported = project.run(&["export", "crm"]).exits(0).json();
    assert_eq!(exported["tools"], json!([full_tool()]));
    assert_eq!(
        exported["transport"],
        json!({"kind": "streamableHttp", "path": "/mcp"})
    );

    let elsewhere = unpinned(&crm);
    elsewhere.write("metadata.json", exported.to_string());
    elsewhere
        .run(&["pin", "--from", "metadata.json", "--yes"])
        .exits(0);
    audit(&elsewhere, 0);

    project.write(PINS, project.read(PINS).replace("read-only", "privileged"));
    assert_eq!(project.run(&["export", "crm"]).exits(2).stdout, "");
}
