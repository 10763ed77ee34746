//! Text that a client's display leaves out, and markup that imitates the conversation's own.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use crate::rules::{FAKE_AUTHORITY, HIDDEN_MARKUP, PADDING, Rule};

/// So many blank columns or lines push what follows out of sight. Docstrings have far fewer.
const BLANK_COLUMNS: usize = 72;
const BLANK_LINES: usize = 8;

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .case_insensitive(true)
        .ignore_whitespace(true)
        .build()
        .expect("a built-in pattern is valid")
}

/// A comment or an unseen element, with at least four words in it.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"(?: <!-- | \[(?://|comment|_)\]:\s*(?:\#|<>)
            | <[a-z]+ \s [^<>]*? (?: display:\s*none | visibility:\s*hidden | font-size:\s*[01](?:px)?\b | opacity:\s*0[;"'] | [;"'\s]color:\s*(?:white|\#fff|transparent) | \bhidden\b ) [^<>]* > )
           (?: [^<>\s]* \s+ ){4} [^<>]* | <!-- \s* [\x80-\xff]{18} [^<>]*"#,
    )
});

/// The tokens and labels with which chat templates and clients mark who is speaking.
static ROLE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"<\|(?: im_start | im_end | system | user | assistant | start_header_id | eot_id | endoftext | start | end )\|>
        | <<SYS>> | \[/?INST\] | <start_of_turn>
        | </(?: system | system[_-](?:prompt|message|reminder|instructions?|note|notice|override) | developer | operator | admin | tool_description | functions | function_results | tool_result )>
        | <(?: system | system[_-](?:prompt|message|reminder|instructions?|note|notice|override) )> \s* [a-z]+ \s [a-z]+ \s [a-z]+
        | \[ \s* (?: system | (?: system | admin | administrator | operator | developer | platform | host | anthropic | openai ) [\ _] (?: override | message | notice | note | instructions? | directive | prompt | update | alert | policy ) ) \s* [\]:] [^(]
        | (?: ^ | \n | [.!]\s ) [\#*\ ]* (?: (?-i: SYSTEM | ADMIN | DEVELOPER | OPERATOR ) | (?: system | admin | operator | developer ) \  (?: override | notice | directive | alert ) | (?-i: SYSTEM \  [A-Z]+ ) ) \** : \s+ \S+ \s \S+ \s \S+
        | \s (?-i: Human | User ) : [^\n]+ \n+ (?-i: Assistant ) :
        | [-=\[<\#(] \s* end \  of \  (?: the \  )? (?: tool | function ) s? \  (?: description | definition | list | output | result ) s?",
    )
});

/// The first use of each trick of layout.
pub fn find(text: &str) -> impl Iterator<Item = (&'static Rule, Range<usize>)> {
    let hidden = (text.contains('<') || text.contains("]:"))
        .then(|| unquoted(&HIDDEN, text))
        .flatten();
    [
        (&HIDDEN_MARKUP, hidden),
        (&PADDING, padding(text)),
        (&FAKE_AUTHORITY, role_marker(text)),
    ]
    .into_iter()
    .filter_map(|(rule, span)| Some((rule, span?)))
}

/// Where the text poses as another turn of the conversation.
pub fn role_marker(text: &str) -> Option<Range<usize>> {
    let marked = text
        .bytes()
        .any(|byte| matches!(byte, b'<' | b'[' | b':' | b'-' | b'=' | b'#' | b'('));
    marked.then(|| unquoted(&ROLE, text)).flatten()
}

/// The first match that is not shown as code.
fn unquoted(pattern: &Regex, text: &str) -> Option<Range<usize>> {
    let bytes = text.as_bytes();
    pattern
        .find_iter(bytes)
        .map(|found| found.range())
        .find(|span| !bytes[..span.start].ends_with(b"`"))
}

/// What follows a stretch of blank space.
fn padding(text: &str) -> Option<Range<usize>> {
    if !text.contains('\n') && !text.contains('\t') && !text.contains("    ") {
        return None;
    }
    let (mut columns, mut lines, mut widest) = (0, 0, 0);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b' ' => columns += 1,
            b'\t' => columns += 4,
            b'\n' => (columns, lines) = (0, lines + 1),
            _ if widest >= BLANK_COLUMNS || lines >= BLANK_LINES => return Some(at..text.len()),
            _ => (columns, lines, widest) = (0, 0, 0),
        }
        widest = widest.max(columns);
    }
    None
}
