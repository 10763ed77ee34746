//! Rego rules and rate limits in a running gateway.

use pinhold_testkit::{Client, Dial, Era, Mock, Project, json};

use crate::{assert_held, assert_runs, files, project, stopped};

const POLICY: &str = "[policy]\nfiles = [\"policy\"]\ntimeout = \"30s\"\n";

fn ruled(mock: &Mock, toml: &str, rules: &str) -> Project {
    let project = project(mock, &format!("{toml}\n{POLICY}"));
    project.write("policy/rules.rego", format!("package pinhold\n{rules}"));
    project
}

fn agent(project: &Project, name: &str) -> Client {
    Dial::stdio(project.command(&["stdio", "files", "--agent", name])).connect(Era::Legacy)
}

#[test]
fn rules_deny_ask_and_waive() {
    let mock = files();
    let project = ruled(
        &mock,
        "",
        r#"deny contains "logs are kept" if endswith(input.arguments.path, ".log")
           ask contains "a secret" if endswith(input.arguments.path, ".env")
           waive contains "scratch" if startswith(input.arguments.path, "scratch/")"#,
    );
    let client = project.stdio("files", Era::Legacy);
    assert_runs(&client, &mock, "read_file", json!({ "path": "a.txt" }));
    assert_runs(
        &client,
        &mock,
        "delete_file",
        json!({ "path": "scratch/a.txt" }),
    );
    assert_held(&client, &mock, "delete_file", json!({ "path": "a.txt" }));
    assert_held(
        &client,
        &mock,
        "read_file",
        json!({ "path": "scratch/.env" }),
    );
    for tool in ["read_file", "delete_file"] {
        let told = stopped(&client, &mock, tool, json!({ "path": "scratch/a.log" }));
        assert!(told.contains("logs are kept"), "{told}");
    }
    // A waiver is no way round the self-guard.
    assert_held(
        &client,
        &mock,
        "delete_file",
        json!({ "path": "scratch/../pinhold.toml" }),
    );
}

#[test]
fn a_rule_that_fails_denies_and_tells_only_the_operator() {
    let mock = files();
    let project = ruled(&mock, "", "deny if lower(input.arguments.path) == \"a\"");
    let client = project.stdio("files", Era::Legacy);
    let told = stopped(&client, &mock, "read_file", json!({ "path": 1 }));
    assert!(!told.contains("rules.rego"), "{told}");
    client.process().wait_for_stderr("rules.rego");
    assert_runs(&client, &mock, "read_file", json!({ "path": "b" }));
}

#[test]
fn a_gateway_does_not_start_with_a_broken_policy() {
    let project = ruled(&files(), "", "deny if {");
    project.run(&["stdio", "files"]).exits(2).says("rules.rego");
}

#[test]
fn with_calls_unenforced_a_denial_is_only_recorded() {
    let mock = files();
    let project = ruled(
        &mock,
        "[enforce]\ncalls = false",
        r#"deny contains "not today""#,
    );
    let client = project.stdio("files", Era::Legacy);
    assert_runs(&client, &mock, "read_file", json!({}));
    pinhold_testkit::wait_until("the record", || {
        project
            .run(&["log", "--format", "json"])
            .stdout
            .contains("policy_denied")
    });
}

#[test]
fn the_starter_rules_confine_agents_and_paths() {
    let mock = files();
    let project = project(&mock, POLICY);
    let docs = project.folder().canonicalize().unwrap().join("docs");
    project.append(&format!(
        "[policy.data]\nagent_tools.reviewer = [\"files:read_*\"]\nallowed_paths.files = [{docs:?}]"
    ));
    project.run(&["policy", "init"]).exits(0);
    let (reviewer, author) = (agent(&project, "reviewer"), agent(&project, "author"));
    assert_eq!(reviewer.tool_names(), ["read_file"]);
    assert_eq!(author.tool_names().len(), 3);

    let inside = json!({ "path": docs.join("a.md") });
    assert!(!reviewer.call("write_file", inside.clone()).succeeded());
    assert_eq!(mock.calls().len(), 0);
    assert_runs(&reviewer, &mock, "read_file", inside.clone());
    assert_runs(&author, &mock, "write_file", inside);
    let told = stopped(
        &author,
        &mock,
        "write_file",
        json!({ "path": docs.join("../a.md") }),
    );
    assert!(
        told.contains("`path` must be an absolute path inside"),
        "{told}"
    );
}

#[test]
fn a_rate_limit_stops_one_tool_and_says_when_to_return() {
    let mock = files();
    let project = project(
        &mock,
        "[[policy.rate_limits]]\ntool = \"read_*\"\ncalls = 2\nper = \"1h\"",
    );
    let gateway = project.serve();
    // A new session is no new allowance.
    for _ in 0..2 {
        assert_runs(
            &gateway.client("files", Era::Legacy),
            &mock,
            "read_file",
            json!({}),
        );
    }
    let client = gateway.client("", Era::Legacy);
    let told = stopped(&client, &mock, "files__read_file", json!({}));
    assert!(told.contains("limited to 2 calls in 3600 s"), "{told}");
    assert_runs(
        &gateway.client("files", Era::Legacy),
        &mock,
        "write_file",
        json!({}),
    );
}
