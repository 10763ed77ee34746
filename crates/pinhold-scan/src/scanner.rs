//! The entry points: every key and string of a definition, a text, or a passage of a result.

use pinhold_json::Value;

use crate::{Context, Exception, Finding, Pattern, rules};

/// The built-in rules with an operator's patterns and exceptions. Making one costs nothing: the
/// built-in tables are built on the first scan, once for the process.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    patterns: Vec<Pattern>,
    exceptions: Vec<Exception>,
}

impl Scanner {
    pub fn new(patterns: Vec<Pattern>, exceptions: Vec<Exception>) -> Self {
        Self {
            patterns,
            exceptions,
        }
    }

    /// Scans every key and string of a tool, prompt or resource template.
    pub fn scan_definition(&self, definition: &Value, context: &Context) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.walk(definition, "", &mut findings);
        self.excuse(
            findings,
            &context.server,
            definition.get("name").and_then(Value::as_str),
        )
    }

    /// Scans a server's instructions.
    pub fn scan_text(&self, text: &str, context: &Context) -> Vec<Finding> {
        self.excuse(self.read(text).collect(), &context.server, None)
    }

    /// Scans part of a result, error, resource or question with the high-confidence rules only.
    pub fn scan_passage(&self, passage: &str, server: &str) -> Vec<Finding> {
        let found = rules::apply(passage).filter(|finding| finding.rule != "invisible-text");
        self.excuse(found.collect(), server, None)
    }

    fn walk(&self, value: &Value, pointer: &str, findings: &mut Vec<Finding>) {
        match value {
            Value::String(text) => findings.extend(self.read(text).map(|finding| Finding {
                pointer: pointer.to_owned(),
                ..finding
            })),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.walk(item, &format!("{pointer}/{index}"), findings);
                }
            }
            Value::Object(members) => {
                for (key, member) in members.iter() {
                    let pointer =
                        format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                    findings.extend(self.read(key).map(|finding| Finding {
                        pointer: pointer.clone(),
                        in_key: true,
                        ..finding
                    }));
                    self.walk(member, &pointer, findings);
                }
            }
            _ => {}
        }
    }

    fn read(&self, text: &str) -> impl Iterator<Item = Finding> {
        rules::apply(text).chain(self.patterns.iter().filter_map(|pattern| {
            let span = pattern.regex.find(text)?.range();
            Some(Finding::new(&pattern.id, pattern.severity, text, span))
        }))
    }

    fn excuse(&self, mut findings: Vec<Finding>, server: &str, tool: Option<&str>) -> Vec<Finding> {
        findings.retain(|finding| {
            !self
                .exceptions
                .iter()
                .any(|exception| exception.covers(&finding.rule, server, tool))
        });
        findings
    }
}
