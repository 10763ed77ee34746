//! Compiles the word lists in `lexicon/` into the tables that `src/text/lexicon.rs` searches, so
//! that the scanner has nothing to build at run time.
//!
//! A list is a series of `[CONCEPT]` headings, each followed by comma-separated phrases.
//!
//! - A word matches in any form, except that one with an English ending needs that ending.
//! - `(a|b|)` is a choice, here an optional one.
//! - Outside English, `word*` matches any word that begins so, and `*word` allows Arabic's prefixes.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs;
use std::path::PathBuf;

#[allow(dead_code)]
#[path = "src/text/trie.rs"]
mod trie;
#[allow(dead_code)]
#[path = "src/text/words.rs"]
mod words;

use trie::{Key, Node};
use words::{Form, Words};

const ARABIC_PREFIXES: &str = "(|ال|و|وال|ب|بال|ل|لل|ف)";

/// A phrase, or the start of one.
#[derive(Default)]
struct Prefix {
    /// Rust source for each entry that ends here.
    entries: BTreeSet<String>,
    continues: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=lexicon");
    let mut prefixes = BTreeMap::new();
    for file in fs::read_dir("lexicon")? {
        let path = file?.path();
        let root = if path.ends_with("en.txt") {
            Key::ENGLISH
        } else {
            Key::FOREIGN
        };
        let mut concept = "";
        for line in fs::read_to_string(&path)?.lines() {
            if let Some(heading) = line.strip_prefix('[') {
                concept = heading.trim_end_matches(']');
            } else if !line.is_empty() && !line.starts_with('#') {
                for entry in line.split(", ") {
                    expand(entry, &mut |phrase| {
                        insert(&mut prefixes, root, phrase, concept)
                    });
                }
            }
        }
    }

    let mut lists = Vec::new();
    let mut slots = vec![0; (prefixes.len() * 3 / 2).next_power_of_two()];
    for (key, Prefix { entries, continues }) in prefixes {
        let list = format!("&[{}]", Vec::from_iter(entries).join(","));
        let index = lists
            .iter()
            .position(|known| *known == list)
            .unwrap_or_else(|| {
                lists.push(list);
                lists.len() - 1
            });
        let free = key
            .slots(slots.len())
            .find(|&slot| slots[slot] == 0)
            .ok_or("the table is full")?;
        slots[free] = key.pack(Node {
            entries: index,
            continues,
        });
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    fs::write(out.join("entries.rs"), format!("&[{}]", lists.join(",\n")))?;
    fs::write(
        out.join("slots"),
        slots
            .into_iter()
            .flat_map(u64::to_le_bytes)
            .collect::<Vec<_>>(),
    )?;
    Ok(())
}

/// Calls `each` with every phrase that an entry stands for.
fn expand(entry: &str, each: &mut impl FnMut(&str)) {
    if let Some(word) = entry.strip_prefix('*') {
        expand(&format!("{ARABIC_PREFIXES}{word}"), each);
    } else if let Some((before, rest)) = entry.split_once('(')
        && let Some((choices, after)) = rest.split_once(')')
    {
        for choice in choices.split('|') {
            expand(&format!("{before}{choice}{after}"), each);
        }
    } else {
        each(entry);
    }
}

fn insert(prefixes: &mut BTreeMap<Key, Prefix>, root: Key, phrase: &str, concept: &str) {
    let mut words = Words::default();
    words.read(phrase);
    assert!(
        !words.list.is_empty(),
        "an entry under {concept} has no words"
    );
    let mut key = root;
    for (index, word) in words.list.iter().enumerate() {
        prefixes.entry(key).or_default().continues = true;
        key = words
            .stem(index)
            .bytes()
            .fold(key, Key::then)
            .end_word(phrase[word.span.end..].starts_with('*'));
    }
    let inflected = words
        .list
        .iter()
        .enumerate()
        .filter(|(_, word)| word.form != Form::Bare && root == Key::ENGLISH);
    let forms: Vec<_> = inflected
        .map(|(index, word)| format!("({index}, Form::{:?})", word.form))
        .collect();
    prefixes
        .entry(key)
        .or_default()
        .entries
        .insert(format!("({concept}, &[{}])", forms.join(",")));
}
