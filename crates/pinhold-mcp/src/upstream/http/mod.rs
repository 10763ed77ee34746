//! The HTTP transports towards servers. Requests go to the configured origin and nowhere else.

mod dial;
mod old_sse;
mod pool;
mod streamable;

use std::sync::Arc;

use http::header::{AUTHORIZATION, HOST, LOCATION, USER_AGENT, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use parking_lot::RwLock;
use url::Url;

pub(super) use old_sse::{Poster, old_sse};
use pool::{Pool, Response};
pub(super) use streamable::{Streamable, streamable};

use super::{Authorizer, Fault, Remote};
use crate::Payload;

const MOST_REDIRECTS: usize = 3;

/// One server's origin, with the headers that every request to it carries.
struct Origin {
    url: Url,
    headers: HeaderMap,
    authorizer: Option<Arc<dyn Authorizer>>,
    pool: Arc<Pool>,
}

impl Origin {
    fn new(remote: Remote) -> Result<Origin, Fault> {
        let Remote {
            url,
            mut headers,
            tls,
            authorizer,
        } = remote;
        let pool = Arc::new(Pool::new(dial::Dialer::new(&url, tls)?));
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        headers
            .entry(HOST)
            .or_insert(HeaderValue::try_from(host).map_err(|_| bad_url())?);
        let agent = concat!("pinhold/", env!("CARGO_PKG_VERSION"));
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(agent));
        headers.extend(dial::credentials(&url).map(|basic| (AUTHORIZATION, basic)));
        headers.extend(pool.dialer.proxy_header());
        Ok(Origin {
            url,
            headers,
            authorizer,
            pool,
        })
    }

    /// The request target for a reference that the server gave us, if it stays on this origin.
    fn resolve(&self, reference: &[u8]) -> Result<Uri, Fault> {
        let url = std::str::from_utf8(reference)
            .ok()
            .and_then(|text| self.url.join(text).ok());
        let url = url
            .filter(|url| url.origin() == self.url.origin())
            .ok_or_else(|| {
                let advice = "it points to another origin; if you trust that one, give it as `url`";
                Fault::Unreachable(advice.into())
            })?;
        self.pool.dialer.target(&url).ok_or_else(bad_url)
    }

    /// Sends one request. It is repeated only after a 401 or a redirect, on which no server acts.
    async fn fetch(
        &self,
        method: Method,
        target: &RwLock<Uri>,
        body: Payload,
        add_headers: impl Fn(&mut HeaderMap),
    ) -> Result<Response, Fault> {
        let (mut redirects, mut refreshed) = (0, false);
        loop {
            let mut request = http::Request::new(body.clone().into());
            *request.method_mut() = method.clone();
            *request.uri_mut() = target.read().clone();
            let headers = request.headers_mut();
            headers.reserve(self.headers.len() + 8);
            for (name, value) in &self.headers {
                headers.append(name, value.clone());
            }
            add_headers(headers);
            let token = match &self.authorizer {
                Some(authorizer) => authorizer.header().await?,
                None => None,
            };
            headers.extend(token.clone().map(|token| (AUTHORIZATION, token)));

            let response = self.pool.send(request).await?;
            let header = |name| response.head.headers.get(name);
            let challenge = || header(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok());
            // A 403 with a challenge asks for more scopes.
            let status = match response.head.status {
                StatusCode::FORBIDDEN if challenge().is_some() => StatusCode::UNAUTHORIZED,
                status => status,
            };
            match (status, &self.authorizer) {
                (StatusCode::UNAUTHORIZED, Some(authorizer)) if !refreshed => {
                    authorizer.refused(token.as_ref(), challenge()).await?;
                    refreshed = true;
                }
                (StatusCode::UNAUTHORIZED, Some(authorizer)) => {
                    return Err(authorizer.needs_login());
                }
                (StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT, _)
                    if redirects < MOST_REDIRECTS =>
                {
                    let location = header(LOCATION).ok_or(Fault::Status(response.head.status))?;
                    *target.write() = self.resolve(location.as_bytes())?;
                    redirects += 1;
                }
                _ => return Ok(response),
            }
        }
    }
}

fn bad_url() -> Fault {
    Fault::Unreachable("its `url` is not a usable http or https address".into())
}
