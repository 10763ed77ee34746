//! A client's settings, and its opening exchange.

use std::process::Command;

use serde_json::{Value, json};

use super::Client;
use super::link::Link;
use crate::{Era, Message, http};

pub(super) type Answerer = Box<dyn Fn(&Message) -> Value + Send + Sync>;

/// A client that has not connected yet.
pub struct Dial {
    pub(super) target: Target,
    pub(super) name: String,
    pub(super) version: Option<String>,
    pub(super) capabilities: Value,
    pub(super) headers: http::Headers,
    pub(super) answerer: Option<Answerer>,
}

pub(super) enum Target {
    Url(String),
    Command(Box<Command>),
}

impl Dial {
    pub fn http(url: &str) -> Self {
        Self::new(Target::Url(url.into()))
    }

    pub fn stdio(command: Command) -> Self {
        Self::new(Target::Command(Box::new(command)))
    }

    fn new(target: Target) -> Self {
        Self {
            target,
            name: "test-client".into(),
            version: None,
            capabilities: json!({}),
            headers: http::Headers::default(),
            answerer: None,
        }
    }

    /// The name in `clientInfo`, by default `test-client`.
    pub fn name(mut self, name: &str) -> Self {
        self.name = name.into();
        self
    }

    /// Asks for another protocol version than the era's latest.
    pub fn version(mut self, version: &str) -> Self {
        self.version = Some(version.into());
        self
    }

    /// A header for every HTTP request.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.set(name, value);
        self
    }

    /// The capabilities to declare, by default none.
    pub fn capabilities(mut self, capabilities: Value) -> Self {
        self.capabilities = capabilities;
        self
    }

    /// Declares elicitation, roots and sampling, and answers the server's questions with the
    /// result that `answer` gives. It may block.
    pub fn answering(mut self, answer: impl Fn(&Message) -> Value + Send + Sync + 'static) -> Self {
        self.answerer = Some(Box::new(answer));
        self.capabilities(json!({"elicitation": {"form": {}}, "roots": {}, "sampling": {}}))
    }

    /// Connects and sends nothing.
    #[track_caller]
    pub fn without_opening(self, era: Era) -> Client {
        Client {
            link: Link::new(self, era),
            opening: Value::Null,
        }
    }

    /// Connects, and goes through the handshake or `server/discover`.
    #[track_caller]
    pub fn connect(self, era: Era) -> Client {
        let mut client = self.without_opening(era);
        let link = &client.link;
        let response = match era {
            Era::Modern => client.request("server/discover", json!({})),
            Era::Legacy => client.request(
                "initialize",
                json!({
                    "protocolVersion": link.version,
                    "capabilities": link.capabilities,
                    "clientInfo": link.info,
                }),
            ),
        };
        client.opening = response.result().clone();
        if era == Era::Legacy {
            link.join_session(&response);
            client.notify("notifications/initialized", json!({}));
        }
        client
    }
}
