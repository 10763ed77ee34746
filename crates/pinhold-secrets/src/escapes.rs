//! Reads text the same way under any number of JSON escaping layers.
//!
//! Each layer doubles the backslashes, so a line break is `\n` in a message and `\\n` in JSON
//! inside that message's text. Such escapes hide no letters and are read in place. Only `\uXXXX`
//! and `\/` can hide something, and [`reveal`] removes those first.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use pinhold_json::{hex4, push_char};

/// The most backslashes read as one escape: four layers before a quote.
const LONGEST_RUN: usize = 15;

/// One byte of the text as its reader will see it.
#[derive(Clone, Copy)]
pub(crate) struct Atom {
    pub byte: u8,
    /// How many backslashes were written before it.
    pub backslashes: usize,
}

impl Atom {
    #[inline]
    pub fn at(text: &[u8], at: usize) -> Option<Self> {
        let byte = *text.get(at)?;
        if byte != b'\\' {
            return Some(Self {
                byte,
                backslashes: 0,
            });
        }
        let backslashes = run(&text[at..], LONGEST_RUN, |byte| byte == b'\\');
        let byte = match text.get(at + backslashes) {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(b'"') => b'"',
            _ => {
                return Some(Self {
                    byte,
                    backslashes: backslashes - 1,
                });
            }
        };
        Some(Self { byte, backslashes })
    }

    /// Its length as written.
    #[inline]
    pub fn width(self) -> usize {
        self.backslashes + 1
    }
}

/// How many of the first `limit` bytes of `text` in a row are `wanted`.
#[inline]
pub(crate) fn run(text: &[u8], limit: usize, wanted: impl Fn(u8) -> bool) -> usize {
    text.iter()
        .take(limit)
        .take_while(|&&byte| wanted(byte))
        .count()
}

/// Whether a word can start after `before`, which may end in an escape such as `\n` or `%3D`.
#[inline]
pub(crate) fn ends_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f'] | [] => true,
        [.., b'%', high, low] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => true,
        [.., b'\\', b'u', b'0', b'0', _, _] => true,
        // The end of a terminal's colour code.
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}

/// Rewrites `\uXXXX` and `\/`, under up to three layers, as the characters that they stand for.
///
/// Quotes, backslashes and control characters stay escaped, in their shortest form, so strings
/// still end where they did. The text is borrowed if nothing was hidden.
pub fn reveal(text: &[u8]) -> Cow<'_, [u8]> {
    let mut text = Cow::Borrowed(text);
    // An escape can itself be written with escapes.
    for _ in 0..3 {
        match reveal_once(&text) {
            Some(revealed) => text = Cow::Owned(revealed),
            None => break,
        }
    }
    text
}

fn reveal_once(text: &[u8]) -> Option<Vec<u8>> {
    let first = memchr::memchr(b'\\', text)?;
    dispatch!(Level::new(), simd => reveal_from(simd, text, first))
}

#[inline(always)]
fn reveal_from<S: Simd>(simd: S, text: &[u8], first: usize) -> Option<Vec<u8>> {
    const BLOCK: usize = 64;
    let (mut out, mut copied) = (Vec::new(), 0);
    let mut padded = [0; BLOCK + 1];
    for at in (first..text.len()).step_by(BLOCK) {
        let block = text[at..].first_chunk().unwrap_or_else(|| {
            padded[..text.len() - at].copy_from_slice(&text[at..]);
            &padded
        });
        let (this, next) = (&block[..BLOCK], &block[1..]);
        let (this, next) = (u8x64::from_slice(simd, this), u8x64::from_slice(simd, next));
        let escapes = this.simd_eq(b'\\') & (next.simd_eq(b'u') | next.simd_eq(b'/'));
        let mut escapes = escapes.to_bitmask();
        while escapes != 0 {
            let last = at + escapes.trailing_zeros() as usize;
            escapes &= escapes - 1;
            // In most scripts, nearly every escape is a letter that follows another.
            if last == copied
                && let [_, b'u', digits @ ..] = &text[last..]
                && let Some(c) = hex4(digits).and_then(|unit| char::from_u32(unit.into()))
                && !c.is_ascii()
            {
                push_char(&mut out, c);
                copied += 6;
                continue;
            }
            // The second half of a surrogate pair has been read with the first.
            let Some(before) = text.get(copied..last) else {
                continue;
            };
            let run = 1 + before.iter().rev().take_while(|&&b| b == b'\\').count();
            // Of three backslashes, two are a backslash of their own and one makes the escape.
            let layer = 1 << run.trailing_zeros();
            if layer <= 4
                && let Some((c, length)) = hidden(&text[last + 1..], layer)
            {
                out.reserve(text.len() - copied);
                match before[..before.len() + 1 - layer] {
                    [] => {}
                    [space] => out.push(space),
                    ref plain => out.extend_from_slice(plain),
                }
                write(&mut out, c, layer);
                copied = last + 1 + length;
            }
        }
    }
    (copied > 0).then(|| {
        out.extend_from_slice(&text[copied..]);
        out
    })
}

/// The character of the escape whose backslashes precede `text`, and the bytes that it takes.
#[inline(always)]
fn hidden(text: &[u8], layer: usize) -> Option<(char, usize)> {
    let unit = |text: &[u8]| hex4(text.strip_prefix(b"u")?);
    if text.first() == Some(&b'/') {
        return Some(('/', 1));
    }
    let first = unit(text)?;
    if let Some(c) = char::from_u32(first.into()) {
        return (c >= ' ' || matches!(c, '\n' | '\r' | '\t')).then_some((c, 5));
    }
    let followed = run(&text[5..], layer, |byte| byte == b'\\') == layer;
    let second = followed.then(|| unit(&text[5 + layer..])).flatten();
    match char::decode_utf16([first].into_iter().chain(second)).next()? {
        Ok(c) => Some((c, 10 + layer)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, 5)),
    }
}

#[inline(always)]
fn write(out: &mut Vec<u8>, c: char, layer: usize) {
    let (backslashes, c) = match c {
        '"' | '\\' => (2 * layer - 1, c),
        '\n' => (layer, 'n'),
        '\r' => (layer, 'r'),
        '\t' => (layer, 't'),
        _ => return push_char(out, c),
    };
    out.resize(out.len() + backslashes, b'\\');
    push_char(out, c);
}
