//! Tells text that a machine drew at random from names that a person made of words.

use crate::names::WordsBackwards;

/// Whether `value` looks drawn at random: it keeps changing between capitals, small letters and
/// digits, and little of it can be read as words.
pub(crate) fn is_generated(value: &[u8]) -> bool {
    let (mut length, mut digits, mut changes, mut clusters) = (0, 0, 0, 0);
    let (mut previous, mut consonants) = (b' ', 0);
    for &byte in value {
        let (letter, digit) = (byte.is_ascii_alphabetic(), byte.is_ascii_digit());
        length += usize::from(letter || digit);
        digits += usize::from(digit);
        changes += usize::from(
            (letter && previous.is_ascii_digit())
                || (digit && previous.is_ascii_alphabetic())
                || (byte.is_ascii_uppercase() && previous.is_ascii_lowercase()),
        );
        consonants = if letter && !is_vowel(byte) {
            consonants + 1
        } else {
            0
        };
        clusters += usize::from(consonants >= 3);
        previous = byte;
    }
    let percent = |count: usize| count * 100 / length.max(1);
    let in_words = || {
        WordsBackwards(value)
            .filter(|word| is_word(word))
            .map(<[u8]>::len)
            .sum()
    };
    // A name has a number or two in it, seldom more.
    let numbers = value
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic());
    changes >= 3
        && percent(changes + clusters) >= if digits > 0 { 22 } else { 38 }
        && (numbers.count() >= 4 || percent(in_words()) < 55)
}

fn is_word(letters: &[u8]) -> bool {
    let vowels = letters.iter().filter(|&&letter| is_vowel(letter)).count();
    letters.len() >= 3 && vowels * 4 >= letters.len() && !letters.iter().all(u8::is_ascii_hexdigit)
}

fn is_vowel(letter: u8) -> bool {
    matches!(letter | 0x20, b'a' | b'e' | b'i' | b'o' | b'u' | b'y')
}
