//! Reads a whole HTTP body, up to a limit.

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};

pub(crate) enum Unread {
    TooLarge,
    Broken,
}

pub(crate) async fn collect(mut body: Incoming, limit: usize) -> Result<Bytes, Unread> {
    let stated = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if stated > limit {
        return Err(Unread::TooLarge);
    }
    let mut whole = Vec::new();
    while !body.is_end_stream()
        && let Some(frame) = body.frame().await
    {
        let Ok(piece) = frame.map_err(|_| Unread::Broken)?.into_data() else {
            continue;
        };
        if whole.len() + piece.len() > limit {
            return Err(Unread::TooLarge);
        }
        if whole.is_empty() {
            if body.is_end_stream() {
                return Ok(piece);
            }
            // Pages that the peer never fills are never touched, and cost nothing.
            whole.reserve(stated);
        }
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

pub(crate) fn has_type(headers: &HeaderMap, media_type: &str) -> bool {
    headers
        .get(http::header::CONTENT_TYPE)
        .is_some_and(|value| {
            let essence = value
                .as_bytes()
                .split(|&byte| byte == b';')
                .next()
                .unwrap_or_default();
            essence
                .trim_ascii()
                .eq_ignore_ascii_case(media_type.as_bytes())
        })
}
