//! Finds a server's authorization server, as MCP's authorization specification has it.
//!
//! Each document must be about what it was fetched for. Otherwise a server could ask for a
//! token that is meant for another, or pass one issuer's endpoints off as another's.

use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use serde::Deserialize;
use url::Url;

use crate::challenge::Challenge;
use crate::error::shown;
use crate::http::Http;
use crate::reach::origin;
use crate::{Account, Error};

pub(crate) struct Discovered {
    /// The resource indicator (RFC 8707) that tokens are bound to.
    pub resource: String,
    pub scopes: Vec<String>,
    pub issuer: Issuer,
}

/// RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Option<Vec<Url>>,
    scopes_supported: Option<Vec<String>>,
}

/// RFC 8414, or OpenID Connect Discovery.
#[derive(Deserialize)]
pub(crate) struct Issuer {
    #[serde(rename = "issuer")]
    pub id: String,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

pub(crate) fn lists(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

pub(crate) async fn discover(http: &Http, account: &Account) -> Result<Discovered, Error> {
    let server = &account.remote.url;
    let challenge = probe(http, account).await?;
    let (resource, offered, supported) = match find_resource(http, server, &challenge).await? {
        Some(found) => (
            found.resource,
            found.authorization_servers.unwrap_or_default(),
            found.scopes_supported.unwrap_or_default(),
        ),
        None => (canonical(server), Vec::new(), Vec::new()),
    };
    let issuer = choose_issuer(account, &offered)?;
    let scopes = [account.scopes.clone(), challenge.scopes, supported];
    Ok(Discovered {
        resource,
        scopes: scopes
            .into_iter()
            .find(|scopes| !scopes.is_empty())
            .unwrap_or_default(),
        issuer: find_issuer(http, &issuer).await?,
    })
}

/// Asks without a token, to be told where the metadata is.
async fn probe(http: &Http, account: &Account) -> Result<Challenge, Error> {
    let response = http.send(Method::POST, &account.remote.url, |request| {
        let headers = account.remote.headers.iter();
        (headers.fold(request, |request, (name, value)| {
            request.header(name, value)
        }))
        .header(ACCEPT, "application/json, text/event-stream")
        .header(CONTENT_TYPE, "application/json")
        .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#)
    });
    let response = response.await?;
    let headers = response.headers().get_all(WWW_AUTHENTICATE).iter();
    let headers: Vec<&str> = headers.filter_map(|header| header.to_str().ok()).collect();
    Ok(Challenge::parse(&headers.join(", ")))
}

async fn find_resource(
    http: &Http,
    server: &Url,
    challenge: &Challenge,
) -> Result<Option<Resource>, Error> {
    let named = challenge.resource_metadata.as_ref();
    let named = named.and_then(|url| server.join(url).ok());
    let name = "/.well-known/oauth-protected-resource";
    let mut places = vec![
        at(server, &format!("{name}{}", path_of(server))),
        at(server, name),
    ];
    places.splice(..0, named);
    places.dedup();
    for place in places {
        if let Some(found) = http.document::<Resource>(&place).await? {
            if !Url::parse(&found.resource).is_ok_and(|resource| covers(&resource, server)) {
                return Err(Error::Protocol(format!(
                    "the server asks for a token for {}, which is not its own address; check its `url`",
                    shown(&found.resource)
                )));
            }
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn choose_issuer(account: &Account, offered: &[Url]) -> Result<Url, Error> {
    // A server may name a provider's address for all tenants, whose metadata is no issuer's own.
    // The user can then name their tenant.
    let is_offered = |wanted: &Url| offered.iter().any(|url| url.origin() == wanted.origin());
    match (&account.issuer, offered.first()) {
        (Some(wanted), Some(first)) if !is_offered(wanted) => Err(Error::Protocol(format!(
            "the server names the authorization server {}, but `oauth.issuer` is {wanted}",
            shown(first.as_str())
        ))),
        (Some(issuer), _) | (None, Some(issuer)) => Ok(issuer.clone()),
        // In the 2025-03-26 revision a server was its own authorization server.
        (None, None) => Ok(at(&account.remote.url, "/")),
    }
}

async fn find_issuer(http: &Http, issuer: &Url) -> Result<Issuer, Error> {
    let path = path_of(issuer);
    let mut places = vec![
        at(
            issuer,
            &format!("/.well-known/oauth-authorization-server{path}"),
        ),
        at(issuer, &format!("/.well-known/openid-configuration{path}")),
        at(issuer, &format!("{path}/.well-known/openid-configuration")),
    ];
    places.dedup();
    let mut other = None;
    for place in places {
        match http.document::<Issuer>(&place).await? {
            Some(found) if Url::parse(&found.id).is_ok_and(|id| same(&id, issuer)) => {
                return Ok(found);
            }
            Some(found) => other = Some(found.id),
            None => {}
        }
    }
    Err(Error::Protocol(match other {
        Some(id) => format!(
            "the metadata at {} is for another issuer, {}; if your issuer is on that host, name it as \
             `oauth.issuer`",
            origin(issuer),
            shown(&id)
        ),
        None => format!(
            "{} publishes no OAuth metadata; if the server takes a fixed token, put that in its `headers`",
            origin(issuer)
        ),
    }))
}

fn at(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url.set_fragment(None);
    let _ = (url.set_username(""), url.set_password(None));
    url
}

fn path_of(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn canonical(server: &Url) -> String {
    format!("{}{}", origin(server), path_of(server))
}

fn same(a: &Url, b: &Url) -> bool {
    a.origin() == b.origin() && path_of(a) == path_of(b)
}

/// Servers often name their origin, or a parent path, as the resource.
fn covers(resource: &Url, server: &Url) -> bool {
    let below = path_of(server).strip_prefix(path_of(resource));
    resource.origin() == server.origin()
        && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resource_covers_only_what_lies_below_it() {
        let server = Url::parse("https://a.example/team/mcp?key=1").unwrap();
        for (resource, expected) in [
            ("https://a.example", true),
            ("https://A.example:443/team/mcp/", true),
            ("https://a.example/te", false),
            ("https://a.example/other/mcp", false),
            ("https://a.example:8443/team/mcp", false),
            ("http://a.example/team/mcp", false),
            ("https://b.example/team/mcp", false),
        ] {
            assert_eq!(
                covers(&Url::parse(resource).unwrap(), &server),
                expected,
                "{resource}"
            );
        }
    }
}
