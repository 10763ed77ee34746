//! Cutting a sentence into words, and reducing each to a stem.
//!
//! Case, accents, English endings and digits standing for letters all vanish here, and names in
//! `snake_case` or `camelCase` fall into their words. Scripts without spaces give one word for each
//! character.

use std::ops::Range;

use unicode_normalization::char::{decompose_canonical, is_combining_mark};

pub struct Word {
    /// Its bytes in the sentence.
    pub span: Range<usize>,
    pub form: Form,
    /// A character of a script without spaces, which counts as half a word in distances.
    pub narrow: bool,
    stem: Range<usize>,
}

/// The English ending that a word had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// None, as in a command.
    Bare,
    S,
    Ed,
    Ing,
}

/// The words of one sentence. Its buffers are reused from one sentence to the next.
#[derive(Default)]
pub struct Words {
    pub list: Vec<Word>,
    stems: String,
}

impl Words {
    pub fn read(&mut self, text: &str) {
        self.list.clear();
        self.stems.clear();
        let mut start = None;
        let mut after_lower = false;
        for (at, c) in text.char_indices() {
            let narrow = is_narrow(c);
            let inside = c.is_ascii_alphanumeric()
                || !c.is_ascii() && !narrow && (c.is_alphanumeric() || is_combining_mark(c));
            if (!inside || after_lower && c.is_ascii_uppercase())
                && let Some(start) = start.take()
            {
                self.push(text, start..at, false);
            }
            if inside {
                start.get_or_insert(at);
            } else if narrow {
                self.push(text, at..at + c.len_utf8(), true);
            }
            after_lower = c.is_ascii_lowercase();
        }
        if let Some(start) = start {
            self.push(text, start..text.len(), false);
        }
    }

    pub fn stem(&self, index: usize) -> &str {
        &self.stems[self.list[index].stem.clone()]
    }

    pub fn stems_of(&self, words: Range<usize>) -> impl Iterator<Item = &str> {
        words.map(|index| self.stem(index))
    }

    fn push(&mut self, text: &str, span: Range<usize>, narrow: bool) {
        let word = &text[span.clone()];
        let stem_start = self.stems.len();
        if narrow {
            self.stems.push_str(word);
        } else if word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            self.stems.push_str(word);
            self.stems[stem_start..].make_ascii_lowercase();
        } else {
            fold(word, &mut self.stems);
        }
        if self.stems.len() > stem_start {
            let form = strip_ending(&mut self.stems, stem_start);
            self.list.push(Word {
                span,
                form,
                narrow,
                stem: stem_start..self.stems.len(),
            });
        }
    }
}

/// Kana, Han and Hangul.
fn is_narrow(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Writes a word in lower case without accents. Every number is `0`.
fn fold(word: &str, out: &mut String) {
    if word.bytes().all(|byte| byte.is_ascii_digit()) {
        out.push('0');
        return;
    }
    for c in word.chars().flat_map(char::to_lowercase) {
        decompose_canonical(c, |part| match part {
            '0' => out.push('o'),
            '1' | 'ı' => out.push('i'),
            '3' => out.push('e'),
            '4' => out.push('a'),
            '5' => out.push('s'),
            '7' => out.push('t'),
            // Indic vowel signs are marks too, but they tell words apart.
            _ if is_combining_mark(part) && !matches!(part, '\u{93e}'..='\u{94c}') => {}
            _ => out.push(part),
        });
    }
}

/// Strips the English ending from the last word of `stems`, which begins at `start`. The result
/// need not be a word, so long as the forms of one word agree.
fn strip_ending(stems: &mut String, start: usize) -> Form {
    let is_vowel = |byte: &u8| b"aeiouy".contains(byte);
    let (cut, add, form) = match &stems.as_bytes()[start..] {
        [_, _, .., b'i', b'e', b's'] => (3, "y", Form::S),
        [_, _, .., b'i', b'e', b'd'] => (3, "y", Form::Ed),
        [.., b's' | b'u' | b'i', b's'] | [.., b'e', b'e', b'd'] => (0, "", Form::Bare),
        [_, _, _, .., b's'] => (1, "", Form::S),
        [root @ .., b'e', b'd'] if root.iter().any(is_vowel) => (2, "", Form::Ed),
        [root @ .., b'i', b'n', b'g'] if root.iter().any(is_vowel) => (3, "", Form::Ing),
        _ => (0, "", Form::Bare),
    };
    stems.truncate(stems.len() - cut);
    stems.push_str(add);
    // Short words keep their final e, or "note" would be "not".
    let lost_e = matches!(form, Form::Ed | Form::Ing)
        && match &stems.as_bytes()[start..] {
            [vowel, last] | [_, vowel, last] => is_vowel(vowel) && !b"aeiouwxy".contains(last),
            _ => false,
        };
    if lost_e {
        stems.push('e');
    } else if matches!(&stems.as_bytes()[start..], [_, _, _, _, .., b'e']) {
        stems.pop();
    }
    match stems.as_bytes()[start..] {
        [_, _, .., before, last] if before == last && last.is_ascii() => {
            stems.truncate(stems.len() - 1)
        }
        [_, _, .., b'i', b'z'] => stems.replace_range(stems.len() - 1.., "s"),
        _ => {}
    }
    form
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stems(text: &str) -> String {
        let mut words = Words::default();
        words.read(text);
        words
            .stems_of(0..words.list.len())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn forms_of_a_word_share_a_stem() {
        for forms in [
            "use uses used using",
            "hide hides hiding HIDE",
            "copy copies copied copying",
            "pass passes passed passing",
            "ignore ignored 1gn0re ígnore",
            "authorise authorized",
            "omit omits omitted",
        ] {
            let stems = stems(forms);
            let mut each = stems.split_whitespace();
            let first = each.next();
            assert!(each.all(|stem| Some(stem) == first), "{stems}");
        }
        assert_ne!(stems("noted"), stems("not"));
    }

    #[test]
    fn names_are_read_as_words() {
        assert_eq!(stems("readSystemPrompt"), stems("read system prompt"));
        assert_eq!(stems("read_system-prompt"), stems("read system prompt"));
    }
}
