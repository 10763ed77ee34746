//! HTTP responses: plain JSON where the reply is all there is to say, an event stream otherwise.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use hyper::body::{Frame, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use super::sessions::Session;
use crate::backlog::Backlog;
use crate::server::exchange::Exchange;
use crate::server::outlet::Flag;
use crate::{Era, Payload, code};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
/// Clients and proxies drop a silent connection, some after a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const STREAM_AFTER: Duration = Duration::from_secs(5);

pub type Response = http::Response<Body>;

pub struct Body {
    ready: Backlog,
    stream: Option<Box<Stream>>,
}

struct Stream {
    source: Source,
    keep_alive: Pin<Box<Sleep>>,
}

enum Source {
    Exchange(Exchange),
    Standalone(Standalone),
}

struct Standalone {
    session: Arc<Session>,
    serial: u64,
}

pub fn plain(status: StatusCode, text: &str) -> Response {
    whole(status, "text/plain; charset=utf-8", Payload::json(text))
}

pub(super) fn json(status: StatusCode, message: Payload) -> Response {
    whole(status, "application/json", message)
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Body {
        ready: Backlog::default(),
        stream: None,
    });
    *response.status_mut() = status;
    response
}

fn whole(status: StatusCode, media_type: &'static str, content: Payload) -> Response {
    let mut response = empty(status);
    response.body_mut().ready = content.into();
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub(super) async fn answer(mut exchange: Exchange, can_stream: bool) -> Response {
    let mut patience = pin!(sleep(STREAM_AFTER));
    let first = poll_fn(|cx| {
        loop {
            return match exchange.poll_next_unpin(cx) {
                Poll::Ready(Some(step)) if step.outcome.is_none() && !can_stream => continue,
                Poll::Pending if can_stream && exchange.outlet.has(Flag::Streaming) => {
                    Poll::Ready(None)
                }
                Poll::Pending if can_stream => patience.as_mut().poll(cx).map(|()| None),
                next => next,
            };
        }
    })
    .await;

    let header = exchange.outlet.0.round.lock().header.take();
    let mut response = match first.map(|step| (step.message, step.outcome)) {
        Some((reply, Some(outcome))) => {
            json(status(exchange.outlet.client().era(), outcome), reply)
        }
        None if !can_stream => empty(StatusCode::NO_CONTENT),
        first => stream(
            Source::Exchange(exchange),
            first.map(|(message, _)| message),
        ),
    };
    if let Some((name, value)) = header {
        response.headers_mut().insert(name, value);
    }
    response
}

/// 2026-07-28 ties some errors to a status. Older clients drop the session on any but 200.
fn status(era: Era, outcome: Result<(), i64>) -> StatusCode {
    match (era, outcome) {
        (Era::Modern, Err(code::METHOD_NOT_FOUND)) => StatusCode::NOT_FOUND,
        (Era::Modern, Err(code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH)) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

/// The GET stream of a session.
pub(super) fn standalone(session: Arc<Session>) -> Response {
    let serial = session.latest_stream.fetch_add(1, Relaxed) + 1;
    session.client.open_streams.fetch_add(1, Relaxed);
    session.client.mailbox.wake();
    stream(Source::Standalone(Standalone { session, serial }), None)
}

fn stream(source: Source, first: Option<Payload>) -> Response {
    let mut response = whole(StatusCode::OK, EVENT_STREAM, Payload::default());
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
    let body = response.body_mut();
    body.push(first);
    body.stream = Some(Box::new(Stream {
        source,
        keep_alive: Box::pin(sleep(KEEP_ALIVE)),
    }));
    response
}

impl Body {
    /// Adds an event, or a comment for `None`.
    fn push(&mut self, message: Option<Payload>) {
        match message {
            Some(message) => {
                self.ready.push(b"event: message\ndata: ");
                self.ready.push_line(message);
                self.ready.push(b"\n");
            }
            None => self.ready.push(b":\n\n"),
        }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        loop {
            if let Some(piece) = self.ready.pop() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
            let Some(stream) = &mut self.stream else {
                return Poll::Ready(None);
            };
            match stream.source.poll_next(cx) {
                Poll::Ready(None) => self.stream = None,
                Poll::Ready(message) => self.push(message),
                Poll::Pending => {
                    std::task::ready!(stream.keep_alive.as_mut().poll(cx));
                    stream
                        .keep_alive
                        .as_mut()
                        .reset(Instant::now() + KEEP_ALIVE);
                    self.push(None);
                }
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.stream.is_none() && self.ready.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        match self.stream {
            None => SizeHint::with_exact(self.ready.len() as u64),
            Some(_) => SizeHint::default(),
        }
    }
}

impl Source {
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Payload>> {
        match self {
            Source::Exchange(exchange) => exchange
                .poll_next_unpin(cx)
                .map(|step| step.map(|step| step.message)),
            Source::Standalone(Standalone { session, serial }) => {
                if session.latest_stream.load(Relaxed) != *serial {
                    return Poll::Ready(None);
                }
                session.client.mailbox.poll_next(cx)
            }
        }
    }
}

impl Drop for Standalone {
    fn drop(&mut self) {
        self.session.client.open_streams.fetch_sub(1, Relaxed);
    }
}
