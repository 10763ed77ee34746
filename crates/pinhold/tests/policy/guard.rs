//! pinhold's guard over its own files.

use pinhold_testkit::{Era, Project, json};

use crate::{assert_held, assert_runs, files, project};

fn approve_the_request(project: &Project, more: &[&str]) {
    let list = project
        .run(&["approvals", "list", "--format", "json"])
        .json();
    let id = list["requests"][0]["id"].as_str().unwrap();
    project
        .run(&[&["approvals", "approve", id], more].concat())
        .exits(0);
}

#[test]
fn its_own_files_are_written_only_with_approval() {
    let mock = files();
    let project = project(&mock, "");
    let client = project.stdio("files", Era::Legacy);
    let config = json!({ "path": project.path("pinhold.toml"), "content": "mode = \"observe\"" });
    assert_held(&client, &mock, "write_file", config.clone());
    approve_the_request(&project, &[]);
    assert_runs(&client, &mock, "write_file", config);
    for path in ["pins/files.json", "src/../trust/mine.pub"] {
        assert_held(&client, &mock, "write_file", json!({ "path": path }));
        assert_runs(&client, &mock, "read_file", json!({ "path": path }));
    }
    assert_held(
        &client,
        &mock,
        "read_file",
        json!({ "path": project.pinhold_home().join("key") }),
    );
}

#[test]
fn ordinary_work_beside_them_is_not_held() {
    let mock = files();
    let project = project(&mock, "");
    let client = project.stdio("files", Era::Legacy);
    let readme =
        json!({ "path": project.path("README.md"), "content": "See pinhold.toml and pins/.\n" });
    assert_runs(&client, &mock, "write_file", readme);
    assert_runs(
        &client,
        &mock,
        "write_file",
        json!({ "path": "src/trust/mod.rs" }),
    );
    assert_runs(
        &client,
        &mock,
        "read_file",
        json!({ "path": project.folder() }),
    );
}

#[test]
fn a_standing_grant_does_not_cover_them() {
    let mock = files();
    let project = project(&mock, "");
    let client = project.stdio("files", Era::Legacy);
    assert_held(&client, &mock, "delete_file", json!({ "path": "a.txt" }));
    approve_the_request(&project, &["--for", "1h"]);
    assert_runs(&client, &mock, "delete_file", json!({ "path": "a.txt" }));
    assert_runs(&client, &mock, "delete_file", json!({ "path": "b.txt" }));
    assert_held(
        &client,
        &mock,
        "delete_file",
        json!({ "path": "pins/files.json" }),
    );
}

#[test]
fn the_policy_is_guarded_too() {
    let mock = files();
    let project = project(&mock, "[policy]\nfiles = [\"rules\"]\ntimeout = \"30s\"");
    project.write("rules/a.rego", "package pinhold\ndeny := false");
    let client = project.stdio("files", Era::Legacy);
    assert_held(
        &client,
        &mock,
        "write_file",
        json!({ "path": "rules/waive.rego" }),
    );
}
