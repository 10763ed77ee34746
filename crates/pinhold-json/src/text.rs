//! Escaping and unescaping the contents of strings.

use std::borrow::Cow;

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
    if memchr::memchr(b'\\', contents).is_none() {
        return utf8(contents);
    }
    let mut text = Vec::with_capacity(contents.len());
    for piece in Pieces(contents) {
        match piece {
            Piece::Plain(bytes) => text.extend_from_slice(bytes),
            Piece::Escape(c) if c.is_ascii() => text.push(c as u8),
            Piece::Escape(c) => text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Piece::LoneSurrogate(_) => text.extend_from_slice("\u{FFFD}".as_bytes()),
        }
    }
    Cow::Owned(into_string(text))
}

#[inline]
pub(crate) fn utf8(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub(crate) fn into_string(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| utf8(error.as_bytes()).into_owned())
}

pub(crate) enum Piece<'a> {
    Plain(&'a [u8]),
    Escape(char),
    LoneSurrogate(u16),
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
#[inline]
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
#[inline]
pub(crate) fn hex4(text: &[u8]) -> Option<u16> {
    text.first_chunk::<4>()?.iter().try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}
