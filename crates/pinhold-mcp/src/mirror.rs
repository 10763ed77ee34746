//! The HTTP headers that repeat parts of a 2026-07-28 request (Streamable HTTP, "Request Metadata").
//!
//! Decisions are made on the body. A client's headers are only checked against it, and those that
//! go to a server are built afresh.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderMap, HeaderName, HeaderValue};
use pinhold_json::{Kind, Raw};

use crate::{Message, RpcError, code};

pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// The member of `params` that `Mcp-Name` repeats.
pub(crate) fn name_key(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// Checks `Mcp-Method` and `Mcp-Name`, which only 2026-07-28 requires.
pub(crate) fn check(
    headers: &HeaderMap,
    request: &Message,
    required: bool,
) -> Result<(), RpcError> {
    let method = request.method();
    let agrees = |header: &HeaderName, body: &str| match sole(headers, header)? {
        Some(text) if text == body => Ok(()),
        None if !required => Ok(()),
        _ => Err(mismatch(header)),
    };
    agrees(&METHOD, &method)?;
    if !required && !headers.contains_key(NAME) {
        return Ok(());
    }
    let name = name_key(&method).and_then(|key| request.text(key));
    name.map_or(Ok(()), |name| agrees(&NAME, &name))
}

/// The arguments of one tool that `x-mcp-header` sends as `Mcp-Param-*` headers too.
#[derive(Debug, Default)]
pub struct Params(Vec<(HeaderName, Vec<String>)>);

impl Params {
    pub fn of(input_schema: &pinhold_json::Value) -> Params {
        let mut params = Params::default();
        params.collect(input_schema, &mut Vec::new());
        params
    }

    fn collect(&mut self, schema: &pinhold_json::Value, path: &mut Vec<String>) {
        let properties = schema.get("properties").and_then(|value| value.as_object());
        for (name, property) in properties.into_iter().flat_map(|object| object.iter()) {
            path.push(name.to_string());
            let header = property
                .get("x-mcp-header")
                .and_then(|value| value.as_str());
            if let Some(Ok(header)) = header.map(|name| format!("mcp-param-{name}").parse()) {
                self.0.push((header, path.clone()));
            }
            self.collect(property, path);
            path.pop();
        }
    }

    pub fn check(&self, headers: &HeaderMap, arguments: Option<Raw>) -> Result<(), RpcError> {
        for (header, value) in self.values(arguments) {
            let agrees = match (sole(headers, header)?, value) {
                (Some(sent), Some(value)) if value.kind() == Kind::Number => {
                    sent.parse().ok() == value.as_f64()
                }
                (sent, value) => sent == value.and_then(text),
            };
            if !agrees {
                return Err(mismatch(header));
            }
        }
        Ok(())
    }

    pub fn headers(&self, arguments: Option<Raw>) -> Vec<(HeaderName, HeaderValue)> {
        self.values(arguments)
            .filter_map(|(header, value)| Some((header.clone(), encode(&text(value?)?))))
            .collect()
    }

    fn values<'a>(
        &self,
        arguments: Option<Raw<'a>>,
    ) -> impl Iterator<Item = (&HeaderName, Option<Raw<'a>>)> {
        self.0.iter().map(move |(header, path)| {
            (
                header,
                path.iter().fold(arguments, |value, key| value?.get(key)),
            )
        })
    }
}

fn text(value: Raw<'_>) -> Option<Cow<'_, str>> {
    match value.kind() {
        Kind::String => value.as_str(),
        Kind::Number | Kind::Bool => Some(String::from_utf8_lossy(value.bytes())),
        _ => None,
    }
}

pub(crate) fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && encoded_part(text).is_none();
    let text = match plain {
        true => Cow::Borrowed(text),
        false => Cow::Owned(format!("=?base64?{}?=", STANDARD.encode(text))),
    };
    HeaderValue::from_str(&text).expect("both forms are printable ASCII")
}

fn encoded_part(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// The decoded value of a header that may stand at most once.
fn sole<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Result<Option<Cow<'a, str>>, RpcError> {
    let mut values = headers.get_all(name).iter();
    let Some(value) = values.next() else {
        return Ok(None);
    };
    let text = value.to_str().ok().filter(|_| values.next().is_none());
    let decoded = text.and_then(|text| match encoded_part(text) {
        None => Some(Cow::Borrowed(text)),
        Some(part) => String::from_utf8(STANDARD.decode(part).ok()?)
            .ok()
            .map(Cow::Owned),
    });
    decoded.map(Some).ok_or_else(|| mismatch(name))
}

pub(crate) fn mismatch(header: &HeaderName) -> RpcError {
    let message = format!("the `{header}` header is missing, or differs from the request's body");
    RpcError::new(code::HEADER_MISMATCH, message)
}

#[cfg(test)]
mod tests {
    use pinhold_json::{Doc, Value};

    use super::*;

    #[test]
    fn any_text_survives_a_header() {
        for text in [
            "plain",
            " padded ",
            "a\r\nHost: b",
            "世界",
            "=?base64?literal?=",
        ] {
            let headers = HeaderMap::from_iter([(NAME, encode(text))]);
            assert_eq!(sole(&headers, &NAME).unwrap().unwrap(), text);
        }
    }

    #[test]
    fn a_nested_parameter_must_agree_with_its_header() {
        let schema = br#"{"properties":{"at":{"properties":{"zone":{"x-mcp-header":"Zone"}}}}}"#;
        let params = Params::of(&Value::parse(schema).unwrap());
        let doc = |text: &'static str| Doc::parse(text.into(), 8).unwrap();
        let (sent, other) = (doc(r#"{"at":{"zone":42}}"#), doc(r#"{"at":{"zone":43}}"#));
        let headers = HeaderMap::from_iter(params.headers(Some(sent.root())));
        assert_eq!(headers["mcp-param-zone"], "42");
        assert!(params.check(&headers, Some(sent.root())).is_ok());
        assert!(params.check(&headers, Some(other.root())).is_err());
        assert!(params.check(&headers, None).is_err());
        assert!(params.check(&HeaderMap::new(), Some(sent.root())).is_err());
    }
}
