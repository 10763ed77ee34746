//! Reads an asset's MCP metadata from Anypoint Exchange: a token, the asset's record, its file.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use pinhold_config::{Exchange, ExchangeAuth, Template};
use pinhold_core::Manifest;
use pinhold_json::Value;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use super::web::{self, FetchError, Web};

struct Tenant<'a> {
    web: &'a Web,
    exchange: &'a Exchange,
    base: Url,
    id: String,
    secret: String,
}

/// The asset's version and its definitions.
pub(super) async fn download(
    web: &Web,
    exchange: &Exchange,
    server: &str,
    expand: impl Fn(&str, &Template) -> Result<String, FetchError>,
) -> Result<(String, Manifest), FetchError> {
    let tenant = Tenant {
        web,
        exchange,
        base: web::address(&expand("exchange.base_url", &exchange.base_url)?)?,
        id: expand("exchange.client_id", &exchange.client_id)?,
        secret: expand("exchange.client_secret", &exchange.client_secret)?,
    };
    // Each attempt has a token and a link of its own, so one that just expired costs a retry.
    let (version, file) = match tenant.attempt().await {
        Err(FetchError::Status {
            status: 401 | 403, ..
        }) => tenant.attempt().await,
        outcome => outcome,
    }?;
    let manifest = Manifest::read(&file, server);
    let unusable = |error| FetchError::Other(format!("the asset's file is unusable: {error}"));
    Ok((version, manifest.map_err(unusable)?))
}

impl Tenant<'_> {
    async fn attempt(&self) -> Result<(String, Value), FetchError> {
        let asset = self.asset(self.credentials().await?).await?;
        let text = |value: &'_ Value, key| value.get(key)?.as_str().map(str::to_owned);
        let link = Manifest::link_in_exchange_record(&asset);
        let missing = || FetchError::Other("the asset has no JSON file of MCP metadata".into());
        let link = web::onward(&self.base, link.ok_or_else(missing)?)?;
        // The link is pre-signed, and its host must not see our token.
        let file = json(
            "the asset's file",
            self.web
                .get("the asset's file", link, HeaderMap::new())
                .await?,
        )?;
        let version = [&asset, &file]
            .into_iter()
            .find_map(|it| text(it, "version").or(text(it, "assetVersion")));
        Ok((
            version.unwrap_or_else(|| self.exchange.version.clone()),
            file,
        ))
    }

    async fn credentials(&self) -> Result<HeaderMap, FetchError> {
        let Self { id, secret, .. } = self;
        let authorization = match self.exchange.auth {
            ExchangeAuth::Basic => {
                format!(
                    "Basic {}",
                    BASE64_STANDARD.encode(format!("~~~Client~~~:{id}~?~{secret}"))
                )
            }
            ExchangeAuth::Oauth2ClientCredentials => {
                let form = [
                    ("grant_type", "client_credentials"),
                    ("client_id", id),
                    ("client_secret", secret),
                ];
                let url = self.at(&["accounts", "api", "v2", "oauth2", "token"]);
                let reply = self
                    .web
                    .post("a token", url, |request| request.form(&form))
                    .await?;
                let reply = json("the token reply", reply)?;
                let token = reply.get("access_token").and_then(Value::as_str);
                format!("Bearer {}", token.ok_or_else(no_token)?)
            }
        };
        let value = HeaderValue::try_from(authorization).map_err(|_| no_token())?;
        Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }

    async fn asset(&self, credentials: HeaderMap) -> Result<Value, FetchError> {
        let Exchange {
            group_id,
            asset_id,
            version,
            ..
        } = self.exchange;
        let path = [
            "exchange", "api", "v2", "assets", group_id, asset_id, version,
        ];
        let get = |path| {
            self.web
                .get("the asset", self.at(path), credentials.clone())
        };
        let record = match get(&path[..]).await {
            // Where `latest` is not a version's name, the asset's own address gives the newest.
            Err(FetchError::Status { status: 404, .. }) if version == "latest" => {
                get(&path[..path.len() - 1]).await
            }
            record => record,
        };
        json("the asset's record", record?)
    }

    fn at(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }
}

fn no_token() -> FetchError {
    FetchError::Other("the token reply holds no usable `access_token`".into())
}

fn json(what: &str, text: String) -> Result<Value, FetchError> {
    let parsed = Value::parse(text.as_bytes());
    parsed.map_err(|error| FetchError::Other(format!("{what} is not valid JSON: {error}")))
}
