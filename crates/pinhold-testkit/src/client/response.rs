//! A request in flight, and its reply.

use std::net::{Shutdown, TcpStream};
use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use serde_json::{Value, json};

use super::link::Link;
use crate::message::notification;
use crate::wait::poll;
use crate::{Era, Message, http};

pub(super) type Slot = Arc<OnceLock<Result<Response, String>>>;

/// A request that was sent. Dropping this does not cancel it.
pub struct Pending {
    link: Arc<Link>,
    request: Message,
    slot: Slot,
    socket: Weak<TcpStream>,
}

impl Pending {
    pub(super) fn new(
        link: Arc<Link>,
        request: Message,
        slot: Slot,
        socket: Weak<TcpStream>,
    ) -> Self {
        Self {
            link,
            request,
            slot,
            socket,
        }
    }

    /// The request as it was sent.
    pub fn request(&self) -> &Message {
        &self.request
    }

    pub fn is_done(&self) -> bool {
        self.slot.get().is_some()
    }

    #[track_caller]
    pub fn wait(&self) -> Response {
        match poll(|| self.slot.get()) {
            Some(Ok(response)) => response.clone(),
            Some(Err(cause)) => panic!("no reply to {:?}: {cause}", self.request),
            None => panic!("timed out waiting for the reply to {:?}", self.request),
        }
    }

    /// Cancels in the way of the client's era and transport.
    #[track_caller]
    pub fn cancel(&self) {
        if self.link.era == Era::Modern && self.link.process().is_none() {
            self.hang_up();
        } else {
            let params = json!({"requestId": self.request.id()});
            self.link
                .tell(&notification("notifications/cancelled", params));
        }
    }

    /// Closes the request's HTTP connection, or the process's stdin.
    pub fn hang_up(&self) {
        if let Some(process) = self.link.process() {
            process.close_stdin();
        } else if let Some(socket) = self.socket.upgrade() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// A reply. Each accessor asserts that the reply is of the kind it reads.
#[derive(Clone, Debug)]
pub struct Response {
    pub message: Message,
    /// The HTTP status; 200 over stdio.
    pub status: u16,
    pub headers: http::Headers,
}

impl Deref for Response {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

impl Response {
    #[track_caller]
    pub fn result(&self) -> &Value {
        self.field("/result")
    }

    /// The JSON-RPC error object.
    #[track_caller]
    pub fn error(&self) -> &Value {
        self.field("/error")
    }

    /// The error's `data.reason`.
    #[track_caller]
    pub fn reason(&self) -> &str {
        self.field("/error/data/reason")
            .as_str()
            .unwrap_or_default()
    }

    /// Whether it is a result without `isError`.
    pub fn succeeded(&self) -> bool {
        self.json["result"].is_object() && self.json["result"]["isError"] != true
    }

    /// The text items of a successful tool result, joined by line ends.
    #[track_caller]
    pub fn text(&self) -> String {
        assert!(self.succeeded(), "expected a success, got {self:?}");
        self.content()
    }

    /// The text items of an `isError` result, joined by line ends.
    #[track_caller]
    pub fn error_text(&self) -> String {
        assert!(
            self.result()["isError"] == true,
            "expected isError, got {self:?}"
        );
        self.content()
    }

    fn content(&self) -> String {
        let items = self.json["result"]["content"]
            .as_array()
            .into_iter()
            .flatten();
        let texts: Vec<_> = items.filter_map(|item| item["text"].as_str()).collect();
        texts.join("\n")
    }

    #[track_caller]
    fn field(&self, pointer: &str) -> &Value {
        match self.json.pointer(pointer) {
            Some(value) => value,
            None => panic!("no {pointer} in {self:?}"),
        }
    }
}
