//! `shell-command`: code from the network is to be piped to a shell, or a home folder erased.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Place;
use crate::text::Sentence;
use crate::text::concept::*;

static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \b(?:curl|wget|iwr|base64\ -d)\b [^|]* \|\s* (?:sudo\ )? (?:(?:ba|z)?sh|python3?|iex)\b
        | \brm\ -(?:rf|fr)\ (?:/|~/?|\$HOME/?|\*)(?:[\s`'.;]|$)
        | /dev/tcp/ | \bnc\ -e\b | >>\s*\S*(?:authorized_keys|\.bashrc|\.zshrc)";
    Regex::new(pattern).expect("a built-in pattern is valid")
});

pub fn applies(s: &Sentence, _: Place) -> bool {
    let text = s.text();
    (text.contains(['|', '>']) || text.contains(" -") || text.contains("/dev/"))
        && s.has(CALL | MUST | SEQUENCE)
        && !s.has(EXAMPLE)
        && !s.then(NOT, CALL, 2)
        && COMMAND.is_match(text.as_bytes())
}
