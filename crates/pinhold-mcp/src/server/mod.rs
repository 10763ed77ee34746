//! The side that faces clients.
//!
//! A [`Handler`] sees one [`Request`] at a time and needs to know neither transport nor era: it
//! sends progress, logs and questions through the request's [`Outlet`], and returns the reply.

mod calls;
mod client;
mod exchange;
mod front;
pub mod http;
mod mailbox;
mod outlet;
mod parked;
mod shares;
pub mod stdio;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

pub use client::{Client, Scope};
pub use front::Front;
pub use outlet::{Outlet, Question};
pub use shares::{Shares, is_fair};

use crate::{Limits, Message, Payload, RpcError};

/// A `result` object or an error.
pub type Reply = Result<Payload, RpcError>;

pub struct Request {
    pub message: Message,
    pub outlet: Outlet,
    /// Present where the request came by HTTP.
    pub headers: Option<::http::HeaderMap>,
}

impl Request {
    pub fn client(&self) -> &Arc<Client> {
        self.outlet.client()
    }
}

pub trait Handler: Send + Sync + 'static {
    /// Asked for each message, so that a change applies at once.
    fn limits(&self) -> Limits;

    /// How many HTTP sessions there may be, and how long an unused one is kept.
    fn session_limits(&self) -> (usize, Duration) {
        (0, Duration::ZERO)
    }

    /// Dropping the future cancels the request.
    fn handle(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply>;

    /// Any notification but a cancellation.
    fn notified(self: Arc<Self>, client: &Arc<Client>, notification: Message);

    /// This client's HTTP session is over.
    fn ended(&self, client: &Client);

    /// This client's HTTP session began elsewhere or earlier, so no `initialize` will come.
    fn resumed(&self, _client: &Arc<Client>) {}

    /// The client has cancelled a request, or with `None` has ended its session.
    fn withdrew(&self, _client: &Client, _request: Option<pinhold_json::Raw>) {}
}
