//! A request, read once into the few things that handlers use.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, AsHeaderName, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use percent_encoding::percent_decode_str;
use pinhold_json::Value;
use url::form_urlencoded;

use crate::problem::Problem;

/// A page's data is at its own path under this one.
pub const API: &str = "/api/v1";

const MAX_BODY: usize = 16 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// How a request is answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Html,
    Json,
}

pub struct Request {
    pub method: Method,
    pub format: Format,
    /// The path and query as they were sent.
    pub target: String,
    /// The decoded segments of the path, after any [`API`].
    pub segments: Vec<String>,
    /// The query's parameters and the body's. An empty one is absent, as forms send those.
    params: BTreeMap<String, String>,
    headers: HeaderMap,
}

impl Request {
    pub fn new(head: http::request::Parts) -> Self {
        let in_api = head.uri.path().strip_prefix(API);
        let in_api = in_api.filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let segments = in_api.unwrap_or(head.uri.path()).split('/');
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        let query = head.uri.query().unwrap_or_default();
        Self {
            format: in_api.map_or(Format::Html, |_| Format::Json),
            target: head
                .uri
                .path_and_query()
                .map_or("/", |it| it.as_str())
                .into(),
            segments: segments.filter(|it| !it.is_empty()).map(decode).collect(),
            params: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            method: head.method,
            headers: head.headers,
        }
    }

    /// Adds the parameters of a form, or of a flat JSON object. The query's win.
    pub async fn read_body(&mut self, body: Incoming) -> Result<(), Problem> {
        let reading = Limited::new(body, MAX_BODY).collect();
        let Ok(Ok(body)) = tokio::time::timeout(BODY_TIMEOUT, reading).await else {
            let message = "The request's body must arrive within 10 s and be under 16 KiB.";
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        };
        let body = body.to_bytes();
        let media_type = self.header(CONTENT_TYPE).unwrap_or_default();
        // `curl -d` calls JSON a form.
        let is_json = media_type.starts_with("application/json") || body.starts_with(b"{");
        let pairs = if is_json && !body.is_empty() {
            flat_object(&body)?
        } else {
            form_urlencoded::parse(&body).into_owned().collect()
        };
        for (name, value) in pairs {
            self.params.entry(name).or_insert(value);
        }
        Ok(())
    }

    /// Approval links have one address for people and programs, so there `Accept` decides.
    pub fn wants_json(&self) -> bool {
        let accept = self.header(ACCEPT).unwrap_or_default();
        self.format == Format::Json || accept.starts_with("application/json")
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        let value = self.params.get(name).map(String::as_str);
        value.filter(|value| !value.is_empty())
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.param(name) == Some(value)
    }

    pub fn required(&self, name: &str) -> Result<&str, Problem> {
        self.param(name)
            .ok_or_else(|| Problem::invalid(format!("The parameter `{name}` is missing.")))
    }

    pub fn parsed<T>(&self, name: &str) -> Result<Option<T>, Problem>
    where
        T: FromStr<Err: std::fmt::Display>,
    {
        let parsed = self.param(name).map(|text| text.trim().parse());
        parsed
            .transpose()
            .map_err(|cause| Problem::invalid(format!("The parameter `{name}`: {cause}.")))
    }

    /// The link to `path` with this request's `kept` parameters and then `more`.
    pub fn link(&self, path: &str, kept: &[&str], more: &[(&str, &str)]) -> String {
        let kept = kept
            .iter()
            .filter_map(|name| Some((*name, self.param(name)?)));
        link(path, kept.chain(more.iter().copied()))
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.contains_key(name)
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        // Other programs' cookies for this host arrive too, and need not be ASCII.
        let lines = self.headers.get_all(COOKIE).iter();
        lines
            .flat_map(|line| line.as_bytes().split(|byte| *byte == b';'))
            .filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
            .find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.header(AUTHORIZATION)?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }
}

fn flat_object(body: &[u8]) -> Result<Vec<(String, String)>, Problem> {
    let value = Value::parse(body)
        .map_err(|error| Problem::invalid(format!("The body is not valid JSON: {error}.")))?;
    let members = value
        .as_object()
        .ok_or_else(|| Problem::invalid("The body must be a JSON object."))?;
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let present = members.iter().filter(|(_, value)| !value.is_null());
    Ok(present
        .map(|(name, value)| (name.clone(), text(value)))
        .collect())
}

/// `path` with a query, each part of which is escaped.
pub fn link<'a>(path: &str, params: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    match query.extend_pairs(params).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

/// `target` if it can only lead to a page of this console.
pub fn local_target(target: Option<&str>) -> Option<&str> {
    target.filter(|target| {
        let plain = |byte: u8| byte.is_ascii_graphic() && byte != b'\\';
        target.starts_with('/') && !target.starts_with("//") && target.bytes().all(plain)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_targets_are_followed() {
        assert_eq!(local_target(Some("/drift?page=2")), Some("/drift?page=2"));
        for foreign in ["//a.test", "/\\a.test", "/\t/a.test", "https://a.test", ""] {
            assert_eq!(local_target(Some(foreign)), None, "{foreign}");
        }
    }

    #[test]
    fn a_foreign_cookie_does_not_hide_ours() {
        let line = http::HeaderValue::from_bytes(b"theirs=\xff\xfe; ours=1").unwrap();
        let (head, ()) = http::Request::get("/")
            .header(COOKIE, line)
            .body(())
            .unwrap()
            .into_parts();
        assert_eq!(Request::new(head).cookie("ours"), Some("1"));
    }
}
