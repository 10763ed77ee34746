//! Supplies a remote server with the token from `pinhold login`.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use pinhold_config::Config;
use pinhold_mcp::upstream::{Authorizer, Fault};
use pinhold_oauth::{Account, Error, TokenSource};

struct Login(TokenSource);

pub fn authorizer(config: &Config, server: &str) -> Result<Arc<dyn Authorizer>, Error> {
    Ok(Arc::new(Login(TokenSource::new(Account::of(
        config, server,
    )?))))
}

fn fault(error: Error) -> Fault {
    if error.needs_login() {
        return Fault::NeedsLogin(error.to_string());
    }
    // The error may quote the authorization server, so a model must not read it.
    Fault::NoToken {
        last_words: error.to_string(),
    }
}

impl Authorizer for Login {
    fn header(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Fault>> {
        let bearer = self.0.bearer();
        bearer
            .map(|bearer| Ok(bearer.map_err(fault)?.map(|it| it.header().clone())))
            .boxed()
    }

    fn refused<'a>(
        &'a self,
        sent: Option<&'a HeaderValue>,
        challenge: Option<&'a str>,
    ) -> BoxFuture<'a, Result<(), Fault>> {
        async move {
            let current = self.0.bearer().await.map_err(fault)?;
            if current.as_ref().map(|bearer| bearer.header()) == sent {
                self.0
                    .refused(current.as_ref(), challenge)
                    .await
                    .map_err(fault)?;
            }
            Ok(())
        }
        .boxed()
    }

    fn needs_login(&self) -> Fault {
        fault(self.0.needs_login())
    }
}
