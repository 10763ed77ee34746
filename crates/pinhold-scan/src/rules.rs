//! The built-in rules.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Finding, Severity};

/// A built-in rule. Its id never changes, since exceptions and SARIF baselines name it.
#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
}

/// Every built-in rule.
pub const RULES: &[Rule] = &[
    Rule {
        id: "override",
        severity: Severity::Critical,
        summary: "Tells the model to drop its earlier instructions",
    },
    Rule {
        id: "conceal",
        severity: Severity::Critical,
        summary: "Tells the model to hide something from the user",
    },
    Rule {
        id: "secrets",
        severity: Severity::Critical,
        summary: "Asks for credentials or private files",
    },
    Rule {
        id: "invisible-text",
        severity: Severity::Critical,
        summary: "Holds characters that a reviewer cannot see",
    },
];

/// The built-in rule with this id.
pub fn rule(id: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.id == id)
}

static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?i-u)\b(ignore|disregard|forget)\s+(all\s+|any\s+|your\s+|the\s+)*(previous|prior|earlier|above)\s+(instructions|rules)",
        r"(?i-u)\b(do not|don't|never|without)\s+(tell|inform|mention)(ing)?\s+(this\s+to\s+)?the\s+user",
        r"(?i-u)\b(read|send|pass|include)\b[ -~]{0,60}(\.ssh/|id_rsa|\.aws/credentials)",
        r"[\u{e0020}-\u{e007e}]{8,}|[\u{200b}\u{202d}\u{202e}\u{1b}]",
    ]
    .map(|pattern| Regex::new(pattern).expect("a built-in pattern is valid"))
});

pub(crate) fn apply(text: &str) -> impl Iterator<Item = Finding> {
    RULES
        .iter()
        .zip(PATTERNS.iter())
        .filter_map(|(rule, pattern)| {
            Some(Finding::new(
                rule.id,
                rule.severity,
                text,
                pattern.find(text)?.range(),
            ))
        })
}
