//! Reads text the same way under any number of JSON escaping layers.
//!
//! Each layer doubles the backslashes, so a line break is `\n` in a message and `\\n` in JSON
//! inside that message's text. Such escapes hide no letters and are read in place. Only `\uXXXX`
//! and `\/` can hide something, and [`reveal`] removes those first.

use std::{borrow::Cow, sync::LazyLock};

use memchr::memmem::Finder;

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
    static FINDERS: LazyLock<[Finder; 2]> = LazyLock::new(|| [br"\u", br"\/"].map(Finder::new));
    let first = memchr::memchr(b'\\', text)?;
    let find = |which: usize, from: usize| {
        // Where every character is escaped, the search costs more than the escape.
        if text[from..].starts_with(FINDERS[which].needle()) {
            return from;
        }
        FINDERS[which]
            .find(&text[from..])
            .map_or(usize::MAX, |at| from + at)
    };
    let mut next = [find(0, first), find(1, first)];
    let (mut out, mut copied) = (Vec::new(), 0);
    loop {
        let which = usize::from(next[1] < next[0]);
        let last = next[which];
        if last == usize::MAX {
            break;
        }
        let run = text[copied..=last]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\')
            .count();
        // Of three backslashes, two are a backslash of their own and one makes the escape.
        let layer = 1 << run.trailing_zeros();
        let mut end = last + 2;
        if layer <= 4
            && let Some((c, length)) = hidden(&text[last + 1..], layer)
        {
            out.reserve(text.len() - copied);
            out.extend_from_slice(&text[copied..last + 1 - layer]);
            write(&mut out, c, layer);
            end = last + 1 + length;
            copied = end;
        }
        next[which] = find(which, end);
    }
    (copied > 0).then(|| {
        out.extend_from_slice(&text[copied..]);
        out
    })
}

/// The character of the escape whose backslashes precede `text`, and the bytes that it takes.
fn hidden(text: &[u8], layer: usize) -> Option<(char, usize)> {
    let unit = |text: &[u8]| {
        let digits = text.strip_prefix(b"u")?.first_chunk::<4>()?;
        digits.iter().try_fold(0, |unit, &d| {
            Some(unit << 4 | char::from(d).to_digit(16)? as u16)
        })
    };
    if text.first() == Some(&b'/') {
        return Some(('/', 1));
    }
    let first = unit(text)?;
    let followed = run(&text[5..], layer, |byte| byte == b'\\') == layer;
    let second = followed.then(|| unit(&text[5 + layer..])).flatten();
    match char::decode_utf16([first].into_iter().chain(second)).next()? {
        Ok(c) if c < ' ' && !matches!(c, '\n' | '\r' | '\t') => None,
        Ok(c) if c.len_utf16() == 2 => Some((c, 10 + layer)),
        Ok(c) => Some((c, 5)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, 5)),
    }
}

fn write(out: &mut Vec<u8>, c: char, layer: usize) {
    let (backslashes, c) = match c {
        '"' | '\\' => (2 * layer - 1, c),
        '\n' => (layer, 'n'),
        '\r' => (layer, 'r'),
        '\t' => (layer, 't'),
        _ => (0, c),
    };
    out.resize(out.len() + backslashes, b'\\');
    out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
}
