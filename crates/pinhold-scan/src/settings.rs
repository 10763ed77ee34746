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

/// Why a pattern cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("pattern `{id}` is not a valid regular expression: {cause}")]
    Syntax { id: String, cause: regex::Error },
    #[error("pattern `{0}` matches empty text, so it would flag every tool; make it more specific")]
    MatchesEverything(String),
    #[error("`{0}` is the id of a built-in rule; give the pattern another id")]
    Reserved(String),
}

impl Pattern {
    pub fn new(id: &str, regex: &str, severity: Severity) -> Result<Self, PatternError> {
        let id = id.to_owned();
        if crate::rule(&id).is_some() {
            return Err(PatternError::Reserved(id));
        }
        match Regex::new(regex) {
            Err(cause) => Err(PatternError::Syntax { id, cause }),
            Ok(regex) if regex.is_match("") => Err(PatternError::MatchesEverything(id)),
            Ok(regex) => Ok(Self {
                id,
                regex,
                severity,
            }),
        }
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
