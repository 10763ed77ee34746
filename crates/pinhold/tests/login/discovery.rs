//! What a server's metadata can and cannot make pinhold do.

use pinhold_testkit::http::{Response, Server};
use pinhold_testkit::{Mock, json};

use crate::issuer::Issuer;
use crate::{MACHINE, Scene};

#[test]
fn a_server_cannot_ask_for_another_servers_token() {
    let (scene, other) = (Scene::new(), Mock::http());
    scene.issuer.edit().resource["resource"] = other.url().into();
    scene.refused_login().says("not its own address");
    assert_eq!(scene.issuer.server.requests().len(), 0);
}

#[test]
fn metadata_must_be_the_issuers_own_and_offer_pkce() {
    for (key, value, says) in [
        ("issuer", json!("https://other.example"), "another issuer"),
        ("code_challenge_methods_supported", json!(["plain"]), "PKCE"),
        ("code_challenge_methods_supported", json!(null), "PKCE"),
        (
            "authorization_endpoint",
            json!("file:///bin/sh"),
            "not a web address",
        ),
    ] {
        let scene = Scene::new();
        scene.issuer.edit().metadata[key] = value;
        scene.refused_login().says(says);
        assert_eq!(scene.issuer.requests("/register").len(), 0);
    }
}

#[test]
fn a_redirect_does_not_carry_the_code_away() {
    let (scene, other) = (Scene::new(), Server::start(|_| Response::new(200)));
    scene.issuer.edit().token_reply =
        Some(Response::new(307).with_header("Location", &other.url("/")));
    scene.log_in().exits(2).says("HTTP 307");
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn a_changed_address_does_not_get_the_token() {
    let (scene, other) = (Scene::new(), Mock::http());
    scene.log_in().exits(0);
    let moved = scene
        .project
        .read("pinhold.toml")
        .replace(&scene.crm.url(), &other.url());
    scene.project.write("pinhold.toml", moved).pin();
    let requests = other.http_requests();
    assert!(!requests.is_empty());
    assert!(
        requests
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}

#[test]
fn a_redirect_does_not_carry_the_token_away() {
    let (scene, other) = (Scene::new().logged_in_and_pinned(), Mock::http());
    let elsewhere = Response::new(307).with_header("Location", &other.url());
    scene.crm.intercept(move |_| Some(elsewhere.clone()));
    scene
        .project
        .run(&["audit"])
        .exits(2)
        .says("another origin");
    assert_eq!(other.http_requests().len(), 0);
}

#[test]
fn a_clients_secret_goes_only_to_the_issuer_that_the_user_named() {
    for settings in [MACHINE, &MACHINE.replace(r#"oauth.issuer = "ISSUER""#, "")] {
        let scene = Scene::with(settings);
        let other = Issuer::start(&scene.crm.url());
        scene.issuer.edit().resource["authorization_servers"] =
            json!([other.server.url("/tenant")]);
        let run = scene.project.run(&["pin", "--yes"]);
        assert_eq!(other.requests("/token").len(), 0);
        run.exits(2).says("oauth.issuer");
    }
}

#[test]
fn a_client_without_a_secret_stays_with_its_first_issuer() {
    let scene = Scene::with(r#"oauth.client_id = "given""#);
    scene.log_in().exits(0);
    let other = Issuer::start(&scene.crm.url());
    scene.issuer.edit().resource["authorization_servers"] = json!([other.server.url("/tenant")]);
    scene.refused_login().says("is registered with");
}

#[test]
fn the_user_may_name_a_tenant_of_the_provider_that_the_server_names() {
    let scene = Scene::with(r#"oauth.issuer = "ISSUER""#);
    let for_all_tenants = scene.issuer.server.url("/organizations");
    scene.issuer.edit().resource["authorization_servers"] = json!([for_all_tenants]);
    scene.logged_in_and_pinned();
}

/// The proxy plays a public server. Its name is reserved, and never looked up.
#[test]
fn a_public_server_behind_a_proxy_cannot_point_at_this_machine() {
    let inside = Server::start(|_| Response::new(404));
    let challenge = format!(r#"Bearer resource_metadata="{}""#, inside.url("/admin"));
    let proxy =
        Server::start(move |_| Response::new(401).with_header("WWW-Authenticate", &challenge));
    let project = pinhold_testkit::Project::new();
    project.append("[servers.crm]\nurl = \"http://crm.invalid/mcp\"");
    project.set_env("HTTP_PROXY", &proxy.url(""));
    project
        .run(&["login", "crm"])
        .exits(2)
        .says("private address");
    assert_eq!((proxy.requests().len(), inside.requests().len()), (1, 0));
}
