//! What a mock's handler is given, and what it can answer.

use std::io;
use std::ops::Deref;

use serde_json::{Value, json};

use super::outlet::Outlet;
use super::state::{Received, Shared};
use crate::message::{CAPABILITIES_KEY, notification};
use crate::{Era, http, wait_for};

/// A handler's answer.
#[derive(Clone, Debug)]
pub enum Reply {
    /// Leave the request to an earlier handler, or to the mock's own behaviour.
    Default,
    /// A result; for a modern client, the fields that its era requires are added.
    Result(Value),
    /// A result's JSON text, sent byte for byte.
    RawResult(String),
    /// A JSON-RPC error object.
    Error(Value),
    /// The whole message's text.
    Raw(String),
    /// The whole HTTP response. Only for a Streamable HTTP mock.
    Http(http::Response),
    /// Send nothing more, and end the HTTP response.
    End,
    /// Never answer.
    Silence,
    /// Drop the connection, or exit the process.
    Disconnect,
}

impl Reply {
    /// A tool result with one text item.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Result(json!({"content": [{"type": "text", "text": text.into()}]}))
    }

    pub fn error(code: i64, message: &str) -> Self {
        Self::Error(json!({"code": code, "message": message}))
    }
}

/// A request that a mock is answering.
pub struct Request {
    pub(super) received: Received,
    pub(super) shared: Shared,
    pub(super) outlet: Outlet,
}

impl Deref for Request {
    type Target = Received;

    fn deref(&self) -> &Received {
        &self.received
    }
}

impl Request {
    /// The capabilities that this client declared, in either era.
    pub fn capabilities(&self) -> Value {
        match self.era() {
            Era::Modern => self.params()["_meta"][CAPABILITIES_KEY].clone(),
            Era::Legacy => {
                let state = self.shared.lock();
                state
                    .peers
                    .get(&self.peer)
                    .map_or(Value::Null, |p| p.capabilities.clone())
            }
        }
    }

    /// Sends a notification ahead of the reply.
    pub fn notify(&self, method: &str, params: Value) {
        let _ = self.send(&notification(method, params).to_string());
    }

    /// Reports progress, if the client asked for it.
    pub fn progress(&self, progress: u64, message: &str) {
        let token = &self.params()["_meta"]["progressToken"];
        if !token.is_null() {
            let params = json!({"progressToken": token, "progress": progress, "message": message});
            self.notify("notifications/progress", params);
        }
    }

    /// Sends any text as one message. Blocks while the client does not read.
    pub fn send(&self, text: &str) -> io::Result<()> {
        self.outlet.message(text)
    }

    /// Writes bytes to stdout or into the HTTP body, with no framing.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.outlet.bytes(bytes)
    }

    /// Whether the client has cancelled this request, in the way of its era and transport.
    pub fn cancelled(&self) -> bool {
        let key = (self.peer.clone(), self.id().to_string());
        let told = self.shared.lock().cancelled.contains(&key);
        told || (self.era() == Era::Modern && self.outlet.abandoned())
    }

    /// Asks the client a question (`elicitation/create`, `roots/list`, …) and replies with
    /// what `then` makes of the answer. A legacy client is asked at once, and its error object
    /// counts as the answer. A modern one is told `input_required`, and the handler runs again
    /// on its retry. Questions may be nested if their methods differ.
    pub fn ask(&self, method: &str, params: Value, then: impl FnOnce(Value) -> Reply) -> Reply {
        let mut question = json!({"method": method, "params": params});
        if self.era() == Era::Modern {
            let state = self.params()["requestState"].as_str().unwrap_or("{}");
            let mut known = http::parse(state);
            if let Some(answers) = self.params()["inputResponses"].as_object() {
                answers
                    .iter()
                    .for_each(|(key, answer)| known[key] = answer.clone());
            }
            return match known.get(method) {
                Some(answer) => then(answer.clone()),
                None => Reply::Result(json!({
                    "resultType": "input_required",
                    "inputRequests": {method: question},
                    "requestState": known.to_string(),
                })),
            };
        }
        let id = self.shared.lock().fresh_id("question");
        question["jsonrpc"] = json!("2.0");
        question["id"] = json!(id);
        let _ = self.send(&question.to_string());
        let reply = wait_for(&format!("the answer to {method}"), || {
            self.shared.lock().answers.remove(&id)
        });
        then(reply.get("result").unwrap_or(&reply["error"]).clone())
    }
}
