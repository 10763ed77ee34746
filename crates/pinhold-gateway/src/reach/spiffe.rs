//! Shows a remote server our SPIFFE identity: a certificate, a JWT or both.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use pinhold_config::Config;
use pinhold_identity::{CLOCK_SKEW, Error, Identity, now};
use pinhold_mcp::upstream::{Authorizer, Fault, Remote};
use tokio::sync::Mutex;

use super::unreachable;

struct Workload {
    identity: Arc<Identity>,
    audience: Option<String>,
    /// With the time to replace it.
    token: Mutex<Option<(HeaderValue, u64)>>,
}

pub fn apply(config: &Config, name: &str, mut remote: Remote) -> Result<Remote, Error> {
    let server = config.server(name)?;
    if server.spiffe_id.is_none() && server.jwt_audience.is_none() {
        return Ok(remote);
    }
    let identity = Identity::of(config)?;
    if let Some(id) = &server.spiffe_id {
        if remote.url.scheme() != "https" {
            let setting = format!("servers.{name}.spiffe_id");
            return Err(Error::setting(setting, "needs an https `url`"));
        }
        remote.tls = pinhold_identity::tls::client(identity.clone(), id.clone())?.into();
    }
    if server.oauth.is_none() {
        remote.authorizer = Some(Arc::new(Workload {
            identity,
            audience: server.jwt_audience.clone(),
            token: Mutex::default(),
        }));
    }
    Ok(remote)
}

impl Workload {
    async fn bearer(&self, audience: &str) -> Result<HeaderValue, Fault> {
        let mut kept = self.token.lock().await;
        if let Some((header, _)) = kept.as_ref().filter(|(_, until)| now() < *until) {
            return Ok(header.clone());
        }
        let (token, expires) = self.identity.jwt(audience).await.map_err(unreachable)?;
        let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(unreachable)?;
        header.set_sensitive(true);
        *kept = Some((header.clone(), expires.saturating_sub(CLOCK_SKEW)));
        Ok(header)
    }
}

impl Authorizer for Workload {
    fn header(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Fault>> {
        // A kept token or an open connection would outlast a withdrawn identity.
        if let Err(withdrawn) = self.identity.current() {
            return std::future::ready(Err(unreachable(withdrawn))).boxed();
        }
        match &self.audience {
            Some(audience) => self.bearer(audience).map(|it| it.map(Some)).boxed(),
            None => std::future::ready(Ok(None)).boxed(),
        }
    }

    /// One more try is worth it: with a new token, or on a connection with a newer certificate.
    fn refused<'a>(
        &'a self,
        _: Option<&'a HeaderValue>,
        _: Option<&'a str>,
    ) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async {
            *self.token.lock().await = None;
            Ok(())
        })
    }

    fn needs_login(&self) -> Fault {
        match self.identity.current() {
            Ok(own) => unreachable(format!(
                "it does not accept this pinhold as {}",
                own.svid.id
            )),
            Err(withdrawn) => unreachable(withdrawn),
        }
    }
}
