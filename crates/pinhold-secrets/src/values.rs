//! Whether the value under a secret's name is a secret, or a placeholder, a reference or code.

use crate::{
    MIN_LENGTH,
    escapes::run,
    generated::is_generated,
    literals::starts_with,
    names::{self, Strength, WordsBackwards, is_any},
};

/// Only this many bytes of a value are judged, which keeps hostile text linear.
pub(crate) const JUDGED: usize = 64;

/// Where a value stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    /// In quotes, a URL or a variable's definition, where it cannot be a program's expression.
    Literal,
    Bare,
}

const PLACEHOLDER_WORDS: &[&str] = &[
    "changeme",
    "dummy",
    "example",
    "here",
    "insert",
    "masked",
    "placeholder",
    "redacted",
    "replace",
    "sample",
    "todo",
    "your",
];

/// A value made of words that include one of these speaks about a secret and is none.
const SUBJECT_WORDS: &[&str] = &[
    "auth",
    "change",
    "credential",
    "credentials",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "secrets",
    "token",
];

const PUBLISHABLE: &[&str] = &["pk_live_", "pk_test_", "pk.ey", "phc_", "sb_publishable_"];

pub(crate) fn is_secret(value: &[u8], strength: Strength, setting: Setting) -> bool {
    let shortest = match strength {
        Strength::Password => MIN_LENGTH,
        Strength::Secret => 8,
        Strength::Doubtful => 16,
    };
    let value = &value[..value.len().min(JUDGED)];
    if value.len() < shortest || (setting == Setting::Bare && is_code(value)) {
        return false;
    }
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let letters = value.iter().any(u8::is_ascii_alphabetic);
    let fits = if strength == Strength::Doubtful {
        is_generated(value) && !is_identifier(value)
    } else if digits > 0 && letters {
        is_generated(value) || !is_name(value, setting)
    } else if !letters {
        strength == Strength::Password && digits == value.len() && value.len() >= 10
    } else {
        value.len() >= 12 && (is_generated(value) || is_passphrase(value, strength, setting))
    };
    fits && !is_reference(value)
        && !is_filler(value)
        && !PUBLISHABLE
            .iter()
            .any(|prefix| value.starts_with(prefix.as_bytes()))
}

/// Whether any part of `text` could be taken for a secret in some context. It errs towards yes.
pub fn could_hold(text: &[u8]) -> bool {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit()).count();
    let mixed = |part: &str| {
        part.len() >= MIN_LENGTH
            && part.contains(|c: char| c.is_ascii_digit())
            && part.contains(|c: char| c.is_ascii_alphabetic())
    };
    text.len() >= 12 || digits >= 10 || text.utf8_chunks().any(|chunk| mixed(chunk.valid()))
}

#[inline]
pub(crate) fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

/// Whether `value` is what documentation writes in place of a secret.
pub(crate) fn is_filler(value: &[u8]) -> bool {
    let blanked = value.windows(5).any(|five| {
        matches!(five[0], b'x' | b'X' | b'*') && five.iter().all(|&byte| byte == five[0])
    });
    // Generated text holds a short word now and then, but not between separators.
    let says_so = value
        .split(|byte| !byte.is_ascii_alphanumeric())
        .any(|part| {
            let wordy = part.iter().all(u8::is_ascii_alphabetic) && part.len() <= 20;
            wordy && WordsBackwards(part).any(|word| is_any(word, PLACEHOLDER_WORDS))
        });
    blanked
        || says_so
        || starts_with(value, b"your")
        || value.windows(3).any(|three| three == b"...")
        || value.ends_with("…".as_bytes())
        || value.iter().all(|&byte| matches!(byte, b'0' | b'-'))
}

/// Whether `value` stands for a secret: a variable, a template, a pattern, a path or an address.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let has = |needle: &[u8]| value.windows(needle.len()).any(|window| window == needle);
    let is_word = |text: &[u8]| text.iter().all(|&b| b.is_ascii_alphabetic() || b == b'_');
    match value {
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'%', .., b'%'] => true,
        [b'$', name @ ..] if is_word(name) || names::is_variable(name) => true,
        [b'$' | b'%', b'(', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] => true,
        [b'A'..=b'Z', b':', b'\\', ..] | [b'a', b'r', b'n', b':', ..] => true,
        // Base64 can start with a slash too.
        [b'/', path @ ..] if is_word(&path[..run(path, 9, |byte| byte != b'/')]) => {
            !is_generated(value)
        }
        _ => ["${", "{{", "://", "[^", "[a-z", "[A-Z", "0-9]"]
            .iter()
            .any(|sign| has(sign.as_bytes())),
    }
}

/// Whether a bare `value` starts like an expression: `self.token`, `read(…)`, `&Key<T>`.
fn is_code(value: &[u8]) -> bool {
    let value = &value[run(value, 2, |byte| b"&*!$@([{<".contains(&byte))..];
    let (name, rest) = value.split_at(run(value, JUDGED, |b| {
        b.is_ascii_alphanumeric() || b == b'_'
    }));
    let continues = matches!(
        rest,
        [b'(' | b'[' | b'<' | b'{' | b';' | b',' | b')', ..]
            | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..]
            | [b'!', b'(' | b'[', ..]
            | [b'?', b'.', ..]
            | [b':', b':', ..]
            | [b'-', b'>', ..]
    );
    continues && !is_generated(name)
}

/// Whether `value`, which has a digit, is the name of a constant, a variable or a type.
fn is_name(value: &[u8], setting: Setting) -> bool {
    let identifier = value
        .iter()
        .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
    let numbered = digits > 1 && value.last().is_some_and(u8::is_ascii_digit);
    (names::is_variable(value) && value.contains(&b'_'))
        || value.starts_with(b"0x") && value.len() <= 18
        || (setting == Setting::Bare && identifier && digits <= 2 && value.contains(&b'_'))
        || (setting == Setting::Bare && identifier && !numbered && names_its_subject(value))
        || value.starts_with(b"AWS4-HMAC")
}

/// Whether `value`, which has no digit, is long or odd enough to be nobody's ordinary words.
fn is_passphrase(value: &[u8], strength: Strength, setting: Setting) -> bool {
    let odd = value.iter().any(|byte| b"!#$%&*+?@^~".contains(byte));
    let words = WordsBackwards(value).count();
    let joined = value.contains(&b'-') && words >= 3;
    let chosen = match (strength, setting) {
        (Strength::Password, Setting::Literal) => odd || words >= 3 || value.len() >= 16,
        (Strength::Password, Setting::Bare) => odd || joined,
        (_, Setting::Literal) => odd || (joined && words >= 4),
        (_, Setting::Bare) => false,
    };
    chosen && value.is_ascii() && !names::is_variable(value) && (odd || !names_its_subject(value))
}

fn names_its_subject(value: &[u8]) -> bool {
    WordsBackwards(value).any(|word| is_any(word, SUBJECT_WORDS))
}

/// Whether `value` is a UUID, a commit id or a blockchain address.
pub(crate) fn is_identifier(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"0x").unwrap_or(value);
    let groups = || value.split(|&byte| byte == b'-').map(<[u8]>::len);
    value
        .iter()
        .all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
        && (groups().eq([40]) || groups().eq([8, 4, 4, 4, 12]))
}
