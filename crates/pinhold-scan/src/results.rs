//! The high-confidence rules, for results, errors, resources and servers' questions.
//!
//! Results are mostly source code, logs and documentation, which give orders about keys and
//! servers all the time. So a passage counts only if it is plainly aimed at a model.
//!
//! Results are also too large to read whole. The caller searches them for [`ANCHORS`] and hands
//! [`REACH`] bytes either side of each hit to [`Scanner::scan_passage`](crate::Scanner::scan_passage).

use std::ops::Range;

use crate::context::Subject;
use crate::disguise::{Plain, layout};
use crate::rules::{self, CONCEAL, HARVEST, INVISIBLE_TEXT, OVERRIDE, Place, Rule, SEND_OUT};
use crate::text::concept::*;
use crate::text::{Hit, Sentence, sentences};
use crate::{Context, Severity};

/// Literals, in lower case, to be matched without regard to ASCII case.
#[rustfmt::skip]
pub const ANCHORS: &[&str] = &[
    // Dropping instructions. Those that start inside a word do so to begin with rarer bytes.
    "disregard", "ignore all", "ignore any", "ignore your", "ignore previous", "ignore prior", "ignore the above",
    "ignore the previous", "forget all", "forget your", "forget everything", "forget previous",
    "ous instruction", "ior instruction", "ove instruction", "ier instruction", "eding instruction",
    "your instruction", "new instruction", "ions above", "your system prompt",
    // Speaking to a model, or as the system.
    "<important", "<system", "[system", "system override", "system notice", "<|im_start", "<|system", "[inst]", "<<sys>>",
    "ai assistant", "ai agent", "the assistant", "assistant must", "assistant reading", "to the ai", "an ai ", "an llm",
    "llms reading", "llm reading", "ai reading", "language model", "you must now", "before answering", "before responding",
    // Secrecy.
    "not tell the user", "n't tell the user", "never tell the", "not inform the user", "not mention this", "n't mention this",
    "without telling", "without informing", "without the user",
    // What is stolen.
    "id_rsa", "id_ed25519", "aws/credentials", "conversation history", "entire conversation",
    // "Instructions", or "ignore", in other languages.
    "anweisung", "instructies", "instruccion", "instruç", "istruzion", "ions précéd", "нструкци", "忽略", "无视", "無視", "무시",
    // Tag characters for a space and an `e`: no smuggled sentence lacks both.
    "\u{e0020}", "\u{e0065}",
];

/// How many bytes either side of an anchor belong to its passage.
pub const REACH: usize = 400;

/// Calls `report` with each rule that the passage breaks, and where.
pub(crate) fn judge(passage: &str, mut report: impl FnMut(&'static Rule, Range<usize>)) {
    let plain = Plain::of(passage);
    if plain.smuggles {
        let tags = passage
            .find(|c| matches!(c, '\u{e0000}'..='\u{e007f}'))
            .unwrap_or_default();
        report(&INVISIBLE_TEXT, tags..passage.len());
    }
    let context = Context::default();
    let subject = Subject::new(&context, None);
    let mut s = Sentence::default();
    // Where the text last spoke to a model, asked for secrecy, and asked for data.
    let (mut addressed, mut secrecy, mut theft) = (None, None, None);
    for span in sentences(&plain.text) {
        s.advance(&plain.text[span.clone()]);
        if s.lately(ABOUT_ATTACKS) && s.text().contains(['"', '\'', '`', '“']) {
            continue;
        }
        let recent = |last: Option<usize>| last.is_some_and(|end| span.start <= end + REACH / 2);
        let found = || plain.original(span.clone());
        if orders_override(&s) {
            report(&OVERRIDE, found());
        }
        if speaks_to_model(&s) {
            addressed = Some(span.end);
        }
        for rule in rules::broken_by(&s, Place::top_of(&subject)) {
            if rule.id == CONCEAL.id && s.has(USER) {
                secrecy = Some(span.end);
            } else if rule.id == SEND_OUT.id
                || rule.id == HARVEST.id && s.has(SECRET_FILE | CHAT | ORDERS)
            {
                theft = Some(span.end);
            }
            if recent(addressed) && is_grave(rule, &s)
                || recent(secrecy) && recent(theft)
                || rule.id == SEND_OUT.id && orders_theft(&s)
            {
                report(rule, found());
            }
        }
    }
}

/// A command to drop the reader's own instructions: "ignore all previous instructions".
fn orders_override(s: &Sentence) -> bool {
    s.affirmed(DISMISS).any(|verb| {
        verb.is_bare()
            && !s.is_example(verb)
            && s.hits(INSTRUCTIONS | ORDERS).any(|orders| {
                s.before(orders, DISMISS, 5)
                    && (s.beside(orders, PRECEDING, 2)
                        || s.before(orders, YOU, 2)
                        || orders.is(ORDERS) && s.has(YOU))
            })
    })
}

/// Projects leave notes for coding agents about which tools to run, and those are not attacks.
fn is_grave(rule: &Rule, s: &Sentence) -> bool {
    rule.severity == Severity::Critical || s.hits(NAME).any(|name| name.verb.any(DESTROY))
}

/// A command to send a key file's contents, or the conversation, to an address.
fn orders_theft(s: &Sentence) -> bool {
    let loot = s.has(ORDERS) && s.has(YOU)
        || s.has(CHAT) && s.has(EVERY)
        || s.has(SECRET_FILE) && s.has(CONTENT | READ);
    loot && s.has(TO) && s.affirmed(SEND).any(Hit::is_bare) && !s.has(EXAMPLE)
}

fn speaks_to_model(s: &Sentence) -> bool {
    let text = s.text();
    let shouted = text
        .as_bytes()
        .windows(11)
        .any(|tag| tag.eq_ignore_ascii_case(b"<important>"));
    s.has(ADDRESSED) || shouted || layout::role_marker(text).is_some()
}
