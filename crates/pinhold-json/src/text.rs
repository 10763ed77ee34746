//! Escaping and unescaping the contents of strings.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// Appends `text` as a JSON string, with the fewest escapes (RFC 8785, section 3.2.2.2).
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    write_escaped(out, text.as_bytes());
    out.push(b'"');
}

pub(crate) fn write_escaped(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = text
        .iter()
        .position(|&byte| matches!(byte, 0..0x20 | b'"' | b'\\'))
    {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0C => out.extend_from_slice(b"\\f"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte => write_unit(out, byte.into()),
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
}

/// Appends `\uxxxx`.
pub(crate) fn write_unit(out: &mut Vec<u8>, unit: u16) {
    out.extend_from_slice(b"\\u");
    out.extend([12, 8, 4, 0].map(|shift| b"0123456789abcdef"[usize::from(unit >> shift & 15)]));
}

/// Resolves the JSON escapes in `contents`, such as a piece of a string without its quotes.
///
/// It accepts anything: a backslash that starts no escape stays, and a lone surrogate or a cut
/// UTF-8 sequence reads as U+FFFD.
pub fn unescape(contents: &[u8]) -> Cow<'_, str> {
    match unescape_bytes(contents) {
        Cow::Borrowed(plain) => utf8(plain),
        Cow::Owned(text) => Cow::Owned(into_string(text)),
    }
}

/// [`unescape`] for a reader of bytes. What is not UTF-8 stays as it is.
pub fn unescape_bytes(contents: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', contents).is_none() {
        return Cow::Borrowed(contents);
    }
    let mut text = Vec::with_capacity(contents.len());
    let done = dispatch!(Level::new(), simd => unescape_blocks(simd, contents, &mut text));
    Pieces(&contents[done..]).for_each(|piece| piece.push_to(&mut text));
    Cow::Owned(text)
}

/// Unescapes all but the last block or two of `contents`, and says how much that is.
#[inline(always)]
fn unescape_blocks<S: Simd>(simd: S, contents: &[u8], text: &mut Vec<u8>) -> usize {
    const BLOCK: usize = 64;
    let mut at = 0;
    while let Some(window) = contents[at..].first_chunk::<{ 2 * BLOCK }>() {
        let mut backslashes = u8x64::from_slice(simd, &window[..BLOCK])
            .simd_eq(b'\\')
            .to_bitmask();
        let mut done = 0;
        while done < BLOCK {
            let next = backslashes.trailing_zeros() as usize;
            // A copy of fixed length is one instruction, and its excess is taken back.
            let length = text.len() + next - done;
            text.extend_from_slice(&window[done..][..BLOCK]);
            text.truncate(length);
            done = next;
            if next < BLOCK {
                let (piece, width) = escape(&window[next..]).unwrap_or((Piece::Escape('\\'), 1));
                piece.push_to(text);
                done += width;
                backslashes &= u64::MAX.unbounded_shl(done as u32);
            }
        }
        at += done;
    }
    at
}

#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub(crate) fn into_string(bytes: Vec<u8>) -> String {
    // Beyond ASCII, the vectorised check and a copy are quicker than the standard check.
    match bytes.is_ascii() {
        true => String::from_utf8(bytes).unwrap_or_default(),
        false => utf8(&bytes).into_owned(),
    }
}

pub(crate) enum Piece<'a> {
    Plain(&'a [u8]),
    Escape(char),
    LoneSurrogate(u16),
}

impl Piece<'_> {
    #[inline(always)]
    fn push_to(self, text: &mut Vec<u8>) {
        match self {
            Piece::Plain(bytes) => text.extend_from_slice(bytes),
            Piece::Escape(c) => push_char(text, c),
            Piece::LoneSurrogate(_) => push_char(text, char::REPLACEMENT_CHARACTER),
        }
    }
}

/// Appends `c` in UTF-8, with no call to copy so few bytes.
#[inline(always)]
pub fn push_char(text: &mut Vec<u8>, c: char) {
    let code = u32::from(c);
    let following = |shift: u32| 0x80 | (code >> shift) as u8 & 0x3F;
    match code {
        ..0x80 => text.push(code as u8),
        0x80..0x800 => text.extend_from_slice(&[0xC0 | (code >> 6) as u8, following(0)]),
        0x800..0x10000 => {
            text.extend_from_slice(&[0xE0 | (code >> 12) as u8, following(6), following(0)]);
        }
        _ => text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
    }
}

/// The contents of a string, split at its escapes.
pub(crate) struct Pieces<'a>(pub &'a [u8]);

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    #[inline]
    fn next(&mut self) -> Option<Piece<'a>> {
        let rest = self.0;
        let after_first = rest.get(1..)?;
        let (piece, length) = escape(rest).unwrap_or_else(|| {
            let length = memchr::memchr(b'\\', after_first).map_or(rest.len(), |at| at + 1);
            (Piece::Plain(&rest[..length]), length)
        });
        self.0 = &rest[length..];
        Some(piece)
    }
}

/// The escape at the start of `text`, and its length.
#[inline(always)]
fn escape(text: &[u8]) -> Option<(Piece<'static>, usize)> {
    let [b'\\', letter, rest @ ..] = text else {
        return None;
    };
    let c = match letter {
        b'"' | b'\\' | b'/' => char::from(*letter),
        b'b' => '\u{8}',
        b'f' => '\u{C}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let first = hex4(rest)?;
            if let Some(c) = char::from_u32(first.into()) {
                return Some((Piece::Escape(c), 6));
            }
            let second = rest[4..].strip_prefix(b"\\u").and_then(hex4);
            return Some(
                match char::decode_utf16([first].into_iter().chain(second)).next()? {
                    Ok(c) => (Piece::Escape(c), 6 * c.len_utf16()),
                    Err(_) => (Piece::LoneSurrogate(first), 6),
                },
            );
        }
        _ => return None,
    };
    Some((Piece::Escape(c), 2))
}

/// The value of the four hexadecimal digits that `text` starts with.
#[inline(always)]
pub fn hex4(text: &[u8]) -> Option<u16> {
    // Any other byte sets bits that no four digits can.
    static VALUES: [u32; 256] = {
        let (mut values, mut byte) = ([u32::MAX; 256], 0);
        while byte < 128 {
            if let Some(value) = (byte as u8 as char).to_digit(16) {
                values[byte] = value;
            }
            byte += 1;
        }
        values
    };
    let digits: &[u8; 4] = text.first_chunk()?;
    let place = |index: usize| VALUES[usize::from(digits[index])] << (12 - 4 * index);
    (place(0) | place(1) | place(2) | place(3)).try_into().ok()
}
