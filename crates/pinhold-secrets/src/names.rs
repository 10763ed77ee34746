//! What the name of a field, variable, header or option says about its value.

use crate::{bytes::ByteSet, literals::starts_with};

/// How firmly a name says that its value is secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strength {
    /// A person may have chosen the value, so it can be made of words.
    Password,
    /// An issued secret, whatever its shape.
    Secret,
    /// Often something else, such as a parser's `token`: the value must look generated.
    Doubtful,
}

impl Strength {
    pub fn kind(self) -> &'static str {
        if self == Self::Password {
            "password"
        } else {
            "secret"
        }
    }
}

/// The names that are searched for in text contain one of these.
pub(crate) const ANCHORS: &[&str] = &[
    "pass",
    "pwd",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
];

/// Words that can follow the telling one, as in `SECRET_KEY_BASE`. Any other changes the
/// subject, as in `token_type` or `password_file`.
const SUFFIXES: &[&str] = &[
    "b",
    "base",
    "dev",
    "hex",
    "live",
    "new",
    "old",
    "plain",
    "plaintext",
    "primary",
    "prod",
    "production",
    "raw",
    "secondary",
    "staging",
    "str",
    "string",
    "test",
    "v",
    "value",
];

const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "pwd"];

const PUBLIC: &[&str] = &["anon", "pub", "public", "publishable"];

const SECRET_KEYS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "app",
    "application",
    "auth",
    "client",
    "consumer",
    "database",
    "db",
    "encryption",
    "hmac",
    "jwt",
    "licence",
    "license",
    "master",
    "priv",
    "private",
    "role",
    "root",
    "secret",
    "service",
    "shared",
    "signing",
    "subscription",
];

const OTHER_KEYS: &[&str] = &[
    "cache",
    "foreign",
    "gpg",
    "host",
    "idempotency",
    "issue",
    "object",
    "partition",
    "primary",
    "project",
    "registry",
    "site",
    "sort",
];

const SECRET_TOKENS: &[&str] = &[
    "access", "admin", "api", "app", "auth", "bearer", "bot", "deploy", "github", "gitlab",
    "oauth", "personal", "private", "refresh", "secret", "security", "service", "session",
];

const OTHER_TOKENS: &[&str] = &[
    "backward",
    "cancel",
    "cancellation",
    "change",
    "client",
    "continuation",
    "continue",
    "creation",
    "csrf",
    "cursor",
    "delta",
    "forward",
    "idempotency",
    "next",
    "page",
    "pagination",
    "paging",
    "prev",
    "previous",
    "progress",
    "request",
    "resume",
    "resumption",
    "scroll",
    "skip",
    "start",
    "starting",
    "sync",
    "update",
    "xsrf",
];

/// `before` is the word that stands before the name in prose, as in "API key", or empty.
pub(crate) fn strength(name: &[u8], before: &[u8]) -> Option<Strength> {
    let mut words = WordsBackwards(name).skip_while(|word| is_any(word, SUFFIXES));
    let last = words.next()?;
    let previous = words.next().unwrap_or(before);
    // The qualifier is the rest of the word, as in `apikey`, or else the word before.
    let qualifier = |head: &str| {
        let (rest, end) = last.split_at(last.len().checked_sub(head.len())?);
        starts_with(end, head.as_bytes()).then_some(if rest.is_empty() { previous } else { rest })
    };
    let variable = is_variable(name) && name.contains(&b'_');
    let strength = if PASSWORDS.iter().any(|head| qualifier(head).is_some()) {
        Strength::Password
    } else if is_any(last, &["pass"]) {
        let account = variable || is_any(previous, &["admin", "db", "root", "smtp", "user"]);
        if account {
            Strength::Password
        } else {
            Strength::Doubtful
        }
    } else if qualifier("secret").is_some() || is_any(last, &["authorization", "cookie"]) {
        Strength::Secret
    } else if is_any(last, &["auth", "credential", "credentials", "pat"]) {
        Strength::Doubtful
    } else if let Some(qualifier) = qualifier("token") {
        if is_any(qualifier, OTHER_TOKENS) {
            return None;
        }
        let issued = variable || is_any(qualifier, SECRET_TOKENS);
        if issued {
            Strength::Secret
        } else {
            Strength::Doubtful
        }
    } else {
        let qualifier = qualifier("key")?;
        if is_any(qualifier, SECRET_KEYS) {
            Strength::Secret
        } else if variable && !is_any(qualifier, OTHER_KEYS) {
            Strength::Doubtful
        } else {
            return None;
        }
    };
    (!WordsBackwards(name).any(|word| is_any(word, PUBLIC))).then_some(strength)
}

/// Whether `name` is written like an environment variable.
pub(crate) fn is_variable(name: &[u8]) -> bool {
    name.iter()
        .all(|&byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

#[inline]
pub(crate) fn is_name_byte(byte: u8) -> bool {
    const { &ByteSet::of(b"_-").and_alphanumerics() }.has(byte)
}

#[inline]
pub(crate) fn is_any(word: &[u8], list: &[&str]) -> bool {
    list.iter()
        .any(|listed| word.len() == listed.len() && starts_with(word, listed.as_bytes()))
}

/// The words of a name in any convention, last first, without digits.
pub(crate) struct WordsBackwards<'a>(pub &'a [u8]);

impl<'a> Iterator for WordsBackwards<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let text = &self.0[..=self.0.iter().rposition(u8::is_ascii_alphabetic)?];
        let back = |wanted: fn(&u8) -> bool| text.iter().rev().take_while(|b| wanted(b)).count();
        let start = match back(u8::is_ascii_lowercase) {
            0 => text.len() - back(u8::is_ascii_uppercase),
            small => {
                let start = text.len() - small;
                start - usize::from(text[..start].last().is_some_and(u8::is_ascii_uppercase))
            }
        };
        self.0 = &text[..start];
        Some(&text[start..])
    }
}
