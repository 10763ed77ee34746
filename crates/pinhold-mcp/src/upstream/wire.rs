//! What the transports of one connection share: ids, cancellation, and sorting what arrives.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::http::Streamable;
use super::mux::Mux;
use super::{Event, Fault, Listener, Options, Outgoing};
use crate::message::minted;
use crate::server::Reply;
use crate::{Era, Limits, Message, Payload, Shape, meta};

/// How long a message that expects no reply may take to be accepted.
const SEND_TIME: Duration = Duration::from_secs(10);

pub(super) enum Transport {
    /// One stream carries the replies to all requests: stdio and HTTP+SSE.
    Mux(Mux),
    Streamable(Box<Streamable>),
}

pub(super) struct Wire {
    pub transport: Transport,
    pub era: Era,
    pub limits: Limits,
    pub capabilities: Payload,
    pub listener: Arc<dyn Listener>,
    pub closed: CancellationToken,
    /// The tasks that `close` waits for.
    pub tasks: TaskTracker,
    /// Told when the server accepts a `subscriptions/listen`.
    pub acknowledged: Notify,
    next_id: AtomicU64,
}

/// Carries the answer to a server's question back to it.
pub struct Answerer {
    wire: Arc<Wire>,
    id: Vec<u8>,
}

impl Answerer {
    pub async fn answer(self, reply: Reply) {
        _ = self.wire.send(Payload::reply(&self.id, &reply)).await;
    }
}

impl Wire {
    pub fn new(transport: Transport, options: &Options) -> Arc<Wire> {
        Arc::new(Wire {
            transport,
            era: options.era,
            limits: options.limits,
            capabilities: options.capabilities.clone(),
            listener: options.listener.clone(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
            acknowledged: Notify::new(),
            next_id: AtomicU64::new(1),
        })
    }

    pub fn mint(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn is_stateful(&self) -> bool {
        match &self.transport {
            Transport::Mux(_) => true,
            Transport::Streamable(http) => http.has_session(),
        }
    }

    pub async fn request(
        self: &Arc<Self>,
        id: u64,
        outgoing: Outgoing<'_>,
    ) -> Result<Message, Fault> {
        let request = outgoing.encode(id, self.era, &self.capabilities);
        let mut cancel = CancelOnDrop {
            wire: self,
            id: request.cancellable.then_some(id),
        };
        let reply = match &self.transport {
            Transport::Mux(mux) => mux.request(id, request.message).await,
            Transport::Streamable(http) => http.request(self, request).await,
        };
        cancel.id = None;
        reply
    }

    pub async fn send(&self, message: Payload) -> Result<(), Fault> {
        let sending = async {
            match &self.transport {
                Transport::Mux(mux) => mux.send(message).await,
                Transport::Streamable(http) => http.send(message).await,
            }
        };
        tokio::time::timeout(SEND_TIME, sending)
            .await
            .map_err(|_| Fault::Timeout(SEND_TIME))?
    }

    /// Deals with a message that is not a reply.
    pub async fn hear(self: &Arc<Self>, message: Message, during: Option<u64>) {
        let event = match (message.shape(), &*message.method()) {
            (Shape::Notification, "notifications/subscriptions/acknowledged") => {
                return self.acknowledged.notify_waiters();
            }
            (Shape::Notification, "notifications/progress") => {
                let Some(token) = message.get(meta::PROGRESS_TOKEN).and_then(minted) else {
                    return;
                };
                Event::Notification {
                    message,
                    during: Some(token),
                }
            }
            (Shape::Notification, _) => Event::Notification { message, during },
            (Shape::Request, method) if self.era == Era::Handshake => {
                let id = message
                    .id()
                    .map(|id| id.bytes().to_vec())
                    .unwrap_or_default();
                let answerer = Answerer {
                    wire: self.clone(),
                    id,
                };
                if method == "ping" {
                    return answerer.answer(Ok(Payload::json("{}"))).await;
                }
                Event::Question {
                    message,
                    during,
                    answerer,
                }
            }
            _ => return,
        };
        self.listener.clone().hear(event).await;
    }

    pub async fn close(&self) {
        self.closed.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

struct CancelOnDrop<'a> {
    wire: &'a Arc<Wire>,
    id: Option<u64>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id else {
            return;
        };
        // Over 2026-07-28 HTTP, closing the stream has said it already.
        let said = matches!(
            (self.wire.era, &self.wire.transport),
            (Era::Modern, Transport::Streamable(_))
        );
        if let (false, Ok(runtime)) = (said, tokio::runtime::Handle::try_current()) {
            let wire = self.wire.clone();
            let params = Payload::object([("requestId", Payload::number(id))]);
            let notification = Payload::notification("notifications/cancelled", Some(&params));
            runtime.spawn(async move { wire.send(notification).await });
        }
    }
}
