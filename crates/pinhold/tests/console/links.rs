//! The pages behind the webhook's links.

use pinhold_testkit::http::{Request, Response, Server, get};
use pinhold_testkit::{Era, Gateway, Mock, Pending, Project, json, wait_for};

use crate::browser::Browser;
use crate::crm;

struct Held {
    call: Pending,
    approve: String,
    reject: String,
    gateway: Gateway,
    project: Project,
    crm: Mock,
}

fn hold(settings: &str) -> Held {
    let (crm, webhook) = (crm(), Server::start(|_| Response::new(200)));
    let project = Project::pinned([("crm", &crm)]);
    let hook = webhook.url("/");
    project.configure(&format!("[approvals]\nwebhook = \"{hook}\"\n{settings}"));
    let gateway = project.serve();
    let arguments = json!({"id": "u-42", "db": "postgres://app:Tr0ub4dor-x9Qz@db.test/app"});
    let call = gateway
        .client("crm", Era::Legacy)
        .start_call("delete_user", arguments);
    let posted = wait_for("the webhook", || webhook.requests().pop()).json();
    let link = |key: &str| posted["actions"][key].as_str().unwrap().to_owned();
    Held {
        call,
        approve: link("approve_url"),
        reject: link("reject_url"),
        gateway,
        project,
        crm,
    }
}

fn post(link: &str) -> Response {
    Request::new("POST", link).send()
}

fn token(link: &str) -> &str {
    link.split_once("token=").unwrap().1
}

#[test]
fn get_only_shows_and_post_decides_once() {
    let held = hold("");
    let mut replies = vec![get(&held.approve), get(&held.reject)];
    for page in &replies {
        assert_eq!(page.status, 200);
        assert!(page.body.contains("u-42") && page.body.contains("privileged"));
    }
    let state = Request::new("GET", &held.approve).with_header("Accept", "application/json");
    assert_eq!(state.send().json()["state"], "pending");
    assert!(held.crm.calls().is_empty());

    replies.extend([post(&held.approve), post(&held.approve), post(&held.reject)]);
    let statuses: Vec<_> = replies[2..].iter().map(|reply| reply.status).collect();
    assert_eq!(statuses, [200, 410, 410]);
    assert!(held.call.wait().succeeded());
    assert_eq!(held.crm.calls().len(), 1);

    let export = Browser::log_in(&held.project, "viewer").page("/evidence/export");
    let said = replies
        .iter()
        .map(|it| format!("{:?}{}", it.headers.0, it.body));
    for text in said.chain([export, held.gateway.stderr()]) {
        for secret in [token(&held.approve), token(&held.reject), "Tr0ub4dor"] {
            assert!(!text.contains(secret), "{text}");
        }
    }
}

#[test]
fn a_token_does_only_its_own_action() {
    let held = hold("");
    let crossed = held.reject.replace("/reject", "/approve");
    let cut = &held.approve[..held.approve.len() - 1];
    for link in [&crossed, cut, &held.gateway.admin_url("/approve")] {
        for reply in [get(link), post(link)] {
            assert_eq!(reply.status, 403);
            assert!(!reply.body.contains("u-42"));
        }
    }
    assert_eq!(post(&held.reject).status, 200);
    assert!(!held.call.wait().succeeded());
    assert!(held.crm.calls().is_empty());
}

#[test]
fn with_named_approvers_a_token_is_not_enough() {
    let provider = Server::start(|_| Response::new(404));
    let issuer = provider.url("");
    let held = hold(&format!(
        "[console.oidc]\nissuer = \"{issuer}\"\nclient_id = \"pinhold\""
    ));
    let page = get(&held.approve).body;
    assert!(page.contains("Log in to decide") && !page.contains(token(&held.approve)));
    assert_eq!(post(&held.approve).status, 401);

    let path = format!("/approve?token={}", token(&held.approve));
    assert_eq!(
        Browser::log_in(&held.project, "viewer")
            .post(&path, "")
            .status,
        403
    );
    let approver = Browser::log_in(&held.project, "approver");
    assert_eq!(approver.request("POST", &path).send().status, 403);
    assert!(held.crm.calls().is_empty());
    assert_eq!(approver.post(&path, "").status, 200);
    assert!(held.call.wait().succeeded());
}
