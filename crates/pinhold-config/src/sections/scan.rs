//! `[scan]`: the operator's additions to the scanner, and exceptions from it.

use pinhold_scan::{Exception, Pattern, PatternError, Scanner, Severity};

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
    /// A model that `pin` and `intake` ask for a second opinion.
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
    pub severity: Option<Severity>,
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

impl ScanPattern {
    fn compile(&self) -> Result<Pattern, PatternError> {
        Pattern::new(
            &self.id,
            &self.regex,
            self.severity.unwrap_or(Severity::Warning),
        )
    }
}

impl Scan {
    /// The built-in rules with these patterns and exceptions. It never fails for a configuration
    /// that was loaded.
    pub fn scanner(&self) -> Result<Scanner, PatternError> {
        let patterns = self.patterns.iter().map(ScanPattern::compile);
        let exceptions = self.exceptions.iter().map(|exception| Exception {
            rule: exception.rule.clone(),
            server: exception.server.clone(),
            tool: exception.tool.clone(),
        });
        Ok(Scanner::new(
            patterns.collect::<Result<_, _>>()?,
            exceptions.collect(),
        ))
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        for (index, pattern) in self.patterns.iter().enumerate() {
            pattern.compile().map_err(|error| {
                let (key, next) = match error {
                    PatternError::Syntax(_) => (
                        "regex",
                        "correct it; look-around and back-references are not supported",
                    ),
                    PatternError::MatchesEverything => ("regex", "make it more specific"),
                    PatternError::Reserved => ("id", "choose another"),
                };
                Problem::new(
                    &["patterns", &index.to_string(), key],
                    error.to_string(),
                    next,
                )
            })?;
        }
        for (index, ScanException { rule, .. }) in self.exceptions.iter().enumerate() {
            let built_in = pinhold_scan::RULES.iter().map(|rule| rule.id);
            let known: Vec<_> = built_in
                .chain(self.patterns.iter().map(|pattern| pattern.id.as_str()))
                .collect();
            if !known.contains(&rule.as_str()) {
                return Err(Problem::new(
                    &["exceptions", &index.to_string(), "rule"],
                    "names no rule",
                    format!("use one of {}", known.join(", ")),
                ));
            }
        }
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
