//! Downloads with limits. No message holds an address, since its query may be a credential.

use std::path::Path;
use std::time::Duration;

use pinhold_core::visible;
use pinhold_system::http;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Client, RequestBuilder, Response};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const MAX_MIB: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(super) enum FetchError {
    #[error("the request for {what} was answered with HTTP {status}")]
    Status { what: &'static str, status: u16 },
    #[error("{0}")]
    Other(String),
}

pub(super) struct Web(Client);

/// An HTTPS address, or a plain one on this machine.
pub(super) fn address(text: &str) -> Result<Url, FetchError> {
    let url = Url::parse(text).ok();
    let url = url.filter(|url| url.scheme() == "https" || is_plain_loopback(url));
    url.ok_or_else(|| FetchError::Other("the source's address is not an HTTPS one".into()))
}

/// The address that a reply from `base` points to. HTTPS never leads to anything else.
pub(super) fn onward(base: &Url, link: &str) -> Result<Url, FetchError> {
    let local = |url: &Url| is_plain_loopback(base) && is_plain_loopback(url);
    let url = base.join(link).ok();
    let url = url.filter(|url| url.scheme() == "https" || local(url));
    url.ok_or_else(|| FetchError::Other("the source points to an address that is not HTTPS".into()))
}

fn is_plain_loopback(url: &Url) -> bool {
    url.scheme() == "http" && http::is_local(url)
}

impl Web {
    pub fn new(ca: Option<&Path>) -> Result<Self, FetchError> {
        let builder = http::client(ca);
        let builder = builder.map_err(|error| FetchError::Other(error.to_string()))?;
        let client = builder.timeout(TIMEOUT).build();
        client.map(Self).map_err(failed("a client"))
    }

    /// Follows a few redirects; `credentials` go only to the origin of `url`.
    pub async fn get(
        &self,
        what: &'static str,
        mut url: Url,
        mut credentials: HeaderMap,
    ) -> Result<String, FetchError> {
        for _ in 0..=MAX_REDIRECTS {
            let request = self.0.get(url.clone()).headers(credentials.clone());
            let response = request.send().await.map_err(failed(what))?;
            let location = response
                .headers()
                .get(LOCATION)
                .and_then(|it| it.to_str().ok());
            let Some(link) = location.filter(|_| response.status().is_redirection()) else {
                return text(what, response).await;
            };
            let next = onward(&url, link)?;
            if next.origin() != url.origin() {
                credentials.clear();
            }
            url = next;
        }
        Err(FetchError::Other(format!(
            "{what} is redirected more than {MAX_REDIRECTS} times"
        )))
    }

    /// Follows no redirect, since the body holds a secret.
    pub async fn post(
        &self,
        what: &'static str,
        url: Url,
        body: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<String, FetchError> {
        let response = body(self.0.post(url)).send().await;
        text(what, response.map_err(failed(what))?).await
    }
}

async fn text(what: &'static str, mut response: Response) -> Result<String, FetchError> {
    if !response.status().is_success() {
        let status = response.status().as_u16();
        return Err(FetchError::Status { what, status });
    }
    let body = http::body(&mut response, MAX_MIB << 20)
        .await
        .map_err(|cause| failure(what, &cause))?;
    let text = pinhold_system::decode_text(&body, Path::new(what));
    text.map_err(|_| FetchError::Other(format!("{what} is not UTF-8 text")))
}

fn failed(what: &'static str) -> impl FnOnce(reqwest::Error) -> FetchError {
    move |error| failure(what, &http::cause(error))
}

fn failure(what: &str, cause: &str) -> FetchError {
    FetchError::Other(format!("the request for {what} failed: {}", visible(cause)))
}
