//! The ways a mock's bytes leave it, and who hears its notifications.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::Value;

use super::state::Shared;
use super::stdio::Pipe;
use crate::http::{Responder, Response};
use crate::message::{SUBSCRIPTION_KEY, notification};

#[derive(Clone)]
pub enum Outlet {
    Pipe(Arc<Pipe>),
    /// The response to one HTTP request.
    Http(Arc<Exchange>),
    /// The one event stream of an HTTP+SSE session, which outlives each request.
    Stream(Arc<Exchange>),
}

pub struct Exchange {
    pub responder: Responder,
    head: Response,
    prefer_json: bool,
    streaming: AtomicBool,
}

impl Exchange {
    pub fn new(responder: Responder, head: Response, prefer_json: bool) -> Arc<Self> {
        let streaming = AtomicBool::new(false);
        Arc::new(Self {
            responder,
            head,
            prefer_json,
            streaming,
        })
    }

    pub fn open(&self, content_type: &str) {
        if !self.streaming.swap(true, SeqCst) {
            let head = self.head.clone().with_header("Content-Type", content_type);
            self.responder.begin(head);
        }
    }

    pub fn event(&self, name: &str, data: &str) -> io::Result<()> {
        self.open("text/event-stream");
        let data = data.replace('\n', "\ndata: ");
        self.responder
            .chunk(format!("event: {name}\ndata: {data}\n\n").as_bytes())
    }
}

impl Outlet {
    /// Sends one message, after which more may follow.
    pub fn message(&self, text: &str) -> io::Result<()> {
        match self {
            Self::Pipe(pipe) => pipe.stdout(format!("{text}\n").as_bytes()),
            Self::Http(exchange) | Self::Stream(exchange) => exchange.event("message", text),
        }
    }

    /// Sends bytes with no framing of their own.
    pub fn bytes(&self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Pipe(pipe) => pipe.stdout(bytes),
            Self::Http(exchange) | Self::Stream(exchange) => {
                let json = exchange.prefer_json;
                exchange.open(if json {
                    "application/json"
                } else {
                    "text/event-stream"
                });
                exchange.responder.chunk(bytes)
            }
        }
    }

    /// Sends a request's last message. `status` applies if no HTTP head has gone out yet.
    pub fn finish(&self, status: u16, text: &str) {
        if let Self::Http(exchange) = self
            && (exchange.prefer_json || status != 200)
            && !exchange.streaming.load(SeqCst)
        {
            let head = Response {
                status,
                ..exchange.head.clone()
            };
            return exchange.responder.send(head.with_json(text));
        }
        let _ = self.message(text);
        self.end();
    }

    pub fn end(&self) {
        if let Self::Http(exchange) = self {
            exchange.open("text/event-stream");
            exchange.responder.end();
        }
    }

    /// Keeps an HTTP response open until the client leaves.
    pub fn hold(&self) {
        if let Self::Http(exchange) = self {
            exchange.responder.left_within(None);
        }
    }

    pub fn abandoned(&self) -> bool {
        let glance = Some(Duration::from_millis(1));
        matches!(self, Self::Http(exchange) if exchange.responder.left_within(glance))
    }

    pub fn abort(&self) {
        match self {
            Self::Pipe(pipe) => pipe.exit(),
            Self::Http(exchange) | Self::Stream(exchange) => exchange.responder.abort(),
        }
    }

    fn same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Pipe(a), Self::Pipe(b)) => Arc::ptr_eq(a, b),
            (Self::Http(a), Self::Http(b)) | (Self::Stream(a), Self::Stream(b)) => {
                Arc::ptr_eq(a, b)
            }
            _ => false,
        }
    }
}

/// Someone who hears notifications that belong to no request.
#[derive(Clone)]
pub struct Subscriber {
    pub peer: String,
    pub outlet: Outlet,
    /// A modern client's `subscriptions/listen` id and filter; legacy clients hear everything.
    pub subscription: Option<(Value, Value)>,
}

impl Subscriber {
    pub fn is_subscription(&self, peer: &str, id: &Value) -> bool {
        self.peer == peer && self.subscription.as_ref().is_some_and(|(own, _)| own == id)
    }

    fn wants(&self, method: &str, params: &Value) -> bool {
        let Some((_, filter)) = &self.subscription else {
            return true;
        };
        match method.split('/').collect::<Vec<_>>()[..] {
            [_, list, "list_changed"] => filter[format!("{list}ListChanged")] == true,
            [_, "resources", "updated"] => {
                let uris = filter["resourceSubscriptions"].as_array();
                uris.is_some_and(|uris| uris.contains(&params["uri"]))
            }
            _ => false,
        }
    }

    fn tell(&self, method: &str, mut params: Value) {
        if let Some((id, _)) = &self.subscription {
            params["_meta"][SUBSCRIPTION_KEY] = id.clone();
        }
        let _ = self
            .outlet
            .message(&notification(method, params).to_string());
    }
}

pub fn subscribe(shared: &Shared, subscriber: Subscriber) {
    let mut state = shared.lock();
    let waiting = std::mem::take(&mut state.undelivered);
    state.subscribers.push(subscriber);
    drop(state);
    for (method, params) in waiting {
        broadcast(shared, &method, params);
    }
}

pub fn unsubscribe(shared: &Shared, outlet: &Outlet) {
    shared
        .lock()
        .subscribers
        .retain(|s| !s.outlet.same_as(outlet));
}

pub fn broadcast(shared: &Shared, method: &str, params: Value) {
    let mut state = shared.lock();
    let mut hearers = state.subscribers.clone();
    hearers.retain(|subscriber| subscriber.wants(method, &params));
    if hearers.is_empty() {
        state.undelivered.push((method.into(), params.clone()));
    }
    drop(state);
    for subscriber in hearers {
        subscriber.tell(method, params.clone());
    }
}
