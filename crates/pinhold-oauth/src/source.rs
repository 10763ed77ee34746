//! Supplies a gateway with one server's token.
//!
//! A refresh token may work only once. So a renewal happens under a lock that all processes
//! share, first looks whether another has already done it, is saved before it is used, and runs
//! to its end even if the call that started it is cancelled.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::RwLock;
use reqwest::header::HeaderValue;

use crate::challenge::Challenge;
use crate::error::shown;
use crate::stored::{Slot, Stored, Tokens, has_passed};
use crate::{Account, Error, grant};

/// How long a token that still works is used before a failed renewal is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const MAX_LACKING_SCOPES: usize = 64;

/// The value of an `Authorization` header. Its `Debug` form hides it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bearer(HeaderValue);

impl Bearer {
    /// Send it only to the server's own origin.
    pub fn header(&self) -> &HeaderValue {
        &self.0
    }

    fn of(tokens: &Tokens) -> Option<Self> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", tokens.access)).ok()?;
        header.set_sensitive(true);
        Some(Self(header))
    }
}

/// One server's tokens. Clones share them.
#[derive(Clone)]
pub struct TokenSource(Arc<Shared>);

struct Shared {
    account: Account,
    /// `None` until the store has been read.
    cached: RwLock<Option<Cached>>,
    /// Held during a renewal. It keeps when the last one failed, and why.
    renewing: tokio::sync::Mutex<Option<(Instant, String)>>,
}

#[derive(Clone, Default)]
struct Cached {
    bearer: Option<Bearer>,
    renew: Option<SystemTime>,
}

impl TokenSource {
    /// Touches neither disk nor network.
    pub fn new(account: Account) -> Self {
        Self(Arc::new(Shared {
            cached: RwLock::new(account.has_own_header().then(Cached::default)),
            renewing: tokio::sync::Mutex::default(),
            account,
        }))
    }

    /// The token for the next request, renewed if it is about to expire. `None` means that
    /// there is no login: ask without one, since most servers need none.
    pub async fn bearer(&self) -> Result<Option<Bearer>, Error> {
        match self.0.fresh(None) {
            Some(bearer) => Ok(bearer),
            None => self.renew(None).await,
        }
    }

    /// Call this on HTTP 401, or on a 403 with `WWW-Authenticate`, with the token that was
    /// `sent`. Repeat the request once with the result, and if that is refused too, report
    /// [`Self::needs_login`]. A login made meanwhile by `pinhold login` is taken up here.
    pub async fn refused(
        &self,
        sent: Option<&Bearer>,
        challenge: Option<&str>,
    ) -> Result<Bearer, Error> {
        if self.0.account.has_own_header() {
            return Err(self.needs_login());
        }
        let refusal = Refusal {
            sent: sent.cloned(),
            challenge: Challenge::parse(challenge.unwrap_or_default()),
        };
        let bearer = self.renew(Some(refusal)).await?;
        bearer.ok_or_else(|| self.needs_login())
    }

    /// The error that tells the user what to do about a server that refuses us.
    pub fn needs_login(&self) -> Error {
        let account = &self.0.account;
        match account.has_own_header() {
            true => Error::HeaderRefused {
                server: account.server.clone(),
            },
            false => account.needs_login(),
        }
    }

    async fn renew(&self, refusal: Option<Refusal>) -> Result<Option<Bearer>, Error> {
        let (shared, asked) = (self.0.clone(), Instant::now());
        let renewal = tokio::spawn(async move {
            let mut failure = shared.renewing.lock().await;
            if let Some(bearer) = shared.fresh(refusal.as_ref()) {
                return Ok(bearer);
            }
            // Calls that waited behind a failed renewal share its fate, and do not each retry.
            if let Some((_, cause)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
                return Err(Error::Protocol(cause.clone()));
            }
            let cached = shared.renew(refusal.as_ref()).await.inspect_err(|error| {
                *failure = (!error.needs_login()).then(|| (Instant::now(), error.to_string()));
            })?;
            *shared.cached.write() = Some(cached.clone());
            Ok(cached.bearer)
        });
        renewal
            .await
            .map_err(|error| Error::Local(error.to_string()))?
    }
}

struct Refusal {
    sent: Option<Bearer>,
    challenge: Challenge,
}

impl Cached {
    fn of(tokens: Option<&Tokens>) -> Self {
        Self {
            bearer: tokens.and_then(Bearer::of),
            renew: tokens.and_then(|tokens| tokens.renew),
        }
    }

    fn is_good(&self, refusal: Option<&Refusal>) -> bool {
        let is_new = |refusal: &Refusal| self.bearer.is_some() && self.bearer != refusal.sent;
        !has_passed(self.renew) && refusal.is_none_or(is_new)
    }
}

impl Shared {
    fn fresh(&self, refusal: Option<&Refusal>) -> Option<Option<Bearer>> {
        let cached = self.cached.read();
        let good = cached.as_ref().filter(|cached| cached.is_good(refusal));
        good.map(|cached| cached.bearer.clone())
    }

    async fn renew(&self, refusal: Option<&Refusal>) -> Result<Cached, Error> {
        let (account, slot) = (&self.account, Slot::of(&self.account));
        let settled = |login: Option<&Stored>| {
            let tokens = login.and_then(|login| login.tokens.as_ref());
            let cached = Cached::of(tokens);
            match tokens {
                Some(_) => cached.is_good(refusal).then_some(cached),
                None => (!account.is_machine()).then_some(cached),
            }
        };
        // Writes are atomic, so the usual case needs no lock and leaves no file.
        if let Some(cached) = settled(slot.load().await?.as_ref()) {
            return Ok(cached);
        }
        let _lock = slot.lock().await?;
        let before = slot.load().await?;
        if let Some(cached) = settled(before.as_ref()) {
            return Ok(cached);
        }
        if let Some(refusal) = refusal.filter(|refusal| refusal.challenge.insufficient_scope) {
            // No person would see a machine's scopes grow, so only its settings can add one.
            if account.is_machine() {
                return Err(Error::Protocol(format!(
                    "the server asks for more scopes ({}); if it may have them, list all that it \
                     needs in `oauth.scopes`",
                    shown(&refusal.challenge.scopes.join(" "))
                )));
            }
            if let Some(mut login) = before {
                login.lacking.clone_from(&refusal.challenge.scopes);
                login.lacking.truncate(MAX_LACKING_SCOPES);
                slot.save(&login).await?;
            }
            return Err(account.needs_login());
        }
        let renewed = match &before {
            Some(login) if !account.is_machine() => refresh(account, login.clone()).await,
            _ => grant::as_machine(account, before.as_ref()).await,
        };
        match renewed {
            Ok(login) => {
                slot.save(&login).await?;
                Ok(Cached::of(login.tokens.as_ref()))
            }
            Err(error) => match before.and_then(|login| login.tokens) {
                Some(old) if refusal.is_none() && !has_passed(old.expires) => Ok(Cached {
                    bearer: Bearer::of(&old),
                    renew: old.expires.min(Some(SystemTime::now() + RETRY_AFTER)),
                }),
                _ => Err(error),
            },
        }
    }
}

/// Returns the login with new tokens, or with none if the authorization server has ended it.
async fn refresh(account: &Account, mut login: Stored) -> Result<Stored, Error> {
    let Some(token) = login.tokens.take().and_then(|tokens| tokens.refresh) else {
        return Err(account.needs_login());
    };
    let grant = [("grant_type", "refresh_token"), ("refresh_token", &token)];
    match login.request(account, &grant).await {
        Ok(mut tokens) => {
            tokens.refresh.get_or_insert(token);
            login.tokens = Some(tokens);
            Ok(login)
        }
        Err(Error::Refused { code, .. }) if code == "invalid_grant" => Ok(login),
        Err(Error::Refused { code, .. }) if !is_passing(&code) => Err(account.needs_login()),
        Err(error) => Err(error),
    }
}

fn is_passing(code: &str) -> bool {
    matches!(
        code,
        "temporarily_unavailable" | "server_error" | "slow_down" | "too_many_requests"
    )
}
