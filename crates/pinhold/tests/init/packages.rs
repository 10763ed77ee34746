//! Floating packages, against stand-ins for the package managers.

use pinhold_testkit::{Mock, Project};
use serde_json::json;

use crate::support::*;

/// The body of a runner that notes its arguments and becomes the mock.
fn runner(project: &Project, mock: &Mock) -> String {
    let log = project.path("ran");
    format!(
        "echo \"$*\" >> '{}'\nexec '{}'",
        log.display(),
        mock.command().join("' '")
    )
}

#[test]
fn versions_are_fixed_before_anything_runs() {
    let (project, notes) = (laptop(), local());
    let (run, digest) = (
        runner(&project, &notes),
        format!("sha256:{}", "5e".repeat(32)),
    );
    script(&project, "npm", "echo '\"1.4.2\"'");
    script(&project, "uv", "echo notes==0.6");
    let docker = format!("[ \"$1\" = image ] && echo notes@{digest} && exit\n{run}");
    let file = cursor(
        &project,
        json!({
            "js": { "command": script(&project, "npx", &run), "args": ["-y", "@acme/notes@latest"] },
            "py": { "command": script(&project, "uvx", &run), "args": ["notes"] },
            "box": { "command": script(&project, "docker", &docker), "args": ["run", "-i", "notes:1"] },
        }),
    );
    let original = project.read(&file);
    project
        .run(&["init", "--yes"])
        .exits(0)
        .says("fixed @acme/notes at 1.4.2");
    let ran = project.read("ran");
    let ran = Vec::from_iter(std::collections::BTreeSet::from_iter(ran.lines()));
    assert_eq!(
        ran,
        [
            "-y @acme/notes@1.4.2",
            "notes@0.6",
            &format!("run -i notes:1@{digest}")
        ]
    );

    // A release since then changes nothing.
    let config = project.read("pinhold.toml");
    project.run(&["init", "--undo"]).exits(0);
    assert_eq!(project.read(&file), original);
    script(&project, "npm", "echo '\"2.0.0\"'");
    project.run(&["init", "--yes"]).exits(0);
    assert_eq!(project.read("pinhold.toml"), config);
}

#[test]
fn an_answer_that_is_no_version_is_not_used() {
    let (project, notes) = (laptop(), local());
    script(&project, "npm", "echo '\"npm:other@1.0.0\"'");
    let npx = script(&project, "npx", &runner(&project, &notes));
    cursor(
        &project,
        json!({ "js": { "command": npx, "args": ["acme-notes"] } }),
    );
    project
        .run(&["init", "--yes"])
        .says("may run new code at any start");
    assert!(project.read("ran").lines().all(|line| line == "acme-notes"));
}

#[test]
fn an_installed_program_is_not_swapped_for_the_registrys() {
    let (project, notes) = (laptop(), local());
    script(&project, "npm", "echo '\"9.9.9\"'");
    project.write("node_modules/.bin/acme-notes", "");
    let npx = script(&project, "npx", &runner(&project, &notes));
    cursor(
        &project,
        json!({ "js": { "command": npx, "args": ["acme-notes"] } }),
    );
    project.run(&["init", "--yes"]).exits(0);
    assert!(project.read("ran").lines().all(|line| line == "acme-notes"));
}
