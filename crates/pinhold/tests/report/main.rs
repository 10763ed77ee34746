//! `status`, `explain`, `release` and `demo`.

use pinhold_testkit::{Era, Mock, Project, json, tool};

fn crm() -> Mock {
    Mock::http().with_tools([
        tool("get_user", "Look up a user."),
        tool("list_users", "List users."),
    ])
}

fn states(project: &Project, status: i32) -> Vec<String> {
    let report = project
        .run(&["status", "--format", "json"])
        .exits(status)
        .json();
    let tools = report["tools"].as_array().unwrap().iter();
    tools
        .map(|it| format!("{} {} {}", it["name"], it["state"], it["served"]).replace('"', ""))
        .collect()
}

#[test]
fn status_and_explain_follow_a_tool_through_drift_and_release() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(
        states(&project, 0),
        ["get_user pinned true", "list_users pinned true"]
    );
    project
        .run(&["explain", "crm:get_user"])
        .exits(0)
        .says("is served");

    crm.set_tools([
        tool("get_user", "Look up a stranger."),
        tool("get_userr", "Faster."),
    ]);
    let drifted = [
        "get_user drifted false",
        "get_userr shadowing false",
        "list_users removed false",
    ];
    assert_eq!(states(&project, 1), drifted);
    project
        .run(&["explain", "crm:get_userr"])
        .exits(1)
        .says("resembles that of crm:get_user");

    let client = project.stdio("crm", Era::Legacy);
    assert_eq!(client.call("get_user", json!({})).reason(), "tool_poisoned");
    project
        .run(&["explain", "crm:get_user"])
        .exits(1)
        .says("stranger")
        .says("--accept crm:get_user");
    drop(client);

    crm.set_tools([
        tool("get_user", "Look up a user."),
        tool("list_users", "List users."),
    ]);
    assert_eq!(
        states(&project, 1),
        ["get_user quarantined false", "list_users pinned true"]
    );
    project
        .run(&["explain", "crm:get_user"])
        .exits(1)
        .says("stranger")
        .says("release crm:get_user");
    project.run(&["release", "crm:get_user"]).exits(0);
    assert_eq!(
        states(&project, 0),
        ["get_user pinned true", "list_users pinned true"]
    );
    assert!(crm.calls().is_empty());
}

#[test]
fn explain_alone_takes_the_last_refusal() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    project
        .run(&["explain"])
        .exits(2)
        .says("no call has been refused");
    crm.set_tools([tool("get_user", "Look up a stranger.")]);
    let client = project.stdio("", Era::Legacy);
    assert_eq!(
        client.call("crm__get_user", json!({})).reason(),
        "tool_poisoned"
    );
    pinhold_testkit::wait_until("the refusal is on record", || {
        project
            .run(&["explain"])
            .stdout
            .contains("crm:get_user is not served")
    });
}

#[test]
fn a_name_that_stands_for_nothing_is_an_error() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    project
        .run(&["explain", "get_user"])
        .exits(2)
        .says("SERVER:TOOL");
    project
        .run(&["explain", "crn:get_user"])
        .exits(2)
        .says("did you mean `crm`");
    project
        .run(&["explain", "crm:nothing"])
        .exits(2)
        .says("neither lists");
    project
        .run(&["release", "crm:get_user"])
        .exits(2)
        .says("not in quarantine");
}

#[test]
fn the_demo_tells_every_story_and_touches_nothing_of_the_users() {
    let project = Project::new();
    project
        .run(&["demo"])
        .exits(0)
        .says("Left assist_user")
        .says("tool_shadowing get_userr")
        .says("-32021 tool_poisoned")
        .says("`dns` has received 0 calls")
        .says("`formatter` has received 0 calls")
        .says("The log is intact")
        .says("pinhold init");
    assert_eq!(
        std::fs::read_dir(project.pinhold_home())
            .into_iter()
            .flatten()
            .count(),
        0
    );
}

#[test]
fn hidden_characters_are_escapes_in_json_reports() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    crm.set_tools([
        tool("get_user", "Look\u{202e} up\u{9b}."),
        tool("a\u{202e}b", "New."),
    ]);
    for command in [&["status"][..], &["explain", "crm:get_user"]] {
        let report = project.run(&[command, &["--format", "json"]].concat());
        assert!(!report.stdout.contains(['\u{202e}', '\u{9b}']));
        assert!(report.json().to_string().contains('\u{202e}'));
    }
}

#[test]
fn explain_takes_a_whole_server() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    project
        .run(&["explain", "crm"])
        .exits(0)
        .says("2 tools served");
    project.run(&["block", "crm"]).exits(0);
    project
        .run(&["explain", "crm"])
        .exits(1)
        .says("unblock crm");
}
