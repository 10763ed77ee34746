//! `[servers.NAME.source]`: pins that are published elsewhere.

use super::prelude::*;

/// Where a server's pins come from, in place of `pins/`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// The HTTPS address of a signed pin file.
    pub url: Option<Template>,
    /// How often it is fetched again.
    pub refresh: Time,
}

impl Default for Source {
    fn default() -> Self {
        Self {
            url: None,
            refresh: Time::minutes(5),
        }
    }
}

impl Source {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        web_address("url", self.url.as_ref())?;
        some_time("refresh", self.refresh)
    }
}
