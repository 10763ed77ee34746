//! What a scan reports.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The longest excerpt, in bytes.
const EXCERPT_LIMIT: usize = 300;

/// How much a finding or a signal matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    /// Whether this fails a scan and stops `pin --yes`.
    pub fn counts(self) -> bool {
        self >= Self::Warning
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

/// One passage that one rule objects to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// The id of a built-in rule or of an operator's pattern.
    pub rule: String,
    pub severity: Severity,
    /// The JSON pointer of the string within the definition; empty for a plain text.
    pub pointer: String,
    /// The start of the passage. It is the server's text: escape it before showing it.
    pub excerpt: String,
    /// The passage's bytes within that string, on character boundaries.
    pub span: Range<usize>,
    /// The passage is in the key of the member at `pointer`, not in its value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_key: bool,
}

impl Finding {
    /// A finding on `span` of `text`, widened to whole characters.
    pub fn new(rule: &str, severity: Severity, text: &str, span: Range<usize>) -> Self {
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        Self {
            rule: rule.to_owned(),
            severity,
            pointer: String::new(),
            excerpt: excerpt(text.get(span.clone()).unwrap_or_default()),
            span,
            in_key: false,
        }
    }
}

pub(crate) fn excerpt(passage: &str) -> String {
    if passage.len() <= EXCERPT_LIMIT {
        return passage.to_owned();
    }
    format!(
        "{}…",
        &passage[..passage.floor_char_boundary(EXCERPT_LIMIT)]
    )
}
