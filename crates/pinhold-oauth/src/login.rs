//! Logging in and out. A new login replaces the old one only once it has succeeded.

mod callback;
mod register;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use pinhold_system::keyring::Place;
use sha2::{Digest, Sha256};
use url::Url;

use crate::discovery::{Discovered, Issuer, discover, lists};
use crate::error::shown;
use crate::http::Http;
use crate::stored::{Slot, Stored};
use crate::{Account, Error, grant};
use callback::Callback;

/// A login that waits for a person to consent in the browser.
pub struct Login {
    account: Account,
    pending: Stored,
    page: Url,
    callback: Callback,
    verifier: String,
    requires_issuer: bool,
}

/// A finished login. Its text is safe to print.
pub struct LoggedIn {
    pub issuer: String,
    pub place: Place,
    /// Whether it outlasts its first access token.
    pub renews: bool,
}

impl Login {
    /// Finds the authorization server, registers if need be, and listens for the browser.
    pub async fn begin(account: Account) -> Result<Self, Error> {
        let http = Http::new(&account);
        let mut found = discover(&http, &account).await?;
        let mut page = authorization_page(&account, &found.issuer)?;
        http.check_page(&page)?;
        let before = Slot::of(&account).load().await?;
        widen_scopes(&mut found, before.as_ref());

        let callback = Callback::listen(account.redirect_port, random_text()).await?;
        let client = match grant::configured_client(&account, &found.issuer, before.as_ref())? {
            Some(client) => client,
            None => register::client(&http, &account, &found, callback.address()).await?,
        };
        let verifier = random_text();
        let mut query = page.query_pairs_mut();
        query.extend_pairs([
            ("response_type", "code"),
            ("client_id", &client.id),
            ("redirect_uri", callback.address()),
            ("state", callback.state()),
            (
                "code_challenge",
                &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)),
            ),
            ("code_challenge_method", "S256"),
            ("resource", &found.resource),
        ]);
        if !found.scopes.is_empty() {
            query.append_pair("scope", &found.scopes.join(" "));
        }
        // OpenID Connect Core §11: without this, `offline_access` is ignored.
        if found.scopes.iter().any(|scope| scope == "offline_access") {
            query.append_pair("prompt", "consent");
        }
        drop(query);
        Ok(Self {
            requires_issuer: found.issuer.authorization_response_iss_parameter_supported
                == Some(true),
            pending: Stored::new(found, client),
            account,
            page,
            callback,
            verifier,
        })
    }

    /// The address for the person to open.
    pub fn page(&self) -> &Url {
        &self.page
    }

    /// Waits for the browser, or for an address from `pasted`, and saves the tokens. The caller
    /// sets the time limit.
    pub async fn finish(mut self, pasted: impl Future<Output = Url>) -> Result<LoggedIn, Error> {
        let answer = self.callback.wait(pasted).await?;
        // RFC 9207: an answer from another issuer must not be redeemed here, nor its error shown.
        match &answer.issuer {
            Some(issuer) if *issuer == self.pending.issuer => {}
            None if !self.requires_issuer => {}
            _ => {
                let expected = shown(&self.pending.issuer);
                return Err(Error::Protocol(format!(
                    "the browser's answer does not come from {expected}"
                )));
            }
        }
        let code = answer.code?;
        let grant = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", self.callback.address()),
            ("code_verifier", &self.verifier),
        ];
        self.pending.tokens = Some(self.pending.request(&self.account, &grant).await?);
        save(&self.account, &self.pending).await
    }

    /// Logs in with the client's own credentials. A gateway does that by itself too.
    pub async fn as_machine(account: &Account) -> Result<LoggedIn, Error> {
        let before = Slot::of(account).load().await?;
        save(account, &grant::as_machine(account, before.as_ref()).await?).await
    }

    /// Forgets the login. Returns whether its tokens were also revoked, or `None` if there was none.
    pub async fn end(account: &Account) -> Result<Option<bool>, Error> {
        let slot = Slot::of(account);
        let _lock = slot.lock().await?;
        let revoked = match slot.load().await {
            Ok(Some(login)) => login.revoke(account).await,
            _ => false,
        };
        Ok(slot.delete().await?.then_some(revoked))
    }
}

async fn save(account: &Account, login: &Stored) -> Result<LoggedIn, Error> {
    let slot = Slot::of(account);
    let _lock = slot.lock().await?;
    let lasts = login
        .tokens
        .as_ref()
        .is_some_and(|t| t.refresh.is_some() || t.expires.is_none());
    Ok(LoggedIn {
        issuer: shown(&login.issuer),
        place: slot.save(login).await?,
        renews: lasts || account.is_machine(),
    })
}

fn authorization_page(account: &Account, issuer: &Issuer) -> Result<Url, Error> {
    let methods = &issuer.code_challenge_methods_supported;
    // Some issuers support PKCE without saying so. Naming one in the configuration vouches for it.
    if !(lists(methods, "S256") || methods.is_none() && account.issuer.is_some()) {
        return Err(Error::Protocol(format!(
            "{} does not say that it supports PKCE with S256; if you know that it does, set `oauth.issuer`",
            shown(&issuer.id)
        )));
    }
    issuer.authorization_endpoint.clone().ok_or_else(|| {
        Error::Protocol(format!(
            "{} has no login page; set `oauth.grant = \"client_credentials\"`",
            shown(&issuer.id)
        ))
    })
}

/// Adds what the server has asked for since the last login, and what makes a login last.
fn widen_scopes(found: &mut Discovered, before: Option<&Stored>) {
    let before =
        before.filter(|before| before.issuer == found.issuer.id && !before.lacking.is_empty());
    let earlier = before
        .into_iter()
        .flat_map(|before| before.scopes.iter().chain(&before.lacking));
    // Asking for `offline_access` alone would replace the issuer's default scopes.
    let offline =
        lists(&found.issuer.scopes_supported, "offline_access") && !found.scopes.is_empty();
    for scope in earlier
        .map(String::as_str)
        .chain(offline.then_some("offline_access"))
    {
        if !found.scopes.iter().any(|asked| asked == scope) {
            found.scopes.push(scope.into());
        }
    }
}

fn random_text() -> String {
    URL_SAFE_NO_PAD.encode(pinhold_system::random_bytes::<32>())
}
