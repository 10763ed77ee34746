//! SARIF 2.1.0, for `scan` and `audit`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pinhold_core::{Digest, visible};
use pinhold_scan::{Finding, Severity};
use serde_json::{Value, json};

use super::list::SavedList;

const IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// One result.
pub struct Entry<'a> {
    pub rule: &'a str,
    /// What the rule means, in a sentence.
    pub summary: &'a str,
    pub severity: Severity,
    /// It may hold a server's text, which is escaped here.
    pub message: String,
    /// What makes this the same result in a later run, wherever its line has moved.
    pub identity: String,
}

impl<'a> Entry<'a> {
    pub fn of_finding(tool: &str, finding: &'a Finding) -> Self {
        let summary = pinhold_scan::rule(&finding.rule)
            .map_or("Matches one of your own patterns", |rule| rule.summary);
        Self {
            rule: &finding.rule,
            summary,
            severity: finding.severity,
            message: format!(
                "{summary}, in {tool}{}: {}",
                finding.pointer, finding.excerpt
            ),
            identity: format!("{tool}\n{}\n{}", finding.pointer, finding.in_key),
        }
    }
}

/// The results of one run.
#[derive(Default)]
pub struct Log {
    rules: Vec<Value>,
    results: Vec<Value>,
    failures: Vec<Value>,
    files: HashMap<PathBuf, Option<SavedList>>,
}

impl Log {
    /// Adds a result at the member of a JSON file that `pointer` names. Failing that it is at the
    /// nearest parent, or on the first line.
    pub fn add_in_file(&mut self, entry: Entry, file: &Path, pointer: &str) {
        let read = self
            .files
            .entry(file.to_owned())
            .or_insert_with(|| SavedList::read(file).ok());
        let line = read
            .as_ref()
            .map_or(1, |json| json.line_of(json.root(), pointer));
        self.add(entry, file, line);
    }

    pub fn add(&mut self, entry: Entry, file: &Path, line: usize) {
        let (level, score) = match entry.severity {
            Severity::Info => ("note", "2.0"),
            Severity::Warning => ("warning", "6.0"),
            Severity::Critical => ("error", "9.0"),
        };
        let index = self
            .rules
            .iter()
            .position(|rule| rule["id"] == entry.rule)
            .unwrap_or_else(|| {
                self.rules.push(json!({
                    "id": entry.rule,
                    "shortDescription": {"text": entry.summary},
                    "defaultConfiguration": {"level": level},
                    "properties": {"tags": ["security"], "security-severity": score},
                }));
                self.rules.len() - 1
            });
        let uri = uri(file);
        let identity = format!("{uri}\n{}\n{}", entry.rule, entry.identity);
        self.results.push(json!({
            "ruleId": entry.rule,
            "ruleIndex": index,
            "level": level,
            "message": message(&entry.message),
            "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}],
            "partialFingerprints": {"pinhold/v1": Digest::of(identity.as_bytes())},
        }));
    }

    /// Records that something could not be checked, so that the run does not read as clean.
    pub fn failed(&mut self, cause: &str) {
        self.failures
            .push(json!({"level": "error", "message": message(cause)}));
    }

    pub fn print(self) -> anyhow::Result<()> {
        let log = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "pinhold", "version": env!("CARGO_PKG_VERSION"), "rules": self.rules}},
                "invocations": [{"executionSuccessful": self.failures.is_empty(), "toolExecutionNotifications": self.failures}],
                "results": self.results,
            }],
        });
        crate::output::json(&log)
    }
}

/// Even a plain message has links, as `[text](target)`, and placeholders, as `{0}` (SARIF 3.11).
fn message(text: &str) -> Value {
    let text = visible(text)
        .to_string()
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

/// Relative to the working folder where possible, which is how code hosts match it to a file.
fn uri(file: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let file = file
        .strip_prefix(&here)
        .or(file.strip_prefix("."))
        .unwrap_or(file);
    url::Url::from_file_path(file)
        .map(String::from)
        .unwrap_or_else(|()| {
            let segments = file
                .iter()
                .map(|name| utf8_percent_encode(&name.to_string_lossy(), IN_A_SEGMENT).to_string());
            segments.collect::<Vec<_>>().join("/")
        })
}
