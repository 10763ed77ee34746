//! The HTTP client for everything that pinhold sends, other than MCP itself.

use std::path::Path;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{ClientBuilder, NoProxy, Proxy, Response, Url};

use crate::{Error, is_loopback, tls};

/// A client that follows no redirect, repeats no request, and trusts what [`tls::client_config`]
/// does. The caller sets time-outs.
///
/// It honours `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`.
pub fn client(ca: Option<&Path>) -> Result<ClientBuilder, Error> {
    Ok(proxies()
        .fold(reqwest::Client::builder().no_proxy(), ClientBuilder::proxy)
        .tls_backend_preconfigured(tls::client_config(ca)?)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("pinhold/", env!("CARGO_PKG_VERSION"))))
}

/// Plain HTTP is allowed on loopback because it stays on this machine, so that never takes a proxy.
fn proxies() -> impl Iterator<Item = Proxy> {
    let variable = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()]
            .into_iter()
            .flat_map(std::env::var);
        values.find(|value| !value.is_empty())
    };
    let excepted = variable("NO_PROXY").unwrap_or_default();
    let all_direct = excepted.split(',').any(|entry| entry.trim() == "*");
    let direct = NoProxy::from_string(&format!("localhost,127.0.0.0/8,::1,{excepted}"));
    let given = [
        variable("HTTPS_PROXY").map(Proxy::https),
        variable("HTTP_PROXY").map(Proxy::http),
        variable("ALL_PROXY").map(Proxy::all),
    ];
    let usable = given
        .into_iter()
        .flatten()
        .flatten()
        .filter(move |_| !all_direct);
    usable.map(move |proxy| proxy.no_proxy(direct.clone()))
}

/// Whether the address is on this machine.
pub fn is_local(url: &Url) -> bool {
    url.host_str().is_some_and(is_loopback)
}

/// Configured headers, all taken for secrets. The error is the name of one that HTTP forbids.
pub fn headers(pairs: impl IntoIterator<Item = (String, String)>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let (Ok(key), Ok(mut value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value))
        else {
            return Err(name);
        };
        value.set_sensitive(true);
        headers.append(key, value);
    }
    Ok(headers)
}

/// The whole body. The error says why not, as [`cause`] does.
pub async fn body(response: &mut Response, most_bytes: usize) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        if body.len() + chunk.len() > most_bytes {
            return Err(match most_bytes >> 20 {
                0 => format!("the reply is over {} KiB", most_bytes >> 10),
                mib => format!("the reply is over {mib} MiB"),
            });
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// What is at the root of a failure. It leaves out the address, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    let root = std::iter::successors(Some(error), |it| it.source()).last();
    root.unwrap_or(error).to_string()
}
