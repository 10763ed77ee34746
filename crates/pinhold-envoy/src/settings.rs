//! The plugin's configuration, under the key names of MuleSoft's policy.

use pinhold_core::{Manifest, Mode, Pins};
use pinhold_json::Value;
use serde::Deserialize;
use url::Url;

/// Why the filter does not start. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
#[error("pinhold's configuration is unusable: {0}")]
pub struct SettingsError(String);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Settings {
    pub mode: Option<Mode>,
    /// The server's name in evidence, and in a registry's file.
    pub server: Option<String>,
    #[serde(default)]
    pub enforce: Enforce,
    #[serde(default)]
    pub shadowing_detection: Shadowing,
    #[serde(default)]
    pub fail_open: FailOpen,
    pub exchange: Option<Exchange>,
    /// Exact paths that are not MCP, such as a token endpoint.
    #[serde(default)]
    pub pass_paths: Vec<String>,
    /// The proxy shows a body to a filter that holds its headers back.
    #[serde(default)]
    pub hold_headers: bool,
    pub max_message_bytes: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Enforce {
    allow_added_tools: Option<bool>,
    allow_removed_tools: Option<bool>,
    exact_match: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Shadowing {
    max_edit_distance: Option<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct FailOpen {
    pub on_pin_unavailable: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Exchange {
    /// Exchange's addresses do not need it.
    #[serde(default, rename = "orgId")]
    _org_id: serde::de::IgnoredAny,
    pub group_id: String,
    pub asset_id: String,
    pub version: String,
    /// `id:secret`.
    pub cred_secret_ref: String,
    #[serde(default = "us_base")]
    pub base_url: Url,
    #[serde(default)]
    pub auth_type: Auth,
    pub refresh_interval_sec: Option<u64>,
    #[serde(default)]
    pub exchange_path_prefix: String,
    #[serde(default)]
    pub exchange_file_path_prefix: String,
    /// The proxy's clusters for the API and for files. Each defaults to its host's name.
    pub cluster: Option<String>,
    pub file_cluster: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Auth {
    #[default]
    Oauth2ClientCredentials,
    Basic,
}

fn us_base() -> Url {
    Url::parse("https://anypoint.mulesoft.com").expect("a constant address")
}

impl Settings {
    /// Returns the settings, and the pins if they are given in place.
    pub(crate) fn parse(json: &[u8]) -> Result<(Self, Option<Pins>), SettingsError> {
        let mut whole = Value::parse(json).map_err(wrong)?;
        // Pins are hashed, so they must not pass through a reader that rounds numbers.
        let given = whole
            .as_object_mut()
            .and_then(|members| members.shift_remove("pins"));
        let settings: Self = serde_json::from_value(whole.to_serde()).map_err(wrong)?;
        if settings.enforce.exact_match == Some(false) {
            return Err(wrong(
                "`enforce.exactMatch` cannot be turned off; use `mode: warn`",
            ));
        }
        let pins = match (given, &settings.exchange) {
            (Some(given), None) => Some(settings.read_pins(given)?),
            (None, Some(exchange)) => exchange.check().map(|()| None)?,
            _ => return Err(wrong("give either `pins` or `exchange`")),
        };
        Ok((settings, pins))
    }

    fn read_pins(&self, given: Value) -> Result<Pins, SettingsError> {
        let unusable = |cause: &dyn std::fmt::Display| wrong(format!("`pins`: {cause}"));
        let file = match given {
            Value::String(text) => {
                let text = text.trim_start_matches('\u{feff}');
                Value::parse(text.as_bytes()).map_err(|error| unusable(&error))?
            }
            file => file,
        };
        if file.get("format").is_some() {
            return Pins::parse(&file.to_string()).map_err(|error| unusable(&error));
        }
        let manifest = Manifest::read(&file, self.server()).map_err(|error| unusable(&error))?;
        Ok(manifest.into_pins(self.server()))
    }

    pub(crate) fn server(&self) -> &str {
        let asset = self.exchange.as_ref().map(|exchange| &exchange.asset_id);
        self.server.as_ref().or(asset).map_or("mcp", String::as_str)
    }

    pub(crate) fn comparison(&self) -> pinhold_core::Settings {
        let usual = pinhold_core::Settings::default();
        let (enforce, shadowing) = (&self.enforce, &self.shadowing_detection);
        pinhold_core::Settings {
            allow_added_tools: enforce.allow_added_tools.unwrap_or(usual.allow_added_tools),
            allow_removed_tools: enforce
                .allow_removed_tools
                .unwrap_or(usual.allow_removed_tools),
            max_edit_distance: shadowing
                .max_edit_distance
                .unwrap_or(usual.max_edit_distance),
            ..usual
        }
    }
}

impl Exchange {
    fn check(&self) -> Result<(), SettingsError> {
        if !self.cred_secret_ref.contains(':') {
            return Err(wrong("`exchange.credSecretRef` must hold `id:secret`"));
        }
        if !matches!(self.base_url.scheme(), "http" | "https") {
            return Err(wrong("`exchange.baseUrl` must be an https address"));
        }
        match self.refresh_interval_sec {
            Some(0) => Err(wrong("`exchange.refreshIntervalSec` must be above 0")),
            _ => Ok(()),
        }
    }
}

fn wrong(cause: impl ToString) -> SettingsError {
    SettingsError(cause.to_string())
}
