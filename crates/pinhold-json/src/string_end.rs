//! Finds the end of a string while checking its escapes. Most of a large message is spent here.
//!
//! Short strings are read eight bytes at a time. Long ones are read in blocks of 64, with no
//! branch per escape. Whatever a block cannot settle is left to the plain loop, which alone
//! reports faults.

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u8x64};

use crate::{Cause, error::Fault, text::hex4};

const BLOCK: usize = 64;

/// Checks the string whose contents start at `start`. Returns the offset after its closing
/// quote, and whether it has an escape.
#[inline(always)]
pub(crate) fn string_end(text: &[u8], start: usize) -> Result<(usize, bool), Fault> {
    let mut at = start;
    while let Some(word) = text[at..].first_chunk().filter(|_| at - start < 48) {
        let special = special_bytes(u64::from_le_bytes(*word));
        if special != 0 {
            at += special.trailing_zeros() as usize / 8;
            if text[at] == b'"' {
                return Ok((at + 1, false));
            }
            break;
        }
        at += 8;
    }
    finish(text, at)
}

/// Sets the top bit of the first quote, backslash or control byte, and perhaps of later bytes.
#[inline(always)]
fn special_bytes(word: u64) -> u64 {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    (equal(b'"') | equal(b'\\') | below(word, 0x20)) & (ONES * 0x80)
}

fn finish(text: &[u8], mut at: usize) -> Result<(usize, bool), Fault> {
    let mut escaped = false;
    if text.len() - at >= BLOCK {
        (at, escaped) = dispatch!(Level::new(), simd => skip_blocks(simd, text, at));
    }
    loop {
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

fn escape_length(text: &[u8], backslash: usize) -> Result<usize, Fault> {
    match text.get(backslash + 1) {
        Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(2),
        Some(b'u') if hex4(&text[backslash + 2..]).is_some() => Ok(6),
        Some(_) => Err((Cause::InvalidEscape, backslash)),
        None => Err((Cause::UnexpectedEnd, backslash + 1)),
    }
}

/// Steps over valid contents, up to the closing quote, a fault or the last part of a block.
/// Returns where it stopped, which is never inside an escape, and whether it passed one.
#[inline(always)]
fn skip_blocks<S: Simd>(simd: S, text: &[u8], mut at: usize) -> (usize, bool) {
    // The letters of two-byte escapes, each at the index of its low four bits. `b` and `r` share
    // theirs with the quote, so they are compared apart. No filler stands at its own index.
    let letters = u8x64::block_splat(u8x16::from_slice(simd, b"--\"-t-f-----\\_n/"));
    // Whether the block's first byte follows a backslash that escapes it.
    let mut carry = 0;
    let mut passed = 0;
    while let Some(block) = text[at..].first_chunk::<BLOCK>() {
        let bytes = u8x64::from_slice(simd, block);
        let backslashes = bytes.simd_eq(b'\\').to_bitmask();
        let starts = escape_starts(backslashes & !carry);
        let escaped = starts << 1 | carry;
        let is_letter = letters.swizzle_dyn_within_blocks(bytes & 15).simd_eq(bytes)
            | (bytes | 0x10).simd_eq(b'r');
        let special = (bytes.simd_eq(b'"') | bytes.simd_lt(0x20)).to_bitmask();
        let mut stops = (special & !escaped) | (escaped & !is_letter.to_bitmask());
        if stops != 0 {
            let digits = (bytes - b'0').simd_lt(10) | ((bytes | 0x20) - b'a').simd_lt(6);
            let digits = digits.to_bitmask();
            let four_follow = digits >> 1 & digits >> 2 & digits >> 3 & digits >> 4;
            stops &= !(escaped & bytes.simd_eq(b'u').to_bitmask() & four_follow);
        }
        while stops != 0 {
            let offset = stops.trailing_zeros() as usize;
            let is_escape = (escaped >> offset) as usize & 1;
            let stop = at + offset - is_escape;
            if is_escape == 0 || escape_length(text, stop).is_err() {
                return (stop, passed | (starts & !(u64::MAX << offset)) != 0);
            }
            stops &= stops - 1;
        }
        passed |= starts;
        carry = starts >> 63;
        at += BLOCK;
    }
    (at - carry as usize, passed != 0)
}

/// Of each run of backslashes, the first, the third and so on: those that start an escape.
#[inline(always)]
fn escape_starts(backslashes: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let run_starts = backslashes & !(backslashes << 1);
    // Adding a run's first bit carries through the run and clears it.
    let in_even_runs = backslashes & !backslashes.wrapping_add(run_starts & EVEN);
    (in_even_runs & EVEN) | (backslashes & !in_even_runs & !EVEN)
}
