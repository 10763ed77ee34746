//! Pins from an HTTPS address, and from a stand-in for Anypoint Exchange.

use std::sync::{Arc, Mutex};

use pinhold_testkit::http::{Response, Server};
use pinhold_testkit::{Era, Transport, wait_until};

use super::*;

const SECRET: &str = "connected-app-secret";

#[derive(Default)]
struct Tenant {
    down: bool,
    version: &'static str,
    tools: Vec<Value>,
    tokens_issued: usize,
    /// Tokens up to this number have expired.
    expired: usize,
}

struct Exchange {
    api: Server,
    files: Server,
    tenant: Arc<Mutex<Tenant>>,
}

impl Exchange {
    fn start() -> Self {
        let tenant = Arc::new(Mutex::new(Tenant {
            version: "1.0.0",
            tools: vec![get_user()],
            ..Tenant::default()
        }));
        let state = Arc::clone(&tenant);
        let files = Server::start(move |_| {
            let file = json!({"transport": {"kind": "streamableHttp"}, "tools": state.lock().unwrap().tools});
            Response::new(200).with_json(file)
        });
        let link = files.url("/file.json?X-Amz-Signature=presigned%2Fsecret");
        let state = Arc::clone(&tenant);
        let api = Server::start(move |request| {
            let mut tenant = state.lock().unwrap();
            let token = request
                .header("authorization")
                .and_then(|it| it.strip_prefix("Bearer token-"));
            let valid = token.is_some_and(|it| it.parse::<usize>().unwrap() > tenant.expired);
            match request.path() {
                _ if tenant.down => Response::new(503),
                "/accounts/api/v2/oauth2/token" if request.body.ends_with(SECRET) => {
                    tenant.tokens_issued += 1;
                    Response::new(200).with_json(json!({"access_token": format!("token-{}", tenant.tokens_issued)}))
                }
                _ if !valid => Response::new(401),
                "/exchange/api/v2/assets/acme/crm-mcp/latest" => Response::new(200).with_json(json!({
                    "version": tenant.version,
                    "files": [
                        {"classifier": "docs", "packaging": "json", "externalLink": "/wrong"},
                        {"classifier": "mcp-metadata", "packaging": "json", "externalLink": link},
                    ],
                })),
                _ => Response::new(404),
            }
        });
        Self { api, files, tenant }
    }

    fn change(&self, change: impl FnOnce(&mut Tenant)) {
        change(&mut self.tenant.lock().unwrap());
    }

    fn project(&self, crm: &Mock) -> Project {
        let project = unpinned(crm);
        project.set_env("APP_SECRET", SECRET).append(&format!(
            "[servers.crm.source]\nrefresh = \"200ms\"\n[servers.crm.source.exchange]\n\
             base_url = {:?}\ngroup_id = \"acme\"\nasset_id = \"crm-mcp\"\nversion = \"latest\"\n\
             client_id = \"app\"\nclient_secret = \"${{APP_SECRET}}\"",
            self.api.url("")
        ));
        project
    }
}

#[test]
fn the_assets_copy_is_served_and_the_download_gets_no_token() {
    let exchange = Exchange::start();
    let mut live = get_user();
    live["title"] = json!(POISON);
    live["inputSchema"]["additionalProperties"] = json!(false);
    let crm = Mock::http().with_tools([live]);
    let project = exchange.project(&crm);
    audit(&project, 0);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    wait_until("the pins", || offered(&client) == [get_user()]);
    assert!(client.call("get_user", json!({})).succeeded());

    crm.set_tools([tool("get_user", "Changed.")])
        .announce("tools");
    let event = gateway.wait_for_event("descriptor_drift");
    assert_eq!(
        (&event["asset_id"], &event["asset_version"]),
        (&json!("crm-mcp"), &json!("1.0.0"))
    );
    for download in exchange.files.requests() {
        assert_eq!(
            download.target,
            "/file.json?X-Amz-Signature=presigned%2Fsecret"
        );
        assert_eq!(download.header("authorization"), None);
    }
    project
        .run(&["pin", "crm", "--yes"])
        .exits(2)
        .says("remote source");
}

#[test]
fn an_expired_token_is_replaced_and_a_wrong_secret_is_reported() {
    let exchange = Exchange::start();
    let crm = Mock::http().with_tools([get_user()]);
    let project = exchange.project(&crm);
    exchange.change(|tenant| tenant.expired = 1);
    audit(&project, 0);
    assert_eq!(exchange.tenant.lock().unwrap().tokens_issued, 2);

    project.set_env("APP_SECRET", "mistyped-value");
    let run = project
        .run(&["audit"])
        .exits(2)
        .says("a token was answered with HTTP 401");
    assert!(!run.output().contains("mistyped-value"));
}

#[test]
fn an_outage_blocks_a_server_only_if_its_pins_were_never_loaded() {
    let exchange = Exchange::start();
    let crm = Mock::http().with_tools([get_user()]);
    let project = exchange.project(&crm);
    exchange.change(|tenant| tenant.down = true);
    let gateway = project.serve();
    let client = gateway.dial("crm").without_opening(Era::Legacy);
    assert_eq!(
        gateway.wait_for_event("pin_unavailable")["decision"],
        "blocked"
    );
    assert!(!client.call("get_user", json!({})).succeeded());
    assert!(crm.received().is_empty());

    exchange.change(|tenant| tenant.down = false);
    wait_until("the pins", || {
        client.call("get_user", json!({})).succeeded()
    });
    exchange.change(|tenant| tenant.down = true);
    gateway.wait_for_event("pin_stale");
    assert!(client.call("get_user", json!({})).succeeded());

    gateway.stop();
    let restarted = project.serve();
    assert!(
        restarted
            .client("crm", Era::Legacy)
            .call("get_user", json!({}))
            .succeeded()
    );
}

#[test]
fn a_new_version_is_reported_and_served_with_the_configured_classes() {
    let exchange = Exchange::start();
    let tools = [get_user(), tool("list_teams", "List teams.")];
    let crm = Mock::http().with_tools(&tools);
    let project = exchange.project(&crm);
    project.append("classes = { \"*\" = \"privileged\", list_teams = \"internal-write\" }");
    let gateway = project.serve();
    let client = gateway.dial("crm").without_opening(Era::Legacy);
    wait_until("the first version", || offered(&client) == [get_user()]);

    exchange.change(|tenant| (tenant.version, tenant.tools) = ("1.1.0", tools.to_vec()));
    assert_eq!(
        gateway.wait_for_event("version_changed")["asset_version"],
        "1.1.0"
    );
    wait_until("the second version", || offered(&client) == tools);
    let status = project.status();
    let classes: Vec<_> = status["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["class"])
        .collect();
    assert_eq!(classes, ["privileged", "internal-write"]);
}

#[test]
fn pins_from_an_address_must_be_signed_and_never_go_back() {
    let (publisher, crm) = pinned_crm();
    let old = snapshot(&publisher);
    repin(&publisher, &crm, "Look up one user.");
    let new = snapshot(&publisher);
    let published = Arc::new(Mutex::new(new.clone()));
    let (site, files) = (
        Mock::start(Transport::Https, Era::Legacy),
        Arc::clone(&published),
    );
    site.intercept(move |request| {
        let files = files.lock().unwrap();
        let file = files
            .iter()
            .find(|(path, _)| request.path().ends_with(path));
        Some(
            match file.filter(|_| request.header("x-key") == Some("reader")) {
                Some((_, text)) => Response::new(200).with_body("text/plain", text),
                None => Response::new(404),
            },
        )
    });
    let project = unpinned(&crm);
    project.write("site.pem", site.authority_pem().unwrap()).append(&format!(
        "[servers.crm.source]\nurl = \"{}/{PINS}\"\nca = \"site.pem\"\nrefresh = \"200ms\"\nheaders = {{ x-key = \"reader\" }}",
        site.url()
    ));
    project
        .run(&["audit"])
        .exits(2)
        .says("not by a trusted key");
    let key = trusted_key(&publisher);
    project
        .run(&["trust", "add", key.to_str().unwrap()])
        .exits(0);
    audit(&project, 0);

    let gateway = project.serve();
    let client = gateway.dial("crm").without_opening(Era::Legacy);
    let newer = [tool("get_user", "Look up one user.")];
    wait_until("the pins", || offered(&client) == newer);
    *published.lock().unwrap() = old;
    gateway.wait_for_stderr("rolled back");
    published.lock().unwrap()[0].1 = new[0].1.replace("one", "any");
    gateway.wait_for_stderr("edited after");
    assert_eq!(offered(&client), newer);
    project.run(&["verify"]).exits(0);
}

#[test]
fn a_redirect_to_another_origin_gets_no_credential() {
    let (publisher, crm) = pinned_crm();
    let files = snapshot(&publisher);
    let mirror = Server::start(move |request| {
        match files
            .iter()
            .find(|(path, _)| request.path().ends_with(path))
        {
            Some((_, text)) => Response::new(200).with_body("text/plain", text),
            None => Response::new(404),
        }
    });
    let base = mirror.url("");
    let site = Server::start(move |request| {
        Response::new(302).with_header("location", &format!("{base}{}", request.path()))
    });
    let url = site.url(&format!("/{PINS}"));
    publisher.append(&format!(
        "[servers.crm.source]\nurl = {url:?}\nheaders = {{ x-key = \"reader\" }}"
    ));
    audit(&publisher, 0);
    assert!(
        site.requests()
            .iter()
            .all(|it| it.header("x-key").is_some())
    );
    assert!(
        mirror
            .requests()
            .iter()
            .all(|it| it.header("x-key").is_none())
    );
    drop(crm);
}
