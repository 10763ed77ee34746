//! One walk over a call's arguments, which stops at the first guarded place.
//!
//! An ordinary string costs one vectorised search. The disk is asked only about
//! text that is a path, since any path may be a link.

use std::path::{Path, PathBuf};

use pinhold_config::Glob;
use pinhold_json::{Kind, Raw};

use super::command::{self, ends_word};
use super::{Guarded, Places};
use crate::path::{self, Folders};
use crate::role::Role;

/// Each working folder that a call names multiplies the work on its relative paths.
const MAX_CALL_FOLDERS: usize = 16;
/// Longer text is not a path by its looks alone.
const MAX_PATH: usize = 4096;

type Found = Result<(), Guarded>;

/// How sure it is that a text is meant as a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meant {
    Surely,
    /// Only if it looks like one: `trust` is a word, and `trust/a.pub` is a path.
    Perhaps,
}

pub(super) struct Search<'a> {
    places: &'a Places,
    folders: &'a Folders,
    only_reads: bool,
    /// The working folders that the enclosing objects name.
    call_folders: Vec<PathBuf>,
}

impl<'a> Search<'a> {
    pub(super) fn new(places: &'a Places, folders: &'a Folders, only_reads: bool) -> Self {
        Self {
            places,
            folders,
            only_reads,
            call_folders: Vec::new(),
        }
    }

    pub(super) fn value(&mut self, value: Raw<'_>, role: Role) -> Found {
        match value.kind() {
            Kind::String => self.string(value, role),
            Kind::Array if role == Role::Command => self.argument_list(value),
            Kind::Array => value.items().try_for_each(|item| self.value(item, role)),
            Kind::Object => self.object(value, role),
            _ => Ok(()),
        }
    }

    fn object(&mut self, object: Raw<'_>, role: Role) -> Found {
        let outer = self.call_folders.len();
        self.members(object, role, true)?;
        // A folder can come after the paths that are relative to it.
        if self.call_folders.len() > outer {
            self.members(object, role, false)?;
            self.call_folders.truncate(outer);
        }
        Ok(())
    }

    fn members(&mut self, object: Raw<'_>, role: Role, gather: bool) -> Found {
        for (key, value) in object.members() {
            let name = key.as_str().unwrap_or_default();
            let role = role.of_member(&name);
            // Some tools take a map from file names to contents.
            if name.contains(['.', '/', '\\']) {
                self.string(key, Role::Unknown)?;
            }
            if gather
                && role == Role::Folder
                && let Some(folder) = value.as_str()
            {
                self.enter(&folder)?;
            }
            self.value(value, role)?;
        }
        Ok(())
    }

    fn string(&mut self, string: Raw<'_>, role: Role) -> Found {
        let bytes = string.bytes();
        let named = self.places.may_be_named_in(bytes);
        let may_be_link = match role {
            Role::Path | Role::Folder | Role::Command | Role::Code | Role::Patch => true,
            Role::Prose | Role::Name => false,
            Role::Address | Role::Unknown => bytes.len() <= MAX_PATH && bytes.contains(&b'/'),
        };
        if !named && !may_be_link {
            return Ok(());
        }
        let text = string.as_str().unwrap_or_default();
        match role {
            Role::Path | Role::Folder => self.path(&text, Meant::Surely)?,
            Role::Command => self.command_line(&text)?,
            Role::Code => self.pieces(&text, Meant::Perhaps)?,
            Role::Patch => {
                command::patched_files(&text)
                    .try_for_each(|file| self.path(file, Meant::Surely))?;
            }
            Role::Name => {}
            Role::Prose if !path::is_anchored(&text) && text.trim().contains(' ') => {}
            _ if text.trim().contains('\n') => {}
            _ => self.path(&text, Meant::Perhaps)?,
        }
        if named { self.mentions(&text) } else { Ok(()) }
    }

    /// Absolute paths count wherever they stand, since text can be a script or an order.
    fn mentions(&self, text: &str) -> Found {
        for word in self.places.words_with_names(text) {
            let word = word.trim_end_matches(['.', ':', '!', '?', '*']);
            // `-o/path`, `@/path` and `host:/path`, but not the path of a web address.
            let inner = word.split_once([':', '@']).map(|(_, inner)| inner);
            for word in [
                Some(word),
                inner,
                word.strip_prefix('-').and_then(|w| w.get(1..)),
            ] {
                if let Some(word) = word.filter(|w| self.places.may_be_named_in(w.as_bytes())) {
                    let path = self.folders.expand(word);
                    if path.is_absolute() {
                        self.judge(self.places.holding(&path::clean(Path::new(""), &path)))?;
                    }
                }
            }
        }
        self.mentions_with_spaces(text)
    }

    fn mentions_with_spaces(&self, text: &str) -> Found {
        for (what, place) in &self.places.all {
            let home = self.folders.user_home.as_deref();
            let in_home = home.and_then(|home| place.strip_prefix(home).ok());
            let spelling = in_home.unwrap_or(place).to_string_lossy();
            let whole = place.to_string_lossy();
            if !whole.contains(ends_word) {
                continue;
            }
            for spelling in [whole.into_owned(), format!("~/{spelling}")] {
                let mut after = text.split(&spelling).skip(1);
                if after.any(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-')) {
                    self.judge(Some(*what))?;
                }
            }
        }
        Ok(())
    }

    fn argument_list(&mut self, list: Raw<'_>) -> Found {
        let mut is_message = false;
        for item in list.items() {
            self.value(
                item,
                if is_message {
                    Role::Prose
                } else {
                    Role::Command
                },
            )?;
            if let Some(text) = item.as_str() {
                if !is_message {
                    self.path(&text, Meant::Surely)?;
                }
                is_message = introduces_message(&text);
            }
        }
        Ok(())
    }

    fn command_line(&mut self, line: &str) -> Found {
        let outer = self.call_folders.len();
        let words = command::words(line);
        let mut previous = "";
        for (at, word) in words.iter().enumerate() {
            let text = word.text.as_str();
            let has_arguments = words.get(at + 1).is_some_and(|next| !next.leads);
            if word.leads && has_arguments && Path::new(text).ends_with("pinhold") {
                return Err(Guarded::Command);
            }
            let substitutes = text.contains("$(") || text.contains('`');
            if introduces_message(previous) && text.contains(' ') && !substitutes {
                self.mentions(text)?;
            } else {
                self.path(text, Meant::Surely)?;
                if text.contains(ends_word) {
                    self.pieces(text, Meant::Surely)?;
                }
                self.wildcards(text)?;
            }
            if matches!(previous, "cd" | "pushd" | "-C") {
                self.enter(text)?;
            }
            previous = text;
        }
        self.call_folders.truncate(outer);
        Ok(())
    }

    fn pieces(&self, text: &str, meant: Meant) -> Found {
        // In a program, `a.b` is rarely a file, and there are too many to ask the disk about.
        let worth = |piece: &&str| {
            meant == Meant::Surely
                || piece.contains('/')
                || self.places.may_be_named_in(piece.as_bytes())
        };
        let mut pieces = text.split(ends_word).filter(worth);
        pieces.try_for_each(|piece| self.path(piece.trim_start_matches('@'), meant))
    }

    /// A pattern such as `pin*` names what it matches; a lone `*` names nothing in particular.
    fn wildcards(&self, word: &str) -> Found {
        if !word.contains(['*', '?']) || word.len() > MAX_PATH {
            return Ok(());
        }
        let pattern = self.folders.expand(word);
        self.bases(&pattern).try_for_each(|base| {
            let pattern = path::clean(base, &pattern);
            self.judge(self.places.matching(&pattern, |part, name| {
                let part = part.to_string_lossy();
                part.contains(|c| c != '*') && Glob::new(part).matches(&name.to_string_lossy())
            }))
        })
    }

    fn path(&self, text: &str, meant: Meant) -> Found {
        let is_web_address = || text.contains("://") && !path::is_anchored(text);
        if meant == Meant::Perhaps && (!text.contains(['/', '\\', '.', '$']) || is_web_address()) {
            return Ok(());
        }
        let path = self.folders.expand(text);
        if path.as_os_str().is_empty() {
            return Ok(());
        }
        for base in self.bases(&path) {
            // From inside a guarded folder, `text/plain` and `1.5` would lead into it too.
            if meant == Meant::Perhaps
                && !path::is_anchored(text)
                && self.places.holding(base) == self.places.holding(&path::clean(base, &path))
                && self.places.holding(base).is_some()
            {
                continue;
            }
            self.judge(self.places.holding(&path::clean(base, &path)))?;
            path::readings(base, &path).try_for_each(|at| self.judge(self.places.holding(&at)))?;
        }
        Ok(())
    }

    /// Adds a working folder that the call names.
    fn enter(&mut self, folder: &str) -> Found {
        let folder = self.folders.expand(folder);
        let reached: Vec<PathBuf> = (self.bases(&folder))
            .flat_map(|base| path::readings(base, &folder))
            .collect();
        for folder in reached {
            let known = self.call_folders.contains(&folder) || self.folders.bases.contains(&folder);
            if !known && folder.is_dir() {
                self.call_folders.push(folder);
            }
        }
        match self.call_folders.len() {
            ..=MAX_CALL_FOLDERS => Ok(()),
            _ => Err(Guarded::Unchecked),
        }
    }

    fn bases(&self, path: &Path) -> impl Iterator<Item = &Path> + use<'_> {
        let absolute = path.is_absolute();
        let folders = self.folders.bases.iter().chain(&self.call_folders);
        let folders = folders.map(PathBuf::as_path).filter(move |_| !absolute);
        absolute.then_some(Path::new("")).into_iter().chain(folders)
    }

    fn judge(&self, found: Option<Guarded>) -> Found {
        match found {
            Some(what) if what == Guarded::Home || !self.only_reads => Err(what),
            _ => Ok(()),
        }
    }
}

fn introduces_message(word: &str) -> bool {
    matches!(word, "-m" | "-am" | "--message" | "--title" | "--body")
}
