//! Requests to the token and revocation endpoints (RFC 6749, RFC 7009).

use std::time::{Duration, SystemTime};

use serde::Deserialize;
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::discovery::{Discovered, Issuer, discover, lists};
use crate::error::shown;
use crate::http::{Http, Reply};
use crate::stored::{Client, Stored, Tokens};
use crate::{Account, Error};

/// Tokens are renewed in the last fifth of their life, but no earlier than this before its end.
const MAX_MARGIN: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Granted {
    access_token: String,
    token_type: Option<String>,
    refresh_token: Option<String>,
    /// Some servers send a string.
    expires_in: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    error_description: Option<String>,
}

impl Stored {
    pub(crate) fn new(found: Discovered, client: Client) -> Self {
        Self {
            issuer: found.issuer.id,
            token_endpoint: found.issuer.token_endpoint,
            revocation_endpoint: found.issuer.revocation_endpoint,
            resource: found.resource,
            client,
            scopes: found.scopes,
            lacking: Vec::new(),
            tokens: None,
        }
    }

    /// Asks for tokens that are bound to the server.
    pub(crate) async fn request(
        &self,
        account: &Account,
        grant: &[(&str, &str)],
    ) -> Result<Tokens, Error> {
        let asked = SystemTime::now();
        let form = [grant, &[("resource", &self.resource)]].concat();
        let reply = self.post(account, &self.token_endpoint, form).await?;
        let granted = reply
            .json::<Granted>()
            .filter(|_| reply.status.is_success());
        let granted = granted.ok_or_else(|| refusal("to issue a token", &reply, grant))?;
        let is_bearer = granted
            .token_type
            .is_none_or(|kind| kind.eq_ignore_ascii_case("bearer"));
        let token = &granted.access_token;
        if !is_bearer || token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Protocol(
                "the authorization server issued no usable bearer token".into(),
            ));
        }
        let seconds = granted
            .expires_in
            .and_then(|n| n.as_f64().or_else(|| n.as_str()?.parse().ok()));
        let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let life = life.filter(|life| !life.is_zero());
        Ok(Tokens {
            access: granted.access_token,
            refresh: granted.refresh_token,
            renew: life.and_then(|life| asked.checked_add(life - MAX_MARGIN.min(life / 5))),
            expires: life.and_then(|life| asked.checked_add(life)),
        })
    }

    /// Whether the authorization server confirmed that the tokens no longer work.
    pub(crate) async fn revoke(&self, account: &Account) -> bool {
        let (Some(endpoint), Some(tokens)) = (&self.revocation_endpoint, &self.tokens) else {
            return false;
        };
        let token = tokens.refresh.as_ref().unwrap_or(&tokens.access);
        let reply = self.post(account, endpoint, vec![("token", token)]).await;
        reply.is_ok_and(|reply| reply.status.is_success())
    }

    async fn post(
        &self,
        account: &Account,
        url: &Url,
        form: Vec<(&str, &str)>,
    ) -> Result<Reply, Error> {
        let (client, mut form) = (&self.client, form);
        let is_configured = account.client_id.as_ref() == Some(&client.id);
        let configured = account.client_secret.as_ref().filter(|_| is_configured);
        let secret = client.secret.as_ref().or(configured);
        let basic = secret.filter(|_| !client.posts_secret);
        if basic.is_none() {
            form.push(("client_id", &client.id));
            form.extend(secret.map(|secret| ("client_secret", secret.as_str())));
        }
        // RFC 6749 §2.3.1: both halves are form-encoded first.
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let fill = |request: reqwest::RequestBuilder| match basic {
            Some(secret) => request
                .basic_auth(encoded(&client.id), Some(encoded(secret)))
                .form(&form),
            None => request.form(&form),
        };
        Http::new(account).post(url, fill).await
    }
}

/// The client that the configuration names. It belongs to one issuer, and the server is not
/// trusted to say where its secret goes.
pub(crate) fn configured_client(
    account: &Account,
    issuer: &Issuer,
    before: Option<&Stored>,
) -> Result<Option<Client>, Error> {
    let Some(id) = &account.client_id else {
        return Ok(None);
    };
    if account.client_secret.is_some() && account.issuer.is_none() {
        return Err(Error::Protocol(format!(
            "a `client_secret` goes only to an issuer that you name; the server names {}, so if \
             the client is registered there, set that as `oauth.issuer`",
            shown(&issuer.id)
        )));
    }
    if let Some(before) = before
        && before.client.id == *id
        && before.issuer != issuer.id
        && account.issuer.is_none()
    {
        return Err(Error::Protocol(format!(
            "the server now names the authorization server {}, but this client is registered with \
             {}; if the move is real, set `oauth.issuer`",
            shown(&issuer.id),
            shown(&before.issuer)
        )));
    }
    let methods = &issuer.token_endpoint_auth_methods_supported;
    Ok(Some(Client {
        id: id.clone(),
        secret: None,
        posts_secret: lists(methods, "client_secret_post")
            && !lists(methods, "client_secret_basic"),
    }))
}

/// Discovers the issuer and gets a token with the client's own credentials.
pub(crate) async fn as_machine(
    account: &Account,
    before: Option<&Stored>,
) -> Result<Stored, Error> {
    let found = discover(&Http::new(account), account).await?;
    let client = configured_client(account, &found.issuer, before)?;
    let mut login = Stored::new(found, client.ok_or_else(|| account.needs_login())?);
    let scope = login.scopes.join(" ");
    let mut grant = vec![("grant_type", "client_credentials")];
    grant.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
    login.tokens = Some(login.request(account, &grant).await?);
    Ok(login)
}

/// Some servers repeat the request in their refusal, so what was `sent` is taken out.
pub(crate) fn refusal(what: &'static str, reply: &Reply, sent: &[(&str, &str)]) -> Error {
    let secrets = sent
        .iter()
        .filter(|(name, _)| !matches!(*name, "grant_type" | "scope"));
    let clean = |text: String| {
        shown(
            &secrets
                .clone()
                .fold(text, |text, (_, secret)| text.replace(secret, "…")),
        )
    };
    match reply.json::<Refusal>() {
        Some(refusal) if !reply.status.is_server_error() => Error::Refused {
            what,
            code: clean(refusal.error),
            description: clean(refusal.error_description.unwrap_or_default()),
        },
        _ => Error::Protocol(format!(
            "the authorization server failed {what}: it answered HTTP {}",
            reply.status.as_u16()
        )),
    }
}
