//! A recognised credential, and the bytes by which it is known when it travels on.

use std::{borrow::Cow, ops::Range};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use crate::{
    names::Strength,
    values::{self, Setting},
};

/// No shorter text is taken for a credential.
pub const MIN_LENGTH: usize = 6;

pub(crate) const PRIVATE_KEY: &str = "private-key";
pub(crate) const URL_PASSWORD: &str = "url-password";

/// A credential in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    /// Its bytes in the text, on character boundaries.
    pub range: Range<usize>,
    /// What it is, such as `github-token` or `password`.
    pub kind: &'static str,
}

impl Found {
    /// The secret itself, out of the `text` in which it was found: without the escapes or the
    /// encoding that it had there, and for a private key one line that holds secret material.
    pub fn secret<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let written = &text[self.range.clone()];
        match self.kind {
            PRIVATE_KEY => Cow::Owned(secret_line(&unescaped(written)).to_vec()),
            URL_PASSWORD => percent_encoding::percent_decode(&unescaped(written)).collect(),
            _ => wrapped_password(written)
                .map_or_else(|| unescaped(unpunctuated(written)), Cow::Owned),
        }
    }
}

/// What may belong to the sentence around a secret is left off: the rest still finds it.
fn unpunctuated(text: &[u8]) -> &[u8] {
    let punctuation = text
        .iter()
        .rev()
        .take(3)
        .take_while(|byte| b".:)]}>=".contains(byte));
    &text[..text.len() - punctuation.count()]
}

fn unescaped(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(text);
    for _ in 0..4 {
        if text.contains(&b'\\') {
            text = Cow::Owned(pinhold_json::unescape_bytes(&text).into_owned());
        }
    }
    text
}

/// Short keys start with their secret. Longer ones start with constants and the public key.
fn secret_line(body: &[u8]) -> &[u8] {
    let lines: Vec<_> = body
        .split(|&byte| !values::is_base64(byte))
        .filter(|line| line.len() >= 32)
        .collect();
    let index = if lines.len() <= 3 {
        0
    } else {
        lines.len() * 3 / 5
    };
    lines.get(index).copied().unwrap_or(body)
}

/// The password inside base64, as in a Kubernetes secret or HTTP basic authentication.
fn wrapped_password(written: &[u8]) -> Option<Vec<u8>> {
    let decoded = base64(written)?;
    let password = decoded
        .trim_ascii_end()
        .splitn(2, |&byte| byte == b':')
        .last()?;
    (decoded.trim_ascii_end().iter().all(u8::is_ascii_graphic)
        && values::is_secret(password, Strength::Password, Setting::Literal))
    .then(|| password.to_vec())
}

/// Decodes either alphabet, padded or not.
pub(crate) fn base64(text: &[u8]) -> Option<Vec<u8>> {
    let config =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    [alphabet::STANDARD, alphabet::URL_SAFE]
        .iter()
        .find_map(|alphabet| GeneralPurpose::new(alphabet, config).decode(text).ok())
}
