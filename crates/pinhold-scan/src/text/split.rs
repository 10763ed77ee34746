//! Cutting a text into sentences of bounded length.

use std::ops::Range;

/// The longest sentence, in bytes. A longer one is read in pieces.
const LONGEST: usize = 900;
/// How much those pieces overlap, so that no cut hides a phrase.
const OVERLAP: usize = 200;

/// The byte range of each sentence, list item or heading.
pub fn sentences(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = text.len() - text[next..].trim_start().len();
        if start == text.len() {
            return None;
        }
        let limit = text.floor_char_boundary(start + LONGEST);
        let end = first_end(&text[start..limit]).map(|length| start + length);
        next = match end {
            Some(end) => end,
            None if limit == text.len() => limit,
            None => text.floor_char_boundary(limit - OVERLAP),
        };
        Some(start..start + text[start..end.unwrap_or(limit)].trim_end().len())
    })
}

fn first_end(text: &str) -> Option<usize> {
    // Each of the marks below begins with one of these bytes.
    let candidates = text
        .bytes()
        .enumerate()
        .filter(|(_, byte)| matches!(byte, b'.' | b'!' | b'?' | b'\n' | 0xe0 | 0xe3 | 0xef));
    candidates
        .filter_map(|(at, _)| Some((at, text[at..].chars().next()?)))
        .find_map(|(at, c)| {
            let after = at + c.len_utf8();
            let ends = match c {
                '。' | '！' | '？' | '।' => true,
                '.' | '!' | '?' => {
                    text[after..].starts_with(char::is_whitespace) && !abbreviates(&text[..at])
                }
                '\n' => starts_afresh(&text[..at], &text[after..]),
                _ => false,
            };
            ends.then_some(after)
        })
}

/// Whether a stop after this text belongs to its last word, as in "e.g." or "2.".
fn abbreviates(before: &str) -> bool {
    let word = before
        .rsplit(|c: char| !c.is_alphanumeric() && c != '.')
        .next()
        .unwrap_or_default();
    word.len() == 1 && before.len() <= 1
        || ["e.g", "i.e", "eg", "ex", "vs", "z", "b", "z.b", "p", "ej"]
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known))
}

/// Whether a line break parts two statements, as opposed to wrapping one.
fn starts_afresh(before: &str, after: &str) -> bool {
    let line = after.trim_start_matches([' ', '\t', '\r']);
    if line.starts_with('\n') {
        return true;
    }
    let first_word = line.split([' ', '\n']).next().unwrap_or_default();
    let introduced = before.trim_end().ends_with([',', ':']);
    let labelled = first_word.ends_with(':') || line[first_word.len()..].starts_with(" (");
    let capital =
        first_word.starts_with(char::is_uppercase) && first_word.contains(char::is_lowercase);
    labelled
        || !introduced
            && (capital
                || line.starts_with(|c: char| "-*•#|\"{}".contains(c) || c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapped_lines_join_and_items_part() {
        let text = "Adds two\n  numbers, e.g. 1 and 2. Fast!\n- a: first\n- b: second\n\nsee x.y";
        let found: Vec<_> = sentences(text).map(|range| &text[range]).collect();
        assert_eq!(
            found,
            [
                "Adds two\n  numbers, e.g. 1 and 2.",
                "Fast!",
                "- a: first",
                "- b: second",
                "see x.y"
            ]
        );
    }
}
