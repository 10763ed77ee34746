//! One review, as data and as Markdown.

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinhold_core::visible;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    version: u32,
    time: Timestamp,
    server: String,
    checks: Vec<Check>,
    answers: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Info,
    Warning,
    Critical,
}

#[derive(Serialize)]
pub struct Check {
    topic: &'static str,
    status: Status,
    /// Our own words only.
    summary: String,
    /// These may quote the server or the configuration.
    details: Vec<String>,
}

impl Check {
    pub fn new(topic: &'static str, status: Status, summary: impl Into<String>) -> Self {
        Self {
            topic,
            status,
            summary: summary.into(),
            details: Vec::new(),
        }
    }

    /// Reviews get pasted into tickets, so credentials are masked and hidden characters shown.
    pub fn with(mut self, details: impl IntoIterator<Item = String>) -> Self {
        let safe = |detail: String| visible(&pinhold_secrets::mask(&detail)).to_string();
        self.details.extend(details.into_iter().map(safe));
        self
    }
}

impl Report {
    pub fn new(server: &str, checks: Vec<Check>, answers: BTreeMap<String, String>) -> Self {
        Self {
            version: 1,
            time: Timestamp::now(),
            server: server.to_owned(),
            checks,
            answers,
        }
    }

    pub fn is_clean(&self) -> bool {
        self.checks
            .iter()
            .all(|check| check.status < Status::Warning)
    }

    pub fn markdown(&self) -> String {
        let mut out = format!(
            "# Intake review of `{}`\n\nMade on {} from what the server lists. It cannot show what the server's code does.\n\n",
            self.server,
            self.time.strftime("%Y-%m-%d")
        );
        out += "| Topic | Status | Summary |\n|---|---|---|\n";
        for Check {
            topic,
            status,
            summary,
            ..
        } in &self.checks
        {
            let status = match status {
                Status::Ok => "ok",
                Status::Info => "info",
                Status::Warning => "**warning**",
                Status::Critical => "**critical**",
            };
            out += &format!("| {topic} | {status} | {summary} |\n");
        }
        // Indented code stays text whatever is in it, and a detail has no line breaks.
        for check in self.checks.iter().filter(|check| !check.details.is_empty()) {
            out += &format!("\n## {}\n\n", check.topic);
            out.extend(check.details.iter().map(|detail| format!("    {detail}\n")));
        }
        out
    }
}
