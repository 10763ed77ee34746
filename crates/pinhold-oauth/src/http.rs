//! Every request of this crate. Each goes only where [`Reach`] allows, to the very addresses
//! that were checked, and one that carries a secret follows no redirect.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use pinhold_system::http;
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::reach::{self, Reach, Route, origin};
use crate::{Account, Error};

const TIMEOUT: Duration = Duration::from_secs(30);
const LOOK_UP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REDIRECTS: usize = 3;

pub(crate) struct Http {
    reach: Reach,
    ca: Option<PathBuf>,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Reply {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok()
    }
}

impl Http {
    pub(crate) fn new(account: &Account) -> Self {
        Self {
            reach: Reach::new(&account.remote.url, account.issuer.as_ref()),
            ca: account.remote.ca.clone(),
        }
    }

    /// Checks an address that the user's browser is to open.
    pub(crate) fn check_page(&self, url: &Url) -> Result<(), Error> {
        self.reach.route(url).map(drop)
    }

    /// A public JSON document, or `None` if `url` has none.
    pub(crate) async fn document<T: DeserializeOwned>(
        &self,
        url: &Url,
    ) -> Result<Option<T>, Error> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, accept_json).await?;
            let location = response.headers().get(LOCATION);
            let next = location.and_then(|location| url.join(location.to_str().ok()?).ok());
            match next {
                Some(next) if response.status().is_redirection() => url = next,
                _ if response.status().is_success() => {
                    return Ok(read(response, &url).await?.json());
                }
                _ => break,
            }
        }
        Ok(None)
    }

    pub(crate) async fn post(
        &self,
        url: &Url,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Error> {
        let response = self.send(Method::POST, url, |request| fill(accept_json(request)));
        read(response.await?, url).await
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        url: &Url,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, Error> {
        let client = self.client(self.reach.route(url)?, url).await?;
        let request = fill(client.request(method, url.clone()));
        request.send().await.map_err(|error| network(url, error))
    }

    async fn client(&self, route: Route, url: &Url) -> Result<reqwest::Client, Error> {
        // A server's `ca` is for hosts that the user named; its issuer is often a public one.
        let ca = self.ca.as_deref().filter(|_| route != Route::IfPublic);
        let client = http::client(ca)?.timeout(TIMEOUT);
        let client = match (route, url.domain()) {
            (Route::Loopback, _) => client.no_proxy(),
            (Route::IfPublic, Some(host)) => {
                client.resolve_to_addrs(host, &public_addresses(url).await?)
            }
            _ => client,
        };
        client.build().map_err(|error| network(url, error))
    }
}

/// Behind a proxy, outside names often do not resolve. The list is then empty, which leaves
/// the proxy as the only way out.
async fn public_addresses(url: &Url) -> Result<Vec<SocketAddr>, Error> {
    let look_up = tokio::net::lookup_host((url.domain().unwrap_or_default(), 0));
    let addresses: Vec<SocketAddr> = match tokio::time::timeout(LOOK_UP_TIMEOUT, look_up).await {
        Ok(Ok(addresses)) => addresses.collect(),
        _ => Vec::new(),
    };
    match addresses
        .iter()
        .all(|address| pinhold_system::is_public(address.ip()))
    {
        true => Ok(addresses),
        false => Err(reach::private(url)),
    }
}

fn accept_json(request: RequestBuilder) -> RequestBuilder {
    request.header(ACCEPT, "application/json")
}

async fn read(mut response: Response, url: &Url) -> Result<Reply, Error> {
    let body = http::body(&mut response, 1 << 20)
        .await
        .map_err(|cause| unreached(url, &cause))?;
    Ok(Reply {
        status: response.status(),
        body,
    })
}

fn network(url: &Url, error: reqwest::Error) -> Error {
    unreached(url, &http::cause(error))
}

fn unreached(url: &Url, cause: &str) -> Error {
    Error::Network {
        origin: origin(url),
        cause: crate::error::shown(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_name_that_resolves_to_this_machine_is_not_public() {
        let http = Http {
            reach: Reach::new(&Url::parse("https://mcp.example/").unwrap(), None),
            ca: None,
        };
        let url = Url::parse("https://localhost/").unwrap();
        let found = http.client(Route::IfPublic, &url).await;
        assert!(matches!(found, Err(Error::OutOfReach { .. })));
    }
}
