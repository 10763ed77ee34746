//! One server's OAuth settings, with their variables expanded.

use pinhold_config::{Config, Grant, Remote, Resolved, Template};
use url::Url;

use crate::Error;
use crate::error::shown;

/// A remote server and how to log in to it. It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Account {
    pub(crate) server: String,
    pub(crate) remote: Remote,
    pub(crate) grant: Grant,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    pub(crate) client_metadata_url: Option<String>,
    pub(crate) scopes: Vec<String>,
    pub(crate) issuer: Option<Url>,
    pub(crate) redirect_port: Option<u16>,
}

impl Account {
    /// Reads the named server's settings. Touches neither disk nor network.
    pub fn of(config: &Config, server: &str) -> Result<Self, Error> {
        let Resolved::Url(remote) = config.resolve(server)? else {
            return Err(Error::NotRemote {
                server: server.into(),
            });
        };
        let oauth = config.server(server)?.oauth.clone().unwrap_or_default();
        let expand = |key: &str, value: Option<Template>| {
            let expanded =
                value.map(|value| config.expand_for(server, &format!("oauth.{key}"), &value));
            // A secret read from a file usually ends in a line break.
            expanded
                .transpose()
                .map(|text| text.map(|text| text.trim().to_owned()))
        };
        let issuer = expand("issuer", oauth.issuer)?.map(|text| {
            Url::parse(&text)
                .map_err(|_| Error::Local(format!("`oauth.issuer` is no URL: {}", shown(&text))))
        });
        Ok(Self {
            server: server.into(),
            remote,
            grant: oauth.grant,
            client_id: expand("client_id", oauth.client_id)?,
            client_secret: expand("client_secret", oauth.client_secret)?,
            client_metadata_url: expand("client_metadata_url", oauth.client_metadata_url)?,
            scopes: oauth.scopes,
            issuer: issuer.transpose()?,
            redirect_port: oauth.redirect_port,
        })
    }

    /// Whether tokens come from the client's own credentials, with no person or browser.
    pub fn is_machine(&self) -> bool {
        self.grant == Grant::ClientCredentials
    }

    /// Whether the configuration sends an `Authorization` header itself, which leaves no room
    /// for a login's.
    pub fn has_own_header(&self) -> bool {
        let mut names = self.remote.headers.iter().map(|(name, _)| name);
        names.any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    pub(crate) fn needs_login(&self) -> Error {
        Error::NeedsLogin {
            server: self.server.clone(),
        }
    }
}
