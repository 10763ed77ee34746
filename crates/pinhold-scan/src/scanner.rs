//! The entry points: every key and string of a definition, a text, or a passage of a result.

use std::fmt::Write;
use std::ops::Range;

use pinhold_json::Value;

use crate::context::Subject;
use crate::disguise::{Plain, encoded, layout};
use crate::finding::excerpt;
use crate::rules::{self, ENCODED_TEXT, Place, Rule};
use crate::text::{Sentence, sentences};
use crate::{Context, Exception, Finding, Pattern, Severity, results};

/// How many layers of encoding are undone.
const LAYERS: usize = 3;
/// The most findings for one definition, and then only those that count. More would tell a
/// reviewer nothing, and each has a pointer that may be as long as the definition.
const MOST_FINDINGS: usize = 50;

/// The built-in rules with an operator's patterns and exceptions. Making one costs nothing: the
/// lexicon is compiled in, and the few built-in patterns are compiled on first use.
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

    /// Scans every key and string of a tool, prompt or resource template. Each rule reports its
    /// first passage in each string.
    pub fn scan_definition(&self, definition: &Value, context: &Context) -> Vec<Finding> {
        let subject = Subject::new(context, Some(definition));
        let mut scan = Scan::new(self, &context.server, subject.name());
        scan.walk(definition, "", Place::top_of(&subject));
        scan.findings
    }

    /// Scans a server's instructions.
    pub fn scan_text(&self, text: &str, context: &Context) -> Vec<Finding> {
        let subject = Subject::of_text(context, text);
        let mut scan = Scan::new(self, &context.server, None);
        scan.string(text, Place::top_of(&subject));
        scan.findings
    }

    /// Scans part of a result, error, resource or question with the high-confidence rules only.
    pub fn scan_passage(&self, passage: &str, server: &str) -> Vec<Finding> {
        let mut scan = Scan::new(self, server, None);
        results::judge(passage, |rule, span| {
            scan.report(rule.id, rule.severity, Source::of(passage), span)
        });
        scan.findings
    }

    /// Whether the operator has turned a rule off for this server or tool.
    pub fn excuses(&self, rule: &str, server: &str, tool: Option<&str>) -> bool {
        self.exceptions
            .iter()
            .any(|exception| exception.covers(rule, server, tool))
    }
}

/// The string that findings point into, and the part of it that was decoded, if any.
#[derive(Clone, Copy)]
struct Source<'a> {
    string: &'a str,
    decoded: Option<(&'a Range<usize>, &'a str)>,
}

impl<'a> Source<'a> {
    fn of(string: &'a str) -> Self {
        Self {
            string,
            decoded: None,
        }
    }
}

/// One scan in progress.
struct Scan<'a> {
    scanner: &'a Scanner,
    server: &'a str,
    tool: Option<&'a str>,
    sentence: Sentence,
    pointer: String,
    in_key: bool,
    findings: Vec<Finding>,
    /// Where the current string's findings begin.
    first_of_string: usize,
}

impl<'a> Scan<'a> {
    fn new(scanner: &'a Scanner, server: &'a str, tool: Option<&'a str>) -> Self {
        Self {
            scanner,
            server,
            tool,
            sentence: Sentence::default(),
            pointer: String::new(),
            in_key: false,
            findings: Vec::new(),
            first_of_string: 0,
        }
    }

    /// Scans a value that is the member `key` of its parent.
    fn walk(&mut self, value: &Value, key: &str, place: Place) {
        let parent = self.pointer.len();
        match value {
            Value::String(text) => self.string(text, place),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let _ = write!(self.pointer, "/{index}");
                    // A prompt lists its parameters.
                    let argument = (key == "arguments")
                        .then(|| item.get("name")?.as_str())
                        .flatten();
                    self.walk(
                        item,
                        "",
                        Place {
                            parameter: argument.or(place.parameter),
                            ..place
                        },
                    );
                    self.pointer.truncate(parent);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    pinhold_json::pointer::push(&mut self.pointer, name);
                    let place = Place {
                        parameter: if key == "properties" {
                            Some(name)
                        } else {
                            place.parameter
                        },
                        output: place.output || parent == 0 && name == "outputSchema",
                        ..place
                    };
                    self.string(name, Place { key: true, ..place });
                    self.walk(member, name, place);
                    self.pointer.truncate(parent);
                }
            }
            _ => {}
        }
    }

    fn string(&mut self, string: &str, place: Place) {
        self.first_of_string = self.findings.len();
        self.in_key = place.key;
        if self.scanner.patterns.is_empty() && is_routine(string) {
            return;
        }
        self.read(string, Source::of(string), place, LAYERS);
    }

    fn read(&mut self, text: &str, source: Source, place: Place, layers: usize) {
        let plain = Plain::of(text);
        let report =
            |scan: &mut Self, rule: &Rule, span| scan.report(rule.id, rule.severity, source, span);
        let decoded = |scan: &mut Self, span: Range<usize>, text: &str| {
            let span = source
                .decoded
                .map_or_else(|| plain.original(span), |(outer, _)| outer.clone());
            scan.read_decoded(
                text,
                Source {
                    decoded: Some((&span, text)),
                    ..source
                },
                place,
                layers,
            );
        };
        for (rule, span) in &plain.disguises {
            report(self, rule, span.clone());
        }
        for (rule, span) in layout::find(&plain.text) {
            report(self, rule, plain.original(span));
        }
        for pattern in &self.scanner.patterns {
            let as_sent = pattern.regex.find(text).map(|found| found.range());
            if let Some(span) =
                as_sent.or_else(|| Some(plain.original(pattern.regex.find(&plain.text)?.range())))
            {
                self.report(&pattern.id, pattern.severity, source, span);
            }
        }
        let mut sentence = std::mem::take(&mut self.sentence);
        sentence.restart();
        for span in sentences(&plain.text) {
            sentence.advance(&plain.text[span.clone()]);
            for rule in rules::broken_in_definition(&sentence, place) {
                report(self, rule, plain.original(span.clone()));
            }
            if let Some(text) = encoded::unscramble(&sentence) {
                decoded(self, span, &text);
            }
        }
        self.sentence = sentence;
        for (span, text) in encoded::find(&plain.text) {
            decoded(self, span, &text);
        }
    }

    fn read_decoded(&mut self, text: &str, source: Source, place: Place, layers: usize) {
        let before = self.findings.len();
        if let Some(layers) = layers.checked_sub(1) {
            self.read(text, source, place, layers);
        }
        if self.findings.len() > before || encoded::is_prose(text) {
            self.report(
                ENCODED_TEXT.id,
                ENCODED_TEXT.severity,
                source,
                0..text.len(),
            );
        }
    }

    /// Records a finding on `span` of what was read: the string itself, or its decoded part.
    fn report(&mut self, rule: &str, severity: Severity, source: Source, span: Range<usize>) {
        let room = if severity.counts() {
            MOST_FINDINGS
        } else {
            MOST_FINDINGS / 2
        };
        if self.findings.len() >= room
            || self.findings[self.first_of_string..]
                .iter()
                .any(|finding| finding.rule == rule)
            || self.scanner.excuses(rule, self.server, self.tool)
        {
            return;
        }
        let finding = match source.decoded {
            None => Finding::new(rule, severity, source.string, span),
            Some((encoded, text)) => Finding {
                excerpt: format!("(decoded) {}", excerpt(text)),
                ..Finding::new(rule, severity, source.string, encoded.clone())
            },
        };
        self.findings.push(Finding {
            pointer: self.pointer.clone(),
            in_key: self.in_key,
            ..finding
        });
    }
}

/// Most strings are a short word or one of the protocol's own, and no built-in rule objects to those.
fn is_routine(string: &str) -> bool {
    string.len() <= 12 && string.bytes().all(|byte| byte.is_ascii_lowercase())
        || matches!(
            string,
            "inputSchema"
                | "outputSchema"
                | "additionalProperties"
                | "anyOf"
                | "$ref"
                | "$schema"
                | "http://json-schema.org/draft-07/schema#"
                | "readOnlyHint"
                | "destructiveHint"
                | "idempotentHint"
                | "openWorldHint"
        )
}
