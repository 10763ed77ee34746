//! `[servers.NAME.oauth]`: logging in to a remote server.

use super::prelude::*;

/// OAuth settings. Most servers need none: `pinhold login` discovers them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// How tokens are obtained.
    pub grant: Grant,
    /// A client that is already registered.
    pub client_id: Option<Template>,
    /// That client's secret.
    pub client_secret: Option<Template>,
    /// A client metadata document, used as the client id.
    pub client_metadata_url: Option<Template>,
    /// The scopes to ask for, in place of those that the server names.
    pub scopes: Vec<String>,
    /// The authorization server that you expect.
    pub issuer: Option<Template>,
    /// A fixed loopback port for the browser's return.
    pub redirect_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// A person logs in with a browser.
    #[default]
    AuthorizationCode,
    /// The client id and secret alone, for machines.
    ClientCredentials,
}

impl OAuth {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        if self.grant == Grant::ClientCredentials && self.client_id.is_none() {
            let next = "add `client_id` and `client_secret`";
            return Err(Problem::new(&["grant"], "needs a registered client", next));
        }
        web_address("client_metadata_url", self.client_metadata_url.as_ref())?;
        web_address("issuer", self.issuer.as_ref())
    }
}
