//! Who may call, and the signatures that a call needs. Each guard is judged by what a mock server
//! received. `examples/mesh` plays the whole chain of agent, gateway, auditors and guard.

mod auditors;
mod callers;
mod guard;
mod oauth;
mod signed;
mod spiffe;

use std::path::Path;
use std::time::Duration;

use pinhold_core::Digest;
use pinhold_identity::signed::{Call, Statement};
use pinhold_identity::{Authority, Identity, Signed, now};
use pinhold_testkit::{Client, Era, Gateway, Mock, Project, Response, Value, http, json, tool};

const ALICE: &str = "alice-0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef";
const RELAY: &str = "relay-0123456789abcdef";

/// Over plain HTTP, so that the kit's client can be any of them.
const AGENTS: &str = r#"
[identity]
folder = "ids/self"
[agents.alice]
token = "alice-0123456789abcdef"
spiffe_id = "spiffe://example.org/alice"
[agents.bob]
token = "bob-0123456789abcdef"
spiffe_id = "spiffe://example.org/bob"
[agents.relay]
token = "relay-0123456789abcdef"
spiffe_id = "spiffe://example.org/relay"
forwards = true
[approvals]
hold = "0s"
desktop = false
"#;

/// `get_note` is read-only, `update_note` internal-write and `delete_note` privileged.
fn notes() -> Mock {
    Mock::http().with_tools([
        tool("get_note", "Get a note."),
        tool("update_note", "Update a note."),
        tool("delete_note", "Delete a note."),
    ])
}

fn id(name: &str) -> pinhold_config::SpiffeId {
    format!("spiffe://example.org/{name}").parse().unwrap()
}

struct Domain {
    authority: Authority,
    folder: tempfile::TempDir,
}

impl Domain {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let authority = Authority::create(folder.path(), "example.org").unwrap();
        Self { authority, folder }
    }

    fn issue(&self, name: &str, folder: &Path) {
        let hour = Duration::from_hours(1);
        self.authority.issue(&id(name), &[], hour, folder).unwrap();
    }

    /// A project whose `ids/self` holds this identity.
    fn project(&self, name: &str, settings: &str) -> Project {
        let project = Project::new();
        self.issue(name, &project.path("ids/self"));
        project.configure(settings);
        project
    }

    fn sign<T: Statement>(&self, name: &str, statement: T) -> Signed<T> {
        self.sign_at(name, statement, now(), 300)
    }

    fn sign_at<T: Statement>(&self, name: &str, statement: T, at: u64, seconds: u64) -> Signed<T> {
        let folder = self.folder.path().join(name);
        self.issue(name, &folder);
        let own = Identity::in_folder(&folder).unwrap().current().unwrap();
        own.svid.sign(statement, at, seconds).unwrap()
    }
}

fn client(gateway: &Gateway, server: &str, token: &str) -> Client {
    let bearer = format!("Bearer {token}");
    let dial = gateway.dial(server).header("Authorization", &bearer);
    dial.connect(Era::Legacy)
}

/// A bare `tools/list`.
fn list(gateway: &Gateway, server: &str, token: Option<&str>) -> http::Response {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    let mut request = http::Request::post(&gateway.endpoint(server), body);
    if let Some(token) = token {
        request = request.with_header("Authorization", &format!("Bearer {token}"));
    }
    request.send()
}

/// What an agent signs to call a tool of `notes` with `{"id":1}`, at the pinhold called `self`.
fn statement(mock_tool: &str, client: &Client) -> Call {
    let tools = client.tools();
    let definition = tools.into_iter().find(|it| it["name"] == mock_tool);
    Call {
        aud: id("self"),
        server: "notes".into(),
        tool: mock_tool.into(),
        pin: pinhold_core::hash(&definition.unwrap().into()),
        args: Digest::of(br#"{"id":1}"#),
    }
}

fn call(client: &Client, tool: &str, meta: Value) -> Response {
    let params = json!({"name": tool, "arguments": {"id": 1}, "_meta": meta});
    client.request("tools/call", params)
}

fn refusal(response: &Response) -> String {
    let reason = response.result()["_meta"]["pinhold/reason"].as_str();
    reason.unwrap_or("it ran").to_owned()
}
