//! `[servers.NAME.source]`: pins that are published elsewhere.

use pinhold_core::Class;

use super::prelude::*;

/// Where a server's pins come from, in place of `pins/`: `url` or `exchange`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// The HTTPS address of a signed pin file. Its signatures are beside it, in `.sig` or `.asc`.
    pub url: Option<Template>,
    /// Headers to send to that address.
    pub headers: BTreeMap<String, Template>,
    /// A PEM file of certificates to trust for the source, in place of the system's.
    pub ca: Option<ConfigPath>,
    /// How often it is fetched again.
    pub refresh: Time,
    pub exchange: Option<Exchange>,
}

/// An asset in Anypoint Exchange. Whoever can publish it decides what is served.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    /// The address of the control plane.
    #[serde(default = "us_control_plane")]
    pub base_url: Template,
    /// The asset's group, which is usually the organisation's id.
    pub group_id: String,
    /// The asset's id.
    pub asset_id: String,
    /// A version, or `latest`.
    pub version: String,
    /// The id of a connected app with the Exchange Viewer scope.
    pub client_id: Template,
    /// That app's secret.
    pub client_secret: Template,
    /// How the app proves who it is.
    #[serde(default)]
    pub auth: ExchangeAuth,
    /// Classes by tool or glob, in place of the proposed ones. An exact name wins over globs, and
    /// the riskiest glob over the others.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub classes: BTreeMap<Glob, Class>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExchangeAuth {
    /// Trade the id and secret for a token.
    #[default]
    Oauth2ClientCredentials,
    /// Send them with each request.
    Basic,
}

fn us_control_plane() -> Template {
    Template::literal("https://anypoint.mulesoft.com")
}

impl Default for Source {
    fn default() -> Self {
        Self {
            url: None,
            headers: BTreeMap::new(),
            ca: None,
            refresh: Time::minutes(5),
            exchange: None,
        }
    }
}

impl Source {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        match (&self.url, &self.exchange) {
            (Some(url), None) => web_address("url", Some(url))?,
            (None, Some(_)) if !self.headers.is_empty() => {
                return Err(Problem::new(
                    &["headers"],
                    "is for a source with a `url`",
                    "remove it",
                ));
            }
            (None, Some(exchange)) => {
                web_address("base_url", Some(&exchange.base_url))
                    .map_err(Problem::under("exchange"))?;
            }
            _ => {
                let next = "give either `url` or an `exchange` table";
                return Err(Problem::new(&[], "does not name one source", next));
            }
        }
        some_time("refresh", self.refresh)
    }
}

impl Exchange {
    /// The class that `classes` gives a tool, if any.
    pub fn class_of(&self, tool: &str) -> Option<Class> {
        let matching = self.classes.iter().filter(|(glob, _)| glob.matches(tool));
        let best = matching
            .map(|(glob, class)| (glob.is_exact(), *class))
            .max();
        best.map(|(_, class)| class)
    }
}
