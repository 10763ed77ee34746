//! Deciding held calls with a login.

use pinhold_testkit::{Era, Project, Value, json};

use crate::browser::Browser;
use crate::crm;

fn held(browser: &Browser) -> (String, Value) {
    let call = browser.wait_for("/approvals", "/pending/0");
    (
        format!("/api/v1/approvals/{}", call["id"].as_str().unwrap()),
        call,
    )
}

#[test]
fn approving_lets_the_held_call_finish_once() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let [viewer, approver] = ["viewer", "approver"].map(|role| Browser::log_in(&project, role));
    let arguments = json!({"id": "</pre><img src=x>\u{202e}", "n": 9_007_199_254_740_993_u64});
    let call = gateway
        .client("crm", Era::Legacy)
        .start_call("delete_user", arguments);

    let (path, shown) = held(&approver);
    assert!(
        shown["arguments"]
            .as_str()
            .unwrap()
            .contains("9007199254740993")
    );
    let page = approver.page("/approvals");
    assert!(page.contains("9007199254740993") && page.contains("⟨U+202E⟩"));
    assert!(!page.contains("<img src=x") && !page.contains('\u{202e}'));
    for verb in ["approve", "reject"] {
        assert_eq!(viewer.post(&format!("{path}/{verb}"), "").status, 403);
    }
    assert!(crm.calls().is_empty());

    assert_eq!(approver.post(&format!("{path}/approve"), "").status, 200);
    assert_eq!(call.wait().text(), "called delete_user");
    assert_eq!(approver.post(&format!("{path}/approve"), "").status, 409);
    assert_eq!(crm.calls().len(), 1);
}

#[test]
fn a_grant_lasts_until_it_is_revoked() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let (client, approver) = (
        gateway.client("crm", Era::Legacy),
        Browser::log_in(&project, "approver"),
    );
    let first = client.start_call("delete_user", json!({"id": 1}));
    let (path, _) = held(&approver);
    assert_eq!(
        approver.post(&format!("{path}/approve"), "for=soon").status,
        400
    );
    assert_eq!(
        approver.post(&format!("{path}/approve"), "for=1h").status,
        200
    );
    assert!(first.wait().succeeded());
    assert!(client.call("delete_user", json!({"id": 2})).succeeded());

    assert_eq!(approver.post(&format!("{path}/revoke"), "").status, 200);
    let third = client.start_call("delete_user", json!({"id": 3}));
    let (path, _) = held(&approver);
    assert_eq!(
        approver
            .post(&format!("{path}/reject"), "note=Not+today")
            .status,
        200
    );
    assert!(third.wait().error_text().contains("Not today"));
    assert_eq!(crm.calls().len(), 2);
}

#[test]
fn nobody_approves_their_own_agents_call() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    project.set_env("USER", "ada");
    project.configure("[console.owners]\nada = [\"local\"]");
    let gateway = project.serve();
    let ada = Browser::log_in(&project, "admin");
    project.set_env("USER", "bob");
    let bob = Browser::log_in(&project, "approver");
    let call = gateway
        .client("crm", Era::Legacy)
        .start_call("delete_user", json!({}));

    let (path, _) = held(&ada);
    assert!(!ada.page("/approvals").contains("Approve once"));
    assert_eq!(ada.post(&format!("{path}/approve"), "").status, 403);
    assert!(crm.calls().is_empty());
    assert_eq!(
        bob.post(&format!("{path}/approve"), "").json()["decided_by"],
        "bob"
    );
    assert!(call.wait().succeeded());
}

#[test]
fn long_arguments_are_approved_only_where_they_are_shown_whole() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let approver = Browser::log_in(&project, "approver");
    let arguments = json!({"id": format!("{}the sting", "pad ".repeat(5000))});
    let _call = gateway
        .client("crm", Era::Legacy)
        .start_call("delete_user", arguments);

    let (path, _) = held(&approver);
    assert!(!approver.page("/approvals").contains("Approve once"));
    let whole = approver.page(path.strip_prefix("/api/v1").unwrap());
    assert!(whole.contains("the sting") && whole.contains("Approve once"));
}

#[test]
fn a_viewer_sees_no_credential() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let [viewer, approver] = ["viewer", "approver"].map(|role| Browser::log_in(&project, role));
    let arguments = json!({"db": "postgres://app:Tr0ub4dor-x9Qz@db.test/app"});
    let _call = gateway
        .client("crm", Era::Legacy)
        .start_call("delete_user", arguments);

    held(&approver);
    assert!(approver.page("/approvals").contains("Tr0ub4dor"));
    for path in ["/approvals", "/api/v1/approvals", "/evidence"] {
        let page = viewer.page(path);
        assert!(
            page.contains("[masked]") && !page.contains("Tr0ub4dor"),
            "{path}"
        );
    }
}
