//! `pinhold login`, and the gateway's use of its tokens, against a scripted issuer.

mod discovery;
mod flow;
mod issuer;
mod renewal;

use pinhold_testkit::http::{self, Response};
use pinhold_testkit::{Mock, Process, Project, Run, json, tool, wait_for};
use url::Url;

use issuer::Issuer;

const MACHINE: &str = r#"
    oauth.grant = "client_credentials"
    oauth.client_id = "ci"
    oauth.client_secret = "${SECRET:-s}"
    oauth.issuer = "ISSUER"
"#;

/// A project whose server `crm` takes only the issuer's live tokens.
struct Scene {
    project: Project,
    crm: Mock,
    issuer: Issuer,
}

impl Scene {
    fn new() -> Self {
        Self::with("")
    }

    /// `toml` goes into the server's table, with the issuer's address in place of `ISSUER`.
    fn with(toml: &str) -> Self {
        let crm = Mock::http().with_tools([tool("get_user", "Look up a user.")]);
        let issuer = Issuer::start(&crm.url());
        let (gate, url) = (issuer.state.clone(), Url::parse(&crm.url()).unwrap());
        crm.intercept(move |request| {
            let state = gate.lock().unwrap();
            if request.path() == "/about" {
                return Some(Response::new(200).with_json(&state.resource));
            }
            let token = request
                .header("authorization")
                .and_then(|value| value.strip_prefix("Bearer "));
            let (status, more) = match token.filter(|token| state.accepts(token)) {
                Some(_) if state.has_scope() => return None,
                Some(_) => (403, r#"error="insufficient_scope", scope="admin""#),
                None => (401, r#"scope="read""#),
            };
            let challenge = format!(
                r#"Bearer resource_metadata="{}", {more}"#,
                url.join("/about").unwrap()
            );
            Some(Response::new(status).with_header("WWW-Authenticate", &challenge))
        });
        let project = Project::new();
        let toml = toml.replace("ISSUER", &issuer.server.url("/tenant"));
        project.add_with("crm", &crm, &toml);
        Self {
            project,
            crm,
            issuer,
        }
    }

    /// Starts a login, and returns it with the page that it asks the user to open.
    fn begin(&self) -> (Process, String) {
        let login = self.project.spawn(&["login", "crm", "--no-browser"]);
        let page = wait_for("the login page", || {
            let (running, said) = (login.is_running(), login.stderr());
            let line = said
                .split_inclusive('\n')
                .find(|line| line.contains("/authorize?") && line.ends_with('\n'));
            assert!(running || line.is_some(), "{said}");
            line.map(|line| line.trim().to_owned())
        });
        (login, page)
    }

    /// Logs in as a browser would.
    fn log_in(&self) -> Run {
        let (login, page) = self.begin();
        http::get(&return_address(&page));
        login.wait()
    }

    fn logged_in_and_pinned(self) -> Self {
        self.log_in().exits(0);
        self.project.pin();
        self
    }

    /// A login that ends before any page is shown.
    fn refused_login(&self) -> Run {
        self.project
            .run(&["login", "crm", "--no-browser", "--timeout", "30s"])
            .exits(2)
    }
}

fn return_address(page: &str) -> String {
    http::get(page).header("location").unwrap().to_owned()
}

fn assert_works(client: &pinhold_testkit::Client) {
    assert_eq!(client.call("get_user", json!({})).text(), "called get_user");
}
