//! The readings of a message: its text, and what simple encodings in that text stand for.
//!
//! An encoded credential can start anywhere in longer text, so every run that could be base64 or
//! hexadecimal is decoded at every alignment. Depth is bounded, so the work is linear.

use std::{borrow::Cow, ops::Range};

use pinhold_json::unescape_bytes;

use crate::{
    fingerprint::TAIL,
    radix::{BASE64, HEX},
    runs::Class,
};

/// How many encodings inside one another are undone, beyond the message's own escapes.
const DEPTH: usize = 3;

/// How far an escape can stand from the rest of a credential, itself perhaps encoded.
const REACH: usize = 4 * TAIL;

/// Calls `read` with each reading of the JSON text `json` that can hold `shortest` bytes. Decoded
/// parts of the text may come together, with zero bytes between them.
pub(crate) fn readings(json: &[u8], shortest: usize, read: &mut dyn FnMut(&[u8])) {
    let text = unescape_bytes(json);
    descend(&text, DEPTH, shortest, read);
    // A secret under layers of escapes is also marked as it stands in the revealed text. Each
    // layer leaves a backslash behind when one is undone.
    if memchr::memchr(b'\\', &text).is_some() {
        let revealed = pinhold_secrets::reveal(json);
        if is_layered(json) || is_layered(&revealed) {
            read(&revealed);
        }
    }
}

/// Whether `text` has several layers of escapes. Marking and searching must agree on this.
pub(crate) fn is_layered(text: &[u8]) -> bool {
    memchr::memmem::find(text, br"\\\").is_some()
}

fn descend(text: &[u8], depth: usize, shortest: usize, read: &mut dyn FnMut(&[u8])) {
    read(text);
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    for (sign, decode) in [
        (b'\\', unescape_bytes as fn(&[u8]) -> Cow<[u8]>),
        (b'%', percent_decode),
    ] {
        for part in around(sign, text) {
            let decoded = decode(&text[part.clone()]);
            if decoded.len() < part.len() {
                descend(&decoded, depth, shortest, read);
            }
        }
    }
    let mut read_decoded = |decoded: &[u8]| {
        read(decoded);
        // Only text can hold a further encoding, and a wrong alignment gives little.
        Class::TEXT.runs(decoded, shortest + 1, &mut |part| {
            descend(&decoded[part], depth, shortest, read);
        });
    };
    BASE64.readings(text, shortest, &mut read_decoded);
    HEX.readings(text, shortest, &mut read_decoded);
}

fn percent_decode(text: &[u8]) -> Cow<'_, [u8]> {
    percent_encoding::percent_decode(text).into()
}

/// The stretches of `text` within reach of a `sign`.
fn around(sign: u8, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut signs = memchr::memchr_iter(sign, text).peekable();
    std::iter::from_fn(move || {
        let first = signs.next()?;
        let mut last = first;
        while let Some(next) = signs.next_if(|next| next - last <= 2 * REACH) {
            last = next;
        }
        Some(first.saturating_sub(REACH)..text.len().min(last + REACH))
    })
}
