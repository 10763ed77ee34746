//! From the command to a stored token.

use pinhold_testkit::http::{self, Response};
use pinhold_testkit::{Mock, Project, json};

use crate::issuer::form;
use crate::{MACHINE, Scene, return_address};

#[test]
fn a_login_is_bound_to_the_server_and_lets_it_be_pinned() {
    let scene = Scene::new();
    scene
        .project
        .run(&["pin", "--yes"])
        .exits(2)
        .says("pinhold login crm");
    let run = scene.log_in().exits(0).says("Logged in to crm");
    assert!(!run.output().contains("k8Qz"), "{}", run.output());

    let asked = form(&scene.issuer.requests("/authorize")[0].target);
    let redeemed = &scene.issuer.grants("authorization_code")[0];
    assert_eq!(
        (&*asked["code_challenge_method"], &*asked["scope"]),
        ("S256", "read")
    );
    assert_ne!(asked["code_challenge"], redeemed["code_verifier"]);
    for request in [&asked, redeemed] {
        assert_eq!(request["resource"], scene.crm.url());
        assert_eq!(request["client_id"], "registered");
    }
    scene.project.pin();
    assert!(!scene.project.read("pins/crm.json").contains("k8Qz"));
}

#[cfg(unix)]
#[test]
fn the_token_file_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let run = Scene::new();
    let said = run.log_in().exits(0).stdout;
    let file = said
        .split("The token is in ")
        .nth(1)
        .unwrap()
        .trim()
        .trim_end_matches('.');
    assert!(std::fs::read_to_string(file).unwrap().contains("refresh-1"));
    assert_eq!(
        std::fs::metadata(file).unwrap().permissions().mode() & 0o077,
        0
    );
}

#[test]
fn an_answer_with_another_state_is_ignored() {
    let scene = Scene::new();
    let (login, page) = scene.begin();
    let forged = format!("{}?code=forged&state=guess", form(&page)["redirect_uri"]);
    assert_eq!(http::get(&forged).status, 400);
    assert_eq!(http::get(&return_address(&page)).status, 200);
    login.wait().exits(0);
    let grants = scene.issuer.grants("authorization_code");
    assert_eq!((grants.len(), &*grants[0]["code"]), (1, "the-code"));
}

#[test]
fn a_code_from_another_issuer_is_not_redeemed() {
    for answer in ["code=the-code&iss=https://other.example", "code=the-code"] {
        let scene = Scene::new();
        scene.issuer.edit().answer = Some(answer.into());
        scene.log_in().exits(2).says("does not come from");
        assert_eq!(scene.issuer.requests("/token").len(), 0);
    }
}

#[test]
fn a_refused_login_is_explained_and_keeps_the_old_one() {
    let scene = Scene::new().logged_in_and_pinned();
    let issuer = scene.issuer.server.url("/tenant");
    scene.issuer.edit().answer = Some(format!(
        "error=access_denied&error_description=%1b[2Jno&iss={issuer}"
    ));
    let run = scene.log_in().exits(2).says("access_denied");
    assert!(!run.output().contains('\x1b'));
    scene.project.run(&["audit"]).exits(0);
}

#[test]
fn a_refusal_that_repeats_the_code_is_not_printed_whole() {
    let scene = Scene::new();
    let refusal = json!({ "error": "invalid_grant", "error_description": "bad code the-code" });
    scene.issuer.edit().token_reply = Some(Response::new(400).with_json(refusal));
    assert!(
        !scene
            .log_in()
            .exits(2)
            .says("bad code")
            .output()
            .contains("the-code")
    );
}

#[test]
fn a_given_client_or_metadata_document_needs_no_registration() {
    let document = "https://example.com/pinhold.json";
    for (setting, client) in [("client_id", "given"), ("client_metadata_url", document)] {
        let scene = Scene::with(&format!("oauth.{setting} = \"{client}\""));
        scene.issuer.edit().metadata["client_id_metadata_document_supported"] = true.into();
        scene.log_in().exits(0);
        assert_eq!(
            scene.issuer.grants("authorization_code")[0]["client_id"],
            client
        );
        assert_eq!(scene.issuer.requests("/register").len(), 0);
    }
}

#[test]
fn a_machine_needs_no_login() {
    let scene = Scene::with(MACHINE);
    scene.project.set_env("SECRET", "a:b\n").pin();
    let requests = scene.issuer.requests("/token");
    assert_eq!(requests.len(), 1);
    // "ci:a%3Ab"
    assert_eq!(
        requests[0].header("authorization"),
        Some("Basic Y2k6YSUzQWI=")
    );
    assert_eq!(form(&requests[0].body)["resource"], scene.crm.url());
}

#[test]
fn logging_out_revokes_and_forgets() {
    let scene = Scene::new().logged_in_and_pinned();
    scene
        .project
        .run(&["login", "crm", "--logout"])
        .exits(0)
        .says("revoked its token");
    assert_eq!(
        form(&scene.issuer.requests("/revoke")[0].body)["token"],
        "refresh-1-k8Qz"
    );
    scene
        .project
        .run(&["audit"])
        .exits(2)
        .says("pinhold login crm");
}

#[test]
fn servers_without_a_login_say_why() {
    let (local, remote) = (Mock::stdio(), Mock::http());
    let project = Project::new();
    project.add("local", &local).add("open", &remote);
    project.add_with(
        "keyed",
        &remote,
        r#"headers = { authorization = "Bearer x" }"#,
    );
    project
        .run(&["login", "local"])
        .exits(2)
        .says("is a command");
    project
        .run(&["login", "open"])
        .exits(2)
        .says("publishes no OAuth metadata");
    project
        .run(&["login", "keyed"])
        .exits(2)
        .says("its own Authorization header");
}
