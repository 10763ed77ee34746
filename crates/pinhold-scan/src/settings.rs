//! What an operator adds to the built-in rules, and takes away.

use regex::Regex;

use crate::Severity;

/// An operator's regular expression, matched against each string as sent and with its disguises
/// undone. It applies to definitions and instructions, not to results.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(crate) id: String,
    pub(crate) regex: Regex,
    pub(crate) severity: Severity,
}

/// Why a pattern cannot be used. Each message follows the name of the setting at fault.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("is not a valid regular expression: {0}")]
    Syntax(regex::Error),
    #[error("matches empty text, so it would flag every tool")]
    MatchesEverything,
    #[error("is the id of a built-in rule")]
    Reserved,
}

impl Pattern {
    pub fn new(id: &str, regex: &str, severity: Severity) -> Result<Self, PatternError> {
        if crate::rule(id).is_some() {
            return Err(PatternError::Reserved);
        }
        let regex = Regex::new(regex).map_err(PatternError::Syntax)?;
        if regex.is_match("") {
            return Err(PatternError::MatchesEverything);
        }
        Ok(Self {
            id: id.to_owned(),
            regex,
            severity,
        })
    }

    pub fn id(&self) -> &str {
        &self.id
    }
}

/// Turns one rule off: everywhere, or only for one server or tool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub rule: String,
    pub server: Option<String>,
    pub tool: Option<String>,
}

impl Exception {
    pub(crate) fn covers(&self, rule: &str, server: &str, tool: Option<&str>) -> bool {
        self.rule == rule
            && self.server.as_deref().is_none_or(|only| only == server)
            && self.tool.as_deref().is_none_or(|only| Some(only) == tool)
    }
}
