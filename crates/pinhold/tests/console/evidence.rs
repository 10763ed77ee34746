//! Searching, exporting and verifying the log.

use pinhold_testkit::{Era, Gateway, Project, Value, json, wait_until};

use crate::browser::Browser;
use crate::crm;

/// Five calls and one refusal.
fn work(gateway: &Gateway, viewer: &Browser) {
    let client = gateway.client("crm", Era::Legacy);
    for id in 0..5 {
        assert!(client.call("get_user", json!({ "id": id })).succeeded());
    }
    assert!(!client.call("made_up", json!({})).succeeded());
    viewer.wait_for("/evidence?kind=refusal", "/records/0");
}

#[test]
fn pages_the_export_and_the_charts_agree() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let viewer = Browser::log_in(&project, "viewer");
    work(&gateway, &viewer);

    let (mut paged, mut before) = (Vec::new(), String::new());
    while before != "null" {
        let page = viewer.api(&format!(
            "/evidence?kind=call&since=1h&limit=2&before={before}"
        ));
        paged.extend(page["records"].as_array().unwrap().clone());
        before = page["next"].to_string();
    }
    let export = viewer.page("/evidence/export?q=GET_USER+allowed");
    let exported: Vec<Value> = export.lines().rev().map(|it| it.parse().unwrap()).collect();
    assert_eq!((paged.len(), &paged), (5, &exported));
    assert_eq!(
        viewer.api("/evidence?until=2020-01-01")["records"],
        json!([])
    );

    let activity = viewer.api("/?range=1h")["activity"].take();
    let total = |key: &str| -> i64 {
        let stretches = activity.as_array().unwrap().iter();
        stretches.map(|it| it[key].as_i64().unwrap()).sum()
    };
    assert_eq!((total("calls"), total("refusals")), (5, 1));
}

#[test]
fn verifying_finds_an_edited_record() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let viewer = Browser::log_in(&project, "viewer");
    work(&gateway, &viewer);
    let problems = || viewer.post("/api/v1/evidence/verify", "").json()["problems"].take();
    assert_eq!(problems(), json!([]));
    assert!(viewer.page("/evidence").contains(">intact<"));

    let state = project.pinhold_home().join("state").read_dir().unwrap();
    let mut files = state.map(|entry| entry.unwrap().path().join("state.db"));
    let database = rusqlite::Connection::open(files.find(|it| it.exists()).unwrap()).unwrap();
    let edit = "UPDATE evidence SET events = replace(events, 'made_up', 'made_it')";
    wait_until("the edit", || database.execute(edit, []).is_ok());
    assert_ne!(problems(), json!([]));
    assert!(viewer.page("/evidence").contains(">damaged<"));
}
