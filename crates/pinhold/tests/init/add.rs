//! `pinhold add`.

use pinhold_testkit::{Era, Project};
use serde_json::json;

use crate::support::*;

#[test]
fn added_servers_are_pinned_and_called() {
    let (project, notes, crm) = (Project::new(), local(), remote());
    let [program, address] = notes.command();
    project.set_env("KEY", TOKEN);
    project
        .run(&[
            "add", "my notes", "-e", "KEY", "-e", "A=b=c", "--", &program, &address, "-e",
        ])
        .exits(0)
        .says("pinhold pin 'my notes'");
    project
        .run(&[
            "add",
            "crm",
            &crm.url(),
            "-H",
            "Authorization: Bearer ${KEY}",
        ])
        .exits(0);
    assert!(notes.processes().is_empty() && crm.http_requests().is_empty());

    project.pin();
    let client = project.stdio("my notes", Era::Legacy);
    assert_eq!(client.call("get_note", json!({})).text(), "called get_note");
    let env = notes.processes().pop().unwrap().env;
    assert_eq!((&*env["KEY"], &*env["A"]), (TOKEN, "b=c"));
    assert_eq!(
        crm.http_requests()[0].header("authorization"),
        Some(&*format!("Bearer {TOKEN}"))
    );
    assert!(
        !project
            .read(project.home().join(".config/pinhold/pinhold.toml"))
            .contains(TOKEN)
    );
}

#[test]
fn relative_paths_mean_what_they_did_when_typed() {
    let (project, notes) = (Project::new(), local());
    let [program, address] = notes.command();
    std::os::unix::fs::symlink(program, project.path("server")).unwrap();
    project.write("notes.db", "");
    project
        .run(&["add", "notes", "--", "./server", &address, "notes.db"])
        .exits(0);
    let mut pin = project.command(&["pin", "--yes"]);
    assert!(
        pin.current_dir(project.home())
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        notes.processes()[0].folder,
        project.folder().canonicalize().unwrap()
    );
}

#[test]
fn a_mistake_is_explained_and_changes_nothing() {
    let project = Project::new();
    let original = "# mine\n[servers.crm]\nurl = 'https://crm.example/mcp'\n";
    project.write("pinhold.toml", original);
    for (args, advice) in [
        (&["crm", "https://other.example"][..], "already there"),
        (&["CRM", "https://other.example"], "rename one"),
        (&["a/b", "https://other.example"], "letters, digits"),
        (&["a", "npx"], "put `--` before it"),
        (&["a", "ftp://other.example"], "not an http"),
        (
            &["a", "https://other.example", "-H", TOKEN],
            "'Name: value'",
        ),
        (&["a", "--", "sh", "-c", "echo ${1}"], "`$${`"),
    ] {
        let run = project
            .run(&[&["add"], args].concat())
            .exits(2)
            .says(advice);
        assert!(!run.output().contains(TOKEN));
        assert_eq!(project.read("pinhold.toml"), original);
    }
}

#[test]
fn a_typed_credential_makes_a_new_file_private() {
    use std::os::unix::fs::PermissionsExt;
    let project = Project::new();
    let add = [
        "add",
        "--config",
        "new.toml",
        "a",
        "--",
        "server",
        "--password",
        TOKEN,
    ];
    let run = project
        .run(&add)
        .exits(0)
        .says("put a credential in the file");
    assert!(!run.output().contains(TOKEN));
    assert_eq!(
        project
            .path("new.toml")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
}

#[test]
fn servers_added_at_the_same_time_all_arrive() {
    let project = laptop();
    let adding =
        ["a", "b", "c", "d", "e", "f"].map(|name| project.spawn(&["add", name, "--", "x"]));
    for process in adding {
        process.wait().exits(0);
    }
    assert_eq!(project.read("pinhold.toml").matches("[servers.").count(), 6);
}

#[test]
fn a_command_gets_the_network_settings_of_whoever_added_it() {
    let (project, notes) = (Project::new(), local());
    let [program, address] = notes.command();
    project
        .set_env("NODE_EXTRA_CA_CERTS", "/company.pem")
        .set_env("PIP_INDEX_URL", "usual");
    let add = [
        "add",
        "notes",
        "-e",
        "PIP_INDEX_URL=own",
        "--",
        &program,
        &address,
    ];
    project.run(&add).exits(0).says("NODE_EXTRA_CA_CERTS");
    project.pin();
    let env = notes.processes().pop().unwrap().env;
    assert_eq!(
        (&*env["NODE_EXTRA_CA_CERTS"], &*env["PIP_INDEX_URL"]),
        ("/company.pem", "own")
    );
}

#[test]
fn a_command_that_fails_is_reported_with_the_network_settings_that_it_lacks() {
    let project = Project::new();
    project
        .set_env("NODE_EXTRA_CA_CERTS", "/company.pem")
        .append("[servers.notes]\ncommand = 'false'");
    project
        .run(&["pin", "--yes"])
        .exits(2)
        .says("next: run its command")
        .says("not given your NODE_EXTRA_CA_CERTS");
}

#[test]
fn a_command_line_in_the_wrong_place_is_explained() {
    let project = laptop();
    project
        .run(&["add", "a", "--", "npx -y pkg"])
        .exits(2)
        .says("leave out the quotes");
    project
        .run(&["add", "a", "npx", "-y", "pkg"])
        .exits(2)
        .says("before a server's command");
    project.append("[servers.a]\ncommand = 'sh /no/such.sh'");
    project
        .run(&["pin", "--yes"])
        .exits(2)
        .says("its arguments as `args`");
}
