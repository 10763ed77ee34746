//! Replies, and the headers that every one of them carries.

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName, LOCATION};
use http::{HeaderValue, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use serde::Serialize;

use crate::problem::Problem;

pub type Reply = http::Response<UnsyncBoxBody<Bytes, std::io::Error>>;

const PROTECTIONS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // A page's address may hold a token. `no-referrer` would also blank a form's `Origin`.
    ("referrer-policy", "strict-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub fn protect(reply: &mut Reply) {
    let headers = reply.headers_mut();
    for (name, value) in PROTECTIONS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let never = HeaderValue::from_static("no-store");
    headers.entry(CACHE_CONTROL).or_insert(never);
}

pub fn whole(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let body = Full::new(body.into()).map_err(|never| match never {});
    let mut reply = Reply::new(body.boxed_unsync());
    *reply.status_mut() = status;
    with(reply, CONTENT_TYPE, media_type)
}

/// An error in `chunks` breaks the connection, so that a part cannot pass for the whole.
pub fn stream(
    media_type: &'static str,
    chunks: impl Stream<Item = std::io::Result<String>> + Send + 'static,
) -> Reply {
    let frames = chunks.map(|chunk| chunk.map(|text| Frame::data(text.into())));
    let reply = Reply::new(StreamBody::new(frames).boxed_unsync());
    let reply = with(reply, CONTENT_TYPE, media_type);
    // nginx would otherwise hold events back.
    with(reply, HeaderName::from_static("x-accel-buffering"), "no")
}

pub fn html(status: StatusCode, page: String) -> Reply {
    whole(status, "text/html; charset=utf-8", page)
}

/// Hidden characters are written as escapes, since the reader may be a terminal.
pub fn json(status: StatusCode, value: &impl Serialize) -> Result<Reply, Problem> {
    let text = serde_json::to_string(value).map_err(Problem::internal)?;
    let text = pinhold_core::escape_hidden(&text) + "\n";
    Ok(whole(status, "application/json", text))
}

pub fn redirect(to: &str) -> Reply {
    with(whole(StatusCode::SEE_OTHER, "text/plain", ""), LOCATION, to)
}

/// Adds a header, unless its value could not be one.
pub fn with(mut reply: Reply, name: HeaderName, value: &str) -> Reply {
    if let Ok(value) = HeaderValue::try_from(value) {
        reply.headers_mut().append(name, value);
    }
    reply
}
