//! Streamable HTTP: a POST for each message, answered as JSON or as an event stream.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use parking_lot::RwLock;

use super::{Origin, Response};
use crate::collect::has_type;
use crate::message::minted;
use crate::sse::{Event, Events};
use crate::upstream::outgoing::Encoded;
use crate::upstream::wire::{Transport, Wire};
use crate::upstream::{Fault, Options, Remote};
use crate::{Era, MODERN_VERSION, Message, Payload, Shape, mirror};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
const LARGEST_ERROR: usize = 1 << 20;
const GOODBYE_TIME: Duration = Duration::from_secs(1);
const RESUME_PAUSE: Duration = Duration::from_secs(1);

pub(in crate::upstream) struct Streamable {
    origin: Origin,
    target: RwLock<Uri>,
    version: OnceLock<HeaderValue>,
    session: OnceLock<HeaderValue>,
}

pub(in crate::upstream) fn streamable(
    remote: Remote,
    options: &Options,
) -> Result<Arc<Wire>, Fault> {
    let origin = Origin::new(remote)?;
    let target = RwLock::new(origin.resolve(b"")?);
    let http = Streamable {
        origin,
        target,
        version: OnceLock::new(),
        session: OnceLock::new(),
    };
    if options.era == Era::Modern {
        http.agree(MODERN_VERSION);
    }
    let wire = Wire::new(Transport::Streamable(Box::new(http)), options);
    wire.tasks.spawn(say_goodbye(wire.clone()));
    Ok(wire)
}

async fn say_goodbye(wire: Arc<Wire>) {
    wire.closed.cancelled().await;
    if let Transport::Streamable(http) = &wire.transport
        && http.has_session()
    {
        let goodbye = Box::pin(http.fetch(Method::DELETE, Payload::default(), &[]));
        _ = tokio::time::timeout(GOODBYE_TIME, goodbye).await;
    }
}

impl Streamable {
    pub fn has_session(&self) -> bool {
        self.session.get().is_some()
    }

    pub fn agree(&self, version: &str) {
        _ = self.version.set(mirror::encode(version));
    }

    pub async fn request(&self, wire: &Arc<Wire>, request: Encoded) -> Result<Message, Fault> {
        if wire.closed.is_cancelled() {
            return Err(Fault::Unsent);
        }
        let Encoded {
            id,
            message,
            headers,
            ..
        } = request;
        let response = self.fetch(Method::POST, message, &headers).await?;
        if !response.head.status.is_success() {
            return Box::pin(self.refusal(wire, response, id)).await;
        }
        if self.version.get().is_none()
            && let Some(session) = response.head.headers.get(mirror::SESSION)
        {
            _ = self.session.set(session.clone());
        }
        if has_type(&response.head.headers, EVENT_STREAM) {
            return self.streamed(wire, response, id).await;
        }
        let reply = Message::parse(response.whole(wire.limits.message).await?, wire.limits)?;
        match answers(&reply, id) {
            true => Ok(reply),
            false => Err(Fault::Malformed("it does not answer the request".into())),
        }
    }

    pub async fn send(&self, message: Payload) -> Result<(), Fault> {
        accepted(self.fetch(Method::POST, message, &[]).await?).await
    }

    /// Reads the GET stream until it ends. Says whether the server has one at all.
    pub async fn standalone(&self, wire: &Arc<Wire>) -> bool {
        let Ok(mut response) = self.fetch(Method::GET, Payload::default(), &[]).await else {
            return true;
        };
        if !is_event_stream(&response) {
            return response.head.status.is_server_error();
        }
        wire.acknowledged.notify_waiters();
        _ = read(
            wire,
            &mut response,
            &mut Events::new(wire.limits.message),
            None,
        )
        .await;
        true
    }

    async fn fetch(
        &self,
        method: Method,
        body: Payload,
        extra: &[(HeaderName, HeaderValue)],
    ) -> Result<Response, Fault> {
        let posts = method == Method::POST;
        let add_headers = |headers: &mut HeaderMap| {
            let accepted = if posts {
                "application/json, text/event-stream"
            } else {
                EVENT_STREAM
            };
            headers.insert(ACCEPT, HeaderValue::from_static(accepted));
            if posts {
                headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            }
            for (name, value) in [
                (mirror::VERSION, &self.version),
                (mirror::SESSION, &self.session),
            ] {
                value.get().map(|value| headers.insert(name, value.clone()));
            }
            for (name, value) in extra {
                headers.insert(name, value.clone());
            }
        };
        self.origin
            .fetch(method, &self.target, body, add_headers)
            .await
    }

    /// An HTTP error stands for itself unless its body is the JSON-RPC error for our request.
    async fn refusal(&self, wire: &Wire, response: Response, id: u64) -> Result<Message, Fault> {
        let status = response.head.status;
        let body = response.whole(LARGEST_ERROR).await.unwrap_or_default();
        let reply = Message::parse(body.clone(), wire.limits).ok();
        let reply = reply.filter(|reply| reply.shape() == Shape::Error);
        let ours = reply.filter(|reply| reply.id().and_then(minted) == Some(id));
        // The specification says 404. Servers built from the TypeScript SDK's example say 400.
        let names_session =
            || memchr::memmem::find(&body.to_ascii_lowercase(), b"session").is_some();
        let expired = match status {
            // An error of the request's own, such as a missing file, shows that it has run.
            StatusCode::NOT_FOUND => ours.is_none() || names_session(),
            StatusCode::BAD_REQUEST => ours.is_none() && names_session(),
            _ => false,
        };
        if expired && self.has_session() {
            wire.closed.cancel();
            return Err(Fault::SessionExpired);
        }
        ours.ok_or(Fault::Status(status))
    }

    async fn streamed(
        &self,
        wire: &Arc<Wire>,
        mut response: Response,
        id: u64,
    ) -> Result<Message, Fault> {
        let mut events = Events::new(wire.limits.message);
        loop {
            if let Some(reply) = read(wire, &mut response, &mut events, Some(id)).await? {
                response.finish().await;
                return Ok(reply);
            }
            response = Box::pin(self.resume(wire, &events)).await?;
            events = events.reconnected();
        }
    }

    /// A handshake-era server may close a stream early and have the rest fetched. That never
    /// repeats the request.
    async fn resume(&self, wire: &Wire, events: &Events) -> Result<Response, Fault> {
        let last = events
            .last_id
            .clone()
            .filter(|_| wire.era == Era::Handshake);
        let last = last
            .and_then(|id| HeaderValue::from_maybe_shared(id).ok())
            .ok_or(Fault::Broken)?;
        let pause = events.retry.unwrap_or(RESUME_PAUSE);
        tokio::time::sleep(pause.clamp(Duration::from_millis(50), Duration::from_secs(30))).await;
        let header = [(HeaderName::from_static("last-event-id"), last)];
        let response = self.fetch(Method::GET, Payload::default(), &header).await;
        response.ok().filter(is_event_stream).ok_or(Fault::Broken)
    }
}

/// Passes on a stream's messages until the reply to `request` or the end.
async fn read(
    wire: &Arc<Wire>,
    response: &mut Response,
    events: &mut Events,
    request: Option<u64>,
) -> Result<Option<Message>, Fault> {
    while let Some(piece) = response.piece().await {
        events.feed(&piece);
        while let Some(event) = events.pop() {
            match event {
                Event::Message(bytes) => match Message::parse(bytes.clone(), wire.limits) {
                    Ok(reply) if request.is_some_and(|id| answers(&reply, id)) => {
                        return Ok(Some(reply));
                    }
                    Ok(message) => Box::pin(wire.hear(message, request)).await,
                    Err(invalid) if crate::lines::Salvage::of(&bytes).reply_to().is_some() => {
                        return Err(invalid.into());
                    }
                    Err(_) => {}
                },
                Event::TooLarge(_) => return Err(Fault::TooLarge(wire.limits.message)),
                Event::Endpoint(_) => {}
            }
        }
        if events.is_skipping() {
            return Err(Fault::TooLarge(wire.limits.message));
        }
    }
    Ok(None)
}

/// An error without an id can only be about the request whose response it came in.
fn answers(reply: &Message, id: u64) -> bool {
    reply.is_reply()
        && reply.id().map_or(reply.shape() == Shape::Error, |sent| {
            minted(sent) == Some(id)
        })
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    response.head.status.is_success() && has_type(&response.head.headers, EVENT_STREAM)
}

pub(super) async fn accepted(response: Response) -> Result<(), Fault> {
    let status = response.head.status;
    response.finish().await;
    status
        .is_success()
        .then_some(())
        .ok_or(Fault::Status(status))
}
