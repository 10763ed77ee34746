//! Nothing is readable or changeable without a login, or by another site on a person's behalf.

use pinhold_testkit::http::{Incoming, Request, get};
use pinhold_testkit::{Project, json};

use crate::browser::Browser;
use crate::crm;

const PAGES: [&str; 8] = [
    "/",
    "/servers/crm",
    "/tools",
    "/tool?server=crm&name=get_user",
    "/drift",
    "/approvals",
    "/evidence",
    "/drill",
];
const BLOCK: &str = "/block?server=crm";

fn is_blocked(browser: &Browser) -> bool {
    browser.api("/servers/crm")["state"] == "blocked"
}

#[test]
fn every_page_needs_a_login_and_forbids_foreign_code() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    for path in PAGES.into_iter().chain(["/events", "/evidence/export"]) {
        for prefix in ["", "/api/v1"] {
            let reply = get(&format!("{}{prefix}{path}", browser.origin));
            assert_eq!(reply.status, 401, "{prefix}{path}");
            assert!(!reply.body.contains("crm"), "{}", reply.body);
        }
    }
    for path in PAGES {
        let reply = browser.request("GET", path).send();
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        let policy = reply.header("Content-Security-Policy").unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
        assert_eq!(reply.header("Cache-Control"), Some("no-store"));
        assert!(browser.api(path).is_object());
    }
    let anonymous = Request::new("POST", &format!("{}{BLOCK}", browser.origin));
    assert_eq!(anonymous.send().status, 401);
    assert!(!is_blocked(&browser));
}

#[test]
fn a_link_works_once_and_leads_only_into_the_console() {
    let project = Project::pinned([("crm", &crm())]);
    let gateway = project.serve();
    let home = gateway.admin_url("/");
    let link = project.run(&["dashboard"]).exits(0).stdout;
    let link = format!("{}&next=//elsewhere.test", link.trim());
    assert!(link.starts_with(&home), "{link}");

    let first = get(&link);
    let landing = first.header("Location").unwrap().split('#').next();
    assert_eq!((first.status, landing), (303, Some("/")));
    let cookie = first.header("Set-Cookie").unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"));
    let second = get(&link);
    assert_eq!((second.status, second.header("Set-Cookie")), (401, None));
}

#[test]
fn a_link_is_not_a_session() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    let link = project.run(&["dashboard"]).exits(0).stdout;
    let token = link.trim().split_once("token=").unwrap().1;
    let request = Request::new("GET", &format!("{}/api/v1/tools", browser.origin));
    let reply = request.with_header("Authorization", &format!("Bearer {token}"));
    assert_eq!(reply.send().status, 401);
}

#[test]
fn a_forged_request_changes_nothing() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    let other = Browser::log_in(&project, "admin");
    let post = |csrf: &str| browser.request("POST", &format!("{BLOCK}&csrf={csrf}"));
    for forged in [
        post(""),
        post(&other.csrf),
        post(&browser.csrf).with_header("Origin", "http://127.0.0.1:1"),
        post(&browser.csrf).with_header("Origin", "null"),
    ] {
        assert_eq!(forged.send().status, 403);
    }
    assert_eq!(browser.request("GET", BLOCK).send().status, 404);
    assert!(!is_blocked(&browser));

    assert_eq!(browser.post(BLOCK, "").status, 303);
    assert!(is_blocked(&browser));
}

/// A web server on another port of 127.0.0.1 is sent the cookie.
#[test]
fn the_cookie_alone_changes_nothing() {
    let project = Project::pinned([("crm", &crm())]);
    project.configure("[approvals]\npublic_url = \"https://pinhold.test\"");
    let (_console, browser) = Browser::standalone(&project, &[]);
    for path in PAGES {
        assert!(!browser.page(path).contains(&browser.csrf), "{path}");
    }
    let again = browser.request("GET", "/login").send();
    assert_eq!(again.header("Location"), Some("/"));

    let as_if_over_https = (browser.request("GET", "/"))
        .with_header("Host", "pinhold.test")
        .with_header("Cookie", &format!("__Host-{}", browser.cookie));
    let bearer = format!("Bearer {}", browser.cookie.split_once('=').unwrap().1);
    let as_a_token = Request::new("POST", &format!("{}/api/v1{BLOCK}", browser.origin))
        .with_header("Authorization", &bearer);
    for request in [as_if_over_https, as_a_token] {
        assert_eq!(request.send().status, 401);
    }
    assert!(!is_blocked(&browser));
}

#[test]
fn over_https_a_form_needs_no_script() {
    let project = Project::pinned([("crm", &crm())]);
    project.configure("[approvals]\npublic_url = \"https://pinhold.test\"");
    let (_console, browser) = Browser::standalone(&project, &[]);
    let send = |request: Request| request.with_header("Host", "pinhold.test").send();
    let link = project.run(&["dashboard"]).exits(0).stdout;
    let login = send(Request::new("GET", link.trim()));
    let cookie = login
        .header("Set-Cookie")
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let visit =
        |method, path: &str| send(browser.request(method, path).with_header("Cookie", cookie));

    let page = visit("GET", "/servers/crm").body;
    let rest = page.split_once(r#"name="csrf" value=""#).unwrap().1;
    let csrf = rest.split('"').next().unwrap();
    assert_eq!(visit("POST", &format!("{BLOCK}&csrf={csrf}")).status, 303);
    assert!(is_blocked(&browser));
}

#[test]
fn only_known_names_are_answered() {
    let project = Project::pinned([("crm", &crm())]);
    project.configure("[approvals]\npublic_url = \"https://pinhold.test\"");
    let (_console, browser) = Browser::standalone(&project, &[]);
    let status = |host| {
        browser
            .request("GET", "/")
            .with_header("Host", host)
            .send()
            .status
    };
    assert_eq!(status("localhost:7401"), 200);
    assert_eq!(status("rebound.test:7401"), 403);
    assert_eq!(status("localhost.rebound.test"), 403);

    let link = project.run(&["dashboard"]).exits(0).stdout;
    let public = Request::new("GET", link.trim()).with_header("Host", "pinhold.test");
    let reply = public.send();
    let cookie = reply.header("Set-Cookie").unwrap();
    assert!(
        cookie.starts_with("__Host-") && cookie.ends_with("Secure"),
        "{cookie}"
    );
}

#[test]
fn api_tokens_carry_their_role_until_all_logins_end() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    let block = |more: &[&str]| {
        let token = project.run(&[&["dashboard", "--api-token"], more].concat());
        let url = format!("{}/api/v1/block", browser.origin);
        let bearer = format!("Bearer {}", token.exits(0).stdout.trim());
        Request::post(&url, json!({"server": "crm"})).with_header("Authorization", &bearer)
    };
    assert_eq!(block(&[]).send().status, 403);
    assert!(!is_blocked(&browser));
    let admin = block(&["1h", "--role", "admin"]);
    assert_eq!(admin.send().json(), json!({"changed": true}));

    project.run(&["dashboard", "--log-out-all"]).exits(0);
    assert_eq!(admin.send().status, 401);
    assert_eq!(browser.request("GET", "/").send().status, 401);
}

#[test]
fn logging_out_ends_the_session_and_its_event_stream() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    let socket = browser.request("GET", "/api/v1/events").connect().unwrap();
    let mut events = Incoming::read(socket).unwrap();
    assert!(events.next_event().unwrap().is_some());

    assert_eq!(browser.post("/logout", "").status, 303);
    assert_eq!(browser.request("GET", "/").send().status, 401);
    while events.next_event().unwrap().is_some() {}
}

#[test]
fn bad_input_is_named() {
    let project = Project::pinned([("crm", &crm())]);
    let (_console, browser) = Browser::standalone(&project, &[]);
    for (path, status, cause) in [
        ("/tools?class=root", 400, "expected one of"),
        ("/evidence?since=yesterday", 400, "2027-01-31"),
        ("/evidence?limit=0", 400, "from 1 to 1000"),
        ("/servers/cmr", 404, "no server"),
        ("/approvals/1", 404, "no such request"),
    ] {
        let reply = browser.request("GET", &format!("/api/v1{path}")).send();
        assert_eq!(reply.status, status, "{path}");
        assert!(
            reply.json()["error"].to_string().contains(cause),
            "{}",
            reply.body
        );
    }
    assert_eq!(browser.post("/block?server=cmr", "").status, 404);
    let long = format!("note={}", "x".repeat(20_000));
    assert_eq!(browser.post(BLOCK, &long).status, 413);
}
