//! A login at rest. It is read, changed and written only under [`Slot::lock`], which all of a
//! user's processes share.

use std::time::{Duration, Instant, SystemTime};

use pinhold_core::Digest;
use pinhold_system::FileLock;
use pinhold_system::keyring::{self, Place};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Account, Error};

const VERSION: u32 = 1;
/// Longer than the requests of one renewal may take.
const LOCK_WAIT: Duration = Duration::from_secs(90);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub issuer: String,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub resource: String,
    pub client: Client,
    pub scopes: Vec<String>,
    /// Scopes that the server has since asked for, to be added at the next login.
    pub lacking: Vec<String>,
    /// `None` once the authorization server has ended the login.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Client {
    pub id: String,
    /// Only a secret from dynamic registration. A configured one stays where it is.
    pub secret: Option<String>,
    /// The secret goes in the form, not in an `Authorization` header.
    pub posts_secret: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tokens {
    pub access: String,
    pub refresh: Option<String>,
    /// Somewhat before `expires`.
    pub renew: Option<SystemTime>,
    pub expires: Option<SystemTime>,
}

pub(crate) fn has_passed(time: Option<SystemTime>) -> bool {
    time.is_some_and(|time| time <= SystemTime::now())
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    login: T,
}

/// Where one server's login is kept.
#[derive(Clone)]
pub(crate) struct Slot {
    name: String,
    server: String,
}

impl Slot {
    pub(crate) fn of(account: &Account) -> Self {
        let machine = (account.is_machine()).then_some((&account.client_id, &account.scopes));
        let identity = serde_json::json!([account.server, account.remote.url, machine]);
        let digest = Digest::of(identity.to_string().as_bytes()).to_string();
        Self {
            name: format!("login-{}", &digest[digest.len() - 32..]),
            server: account.server.clone(),
        }
    }

    pub(crate) async fn lock(&self) -> Result<FileLock, Error> {
        let path = pinhold_system::data_dir()?.join("locks").join(&self.name);
        let started = Instant::now();
        while started.elapsed() < LOCK_WAIT {
            if let Some(lock) = FileLock::try_acquire(&path)? {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(Error::Local(format!(
            "another pinhold process is stuck renewing the login of `{}`",
            self.server
        )))
    }

    pub(crate) async fn load(&self) -> Result<Option<Stored>, Error> {
        let Some(text) = self.blocking(keyring::get).await? else {
            return Ok(None);
        };
        match serde_json::from_str::<Versioned<serde_json::Value>>(&text) {
            Ok(Versioned { version, .. }) if version > VERSION => Err(Error::Local(format!(
                "the login of `{}` was saved by a newer pinhold; upgrade this one",
                self.server
            ))),
            // A damaged login is no login, and the next one replaces it.
            read => Ok(read
                .and_then(|read| serde_json::from_value(read.login))
                .ok()),
        }
    }

    pub(crate) async fn save(&self, login: &Stored) -> Result<Place, Error> {
        let version = VERSION;
        let text = serde_json::to_string(&Versioned { version, login });
        let text = text.map_err(|error| Error::Local(format!("cannot save the login: {error}")))?;
        self.blocking(move |name| keyring::set(name, &text)).await
    }

    pub(crate) async fn delete(&self) -> Result<bool, Error> {
        self.blocking(keyring::delete).await
    }

    /// A keyring may wait for the user to unlock it.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&str) -> Result<T, pinhold_system::Error> + Send + 'static,
    ) -> Result<T, Error> {
        // Hundreds of servers start together, and a thread for each would cost tens of megabytes.
        static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);
        let _turn = tokio::time::timeout(std::time::Duration::from_secs(2), TURNS.acquire()).await;
        let name = self.name.clone();
        let done = tokio::task::spawn_blocking(move || work(&name)).await;
        Ok(done.map_err(|error| Error::Local(error.to_string()))??)
    }
}
