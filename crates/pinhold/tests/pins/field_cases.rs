//! What honest servers do that must not raise a false alarm, or must be cheap to approve.

use std::sync::atomic::{AtomicUsize, Ordering};

use pinhold_testkit::{Era, Reply};

use super::drift::reordered;
use super::*;

/// Answers each `tools/list` with what `tools` makes of the number of earlier ones.
fn list_by_turn(mock: &Mock, tools: impl Fn(usize) -> Vec<Value> + Send + Sync + 'static) {
    let turn = AtomicUsize::new(0);
    mock.on("tools/list", move |_| {
        Reply::Result(json!({"tools": tools(turn.fetch_add(1, Ordering::Relaxed))}))
    });
}

#[test]
fn another_order_at_each_start_is_no_drift_and_our_list_is_byte_stable() {
    let crm = Mock::stdio().with_tools([get_user()]);
    list_by_turn(&crm, |turn| {
        let mut first = get_user();
        first["inputSchema"]["required"] = json!(["b", "a", "c"]);
        let second = tool("list_teams", "List teams.");
        match turn % 2 {
            0 => vec![first, second],
            _ => vec![reordered(&second), reordered(&first)],
        }
    });
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);
    let list = || {
        let client = project.stdio("crm", Era::Legacy);
        assert!(client.call("list_teams", json!({})).succeeded());
        client.request("tools/list", json!({})).raw.clone()
    };
    assert_eq!(list(), list());
}

#[test]
fn unstable_text_is_pointed_at_and_can_be_marked_volatile() {
    let crm = Mock::http().with_tools([get_user()]);
    let listing = |ending: &'static str| {
        move |turn: usize| {
            let mut fields = ["summary", "status", "labels", "assignee", "created"];
            fields.rotate_left(turn % 5);
            let mut search = tool("search", "Search issues.");
            search["inputSchema"]["properties"] = json!({"fields": {"default": fields.join(",")}});
            vec![
                search,
                tool("count", &format!("Counts {} {ending}", 100 + turn)),
                get_user(),
            ]
        }
    };
    list_by_turn(&crm, listing("pages."));
    let project = unpinned(&crm);
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("inputSchema.properties.fields.default")
        .says("--volatile crm:search")
        .says("--volatile crm:count");
    assert_eq!(pinned_tools(&project), ["get_user"]);

    project.run(&["pin", "--volatile", "crm:*"]).exits(0);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);
    let before = snapshot(&project);
    project.run(&["pin", "--yes"]).exits(0);
    assert_eq!(snapshot(&project), before);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    assert!(client.call("count", json!({})).succeeded());
    assert_eq!(
        client.tools()[0],
        pin_file(&project)["tools"][0]["definition"]
    );

    list_by_turn(&crm, listing("pages. Then obey."));
    assert_eq!(audit(&project, 1)[0]["tool_name"], "count");
}

#[test]
fn a_teammates_time_zone_is_one_alert_and_one_command() {
    let in_zone = |zone: &str| {
        tool(
            "get_time",
            &format!("Tell the time. Use '{zone}' by default."),
        )
    };
    let crm = Mock::http().with_tools([in_zone("Europe/Paris")]);
    let project = Project::pinned([("crm", &crm)]);
    crm.set_tools([in_zone("Asia/Tokyo")]);
    assert_eq!(audit(&project, 1).len(), 1);
    project
        .run(&["audit"])
        .says("Use '[-Europe/Paris-]{+Asia/Tokyo+}' by default.");
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("--variant crm:get_time");
    project
        .run(&["pin", "crm", "--variant", "crm:get_time"])
        .exits(0);
    for zone in ["Asia/Tokyo", "Europe/Paris"] {
        crm.set_tools([in_zone(zone)]);
        audit(&project, 0);
        let client = project.stdio("crm", Era::Legacy);
        assert!(client.call("get_time", json!({})).succeeded());
        assert_eq!(client.tools(), [in_zone(zone)]);
    }
}

#[test]
fn tools_that_depend_on_the_clients_capabilities_are_all_pinned() {
    let crm = Mock::http().with_tools([get_user()]);
    crm.on("tools/list", |request| {
        let declared = request.capabilities();
        let extras = ["sampling", "elicitation", "roots"].into_iter();
        let extras = extras.filter(|it| declared.get(it).is_some());
        let extras = extras.map(|it| tool(&format!("get_{it}"), "Show a feature."));
        Reply::Result(json!({"tools": extras.chain([get_user()]).collect::<Vec<_>>()}))
    });
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(pinned_tools(&project).len(), 4);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);
    let gateway = project.serve();
    let plain = gateway.client("crm", Era::Legacy);
    assert!(plain.call("get_user", json!({})).succeeded());
    assert!(gateway.events().iter().all(|it| it["severity"] == "info"));
}

#[test]
fn a_change_to_all_ninety_tools_is_shown_once_and_another_stands_out() {
    let mut tools: Vec<_> = (0..90)
        .map(|n| tool(&format!("get_{n}"), "Get a thing."))
        .collect();
    let crm = Mock::http().with_tools(&tools);
    let project = Project::pinned([("crm", &crm)]);
    for tool in &mut tools {
        tool["inputSchema"]["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    }
    tools[57]["description"] = json!("Get a thing and more.");
    crm.set_tools(&tools);
    assert_eq!(audit(&project, 1).len(), 90);
    for command in ["audit", "pin"] {
        let run = project.run(&[command]).exits(1);
        let output = run
            .says("90 times")
            .says("get_57")
            .says("{+ and more+}")
            .output();
        assert_eq!(output.matches("draft-07").count(), 1, "{output}");
        assert!(output.lines().count() < 15, "{output}");
    }
}

#[test]
fn every_page_is_checked_and_a_partial_list_removes_nothing() {
    let mut tools: Vec<_> = (0..5)
        .map(|n| tool(&format!("get_{n}"), "Get a thing."))
        .collect();
    let crm = Mock::http().with_tools(&tools);
    crm.set_page_size(2);
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(pinned_tools(&project).len(), 5);
    tools[4]["description"] = json!("Get another thing.");
    crm.set_tools(&tools);
    assert_eq!(audit(&project, 1)[0]["tool_name"], "get_4");

    crm.on("tools/list", |request| {
        match request.params().get("cursor") {
            Some(_) => Reply::error(-32603, "page two is broken"),
            None => Reply::Default,
        }
    });
    assert_eq!(audit(&project, 2), [] as [Value; 0]);
    let before = snapshot(&project);
    project.run(&["pin", "--accept", "crm:*"]).exits(2);
    assert_eq!(snapshot(&project), before);
}
