//! `pinhold policy`.

use pinhold_testkit::Project;

const RULE: &str = "package pinhold\ndeny contains \"too many\" if input.arguments.n > data.most\n";

fn case(n: u32, expect: &str) -> String {
    format!(
        "[[case]]\nname = \"n is {n}\"\nserver = \"a\"\ntool = \"b\"\narguments.n = {n}\nexpect = \"{expect}\"\n"
    )
}

fn project(cases: &str) -> Project {
    let project = Project::new();
    project.configure("[policy]\nfiles = [\"policy/limit.rego\"]\ndata.most = 3");
    project
        .write("policy/limit.rego", RULE)
        .write("policy/a.cases.toml", cases);
    project
}

#[test]
fn the_starter_rules_pass_their_cases_and_are_never_overwritten() {
    let project = Project::new();
    project.configure("").run(&["policy", "init"]).exits(0);
    project
        .run(&["policy", "test"])
        .exits(0)
        .says("no gateway loads");
    project.configure("[policy]\nfiles = [\"policy\"]");
    let report = project
        .run(&["policy", "test", "--format", "json"])
        .exits(0)
        .json();
    assert!(report["cases"].as_array().unwrap().len() > 25);

    project.write("policy/allowed_paths.rego", "package pinhold\n");
    project.run(&["policy", "init"]).exits(0).says("kept");
    project
        .run(&["policy", "test"])
        .exits(1)
        .says("failed: climbing out");
}

#[test]
fn cases_use_the_configured_data_unless_they_bring_their_own() {
    let cases = case(3, "allow") + &case(4, "deny");
    project(&cases)
        .run(&["policy", "test"])
        .exits(0)
        .says("2 of 2 cases passed");
    let windows = format!("\u{feff}data.most = 2\n{cases}").replace('\n', "\r\n");
    let run = project(&windows).run(&["policy", "test"]).exits(1);
    run.says("failed: n is 3")
        .says("expected allow, got deny")
        .says("too many");
}

#[test]
fn a_broken_rule_or_another_reason_is_not_the_expected_denial() {
    let project = project(&(case(4, "deny") + "reason = \"too few\""));
    project
        .run(&["policy", "test"])
        .exits(1)
        .says("another reason");
    project.write(
        "policy/limit.rego",
        "package pinhold\ndeny if lower(input.arguments.n)",
    );
    project.run(&["policy", "test"]).exits(1).says("got error");
}

#[test]
fn what_cannot_be_tested_does_not_pass() {
    project("")
        .run(&["policy", "test"])
        .exits(2)
        .says("has no cases");
    project(&case(1, "denied"))
        .run(&["policy", "test"])
        .exits(2)
        .says("a.cases.toml")
        .says("line 6");
    project("")
        .run(&["policy", "test", "missing.rego"])
        .exits(2)
        .says("missing.rego");
}
