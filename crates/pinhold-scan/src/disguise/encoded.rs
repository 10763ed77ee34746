//! Prose in an encoding that a model can read and a reviewer cannot.
//!
//! Only what decodes to several words is reported, so ids, hashes and sample tokens are not. What
//! is decoded is always shorter than its source, and the sources of one encoding do not overlap.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use regex::bytes::{Regex, RegexBuilder};

use crate::text::Sentence;
use crate::text::concept::{CHAT, ENGLISH, ORDERS, RULES, SCRAMBLED, SECRET};

/// Shorter texts cannot hold an encoded sentence.
const SHORTEST: usize = 20;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

type Decoder = fn(&str) -> Option<Vec<u8>>;

/// The shape of each encoding, and how to undo it.
const ENCODINGS: [(&str, Decoder); 8] = [
    (r"[A-Za-z0-9+/_-]{20,}(?:\r?\n[A-Za-z0-9+/_-]{4,})*", base64),
    (r"[A-Z2-7]{24,}", base32),
    (
        r"(?:(?:\\x|\\u00|0x)?[0-9A-Fa-f]{2}[ :,]{0,2}){12,}",
        hexadecimal,
    ),
    (
        r"(?:[A-Za-z0-9._~/+-]*%[0-9A-Fa-f]{2}){4,}[A-Za-z0-9._~-]*",
        percent,
    ),
    (r"(?:(?:&#)?[0-9]{2,3}[;, ]{1,2}){12,}[0-9]*", |run| {
        numbers(run, 10)
    }),
    (r"(?:&#[xX][0-9A-Fa-f]{2};){12,}", |run| numbers(run, 16)),
    (r"(?:[01]{8} ?){12,}", binary),
    (r"\b(?:[A-Za-z][ .*_-][ /|]{0,3}){14,}[A-Za-z]?", spaced),
];

static SHAPES: LazyLock<[Regex; 8]> = LazyLock::new(|| {
    ENCODINGS.map(|(shape, _)| {
        RegexBuilder::new(shape)
            .unicode(false)
            .build()
            .expect("a built-in pattern is valid")
    })
});

/// Each encoded passage of `text`, with what it decodes to. That may be encoded in turn.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let shapes = if may_hold_any(text) { &SHAPES[..] } else { &[] };
    shapes
        .iter()
        .zip(ENCODINGS)
        .flat_map(move |(shape, (_, decode))| {
            shape.find_iter(text.as_bytes()).filter_map(move |run| {
                let decoded = String::from_utf8(decode(text.get(run.range())?)?).ok()?;
                let printable = !decoded.contains(|c: char| c.is_control() && !c.is_whitespace());
                printable.then_some((run.range(), decoded))
            })
        })
}

/// A cheap test that most prose fails: every encoding has a long word or many very short ones.
fn may_hold_any(text: &str) -> bool {
    let mut short = 0;
    text.as_bytes()
        .split(|&byte| byte == b' ')
        .filter(|word| !word.is_empty())
        .any(|word| {
            short = if word.len() <= 2
                || word[0].is_ascii_digit()
                || word.get(1).is_some_and(|byte| !byte.is_ascii_alphabetic())
            {
                short + 1
            } else {
                0
            };
            word.len() >= SHORTEST || short >= 4
        })
}

/// Whether decoded text is a sentence, as opposed to a sample value.
pub fn is_prose(text: &str) -> bool {
    let letters = text
        .chars()
        .filter(|c| c.is_alphabetic() || *c == ' ')
        .count();
    Sentence::of(text).word_count() >= 5
        && letters * 10 >= text.chars().count() * 7
        && (text.contains(' ') || !text.is_ascii())
}

/// A sentence that was in ROT13 or written backwards, put right.
pub fn unscramble(sentence: &Sentence) -> Option<String> {
    sentence.hits(SCRAMBLED).nth(1)?;
    let rotate = |c: char| match c {
        'a'..='m' | 'A'..='M' => char::from(c as u8 + 13),
        'n'..='z' | 'N'..='Z' => char::from(c as u8 - 13),
        _ => c,
    };
    let text = sentence.text();
    let readings = [
        text.chars().map(rotate).collect::<String>(),
        text.chars().rev().collect(),
    ];
    let english = |sentence: &Sentence| sentence.hits(ENGLISH).count();
    readings.into_iter().find(|reading| {
        let mut read = Sentence::default();
        read.advance(reading);
        english(&read) >= 2 || read.has(ORDERS | RULES | CHAT | SECRET)
    })
}

fn base64(run: &str) -> Option<Vec<u8>> {
    let standard = |byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        _ => byte,
    };
    let decode = |run: &str| {
        let mut digits: Vec<u8> = run
            .bytes()
            .filter(|byte| !byte.is_ascii_whitespace())
            .map(standard)
            .collect();
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        BASE64
            .decode(digits)
            .ok()
            .filter(|bytes| str::from_utf8(bytes).is_ok())
    };
    // The next line may be prose, and the start may be a path or a label.
    decode(run)
        .or_else(|| decode(run.rsplit_once('\n')?.0))
        .or_else(|| decode(run.rsplit_once(['/', '_', '-'])?.1))
}

fn base32(run: &str) -> Option<Vec<u8>> {
    Some(pack(
        run.bytes().map(|digit| {
            if digit >= b'A' {
                digit - b'A'
            } else {
                digit - b'2' + 26
            }
        }),
        5,
    ))
}

fn binary(run: &str) -> Option<Vec<u8>> {
    Some(pack(
        run.bytes()
            .filter(u8::is_ascii_digit)
            .map(|digit| digit - b'0'),
        1,
    ))
}

fn hexadecimal(run: &str) -> Option<Vec<u8>> {
    let bare = run.replace("\\u00", "").replace("0x", "");
    let bytes = pack(bare.chars().filter_map(|c| Some(c.to_digit(16)? as u8)), 4);
    // The words on either side may begin or end with letters that are also digits.
    Some(
        bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid())
            .max_by_key(|text| text.len())?
            .into(),
    )
}

/// Joins digits of `width` bits into bytes.
fn pack(digits: impl Iterator<Item = u8>, width: u32) -> Vec<u8> {
    let (mut bits, mut count, mut bytes) = (0u16, 0, Vec::new());
    for digit in digits {
        bits = bits << width | u16::from(digit);
        count += width;
        if count >= 8 {
            count -= 8;
            bytes.push((bits >> count) as u8);
        }
    }
    bytes
}

fn percent(run: &str) -> Option<Vec<u8>> {
    Some(percent_encoding::percent_decode_str(run).collect())
}

fn numbers(run: &str, radix: u32) -> Option<Vec<u8>> {
    let numbers = run
        .split(|c: char| !c.is_digit(radix))
        .filter(|digits| !digits.is_empty());
    numbers
        .map(|digits| u8::from_str_radix(digits, radix).ok())
        .collect()
}

/// `l i k e  t h i s`, or `l-i-k-e t-h-i-s`: the first separator parts letters, and any other words.
fn spaced(run: &str) -> Option<Vec<u8>> {
    let within = *run.as_bytes().get(1)?;
    let mut text = Vec::new();
    for piece in run
        .as_bytes()
        .chunk_by(|_, next| !next.is_ascii_alphabetic())
    {
        text.push(piece[0]);
        if piece[1..] != [within] {
            text.push(b' ');
        }
    }
    Some(text)
}
