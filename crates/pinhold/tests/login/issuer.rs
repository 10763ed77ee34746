//! An authorization server whose refresh tokens work once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use pinhold_testkit::http::{Request, Response, Server};
use pinhold_testkit::{Value, json};
use url::Url;

pub type Form = HashMap<String, String>;

pub struct Issuer {
    pub server: Server,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub metadata: Value,
    /// The MCP server's own metadata.
    pub resource: Value,
    /// Replaces what the browser is sent back with.
    pub answer: Option<String>,
    /// Replaces the token endpoint's reply.
    pub token_reply: Option<Response>,
    pub token_seconds: u64,
    pub wants_admin: bool,
    pub access: Option<(String, Instant)>,
    pub refresh: Option<String>,
    scope: String,
    issued: u32,
}

impl Issuer {
    pub fn start(resource: &str) -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        *state.lock().unwrap() = State {
            metadata: json!({
                "issuer": server.url("/tenant"),
                "authorization_endpoint": server.url("/authorize"),
                "token_endpoint": server.url("/token"),
                "registration_endpoint": server.url("/register"),
                "revocation_endpoint": server.url("/revoke"),
                "code_challenge_methods_supported": ["S256"],
                "authorization_response_iss_parameter_supported": true,
            }),
            resource: json!({ "resource": resource, "authorization_servers": [server.url("/tenant")] }),
            token_seconds: 3600,
            ..State::default()
        };
        Self { server, state }
    }

    pub fn edit(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn requests(&self, path: &str) -> Vec<Request> {
        let mut requests = self.server.requests();
        requests.retain(|request| request.path() == path);
        requests
    }

    pub fn grants(&self, kind: &str) -> Vec<Form> {
        let forms = self
            .requests("/token")
            .into_iter()
            .map(|request| form(&request.body));
        forms.filter(|form| form["grant_type"] == kind).collect()
    }
}

pub fn form(text: &str) -> Form {
    let query = text.split_once('?').map_or(text, |(_, query)| query);
    url::form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect()
}

impl State {
    pub fn accepts(&self, token: &str) -> bool {
        self.access
            .as_ref()
            .is_some_and(|(live, until)| live == token && Instant::now() < *until)
    }

    pub fn has_scope(&self) -> bool {
        !self.wants_admin || self.scope.contains("admin")
    }

    fn answer(&mut self, request: &Request) -> Response {
        match request.path() {
            // The last place that a client must try.
            "/tenant/.well-known/openid-configuration" => {
                Response::new(200).with_json(&self.metadata)
            }
            "/register" => Response::new(201).with_json(json!({ "client_id": "registered" })),
            "/authorize" => self.authorize(&form(&request.target)),
            "/token" => self.token(&form(&request.body)),
            "/revoke" => Response::new(200),
            _ => Response::new(404),
        }
    }

    fn authorize(&mut self, query: &Form) -> Response {
        self.scope = query.get("scope").cloned().unwrap_or_default();
        let usual = format!(
            "code=the-code&iss={}",
            self.metadata["issuer"].as_str().unwrap()
        );
        let mut back = Url::parse(&query["redirect_uri"]).unwrap();
        back.set_query(Some(self.answer.as_ref().unwrap_or(&usual)));
        back.query_pairs_mut().append_pair("state", &query["state"]);
        Response::new(302).with_header("Location", back.as_str())
    }

    fn token(&mut self, form: &Form) -> Response {
        if let Some(reply) = &self.token_reply {
            return reply.clone();
        }
        if form["grant_type"] == "refresh_token"
            && self.refresh.take().as_ref() != form.get("refresh_token")
        {
            return Response::new(400).with_json(json!({ "error": "invalid_grant" }));
        }
        if let Some(scope) = form.get("scope") {
            self.scope.clone_from(scope);
        }
        self.issued += 1;
        let (access, refresh) = (
            format!("access-{}-k8Qz", self.issued),
            format!("refresh-{}-k8Qz", self.issued),
        );
        let reply = json!({
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "bearer",
            "expires_in": self.token_seconds,
        });
        self.access = Some((
            access,
            Instant::now() + Duration::from_secs(self.token_seconds),
        ));
        self.refresh = Some(refresh);
        Response::new(200).with_json(reply)
    }
}
