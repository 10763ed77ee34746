//! Login with OpenID Connect: the authorization code flow with PKCE.
//!
//! A login under way is one random secret in the browser's cookie. The state, nonce and verifier
//! all derive from it, so a stranger who starts logins makes the console store nothing.

use std::fmt::Display;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::StatusCode;
use pinhold_config::{Config, Oidc};
use reqwest::{Client, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::id_token::{Claims, Expected};
use super::person::Identity;
use super::secret::derive;
use crate::problem::Problem;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Provider<'a> {
    settings: &'a Oidc,
    client: Client,
    client_id: String,
    client_secret: Option<String>,
    redirect_uri: String,
    discovered: Discovery,
}

#[derive(Deserialize)]
struct Discovery {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

#[derive(Deserialize)]
struct Keys {
    keys: Vec<Value>,
}

impl<'a> Provider<'a> {
    pub async fn discover(
        config: &Config,
        settings: &'a Oidc,
        redirect_uri: String,
    ) -> Result<Self, Problem> {
        let expand = |key, value| config.expand(&format!("console.oidc.{key}"), value);
        let issuer = expand("issuer", &settings.issuer)?;
        let issuer = issuer.trim_end_matches('/');
        let client = pinhold_system::http::client(None).map_err(Problem::internal)?;
        let client = client.timeout(TIMEOUT).build().map_err(Problem::internal)?;
        let address = format!("{issuer}/.well-known/openid-configuration");
        let discovered: Discovery = fetch("discovery document", client.get(address)).await?;
        if discovered.issuer.trim_end_matches('/') != issuer {
            let named = &discovered.issuer;
            return Err(failed(format!("it calls itself `{named}`")));
        }
        let secret = settings.client_secret.as_ref();
        Ok(Self {
            client_id: expand("client_id", &settings.client_id)?,
            client_secret: secret.map(|it| expand("client_secret", it)).transpose()?,
            settings,
            client,
            redirect_uri,
            discovered,
        })
    }

    /// Where to send the browser that holds `secret`.
    pub fn authorization_url(&self, secret: &str) -> Url {
        let more = self.settings.scopes.iter().filter(|it| *it != "openid");
        let scope = more.fold("openid".to_owned(), |all, scope| all + " " + scope);
        let challenge = Sha256::digest(derive("verifier", secret));
        let mut url = self.discovered.authorization_endpoint.clone();
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.client_id)
            .append_pair("redirect_uri", &self.redirect_uri)
            .append_pair("scope", &scope)
            .append_pair("state", &derive("state", secret))
            .append_pair("nonce", &derive("nonce", secret))
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(challenge))
            .append_pair("code_challenge_method", "S256");
        url
    }

    /// Who logged in, given the code that came back to the browser that holds `secret`.
    pub async fn identify(&self, code: &str, secret: &str) -> Result<Identity, Problem> {
        let tokens = self.redeem(code, secret).await?;
        let keys = self.client.get(self.discovered.jwks_uri.clone());
        let keys: Keys = fetch("keys", keys).await?;
        let expected = Expected {
            issuer: &self.discovered.issuer,
            client_id: &self.client_id,
            nonce: &derive("nonce", secret),
        };
        let mut claims = (expected.verify(&tokens.id_token, keys.keys))
            .map_err(|cause| failed(format!("its ID token is not valid ({cause})")))?;
        // Many providers keep the address or the groups out of the ID token.
        let groups = &self.settings.groups_claim;
        let complete = claims.contains_key("email") && claim(&claims, groups).is_some();
        let more = match complete {
            false => self.user_info(&tokens).await?,
            true if claims.contains_key("email_verified") => None,
            // Okta says it only there. Others never say it, and a login can do without.
            true => self.user_info(&tokens).await.unwrap_or_default(),
        };
        if let Some(mut more) = more {
            if more.get("sub") != claims.get("sub") {
                return Err(failed("its user info is about someone else"));
            }
            if claims.contains_key("email") && more.get("email") != claims.get("email") {
                more.remove("email_verified");
            }
            more.extend(claims);
            claims = more;
        }
        identity(&claims, groups)
    }

    async fn user_info(&self, tokens: &Tokens) -> Result<Option<Claims>, Problem> {
        let Some(endpoint) = self.discovered.userinfo_endpoint.clone() else {
            return Ok(None);
        };
        let request = self.client.get(endpoint).bearer_auth(&tokens.access_token);
        fetch("user info", request).await.map(Some)
    }

    async fn redeem(&self, code: &str, secret: &str) -> Result<Tokens, Problem> {
        let verifier = derive("verifier", secret);
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", &verifier),
        ];
        let mut request = self.client.post(self.discovered.token_endpoint.clone());
        let methods = &self.discovered.token_endpoint_auth_methods_supported;
        let takes_basic = methods
            .as_ref()
            .is_none_or(|all| all.iter().any(|method| method == "client_secret_basic"));
        match &self.client_secret {
            Some(password) if takes_basic => {
                // RFC 6749, section 2.3.1.
                let encode =
                    |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect();
                let (user, password): (String, String) =
                    (encode(&self.client_id), encode(password));
                request = request.basic_auth(user, Some(password));
            }
            password => {
                form.push(("client_id", &self.client_id));
                form.extend(password.as_deref().map(|it| ("client_secret", it)));
            }
        }
        fetch("tokens", request.form(&form)).await
    }
}

/// A claim by its name or, as in `realm_access.roles`, by its path.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        let mut steps = name.split('.');
        let first = claims.get(steps.next()?)?;
        steps.try_fold(first, |value, step| value.get(step))
    })
}

fn identity(claims: &Claims, groups_claim: &str) -> Result<Identity, Problem> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let verified = claims.get("email_verified");
    Ok(Identity {
        subject: (claims.get("sub").and_then(text)).ok_or_else(|| failed("it named nobody"))?,
        email: claims.get("email").and_then(text),
        // Amazon Cognito sends a string.
        email_verified: verified.is_some_and(|it| it == true || it == "true"),
        groups: match claim(claims, groups_claim) {
            Some(Value::Array(groups)) => groups.iter().filter_map(text).collect(),
            one => one.and_then(text).into_iter().collect(),
        },
    })
}

async fn fetch<T: DeserializeOwned>(what: &str, request: RequestBuilder) -> Result<T, Problem> {
    pinhold_identity::jwt::fetch(what, request)
        .await
        .map_err(failed)
}

fn failed(cause: impl Display) -> Problem {
    let message = format!("The identity provider failed: {cause}. Check `[console.oidc]`.");
    Problem::new(StatusCode::BAD_GATEWAY, message)
}
