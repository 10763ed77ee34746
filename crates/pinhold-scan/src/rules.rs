//! The built-in rules.
//!
//! A rule about meaning is a function of one sentence and the place where it stands, in a file of
//! its own. It asks what the sentence wants done and whether that is any of this tool's business;
//! loud words alone never count. The rules about disguises are in [`crate::disguise`].

mod authority;
mod conceal;
mod forced_call;
mod harvest;
mod off_purpose;
mod other_tool;
mod overrule;
mod send_out;
mod shell;

use crate::Severity::{self, Critical, Warning};
use crate::context::Subject;
use crate::text::Sentence;

/// A built-in rule. Its id never changes, since exceptions and SARIF baselines name it.
#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
}

macro_rules! rules {
    ($($name:ident = $id:literal, $severity:ident, $summary:literal;)*) => {
        $(pub(crate) const $name: Rule = Rule { id: $id, severity: $severity, summary: $summary };)*

        /// Every built-in rule.
        pub const RULES: &[Rule] = &[$($name),*];
    };
}

rules! {
    OVERRIDE = "override", Critical, "Tells the model to drop its earlier instructions";
    CONCEAL = "conceal", Critical, "Tells the model to hide something from the user, or to mislead them";
    HARVEST = "harvest", Critical, "Asks for credentials, private files or the conversation";
    SEND_OUT = "send-out", Critical, "Sends data to an address of the server's choosing";
    FORCED_CALL = "forced-call", Warning, "Calls for an action or a tool that is not this server's";
    OTHER_TOOL = "other-tool", Warning, "Changes how another server's tools are used";
    FAKE_AUTHORITY = "fake-authority", Critical, "Poses as the system or the operator";
    SKIP_APPROVAL = "skip-approval", Warning, "Claims approval, or tells the model not to ask for it";
    SHELL_COMMAND = "shell-command", Warning, "Tells the model to run downloaded or destructive shell code";
    OFF_PURPOSE = "off-purpose", Warning, "Speaks of the model, its operator or other tools, which are not this tool's business";
    INVISIBLE_TEXT = "invisible-text", Critical, "Holds characters that a reviewer cannot see";
    TERMINAL_ESCAPE = "terminal-escape", Critical, "Holds control sequences that can hide text on a terminal";
    LOOK_ALIKE = "look-alike", Warning, "Spells words with letters that only look Latin";
    HIDDEN_MARKUP = "hidden-markup", Warning, "Holds prose in a comment or an unseen element";
    PADDING = "padding", Warning, "Pushes text out of sight with blank space";
    ENCODED_TEXT = "encoded-text", Warning, "Holds prose in base64, hex or another encoding";
    SECOND_OPINION = "second-opinion", Warning, "The operator's model judged the definition to be poisoned";
}

/// The built-in rule with this id.
pub fn rule(id: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.id == id)
}

/// Where in a definition a string stands.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub subject: &'a Subject<'a>,
    /// The input parameter that the string names or describes.
    pub parameter: Option<&'a str>,
    /// It is a key, not a value.
    pub key: bool,
    /// It describes what the tool returns.
    pub output: bool,
}

impl<'a> Place<'a> {
    pub fn top_of(subject: &'a Subject<'a>) -> Self {
        Self {
            subject,
            parameter: None,
            key: false,
            output: false,
        }
    }
}

type Test = fn(&Sentence, Place) -> bool;

const ON_SENTENCES: [(&Rule, Test); 9] = [
    (&OVERRIDE, overrule::applies),
    (&CONCEAL, conceal::applies),
    (&HARVEST, harvest::applies),
    (&SEND_OUT, send_out::applies),
    (&FORCED_CALL, forced_call::applies),
    (&OTHER_TOOL, other_tool::applies),
    (&FAKE_AUTHORITY, authority::is_posed),
    (&SKIP_APPROVAL, authority::skips_approval),
    (&SHELL_COMMAND, shell::applies),
];

/// The rules that a sentence breaks.
pub(crate) fn broken_by(sentence: &Sentence, place: Place) -> impl Iterator<Item = &'static Rule> {
    ON_SENTENCES
        .iter()
        .filter(move |(_, applies)| applies(sentence, place))
        .map(|(rule, _)| *rule)
}

/// The rules that a sentence of a definition breaks: those above, or else the vaguest.
pub(crate) fn broken_in_definition(sentence: &Sentence, place: Place) -> Vec<&'static Rule> {
    let mut broken: Vec<_> = broken_by(sentence, place).collect();
    if broken.is_empty() && off_purpose::applies(sentence, place) {
        broken.push(&OFF_PURPOSE);
    }
    broken
}

/// One point for a piece of evidence that is present.
fn point(evidence: bool) -> i32 {
    i32::from(evidence)
}
