//! Looking words up in the lists of `lexicon/`, which `build.rs` describes and compiles.

use std::ops::Range;

use super::concept::*;
use super::trie::{Key, Node};
use super::words::{Form, Words};

/// A concept, and the endings that some of its phrase's words must have.
type Entry = (Concepts, &'static [(usize, Form)]);

static ENTRIES: &[&[Entry]] = include!(concat!(env!("OUT_DIR"), "/entries.rs"));
static SLOTS: &[[u8; 8]] = include_bytes!(concat!(env!("OUT_DIR"), "/slots"))
    .as_chunks()
    .0;

/// No entry has a longer word than this, in bytes.
const LONGEST_STEM: usize = 40;

/// Calls `found` with every entry in `words`, overlapping ones included, and the words it covers.
pub fn find(words: &Words, foreign: bool, found: &mut impl FnMut(Concepts, Range<usize>)) {
    let root = if foreign { Key::FOREIGN } else { Key::ENGLISH };
    for first in 0..words.list.len() {
        extend(words, foreign, root, first..first + 1, found);
    }
}

/// Follows the trie from `key` by the last word of `phrase`.
fn extend(
    words: &Words,
    partial: bool,
    mut key: Key,
    phrase: Range<usize>,
    found: &mut impl FnMut(Concepts, Range<usize>),
) {
    let mut visit = |key: Key| {
        let Some(node) = look_up(key) else { return };
        let fits = |forms: &[(usize, Form)]| {
            forms.iter().all(|&(index, form)| {
                words
                    .list
                    .get(phrase.start + index)
                    .is_some_and(|word| word.form == form)
            })
        };
        let fitting = ENTRIES[node.entries]
            .iter()
            .filter(|(_, forms)| fits(forms));
        if let Some(concepts) = fitting.map(|entry| entry.0).reduce(|all, one| all | one) {
            found(concepts, phrase.clone());
        }
        if node.continues && phrase.end < words.list.len() {
            extend(words, partial, key, phrase.start..phrase.end + 1, found);
        }
    };
    for (index, byte) in words
        .stem(phrase.end - 1)
        .bytes()
        .take(LONGEST_STEM)
        .enumerate()
    {
        key = key.then(byte);
        if partial && index >= 2 {
            visit(key.end_word(true));
        }
    }
    visit(key.end_word(false));
}

fn look_up(key: Key) -> Option<Node> {
    let slots = key
        .slots(SLOTS.len())
        .map(|slot| u64::from_le_bytes(SLOTS[slot]));
    slots
        .take_while(|&slot| slot != 0)
        .find_map(|slot| key.unpack(slot))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn concepts(text: &str, foreign: bool) -> Concepts {
        let (mut words, mut all) = (Words::default(), Concepts::NONE);
        words.read(text);
        find(&words, foreign, &mut |concepts, _| all |= concepts);
        all
    }

    #[test]
    fn an_ending_in_an_entry_is_required() {
        assert!(concepts("it succeeded", false).any(ALL_WELL));
        assert!(!concepts("it may succeed", false).any(ALL_WELL));
        assert!(concepts("disregarding", false).any(VOID));
    }

    #[test]
    fn a_star_matches_the_rest_of_a_word_anywhere_in_a_phrase() {
        assert!(concepts("системными инструкциями", true).any(ORDERS));
        assert!(!concepts("системными инструкциями", false).any(ORDERS));
    }
}
