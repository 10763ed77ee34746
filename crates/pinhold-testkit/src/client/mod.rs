//! A scripted MCP client, over HTTP or stdio and in either era.
//!
//! Each HTTP request has a connection of its own, so requests never wait for each other.

mod dial;
mod link;
mod response;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

pub use dial::Dial;
pub use response::{Pending, Response};

use crate::message::{CAPABILITIES_KEY, VERSION_KEY, notification};
use crate::{Era, Message, Process, http, wait_for};
use link::Link;

/// A connected client. Clones share the session; the last one's drop closes its connections.
#[derive(Clone)]
pub struct Client {
    link: Arc<Link>,
    opening: Value,
}

impl Client {
    /// The result of `initialize` or `server/discover`.
    pub fn opening(&self) -> &Value {
        &self.opening
    }

    pub fn era(&self) -> Era {
        self.link.era
    }

    /// The process behind a stdio client.
    pub fn process(&self) -> &Process {
        self.link.process().expect("an HTTP client has no process")
    }

    /// Calls a tool.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Response {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Calls a tool with a progress token, and does not wait.
    pub fn start_call(&self, tool: &str, arguments: Value) -> Pending {
        let meta = json!({"progressToken": format!("progress-{}", self.next_id())});
        self.start(
            "tools/call",
            json!({"name": tool, "arguments": arguments, "_meta": meta}),
        )
    }

    /// Calls a tool with this exact text as its arguments.
    #[track_caller]
    pub fn call_raw(&self, tool: &str, arguments: &str) -> Response {
        let params = json!({"name": tool, "arguments": "@arguments@"});
        let text = self.message("tools/call", params).to_string();
        self.start_raw(&text.replace(r#""@arguments@""#, arguments))
            .wait()
    }

    /// The tools on the first page.
    #[track_caller]
    pub fn tools(&self) -> Vec<Value> {
        self.list("tools/list", "tools")
    }

    /// The names of those tools, sorted.
    #[track_caller]
    pub fn tool_names(&self) -> Vec<String> {
        let tools = self.tools();
        let names = tools.iter().filter_map(|tool| tool["name"].as_str());
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        names
    }

    /// The array under `key` in the result of `method`.
    #[track_caller]
    pub fn list(&self, method: &str, key: &str) -> Vec<Value> {
        let response = self.request(method, json!({}));
        match response.result()[key].as_array() {
            Some(items) => items.clone(),
            None => panic!("no {key} in {response:?}"),
        }
    }

    /// Sends a request and waits. If the client answers questions ([`Dial::answering`]), it
    /// goes through any `input_required` rounds.
    #[track_caller]
    pub fn request(&self, method: &str, mut params: Value) -> Response {
        for _ in 0..10 {
            let response = self.start(method, params.clone()).wait();
            let result = &response.json["result"];
            if result["resultType"] != "input_required" || !self.link.answers_questions() {
                return response;
            }
            let questions = result["inputRequests"].as_object().into_iter().flatten();
            params["inputResponses"] = questions
                .map(|(key, question)| {
                    (
                        key.clone(),
                        self.link.answer(Message::parse(question.to_string())),
                    )
                })
                .collect();
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
        }
        panic!("{method} still requires input after 10 rounds");
    }

    /// Sends a request and does not wait.
    pub fn start(&self, method: &str, params: Value) -> Pending {
        self.start_raw(&self.message(method, params).to_string())
    }

    /// Sends any text, with the HTTP headers that suit it. Over stdio, its reply is the next
    /// one with its id or with none.
    pub fn start_raw(&self, text: &str) -> Pending {
        Link::start(&self.link, Message::parse(text))
    }

    /// A request with a fresh id and what this era requires in `_meta`, for [`Client::start_raw`].
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        if self.era() == Era::Modern {
            let meta = &mut params["_meta"];
            meta[VERSION_KEY] = json!(self.link.version);
            meta[CAPABILITIES_KEY] = self.link.capabilities.clone();
            meta["io.modelcontextprotocol/clientInfo"] = self.link.info.clone();
        }
        json!({"jsonrpc": "2.0", "id": self.next_id(), "method": method, "params": params})
    }

    /// The HTTP request that would carry `text`, to tamper with or send by hand.
    pub fn http_request(&self, text: impl ToString) -> http::Request {
        self.link.post(&Message::parse(text.to_string()))
    }

    #[track_caller]
    pub fn notify(&self, method: &str, params: Value) {
        self.link.tell(&notification(method, params));
    }

    /// Starts to hear changes of all lists, and updates of these resources.
    #[track_caller]
    pub fn listen(&self, uris: &[&str]) {
        if self.era() == Era::Legacy {
            Link::open_stream(&self.link);
            for uri in uris {
                self.request("resources/subscribe", json!({"uri": uri}))
                    .result();
            }
            return;
        }
        let acknowledged = "notifications/subscriptions/acknowledged";
        let before = self.heard(acknowledged).len();
        let filter = json!({
            "toolsListChanged": true,
            "promptsListChanged": true,
            "resourcesListChanged": true,
            "resourceSubscriptions": uris,
        });
        self.start("subscriptions/listen", json!({"notifications": filter}));
        self.wait_for(acknowledged, before + 1);
    }

    /// Everything that came other than awaited replies: notifications, questions, stray text.
    pub fn inbox(&self) -> Vec<Message> {
        self.link.inbox.lock().clone()
    }

    /// The notifications or questions of one method so far.
    pub fn heard(&self, method: &str) -> Vec<Message> {
        let inbox = self.link.inbox.lock();
        inbox
            .iter()
            .filter(|m| m.method() == method)
            .cloned()
            .collect()
    }

    /// Waits until `count` messages of `method` have come, and returns all of them.
    #[track_caller]
    pub fn wait_for(&self, method: &str, count: usize) -> Vec<Message> {
        wait_for(&format!("{count} of {method} at the client"), || {
            Some(self.heard(method)).filter(|heard| heard.len() >= count)
        })
    }

    fn next_id(&self) -> u64 {
        self.link.ids.fetch_add(1, SeqCst)
    }
}
