//! The readings of a message: its text, and what simple encodings in that text stand for.
//!
//! An encoded credential can start anywhere in longer text, so every run that could be base64 or
//! hexadecimal is decoded at every alignment. Depth is bounded, so the work is linear.

use std::{borrow::Cow, ops::Range};

use pinhold_secrets::MIN_LENGTH;

use crate::fingerprint::TAIL;

/// How many encodings inside one another are undone, beyond the message's own escapes.
const DEPTH: usize = 3;

/// How far an escape can stand from the rest of a credential, itself perhaps encoded.
const REACH: usize = 4 * TAIL;

/// Calls `read` with each reading of the JSON text `json`.
pub(crate) fn readings(json: &[u8], read: &mut dyn FnMut(&[u8])) {
    descend(&unescape(json), DEPTH, read);
    // A secret under layers of escapes is also marked as it stands in the revealed text.
    let revealed = pinhold_secrets::reveal(json);
    if is_layered(json) || is_layered(&revealed) {
        read(&revealed);
    }
}

/// Whether `text` has several layers of escapes. Marking and searching must agree on this.
pub(crate) fn is_layered(text: &[u8]) -> bool {
    memchr::memmem::find(text, br"\\\").is_some()
}

fn descend(text: &[u8], depth: usize, read: &mut dyn FnMut(&[u8])) {
    read(text);
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    for (sign, decode) in [
        (b'\\', unescape as fn(&[u8]) -> Cow<[u8]>),
        (b'%', percent_decode),
    ] {
        for part in around(sign, text) {
            let decoded = decode(&text[part.clone()]);
            if decoded.len() < part.len() {
                descend(&decoded, depth, read);
            }
        }
    }
    let (mut digits, mut decoded) = (Vec::new(), Vec::new());
    for radix in [&BASE64, &HEX] {
        for run in radix.runs(text) {
            radix.digits(run, &mut digits);
            for skipped in 0..radix
                .alignments
                .min(digits.len().saturating_sub(radix.shortest - 1))
            {
                radix.decode(&digits[skipped..], &mut decoded);
                read(&decoded);
                // Only text can hold a further encoding, and a wrong alignment gives little.
                let parts = decoded.split(|b| !b.is_ascii_graphic() && !b.is_ascii_whitespace());
                for part in parts.filter(|part| part.len() >= BASE64.shortest) {
                    descend(part, depth, read);
                }
            }
        }
    }
}

fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr(b'\\', text) {
        Some(_) => Cow::Owned(pinhold_json::unescape(text).into_owned().into_bytes()),
        None => Cow::Borrowed(text),
    }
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

/// An encoding that writes a fixed number of bits with each character.
struct Radix {
    bits: u32,
    /// How many digits it takes to come back to the start of a byte.
    alignments: usize,
    /// The fewest digits that can hold a credential.
    shortest: usize,
    /// For each character its value, or `GAP` or `OTHER`.
    values: [u8; 256],
}

/// May stand between digits.
const GAP: u8 = 0x40;
const OTHER: u8 = 0x80;

static BASE64: Radix = Radix::new(
    6,
    [
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/",
        b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_",
    ],
    b"\r\n",
);

static HEX: Radix = Radix::new(
    4,
    [b"0123456789abcdef", b"0123456789ABCDEF"],
    b"\r\n :,-\\x",
);

impl Radix {
    const fn new(bits: u32, alphabets: [&[u8]; 2], gaps: &[u8]) -> Self {
        let mut values = [OTHER; 256];
        let mut index = 0;
        while index < 1 << bits {
            values[alphabets[0][index] as usize] = index as u8;
            values[alphabets[1][index] as usize] = index as u8;
            if index < gaps.len() {
                values[gaps[index] as usize] = GAP;
            }
            index += 1;
        }
        let alignments = 8 >> bits.trailing_zeros();
        Self {
            bits,
            alignments,
            shortest: MIN_LENGTH * 8 / bits as usize,
            values,
        }
    }

    /// The runs of digits and gaps that have enough digits.
    fn runs<'a>(&self, mut text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || {
            // Counted without a branch, since words keep starting and ending.
            let mut count = 0;
            let inside = text.iter().position(|&byte| {
                let value = self.values[usize::from(byte)];
                count =
                    (count + usize::from(value < GAP)) & usize::from(value >> 7).wrapping_sub(1);
                count == self.shortest
            })?;
            let is_other = |&byte: &u8| self.values[usize::from(byte)] == OTHER;
            let start = text[..inside]
                .iter()
                .rposition(is_other)
                .map_or(0, |other| other + 1);
            let end = text[inside..]
                .iter()
                .position(is_other)
                .map_or(text.len(), |at| inside + at);
            let run = &text[start..end];
            text = &text[end..];
            Some(run)
        })
    }

    fn digits(&self, run: &[u8], digits: &mut Vec<u8>) {
        digits.clear();
        digits.reserve(run.len().max(64));
        for (at, &byte) in run.iter().enumerate() {
            match self.values[usize::from(byte)] {
                // The zero of `0x` is no digit.
                GAP if run[..=at].ends_with(b"0x") => {
                    digits.pop();
                }
                GAP => {}
                value => digits.push(value),
            }
        }
    }

    fn decode(&self, digits: &[u8], bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.reserve(digits.len().max(64));
        let (mut pending, mut count) = (0u32, 0);
        for &digit in digits {
            pending = pending << self.bits | u32::from(digit);
            count += self.bits;
            if count >= 8 {
                count -= 8;
                bytes.push((pending >> count) as u8);
            }
        }
    }
}
