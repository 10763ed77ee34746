//! pinhold's guard over its own files.
//!
//! An agent that could edit the configuration or `trust/`, or read the signing key,
//! could approve its own tools. A call that names such a file waits for a person.
//! How much of an argument is taken for a path depends on its [`Role`], so that a
//! commit message about "pins" passes and `rm -r pins` does not.

mod command;
mod search;

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use pinhold_core::Class;
use pinhold_json::Raw;

use crate::path::{self, Folders};
use crate::role::Role;
use command::ends_word;
use search::Search;

/// The usual file systems of these platforms ignore case.
const IGNORE_CASE: bool = cfg!(any(windows, target_os = "macos"));

/// What a call names that is pinhold's own. It displays as a reason for the approver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarded {
    Config,
    Pins,
    Trust,
    Policy,
    /// The signing key, tokens and state: not even to be read.
    Home,
    /// The `pinhold` command, which can change all of these.
    Command,
    /// The call names so many working folders that its paths were not all followed.
    Unchecked,
}

impl fmt::Display for Guarded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Config => "the arguments name pinhold's configuration",
            Self::Pins => "the arguments name pinhold's pins",
            Self::Trust => "the arguments name pinhold's trusted keys",
            Self::Policy => "the arguments name pinhold's policy",
            Self::Home => "the arguments name pinhold's home folder, which holds its keys",
            Self::Command => "the arguments run the pinhold command",
            Self::Unchecked => "the arguments name too many working folders to check",
        })
    }
}

/// The guard of one configuration.
pub struct SelfGuard {
    given: Vec<(Guarded, PathBuf)>,
    places: OnceLock<Places>,
}

impl SelfGuard {
    /// Guards each file or folder, and all below it. The disk is not read until the first call.
    pub fn new(places: impl IntoIterator<Item = (Guarded, PathBuf)>) -> Self {
        let given = places.into_iter();
        Self {
            given: given
                .map(|(what, at)| (what, path::absolute(&at)))
                .collect(),
            places: OnceLock::new(),
        }
    }

    /// Says why the call needs approval, if it does. Neither a policy's waiver nor a
    /// standing grant should lift this.
    pub fn check(
        &self,
        folders: &Folders,
        class: Class,
        arguments: Option<Raw<'_>>,
    ) -> Option<Guarded> {
        let places = self.places.get_or_init(|| Places::new(&self.given));
        let mut search = Search::new(places, folders, class == Class::ReadOnly);
        search.value(arguments?, Role::Unknown).err()
    }
}

/// The guarded places under each of their spellings.
struct Places {
    /// Deepest first, so that a configuration kept inside the home folder can be read.
    all: Vec<(Guarded, PathBuf)>,
    /// Text that holds none of these can reach a place only through a link.
    names: Option<AhoCorasick>,
}

impl Places {
    fn new(given: &[(Guarded, PathBuf)]) -> Self {
        let root = Path::new("");
        let mut all = Vec::new();
        for (what, at) in given {
            all.push((*what, path::clean(root, at)));
            all.push((*what, path::resolve(root, at)));
        }
        all.dedup();
        all.sort_by_key(|(_, at)| std::cmp::Reverse(at.components().count()));
        let names = all.iter().filter_map(|(_, at)| at.file_name());
        let names = names.map(|name| name.as_encoded_bytes());
        // `\u` and `file:` are how a name can be written without its letters.
        let disguises = [&b"\\u"[..], b"file:", b"FILE:", b"File:", b"PINHOLD_"];
        // Only a leftmost search is vectorised.
        let names = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .ascii_case_insensitive(IGNORE_CASE)
            .build(names.chain(disguises));
        Self {
            all,
            names: names.ok(),
        }
    }

    fn may_be_named_in(&self, text: &[u8]) -> bool {
        self.names.as_ref().is_none_or(|names| names.is_match(text))
    }

    /// The words of `text` that may name a place, found without reading the others.
    fn words_with_names<'a>(&'a self, mut text: &'a str) -> impl Iterator<Item = &'a str> {
        std::iter::from_fn(move || {
            let hit = match &self.names {
                Some(names) => text.floor_char_boundary(names.find(text)?.start()),
                None => text.find(|c| !ends_word(c))?,
            };
            let (before, after) = text.split_at(hit);
            let start = before.trim_end_matches(|c| !ends_word(c)).len();
            let end = hit + after.find(ends_word).unwrap_or(after.len());
            let word = &text[start..end];
            text = &text[text.ceil_char_boundary(end + 1)..];
            Some(word)
        })
    }

    fn holding(&self, path: &Path) -> Option<Guarded> {
        self.matching(path, |part, name| {
            part == name || IGNORE_CASE && part.eq_ignore_ascii_case(name)
        })
    }

    fn matching(&self, path: &Path, same: impl Fn(&OsStr, &OsStr) -> bool) -> Option<Guarded> {
        let below = |place: &Path| {
            let mut parts = path.iter();
            place.iter().all(|name| {
                let part = parts.next();
                part.is_some_and(|part| same(part, name))
            })
        };
        let found = self.all.iter().find(|(_, place)| below(place));
        found.map(|(what, _)| *what)
    }
}
