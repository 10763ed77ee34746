//! Gives the scanner the text around each of its anchors, and nothing else of a large message.

use std::ops::Range;

use pinhold_scan::{Finding, Scanner, results::REACH};

/// One finding decides what happens to a message; a few more help whoever reads the evidence.
const MOST_FINDINGS: usize = 8;

/// Joins anchors that are near each other into passages, each within one string of the message.
pub(crate) struct Passages<'a> {
    json: &'a [u8],
    scanner: &'a Scanner,
    server: &'a str,
    open: Range<usize>,
    findings: Vec<Finding>,
}

impl<'a> Passages<'a> {
    pub fn new(json: &'a [u8], scanner: &'a Scanner, server: &'a str) -> Self {
        Self {
            json,
            scanner,
            server,
            open: 0..0,
            findings: Vec::new(),
        }
    }

    /// Anchors must come in order.
    pub fn add(&mut self, anchor: usize) {
        if anchor >= self.open.end {
            self.scan_open();
            let earliest = anchor.saturating_sub(REACH);
            let start = self.string_edges(earliest..anchor).next_back();
            self.open = start.map_or(earliest, |quote| quote + 1)..anchor;
        }
        let latest = self.json.len().min(anchor + REACH);
        let end = self.string_edges(self.open.end..latest).next();
        self.open.end = end.unwrap_or(latest);
    }

    pub fn finish(mut self) -> Vec<Finding> {
        self.scan_open();
        self.findings.truncate(MOST_FINDINGS);
        self.findings
    }

    /// The quotes in `range` that are not escaped.
    fn string_edges(
        &self,
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let (json, start) = (self.json, range.start);
        let quotes = memchr::memchr_iter(b'"', &json[range]).map(move |at| start + at);
        quotes.filter(|&at| json[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 0)
    }

    fn scan_open(&mut self) {
        if !self.open.is_empty() && self.findings.len() < MOST_FINDINGS {
            let passage = pinhold_json::unescape(&self.json[self.open.clone()]);
            let found = self.scanner.scan_passage(&passage, self.server).into_iter();
            self.findings.extend(
                found
                    .filter(|finding| finding.severity.counts())
                    .map(masked),
            );
        }
    }
}

/// The excerpt goes into the evidence, where no credential may stand.
fn masked(finding: Finding) -> Finding {
    Finding {
        excerpt: pinhold_secrets::mask(&finding.excerpt).into_owned(),
        ..finding
    }
}
