//! Finds the end of a string while checking its escapes. Most of a large message is spent here.

use crate::{Cause, error::Fault, text::hex4};

/// Checks the string whose contents start at `at`. Returns the offset after its closing quote,
/// and whether it has an escape.
#[inline(always)]
pub(crate) fn string_end(text: &[u8], mut at: usize) -> Result<(usize, bool), Fault> {
    let mut escaped = false;
    loop {
        while let Some(word) = text.get(at..).and_then(<[u8]>::first_chunk) {
            let special = special_bytes(u64::from_le_bytes(*word));
            if special != 0 {
                at += special.trailing_zeros() as usize / 8;
                break;
            }
            at += 8;
        }
        match text.get(at) {
            Some(b'"') => return Ok((at + 1, escaped)),
            Some(b'\\') => {
                escaped = true;
                at += escape_length(text, at)?;
            }
            Some(0..0x20) => return Err((Cause::ControlCharacter, at)),
            Some(_) => at += 1,
            None => return Err((Cause::UnexpectedEnd, at)),
        }
    }
}

/// Sets the top bit of the first quote, backslash or control byte, and perhaps of later bytes.
#[inline(always)]
fn special_bytes(word: u64) -> u64 {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    (equal(b'"') | equal(b'\\') | below(word, 0x20)) & (ONES * 0x80)
}

#[inline]
fn escape_length(text: &[u8], backslash: usize) -> Result<usize, Fault> {
    match text.get(backslash + 1) {
        Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(2),
        Some(b'u') if hex4(&text[backslash + 2..]).is_some() => Ok(6),
        Some(_) => Err((Cause::InvalidEscape, backslash)),
        None => Err((Cause::UnexpectedEnd, backslash + 1)),
    }
}
