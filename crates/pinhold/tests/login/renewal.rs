//! Tokens in a running gateway.

use pinhold_testkit::http::Response;
use pinhold_testkit::{Era, json, wait_until};

use crate::issuer::form;
use crate::{MACHINE, Scene, assert_works};

#[test]
fn a_short_token_is_renewed_after_a_restart_by_the_same_client() {
    let scene = Scene::new().logged_in_and_pinned();
    scene.issuer.edit().token_seconds = 2;
    scene.log_in().exits(0);
    scene.issuer.edit().token_seconds = 3600;
    wait_until("the token to expire", || {
        !scene.issuer.edit().accepts("access-2-k8Qz")
    });
    scene.crm.clear();
    let registrations = scene.issuer.requests("/register").len();

    for _restart in 0..2 {
        assert_works(&scene.project.stdio("crm", Era::Legacy));
    }
    let refreshes = scene.issuer.grants("refresh_token");
    assert_eq!(refreshes.len(), 1);
    assert_eq!(refreshes[0]["client_id"], "registered");
    assert_eq!(refreshes[0]["resource"], scene.crm.url());
    assert_eq!(scene.issuer.requests("/register").len(), registrations);
    for request in scene.crm.http_requests() {
        assert_eq!(
            request.header("authorization"),
            Some("Bearer access-3-k8Qz")
        );
    }
}

#[test]
fn racing_calls_from_two_processes_refresh_once() {
    let scene = Scene::new().logged_in_and_pinned();
    let clients = [(); 2].map(|()| scene.project.stdio("crm", Era::Legacy));
    clients.iter().for_each(assert_works);
    for round in 1..=3 {
        scene.issuer.edit().access = None;
        let calls: Vec<_> = (0..5)
            .map(|n| clients[n % 2].start_call("get_user", json!({})))
            .collect();
        for call in calls {
            assert_eq!(call.wait().text(), "called get_user");
        }
        assert_eq!(scene.issuer.grants("refresh_token").len(), round);
        assert_eq!(scene.crm.calls().len(), 2 + 5 * round);
    }
}

#[test]
fn an_ended_login_is_no_drift_and_a_new_one_needs_no_restart() {
    let scene = Scene::new().logged_in_and_pinned();
    let gateway = scene.project.serve();
    let client = gateway.client("crm", Era::Legacy);
    assert_works(&client);
    scene.issuer.edit().access = None;
    scene.issuer.edit().refresh = None;
    for _ in 0..3 {
        assert!(!client.call("get_user", json!({})).succeeded());
    }
    assert_eq!(scene.issuer.grants("refresh_token").len(), 1);
    scene
        .project
        .run(&["audit"])
        .exits(2)
        .says("pinhold login crm");

    scene.log_in().exits(0);
    wait_until("the new login to be used", || {
        client.call("get_user", json!({})).succeeded()
    });
    assert_eq!(gateway.events(), Vec::<pinhold_testkit::Value>::new());
    assert!(!gateway.stderr().contains("k8Qz"));
}

#[test]
fn an_outage_of_the_issuer_does_not_end_the_login() {
    let scene = Scene::new().logged_in_and_pinned();
    scene.issuer.edit().access = None;
    scene.issuer.edit().token_reply = Some(Response::new(503));
    let run = scene.project.run(&["audit"]).exits(2).says("HTTP 503");
    assert!(!run.output().contains("pinhold login"), "{}", run.output());
    scene.issuer.edit().token_reply = None;
    scene.project.run(&["audit"]).exits(0);
}

#[test]
fn a_scope_that_the_server_asks_for_is_added_at_the_next_login() {
    let scene = Scene::new().logged_in_and_pinned();
    scene.issuer.edit().wants_admin = true;
    scene
        .project
        .run(&["audit"])
        .exits(2)
        .says("pinhold login crm");
    assert_eq!(scene.issuer.grants("refresh_token").len(), 0);
    scene.log_in().exits(0);
    assert_eq!(
        form(&scene.issuer.requests("/authorize")[1].target)["scope"],
        "read admin"
    );
    scene.project.run(&["audit"]).exits(0);
}

#[test]
fn a_machine_is_told_of_a_missing_scope_and_gets_it_once_that_is_listed() {
    let scene = Scene::with(MACHINE);
    scene.project.pin();
    scene.issuer.edit().wants_admin = true;
    scene
        .project
        .run(&["audit"])
        .exits(2)
        .says("(admin)")
        .says("oauth.scopes");
    scene.project.append(r#"oauth.scopes = ["read", "admin"]"#);
    scene.project.run(&["audit"]).exits(0);
}
