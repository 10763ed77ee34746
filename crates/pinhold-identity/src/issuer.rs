//! The OAuth or OpenID issuer of callers' tokens, and its keys as last fetched.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use pinhold_system::http;
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::Rejection;
use crate::jwt::{Claims, Keys};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Strangers' tokens cause no more fetches than one in this time.
const PAUSE: Duration = Duration::from_secs(5);
const REFRESH_AFTER: Duration = Duration::from_mins(5);
/// How long the keys outlast an issuer that has gone away.
const GIVE_UP_AFTER: Duration = Duration::from_hours(1);

pub(crate) struct Issuer {
    pub url: String,
    fetched: RwLock<Option<Arc<Fetched>>>,
    last_try: tokio::sync::Mutex<Option<Instant>>,
}

struct Fetched {
    /// The issuer's own spelling of its address, which its tokens repeat.
    name: String,
    keys: Keys,
    at: Instant,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    jwks_uri: Url,
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

impl Issuer {
    pub fn new(url: String) -> Self {
        Self {
            url,
            fetched: RwLock::default(),
            last_try: tokio::sync::Mutex::default(),
        }
    }

    /// A token that the keys at hand verify never waits for the issuer.
    pub async fn verify(
        self: &Arc<Self>,
        token: &str,
        audiences: &[&str],
    ) -> Result<Claims, Rejection> {
        let attempt = || {
            let fetched = self.fetched.read().clone();
            let fetched = fetched.filter(|it| it.at.elapsed() < GIVE_UP_AFTER);
            let fetched = fetched.ok_or(Rejection::IssuerDown)?;
            let claims = fetched.keys.verify(token, Some(&fetched.name), audiences)?;
            Ok((claims, fetched.at.elapsed()))
        };
        let (claims, age) = match attempt() {
            Err(Rejection::Untrusted | Rejection::IssuerDown) => {
                self.refresh().await;
                attempt()?
            }
            outcome => outcome?,
        };
        if age > REFRESH_AFTER && self.last_try.try_lock().is_ok() {
            let issuer = self.clone();
            tokio::spawn(async move { issuer.refresh().await });
        }
        Ok(claims)
    }

    async fn refresh(&self) {
        let mut last_try = self.last_try.lock().await;
        if last_try.is_none_or(|at| at.elapsed() >= PAUSE) {
            // Set first too, since a caller that leaves takes its fetch with it.
            *last_try = Some(Instant::now());
            match self.discover().await {
                Ok(fetched) => *self.fetched.write() = Some(Arc::new(fetched)),
                Err(cause) => crate::warn(format_args!("`serve.oauth.issuer` failed: {cause}")),
            }
            *last_try = Some(Instant::now());
        }
    }

    async fn discover(&self) -> Result<Fetched, String> {
        let client = http::client(None).map_err(|it| it.to_string())?;
        let client = (client.timeout(TIMEOUT).build()).map_err(|it| it.to_string())?;
        let base = self.url.trim_end_matches('/');
        let at = |address: String| fetch::<Discovery>("discovery document", client.get(address));
        let found = match at(format!("{base}/.well-known/openid-configuration")).await {
            Ok(found) => found,
            Err(cause) => {
                let url = Url::parse(base).map_err(|it| it.to_string())?;
                let address = well_known(&url, "oauth-authorization-server");
                at(address.into()).await.map_err(|_| cause)?
            }
        };
        if found.issuer.trim_end_matches('/') != base {
            return Err(format!("it calls itself `{:.200}`", found.issuer));
        }
        let set: KeySet = fetch("keys", client.get(found.jwks_uri)).await?;
        Ok(Fetched {
            name: found.issuer,
            keys: Keys::new(set.keys),
            at: Instant::now(),
        })
    }
}

/// RFC 8414 and RFC 9728 put the well-known name between the host and the path.
pub(crate) fn well_known(url: &Url, name: &str) -> Url {
    let mut found = url.clone();
    let path = url.path().trim_end_matches('/');
    found.set_path(&format!("/.well-known/{name}{path}"));
    found
}

pub(crate) fn is_private_enough(url: &Url) -> bool {
    url.scheme() == "https" || http::is_local(url)
}

/// Gets one of an issuer's JSON documents, over HTTPS or loopback.
pub async fn fetch<T: DeserializeOwned>(what: &str, request: RequestBuilder) -> Result<T, String> {
    let fail = |cause: &dyn Display| format!("its {what} could not be fetched ({cause})");
    let broken = |error| fail(&http::cause(error));
    let (client, request) = request.build_split();
    let request = request.map_err(broken)?;
    if !is_private_enough(request.url()) {
        return Err(fail(&"the address is not HTTPS"));
    }
    let mut reply = client.execute(request).await.map_err(broken)?;
    let body = http::body(&mut reply, 1 << 20)
        .await
        .map_err(|it| fail(&it))?;
    if !reply.status().is_success() {
        let said: Value = serde_json::from_slice(&body).unwrap_or_default();
        let code = said["error"].as_str().unwrap_or_default();
        return Err(fail(&format!("{} {code}", reply.status()).trim_end()));
    }
    // serde's own message could quote a token.
    serde_json::from_slice(&body).map_err(|_| fail(&"the reply is not of the expected form"))
}
