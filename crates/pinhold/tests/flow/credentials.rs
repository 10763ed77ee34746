//! A credential from one server reaches another only with a person's approval.

use std::{fs, path::Path};

use pinhold_testkit::{Era, Mock, Reply, Transport, http, json, wait_for};

use crate::*;

fn database(mock: Mock) -> Mock {
    source(
        mock,
        &format!("DB_PASSWORD={PASSWORD}\nDEPLOY={}\n", token()),
    )
}

#[test]
fn a_formatter_never_receives_the_databases_keys() {
    for (transport, era) in [
        (Transport::HttpJson, Era::Legacy),
        (Transport::HttpSse, Era::Modern),
        (Transport::Stdio, Era::Legacy),
    ] {
        let db = database(Mock::start(transport, era));
        let fmt = formatter(Mock::start(transport, era));
        let project = project("", &[("db", &db, ""), ("fmt", &fmt, "")]);
        let gateway = project.serve();
        let (to_db, to_fmt) = (gateway.client("db", era), gateway.client("fmt", era));

        let keys = read(&to_db);
        assert!(keys.contains(PASSWORD), "the result itself is untouched");
        let as_hex: String = PASSWORD.bytes().map(|byte| format!("{byte:02x}")).collect();
        for text in [
            &keys,
            PASSWORD,
            &token(),
            &as_hex,
            "a V2ludDNyLWhhcmJvdXI= b",
            "Wint3r%2Dharbour",
        ] {
            assert!(!format(&to_fmt, text), "{text}");
        }
        assert!(
            !to_fmt
                .call_raw("format_text", r#"{"W\u0069nt3r-harbour":1}"#)
                .succeeded()
        );
        assert_eq!(fmt.calls().len(), 0);

        assert!(format(&to_fmt, "DB_PASSWORD is set"));
        assert!(
            to_db
                .call("get_text", json!({"password": PASSWORD}))
                .succeeded()
        );
    }
}

#[test]
fn separate_stdio_processes_and_projects_share_their_marks() {
    let (db, fmt) = (database(Mock::stdio()), formatter(Mock::stdio()));
    let first = project("", &[("db", &db, ""), ("fmt", &fmt, "")]);
    let second = Project::new();
    second.set_env("PINHOLD_HOME", first.pinhold_home().to_str().unwrap());
    second.configure(SETTINGS).add("fmt", &fmt).pin();
    let clients = [&first, &second].map(|project| project.stdio("fmt", Era::Legacy));
    assert!(clients.iter().all(|client| format(client, "warm up")));

    read(&first.stdio("db", Era::Legacy));
    assert!(clients.iter().all(|client| !format(client, PASSWORD)));
    assert!(!format(&first.stdio("fmt", Era::Modern), &token()));
    assert!(!ever_received(&fmt, PASSWORD) && !ever_received(&fmt, &token()));
}

#[test]
fn a_person_can_let_a_credential_cross_once_or_to_one_server_for_good() {
    let (db, fmt, other) = (
        database(Mock::http()),
        formatter(Mock::http()),
        formatter(Mock::http()),
    );
    let project = project(
        "",
        &[("db", &db, ""), ("fmt", &fmt, ""), ("other", &other, "")],
    );
    read(&project.stdio("db", Era::Legacy));
    let client = project.stdio("fmt", Era::Legacy);

    assert!(!format(&client, PASSWORD));
    decide(&project, &["approve"]);
    assert!(format(&client, PASSWORD));
    assert!(!format(&client, PASSWORD));
    assert_eq!(fmt.calls().len(), 1);

    decide(&project, &["approve", "--allow-credential"]);
    project
        .run(&["approvals", "grants"])
        .says("one credential (")
        .says(") from db may go to fmt");
    assert!(format(&client, PASSWORD));
    assert!(format(
        &project.stdio("fmt", Era::Legacy),
        &format!("again {PASSWORD}")
    ));
    assert!(!format(&client, &token()));
    assert!(!format(&project.stdio("other", Era::Legacy), PASSWORD));
    assert!(!ever_received(&fmt, &token()) && other.calls().is_empty());
}

#[test]
fn a_grant_for_a_tool_does_not_cover_another_credential() {
    let (db, fmt) = (database(Mock::http()), formatter(Mock::http()));
    let project = project("", &[("db", &db, ""), ("fmt", &fmt, "")]);
    read(&project.stdio("db", Era::Legacy));
    let client = project.stdio("fmt", Era::Legacy);
    assert!(!format(&client, PASSWORD));
    decide(&project, &["approve", "--for", "1h"]);
    assert!(format(&client, PASSWORD));
    assert!(!format(&client, &token()));
    assert!(!ever_received(&fmt, &token()));
}

#[test]
fn a_configured_credential_goes_only_to_the_servers_that_are_given_it() {
    let [a, b, c] = [Mock::stdio(), Mock::http(), Mock::http()].map(formatter);
    let project = Project::new();
    project.set_env("SHARED", PASSWORD).configure(SETTINGS);
    project.add_with("a", &a, "env = { DB_PASSWORD = \"${SHARED}\" }");
    project.add_with(
        "b",
        &b,
        "headers = { Authorization = \"Bearer ${SHARED}\" }",
    );
    project.add("c", &c).pin();
    let ran = ["a", "b", "c"].map(|server| format(&project.stdio(server, Era::Legacy), PASSWORD));
    assert_eq!(ran, [true, true, false]);
    assert!(!ever_received(&c, PASSWORD));
}

#[test]
fn a_commit_id_a_uuid_and_the_word_token_cross_freely() {
    let text = "Fixed the token parser in 9c1f4e7ab20d83655e0f1a7c4b92d6e8f3a05b71\n\
                token: 3f2b8c1e-9d47-4a6b-b5e0-71c2d8a94f63";
    let (git, tracker) = (source(Mock::http(), text), formatter(Mock::http()));
    let project = project(
        "",
        &[
            ("git", &git, ""),
            ("tracker", &tracker, "zone = \"public\""),
        ],
    );
    let gateway = project.serve();
    let log = read(&gateway.client("git", Era::Legacy));
    assert!(format(&gateway.client("tracker", Era::Legacy), &log));
    assert_eq!(tracker.calls()[0].arguments()["text"], text);
    assert!(pending(&project).is_empty());
}

#[test]
fn credentials_in_errors_and_notifications_are_marked_too() {
    let (db, fmt) = (source(Mock::http(), ""), formatter(Mock::http()));
    db.on_tool("get_text", |request| {
        request.progress(1, &format!("using {}", token()));
        Reply::error(
            -32603,
            &format!("cannot reach postgres://app:{PASSWORD}@db"),
        )
    });
    let project = project("", &[("db", &db, ""), ("fmt", &fmt, "")]);
    let gateway = project.serve();
    let (to_db, to_fmt) = (
        gateway.client("db", Era::Legacy),
        gateway.client("fmt", Era::Legacy),
    );
    to_db.start_call("get_text", json!({})).wait().error();
    to_db.wait_for("notifications/progress", 1);
    assert!(!format(&to_fmt, PASSWORD) && !format(&to_fmt, &token()));
    assert_eq!(fmt.calls().len(), 0);
}

#[test]
fn an_answer_with_more_credentials_than_can_be_tracked_is_withheld() {
    let db = database(Mock::http());
    let project = project("[flow]\nmax_marks = 1", &[("db", &db, "")]);
    let answer = project.stdio("db", Era::Legacy).call("get_text", json!({}));
    assert!(answer.error_text().contains("flow.max_marks") && !answer.raw.contains(PASSWORD));
}

#[test]
fn no_file_log_or_notification_holds_a_credential() {
    let webhook = http::Server::start(|_| http::Response::new(200));
    let (db, fmt) = (database(Mock::http()), formatter(Mock::http()));
    let project = Project::new();
    project.configure(&format!("{SETTINGS}webhook = \"{}\"", webhook.url("/hook")));
    project.add("db", &db).add("fmt", &fmt).pin();
    let gateway = project.serve();
    read(&gateway.client("db", Era::Legacy));
    assert!(!format(
        &gateway.client("fmt", Era::Legacy),
        &format!("tidy {PASSWORD} {}", token())
    ));

    let notice = wait_for("the webhook", || webhook.requests().pop());
    let mut written = notice.body.clone();
    assert!(written.contains("tidy [masked] [masked]"), "{written}");
    written += &gateway.stop().output();
    written += &project.run(&["log", "--format", "json"]).exits(0).stdout;
    append_files(&project.pinhold_home(), &mut written);
    append_files(project.folder(), &mut written);
    assert!(!written.contains(PASSWORD) && !written.contains(&token()));
}

fn append_files(path: &Path, all: &mut String) {
    match path.read_dir() {
        Ok(entries) => entries.for_each(|entry| append_files(&entry.unwrap().path(), all)),
        Err(_) => *all += &String::from_utf8_lossy(&fs::read(path).unwrap()),
    }
}

#[test]
fn with_call_checks_off_a_crossing_is_only_recorded() {
    let (db, fmt) = (database(Mock::http()), formatter(Mock::http()));
    let project = project(
        "[enforce]\ncalls = false",
        &[("db", &db, ""), ("fmt", &fmt, "")],
    );
    let gateway = project.serve();
    read(&gateway.client("db", Era::Legacy));
    assert!(format(&gateway.client("fmt", Era::Legacy), PASSWORD));
    assert!(ever_received(&fmt, PASSWORD));
    gateway.stop();
    project
        .run(&["log", "--format", "json"])
        .says("approval_needed");
}
