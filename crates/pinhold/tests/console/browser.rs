//! As much of a browser as these tests need: a cookie, pages and forms.

use pinhold_testkit::http::{Request, Response, get};
use pinhold_testkit::{Process, Project, Value, wait_for};

pub struct Browser {
    pub origin: String,
    pub cookie: String,
    /// What the page's script keeps from the login.
    pub csrf: String,
}

impl Browser {
    /// Logs in to the console that runs.
    pub fn log_in(project: &Project, role: &str) -> Self {
        let run = project.run(&["dashboard", "--role", role]).exits(0);
        Self::follow(run.stdout.trim())
    }

    /// Starts `pinhold dashboard` and logs in to it.
    pub fn standalone(project: &Project, more: &[&str]) -> (Process, Self) {
        let console = project.spawn(&[&["dashboard", "--listen", "127.0.0.1:0"], more].concat());
        let browser = Self::follow(console.wait_for_stdout("/login?").trim());
        (console, browser)
    }

    pub fn follow(link: &str) -> Self {
        let reply = get(link);
        let cookie = reply.header("Set-Cookie").expect("a session");
        let landing = reply.header("Location").expect("a page to go to");
        Self {
            csrf: landing.split_once("#csrf=").unwrap().1.to_owned(),
            origin: link.split("/login").next().unwrap().to_owned(),
            cookie: cookie.split(';').next().unwrap().to_owned(),
        }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, &format!("{}{path}", self.origin)).with_header("Cookie", &self.cookie)
    }

    #[track_caller]
    pub fn page(&self, path: &str) -> String {
        let reply = self.request("GET", path).send();
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.body
    }

    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        self.page(&format!("/api/v1{path}")).parse().unwrap()
    }

    /// Waits until the API has something at `pointer`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, path: &str, pointer: &str) -> Value {
        wait_for(pointer, || self.api(path).pointer(pointer).cloned())
    }

    /// Submits a form as one of the console's own pages would.
    pub fn post(&self, path: &str, fields: &str) -> Response {
        let body = format!("csrf={}&{fields}", self.csrf);
        self.request("POST", path)
            .with_header("Origin", &self.origin)
            .with_body("application/x-www-form-urlencoded", body)
            .send()
    }
}
