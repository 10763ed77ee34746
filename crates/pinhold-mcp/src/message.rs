//! One JSON-RPC message that passed the strict check.

use std::borrow::Cow;

use bytes::Bytes;
use pinhold_json::{Cause, Doc, Kind, Raw, Span};

use crate::{Limits, Payload};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Request,
    Notification,
    Result,
    Error,
}

#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("the message is not strict JSON: {0}")]
    Json(pinhold_json::Error),
    #[error("the message nests deeper than the limit of {0} levels (`limits.nesting`)")]
    TooDeep(usize),
    #[error("the message is larger than the limit of {0} bytes (`limits.message`)")]
    TooLarge(usize),
    #[error("batches are not supported: send each message on its own")]
    Batch,
    #[error("the message is not JSON-RPC 2.0: {0}")]
    Envelope(&'static str),
}

pub struct Message {
    doc: Doc,
    shape: Shape,
    id: Option<Span>,
    method: Option<Span>,
    body: Option<Span>,
}

impl Message {
    pub fn parse(bytes: Bytes, limits: Limits) -> Result<Message, Invalid> {
        if bytes.len() > limits.message {
            return Err(Invalid::TooLarge(limits.message));
        }
        let doc = Doc::parse(bytes, limits.nesting).map_err(|error| match error.cause() {
            Cause::TooDeep { .. } => Invalid::TooDeep(limits.nesting),
            _ => Invalid::Json(error),
        })?;
        if doc.root().kind() == Kind::Array {
            return Err(Invalid::Batch);
        }
        let [
            mut version,
            mut id,
            mut method,
            mut params,
            mut result,
            mut error,
        ] = [None; 6];
        for (key, value) in doc.root().members() {
            let slot = match key.as_str().as_deref() {
                Some("jsonrpc") => &mut version,
                Some("id") => &mut id,
                Some("method") => &mut method,
                Some("params") => &mut params,
                Some("result") => &mut result,
                Some("error") => &mut error,
                _ => continue,
            };
            // Some encoders write every field that they have, the absent ones as null.
            *slot = Some(value).filter(|value| value.kind() != Kind::Null);
        }

        let is = |value: Option<Raw>, kind| value.is_none_or(|value| value.kind() == kind);
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Invalid::Envelope(rule));
        require(
            version.is_some_and(|v| v.is_str("2.0")),
            "`jsonrpc` must be \"2.0\"",
        )?;
        require(
            is(id, Kind::String) || is(id, Kind::Number),
            "`id` must be a string or a number",
        )?;
        require(is(method, Kind::String), "`method` must be a string")?;
        let (shape, body) = match (method, result, error) {
            (Some(_), None, None) if id.is_some() => (Shape::Request, params),
            (Some(_), None, None) => (Shape::Notification, params),
            (None, Some(_), None) => (Shape::Result, result),
            (None, None, Some(_)) => (Shape::Error, error),
            _ => {
                return Err(Invalid::Envelope(
                    "it needs one of `method`, `result` and `error`",
                ));
            }
        };
        require(
            is(body, Kind::Object),
            "`params`, `result` and `error` must be objects",
        )?;

        let [id, method, body] = [id, method, body].map(|raw| raw.map(|raw| doc.span(raw)));
        Ok(Message {
            doc,
            shape,
            id,
            method,
            body,
        })
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn is_reply(&self) -> bool {
        matches!(self.shape, Shape::Result | Shape::Error)
    }

    pub fn doc(&self) -> &Doc {
        &self.doc
    }

    pub fn id(&self) -> Option<Raw<'_>> {
        self.id.map(|span| self.doc.at(span))
    }

    /// Empty for a reply.
    pub fn method(&self) -> Cow<'_, str> {
        let method = self.method.and_then(|span| self.doc.at(span).as_str());
        method.unwrap_or_default()
    }

    /// The `params`, `result` or `error`, whichever it has.
    pub fn body(&self) -> Option<Raw<'_>> {
        self.body.map(|span| self.doc.at(span))
    }

    /// A member of the body.
    pub fn get(&self, key: &str) -> Option<Raw<'_>> {
        self.body()?.get(key)
    }

    /// A member of the body that is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.as_str()
    }

    /// A member of the body's `_meta`.
    pub fn meta(&self, key: &str) -> Option<Raw<'_>> {
        self.get("_meta")?.get(key)
    }

    pub fn error_code(&self) -> Option<i64> {
        (self.shape == Shape::Error).then(|| self.get("code")?.as_i64())?
    }

    /// The body with some members replaced, removed or added.
    pub fn edited(&self, edits: &[crate::Edit]) -> Payload {
        Payload::edited(&self.doc, self.body(), edits)
    }
}

/// Reads back an id or a progress token that we minted. Some peers return numbers as strings.
pub(crate) fn minted(value: Raw) -> Option<u64> {
    let digits = std::str::from_utf8(value.bytes()).ok()?.trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &'static str) -> Result<Message, Invalid> {
        Message::parse(
            text.into(),
            Limits {
                message: 200,
                nesting: 8,
            },
        )
    }

    #[test]
    fn tells_the_four_shapes_apart() {
        for (text, shape) in [
            (r#"{"jsonrpc":"2.0","id":"a","method":"m"}"#, Shape::Request),
            (
                r#"{"jsonrpc":"2.0","method":"m","params":null}"#,
                Shape::Notification,
            ),
            (
                r#"{"jsonrpc":"2.0","id":1,"result":{},"error":null}"#,
                Shape::Result,
            ),
            (
                r#"{"jsonrpc":"2.0","id":null,"error":{"code":1}}"#,
                Shape::Error,
            ),
        ] {
            assert_eq!(parse(text).unwrap().shape(), shape, "{text}");
        }
    }

    #[test]
    fn reads_escaped_keys_as_a_peer_would() {
        let message = parse(r#"{"jsonrpc":"2.0","id":1,"m\u0065thod":"tools\/call"}"#).unwrap();
        assert_eq!(message.method(), "tools/call");
    }

    #[test]
    fn refuses_what_could_be_read_two_ways() {
        for text in [
            r#"{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}"#,
            r#"{"jsonrpc":"2.0","id":1,"method":"a","result":{}}"#,
            r#"{"jsonrpc":"2.0","id":1,"result":{},"error":{}}"#,
            r#"{"jsonrpc":"2.0","id":1,"method":"a","params":["x"]}"#,
            r#"{"jsonrpc":"2.0","id":{},"method":"a"}"#,
            r#"[{"jsonrpc":"2.0","id":1,"method":"a"}]"#,
            r#"{"id":1,"method":"a"}"#,
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
