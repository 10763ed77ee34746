//! `[scan]`: the operator's additions to the scanner, and exceptions from it.

use super::prelude::*;

/// Scanning for injected instructions.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scan {
    /// Your own rules.
    pub patterns: Vec<ScanPattern>,
    /// Findings to leave out.
    pub exceptions: Vec<ScanException>,
    /// What happens to a result with a finding.
    pub results: ScanResults,
    pub model: Option<ScanModel>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScanPattern {
    /// The rule's name in findings.
    pub id: String,
    /// A regular expression.
    pub regex: String,
    /// How grave a match is; `warning` if left out.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub severity: Option<pinhold_core::Severity>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScanException {
    /// The rule's id.
    pub rule: String,
    /// Only on this server.
    pub server: Option<String>,
    /// Only for this tool.
    pub tool: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ScanResults {
    /// Pass it on with a short warning for the model.
    #[default]
    Warn,
    /// Withhold it.
    Refuse,
}

/// An OpenAI-compatible endpoint that gives a second opinion.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScanModel {
    /// Its base address, as in `http://127.0.0.1:8080/v1`.
    pub url: Template,
    /// The model to ask for.
    pub name: Option<String>,
    /// Its bearer token.
    pub api_key: Option<Template>,
}

impl Scan {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        web_address("url", self.model.as_ref().map(|model| &model.url))
            .map_err(Problem::under("model"))
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        only_add(&mut self.patterns, &new.patterns);
        only_remove(&mut self.exceptions, &new.exceptions);
        if new.results == ScanResults::Refuse {
            self.results = new.results;
        }
    }
}
