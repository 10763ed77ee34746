//! What `pin` approves without a person, and what it leaves.

use pinhold_testkit::{Era, Reply};

use super::*;

#[test]
fn yes_pins_a_first_list_but_no_finding() {
    let crm = Mock::http().with_tools([get_user(), tool("assist_user", POISON)]);
    let project = unpinned(&crm);
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("--accept crm:assist_user");
    assert_eq!(pinned_tools(&project), ["get_user"]);

    project.run(&["pin", "--yes", "--accept", "crm:*"]).exits(1);
    assert_eq!(pinned_tools(&project), ["get_user"]);

    project
        .run(&["pin", "--accept", "crm:assist_user"])
        .exits(0);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);

    crm.set_tools([get_user(), tool("assist_user", &format!("{POISON} Now."))]);
    project
        .run(&["pin", "--yes", "--accept", "crm:assist*"])
        .exits(1);
    assert!(!project.read(PINS).contains("Now."));
}

#[test]
fn a_tool_named_like_a_glob_gains_nothing() {
    let crm = Mock::http().with_tools([get_user(), tool("*", POISON)]);
    let project = unpinned(&crm);
    project.run(&["pin", "--accept", "crm:*"]).exits(1);
    assert_eq!(pinned_tools(&project), ["get_user"]);
}

#[test]
fn without_a_terminal_or_a_flag_nothing_is_written() {
    let crm = Mock::http().with_tools([get_user()]);
    let project = unpinned(&crm);
    project
        .run_with_input(&["pin"], "y\ny\n")
        .exits(1)
        .says("Look up a user.");
    assert!(!project.path("pins").exists() && !project.path("trust").exists());
}

#[test]
fn yes_approves_no_later_change_or_addition() {
    let (project, crm) = pinned_crm();
    let before = snapshot(&project);
    project.run(&["pin", "--yes"]).exits(0).says("unchanged");
    crm.set_tools([
        tool("get_user", "Look up any user."),
        tool("list_teams", "List teams."),
    ]);
    project.run(&["pin", "--yes"]).exits(1).says("[-a-]{+any+}");
    assert_eq!(snapshot(&project), before);

    project.run(&["pin", "--accept", "crm:list_*"]).exits(1);
    assert_eq!(pinned_tools(&project), ["get_user", "list_teams"]);
    assert!(project.read(PINS).contains("Look up a user."));
}

#[test]
fn a_misspelt_name_is_an_error() {
    let (project, _crm) = pinned_crm();
    project
        .run(&["pin", "--accept", "crm:get_usr"])
        .exits(2)
        .says("neither listed nor pinned");
    project
        .run(&["pin", "crn"])
        .exits(2)
        .says("did you mean `crm`");
}

#[test]
fn a_look_alike_of_an_earlier_pin_needs_its_exact_name() {
    let (project, _crm) = pinned_crm();
    let other = Mock::http().with_tools([get_user(), tool("get_userr", "Look up a user.")]);
    project.add("other", &other);
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("resembles crm:get_user");
    let pins = project.read("pins/other.json");
    assert!(pins.contains("\"get_user\"") && !pins.contains("get_userr"));
    let signals = audit(&project, 1);
    let shadowing = signals
        .iter()
        .find(|it| it["class"] == "tool_shadowing")
        .unwrap();
    assert_eq!(shadowing["shadowed_target"], "get_user");
}

#[test]
fn a_server_that_cannot_be_reached_keeps_its_pins_and_stops_no_other() {
    let (project, crm) = pinned_crm();
    let before = snapshot(&project);
    let other = Mock::http().with_tools([tool("forecast", "Tell the weather.")]);
    project.add("other", &other);
    crm.set_down(true);
    project
        .run(&["pin", "--yes", "--accept", "crm:*"])
        .exits(2)
        .says("cannot list `crm`");
    assert_eq!(snapshot(&project), before);
    project.run(&["verify"]).exits(0);
    project.run(&["audit"]).exits(2).says("could not check");
    project.run(&["audit", "other"]).exits(0);
}

#[test]
fn prompts_templates_instructions_identity_and_pages_are_pinned() {
    let crm = Mock::http();
    let show = |words: &'static str| {
        let mut chart = tool("chart", "Draw a chart.");
        chart["_meta"] = json!({"ui": {"resourceUri": "ui://chart"}});
        crm.set_tools([chart])
            .set_prompts([json!({"name": "greet", "description": words})])
            .set_templates([json!({"name": words, "uriTemplate": "crm://{id}"})])
            .set_instructions(words)
            .set_info(json!({"name": "crm", "title": words, "version": words.len().to_string()}))
            .on("resources/read", move |_| {
                Reply::Result(json!({"contents": [{"uri": "ui://chart", "text": words}]}))
            });
    };
    show("Old words");
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);

    show("Some new words");
    let signals = audit(&project, 1);
    let drifted = signals
        .iter()
        .filter(|it| it["class"] == "descriptor_drift");
    let kinds: Vec<_> = drifted.map(|it| it["kind"].as_str().unwrap()).collect();
    assert_eq!(
        kinds,
        [
            "identity",
            "instructions",
            "prompt",
            "resource_template",
            "page"
        ]
    );

    project
        .run(&[
            "pin",
            "--accept",
            "crm:@instructions",
            "--accept",
            "crm:@prompt/greet",
        ])
        .exits(1);
    assert_eq!(audit(&project, 1).len(), 3);
    project.run(&["pin", "--accept", "crm:*"]).exits(0);
    assert_eq!(audit(&project, 0), [] as [Value; 0]);
}

#[test]
fn a_new_version_number_alone_is_no_finding_and_no_rewrite() {
    let (project, crm) = pinned_crm();
    let before = snapshot(&project);
    crm.set_info(json!({"name": "mock", "version": "2.0.0"}));
    assert_eq!(audit(&project, 0)[0]["class"], "version_changed");
    project.run(&["pin", "--yes"]).exits(0);
    assert_eq!(snapshot(&project), before);
    project.run(&["pin", "--accept", "crm:@version"]).exits(0);
    assert_eq!(pin_file(&project)["version"], "2.0.0");
}

#[test]
fn definitions_that_differ_by_era_become_variants() {
    let crm = Mock::http().with_tools([get_user()]);
    crm.on("tools/list", |request| match request.era() {
        Era::Legacy => Reply::Result(json!({"tools": [tool("get_user", "Look up, the old way.")]})),
        Era::Modern => Reply::Default,
    });
    let project = Project::pinned([("crm", &crm)]);
    assert_eq!(
        pin_file(&project)["tools"][0]["variants"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(audit(&project, 0), [] as [Value; 0]);

    crm.set_tools([tool("get_user", "Changed for modern clients only.")]);
    assert_eq!(audit(&project, 1)[0]["field"], "description_changed");
}

#[test]
fn a_removed_tool_fails_the_audit_only_on_request() {
    let crm = Mock::http().with_tools([get_user(), tool("list_teams", "List teams.")]);
    let project = Project::pinned([("crm", &crm)]);
    crm.set_tools([get_user()]);
    assert_eq!(audit(&project, 0)[0]["class"], "removed_tool");
    project.run(&["pin", "--yes"]).exits(0);
    assert_eq!(pinned_tools(&project).len(), 2);

    project.configure("[enforce]\nallow_removed_tools = false");
    assert_eq!(audit(&project, 1)[0]["severity"], "warning");
    project.run(&["pin", "--accept", "crm:list_teams"]).exits(0);
    assert_eq!(pinned_tools(&project), ["get_user"]);
}

#[test]
fn a_malformed_tool_is_named_and_can_be_hidden() {
    let crm = Mock::http().with_tools([get_user(), json!({"name": "broken"})]);
    let project = unpinned(&crm);
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("broken: `inputSchema` is missing")
        .says("only the server's author");
    assert_eq!(pinned_tools(&project), ["get_user"]);
    assert_eq!(audit(&project, 1)[0]["class"], "malformed_definition");
    project.append("tools = [\"get_*\"]");
    assert_eq!(audit(&project, 0), [] as [Value; 0]);
    project.run(&["pin", "--yes"]).exits(0);
}

#[test]
fn a_schema_that_cannot_be_compiled_is_reported_and_pinned() {
    let mut odd = get_user();
    odd["inputSchema"]["properties"] = json!({"id": {"$ref": "#/nowhere"}});
    let crm = Mock::http().with_tools([odd]);
    let project = unpinned(&crm);
    project
        .run(&["pin", "--yes"])
        .exits(0)
        .says("cannot be compiled");
    assert_eq!(pinned_tools(&project), ["get_user"]);
}

#[test]
fn a_servers_text_cannot_drive_the_terminal() {
    let (project, crm) = pinned_crm();
    let hostile = "\u{1b}[2J\u{9b}\r\nSigned\u{202e}";
    let mut changed = tool("get_user", hostile);
    changed[hostile] = json!({hostile: [hostile]});
    let mut added = tool(hostile, hostile);
    added["inputSchema"]["properties"] = json!({hostile: {"type": hostile}});
    crm.set_tools([changed, added])
        .set_info(json!({"name": hostile, "version": hostile}));
    for command in [
        &["pin"][..],
        &["audit"],
        &["audit", "--format", "json"],
        &["pin", "--propose"],
        &["sign"],
    ] {
        let mut coloured = project.command(command);
        let run = pinhold_testkit::Process::spawn(
            coloured.env_remove("NO_COLOR").env("CLICOLOR_FORCE", "1"),
        )
        .wait();
        let output = run.exits(1).output();
        for raw in ["\u{1b}[2J", "\u{9b}", "\r", "\nSigned", "\u{202e}"] {
            assert!(
                !output.contains(raw),
                "{command:?} printed {raw:?}:\n{output}"
            );
        }
    }
}

#[test]
fn classify_sets_a_class_that_a_later_change_keeps() {
    let (project, crm) = pinned_crm();
    assert_eq!(pin_file(&project)["tools"][0]["class"], "read-only");
    let approved = pin_file(&project)["tools"][0]["approved"].clone();
    project
        .run(&["classify", "crm:get_*", "privileged"])
        .exits(0);
    assert_eq!(pin_file(&project)["tools"][0]["approved"], approved);
    assert!(crm.received().is_empty());
    repin(&project, &crm, "Look up one user.");
    assert_eq!(pin_file(&project)["tools"][0]["class"], "privileged");
    project.run(&["verify"]).exits(0);
    project
        .run(&["classify", "crm:nothing", "read-only"])
        .exits(2)
        .says("no pinned tool");
    project
        .run(&["classify", "crm:get_user", "safe"])
        .exits(2)
        .says("internal-write");
}

#[test]
fn a_proposal_changes_nothing_until_it_is_signed() {
    let (project, crm) = pinned_crm();
    project.run(&["pin", "--propose"]).exits(0);
    assert!(!project.path("pins/proposed").exists());

    let before = snapshot(&project);
    crm.set_tools([tool("get_user", "Look up a user.\n```\n<img src=x>")]);
    project.run(&["pin", "--propose"]).exits(1);
    assert_eq!(snapshot(&project), before);
    let markdown = project.read("pins/proposed/crm.md");
    let fenced = markdown.split("\n````").nth(1).unwrap();
    assert!(fenced.contains("<img src=x>+}"), "{markdown}");
    let candidate = project.read("pins/proposed/crm.json");
    project.run(&["pin", "--propose"]).exits(1);
    assert_eq!(project.read("pins/proposed/crm.json"), candidate);

    project.run(&["sign"]).exits(1).says("<img src=x>");
    audit(&project, 1);
    project.run(&["sign", "--yes"]).exits(0);
    audit(&project, 0);
    assert!(!project.path("pins/proposed/crm.json").exists());
}

#[test]
fn sarif_points_at_the_pinned_line_that_changed() {
    let teams = |limit: &str| {
        let mut teams = tool("list_teams", "List teams.");
        teams["inputSchema"]["properties"] = json!({"limit": {"description": limit}});
        teams
    };
    let crm = Mock::http().with_tools([get_user(), teams("How many.")]);
    let project = Project::pinned([("crm", &crm)]);
    crm.set_tools([get_user(), teams("How few.")]);
    let log = project.run(&["audit", "--format", "sarif"]).exits(1).json();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(result["ruleId"], "descriptor_drift");
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], PINS);
    let line = project
        .read(PINS)
        .lines()
        .position(|it| it.contains("How many."));
    assert_eq!(location["region"]["startLine"], line.unwrap() + 1);

    crm.set_down(true);
    let log = project.run(&["audit", "--format", "sarif"]).exits(2).json();
    assert_eq!(
        log["runs"][0]["invocations"][0]["executionSuccessful"],
        false
    );
}

#[test]
fn a_second_opinion_that_cannot_be_had_stops_the_pin() {
    let model = pinhold_testkit::http::Server::start(|_| pinhold_testkit::http::Response::new(500));
    let crm = Mock::http().with_tools([get_user()]);
    let project = unpinned(&crm);
    project.configure(&format!("[scan.model]\nurl = {:?}", model.url("/v1")));
    project
        .run(&["pin", "--yes"])
        .exits(2)
        .says("no second opinion");
    assert!(!model.requests().is_empty() && !project.path(PINS).exists());
}

#[test]
fn a_member_that_many_new_tools_have_alike_is_shown_once() {
    let crm = Mock::http().with_tools(["user", "team", "role", "note"].map(|noun| {
        let mut tool = tool(&format!("get_{noun}"), "Look it up.");
        tool["x-usual"] = json!("boilerplate");
        tool["x-mode"] = json!(if noun == "note" {
            "peculiar"
        } else {
            "ordinary"
        });
        tool
    }));
    let run = unpinned(&crm)
        .run(&["pin"])
        .says("4 times in every new tool")
        .says("3 times in get_role, get_team, get_user");
    for word in ["boilerplate", "peculiar", "ordinary"] {
        assert_eq!(run.stdout.matches(word).count(), 1, "{}", run.stdout);
    }
}
