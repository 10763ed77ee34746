//! Gets a client id when the configuration gives none: from a metadata document, or by dynamic
//! registration (RFC 7591).
//!
//! Each login registers anew. Issuers forget clients, and a forgotten one fails in the browser,
//! where pinhold cannot see it.

use serde::Deserialize;
use serde_json::json;

use crate::discovery::{Discovered, lists};
use crate::error::shown;
use crate::http::Http;
use crate::stored::Client;
use crate::{Account, Error, grant};

#[derive(Deserialize)]
struct Registered {
    client_id: String,
    client_secret: Option<String>,
    token_endpoint_auth_method: Option<String>,
}

pub(super) async fn client(
    http: &Http,
    account: &Account,
    found: &Discovered,
    redirect: &str,
) -> Result<Client, Error> {
    let issuer = &found.issuer;
    if let Some(url) = &account.client_metadata_url
        && issuer.client_id_metadata_document_supported == Some(true)
    {
        return Ok(Client {
            id: url.clone(),
            secret: None,
            posts_secret: false,
        });
    }
    let Some(endpoint) = &issuer.registration_endpoint else {
        return Err(Error::Protocol(format!(
            "{} does not register clients by itself; register one there with the redirect address \
             http://127.0.0.1:PORT/callback, and set `oauth.client_id` and `oauth.redirect_port`",
            shown(&issuer.id)
        )));
    };
    let methods = ["none", "client_secret_basic", "client_secret_post"].into_iter();
    let mut methods =
        methods.filter(|method| lists(&issuer.token_endpoint_auth_methods_supported, method));
    let asked = methods.next().unwrap_or("none");
    let mut request = json!({
        "client_name": "pinhold",
        "application_type": "native",
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": asked,
    });
    if !found.scopes.is_empty() {
        request["scope"] = found.scopes.join(" ").into();
    }
    let reply = http.post(endpoint, |post| post.json(&request)).await?;
    let registered = reply
        .json::<Registered>()
        .filter(|_| reply.status.is_success());
    let registered =
        registered.ok_or_else(|| grant::refusal("to register pinhold", &reply, &[]))?;
    let method = registered
        .token_endpoint_auth_method
        .as_deref()
        .unwrap_or(asked);
    Ok(Client {
        id: registered.client_id,
        secret: registered.client_secret.filter(|secret| !secret.is_empty()),
        // Issuers that hand a secret to a public client expect it in the form, if at all.
        posts_secret: method != "client_secret_basic",
    })
}
