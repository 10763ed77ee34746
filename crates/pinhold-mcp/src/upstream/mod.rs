//! The side that faces servers.
//!
//! A [`Connection`] is one process or one HTTP session, in one era. A request resolves to its
//! reply; everything else that the server says goes to the connection's [`Listener`].

mod child;
mod fault;
mod http;
mod listen;
mod mux;
mod open;
mod outgoing;
mod wire;

use std::sync::Arc;

use ::http::{HeaderMap, HeaderValue};
use futures_util::future::BoxFuture;

pub use fault::Fault;
pub use outgoing::Outgoing;
pub use wire::Answerer;
use wire::Wire;

use crate::{Era, Limits, Message, Payload};

const CLIENT_INFO: &str = concat!(
    r#"{"name":"pinhold","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);

/// How to reach a server.
pub enum Target {
    /// A command that speaks MCP on its standard streams.
    Command(Box<tokio::process::Command>),
    StreamableHttp(Remote),
    /// The HTTP+SSE transport of 2024-11-05.
    OldSse(Remote),
}

#[derive(Clone)]
pub struct Remote {
    pub url: url::Url,
    pub headers: HeaderMap,
    pub tls: Arc<rustls::ClientConfig>,
    pub authorizer: Option<Arc<dyn Authorizer>>,
}

/// Supplies a server's `Authorization` header.
pub trait Authorizer: Send + Sync {
    fn header(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Fault>>;

    /// The server refused `sent`. Succeeds if [`Authorizer::header`] now has a better one.
    fn refused<'a>(
        &'a self,
        sent: Option<&'a HeaderValue>,
        challenge: Option<&'a str>,
    ) -> BoxFuture<'a, Result<(), Fault>>;

    /// What to report when the better one is refused too.
    fn needs_login(&self) -> Fault;
}

pub struct Options {
    pub era: Era,
    pub limits: Limits,
    /// The client capabilities to declare, for requests that bring none of their own.
    pub capabilities: Payload,
    pub listener: Arc<dyn Listener>,
    /// Whether to keep a stream open for what the server says unasked.
    pub listen: bool,
    /// Whether one client makes all the requests, so that the server may be held up while that
    /// client does not take its replies.
    pub exclusive: bool,
}

pub enum Event {
    /// `during` is the request that it belongs to, where the transport or a token tells.
    Notification {
        message: Message,
        during: Option<u64>,
    },
    /// A handshake-era server's request, other than `ping`.
    Question {
        message: Message,
        during: Option<u64>,
        answerer: Answerer,
    },
    /// The stream of notifications was broken for a while, so some may be lost.
    Gap,
    Closed,
}

pub trait Listener: Send + Sync {
    /// Nothing more is read from the stream until this returns, which keeps messages in order.
    fn hear(self: Arc<Self>, event: Event) -> BoxFuture<'static, ()>;
}

pub struct Connection {
    wire: Arc<Wire>,
    opening: Message,
    subscriptions: listen::Subscriptions,
}

impl Connection {
    pub fn era(&self) -> Era {
        self.wire.era
    }

    /// The server's reply to `initialize` or `server/discover`.
    pub fn opening(&self) -> &Message {
        &self.opening
    }

    pub fn is_closed(&self) -> bool {
        self.wire.closed.is_cancelled()
    }

    /// How its process or its event stream ended, once that is known.
    pub fn cause_of_end(&self) -> Option<Fault> {
        self.wire.cause_of_end()
    }

    /// Whether the server may keep state for this connection: a process or an HTTP session.
    pub fn is_stateful(&self) -> bool {
        self.wire.is_stateful()
    }

    /// An id for [`Connection::request`].
    pub fn mint(&self) -> u64 {
        self.wire.mint()
    }

    /// Resolves to the server's result or error. Dropping it cancels the request.
    pub async fn request(&self, id: u64, outgoing: Outgoing<'_>) -> Result<Message, Fault> {
        self.wire.request(id, outgoing).await
    }

    pub async fn notify(&self, method: &str, params: Option<&Payload>) {
        _ = self.wire.send(Payload::notification(method, params)).await;
    }

    /// Ends the process or the session, and waits until it is gone.
    pub async fn close(&self) {
        self.wire.close().await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.wire.closed.cancel();
    }
}
