//! Pointing an entry at pinhold, and back.
//!
//! A file is read again just before each write, because clients rewrite theirs while they run.
//! The record is saved before the file, so whatever was done can be undone after a crash.

use std::path::Path;

use pinhold_config::Config;
use pinhold_system::{read_text, rewrite_text};
use serde_json::{Map, Value, json};

use crate::client::same_file;
use crate::document::{Action, Edit, member_mut};
use crate::entry::URL_KEYS;
use crate::record::{Adopted, Change, Record};
use crate::translate::Translation;
use crate::{Adoption, ClientFile, Entry, Error};

/// Rewrites the entry to run `program stdio SERVER` with this configuration.
pub fn adopt(adoption: &Adoption, config: &Config, program: &Path) -> Result<(), Error> {
    let Adoption {
        entry,
        server,
        translation,
        ..
    } = adoption;
    let mut added = translation.added.clone();
    if std::env::var_os("PINHOLD_HOME").is_some_and(|home| !home.is_empty()) {
        added.insert(
            "PINHOLD_HOME".into(),
            unicode(&pinhold_system::data_dir()?)?.into(),
        );
    }
    let args = json!(["stdio", server, "--config", unicode(config.path())?]);
    let edits = edits(entry, translation, unicode(program)?, args, added);
    let _lock = Record::lock(config)?;
    let (old, new) = edited(entry, &edits)?;

    let (old_text, new_text) = differing(&old, &new);
    let change = Change {
        before: entry.value.clone(),
        after: applied(&entry.value, &edits),
        old_text: old_text.into(),
        new_text: new_text.into(),
        moved: translation.moved.clone(),
    };
    let mut record = Record::load(config.path())?;
    record
        .entries
        .retain(|earlier| earlier.file != entry.file || earlier.key != entry.key);
    record.entries.push(Adopted {
        file: entry.file.clone(),
        key: entry.key.clone(),
        server: server.clone(),
        sealed: record.seal(&change)?,
    });
    record.save()?;
    Ok(rewrite_text(&entry.file.path, &new)?)
}

/// Points a [stranded](Entry::is_stranded) entry at `program`.
pub fn repoint(entry: &Entry, program: &Path) -> Result<(), Error> {
    let (parent, key) = entry.launch_keys();
    let edit = Edit::new(parent, key, Action::Set(unicode(program)?.into()));
    Ok(rewrite_text(&entry.file.path, &edited(entry, &[edit])?.1)?)
}

/// The entry with the `env` that it will have.
pub(crate) fn preview(entry: &Entry, translation: &Translation) -> Entry {
    let edits = edits(
        entry,
        translation,
        "pinhold",
        json!([]),
        translation.added.clone(),
    );
    Entry {
        value: applied(&entry.value, &edits),
        ..entry.clone()
    }
}

fn edits(
    entry: &Entry,
    translation: &Translation,
    program: &str,
    args: Value,
    added: Map<String, Value>,
) -> Vec<Edit> {
    let (parent, program_key) = entry.launch_keys();
    let mut edits = translation.edits.clone();
    edits.push(Edit::new(parent, program_key, Action::Set(program.into())));
    edits.push(Edit::new(parent, "args", Action::Set(args)));
    if entry.launch()["env"].is_object() {
        let env = [parent, &["env"]].concat();
        edits.extend(
            added
                .into_iter()
                .map(|(name, text)| Edit::new(&env, &name, Action::Set(text))),
        );
    } else if !added.is_empty() {
        edits.push(Edit::new(parent, "env", Action::Set(added.into())));
    }
    // Removing last leaves the comments of what goes above what takes its place.
    edits.sort_by_key(|edit| matches!(edit.action, Action::Remove) && edit.key != ["command"]);
    edits
}

fn applied(entry: &Value, edits: &[Edit]) -> Value {
    let mut entry = entry.clone();
    for edit in edits {
        edit.apply(&mut entry);
    }
    entry
}

/// The file's text now and with the edits made, provided that the entry is still as it was read.
fn edited(entry: &Entry, edits: &[Edit]) -> Result<(String, String), Error> {
    let file = &entry.file;
    let old = read_text(&file.path)?;
    if member_mut(&mut file.parse(&old)?, &entry.key).is_none_or(|now| *now != entry.value) {
        return Err(Error::Changed {
            path: file.path.clone(),
        });
    }
    let new = file.syntax().edit(&old, &file.path, &entry.key, edits)?;
    Ok((old, new))
}

/// Two texts without the start and the end that they share.
fn differing<'a>(old: &'a str, new: &'a str) -> (&'a str, &'a str) {
    let same = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let start: usize = old.chars().zip(new.chars()).map_while(same).sum();
    let (old, new) = (&old[start..], &new[start..]);
    let end: usize = old
        .chars()
        .rev()
        .zip(new.chars().rev())
        .map_while(same)
        .sum();
    (&old[..old.len() - end], &new[..new.len() - end])
}

fn unicode(path: &Path) -> Result<&str, Error> {
    path.to_str()
        .ok_or_else(|| Error::NotUnicode { path: path.into() })
}

/// What [`undo`] did.
#[derive(Default)]
pub struct Undone {
    pub restored: Vec<Entry>,
    /// Entries that still run pinhold.
    pub left: Vec<(Entry, Error)>,
    /// Files that could not be read or written.
    pub failed: Vec<Error>,
}

/// Restores every entry that runs the configuration at `config`, in `only` those files if any
/// are given. With `dry_run`, nothing is written.
pub fn undo(config: &Path, only: &[ClientFile], dry_run: bool) -> Result<Undone, Error> {
    let config = Config::parse("", config)?;
    let _lock = (!dry_run).then(|| Record::lock(&config)).transpose()?;
    let mut record = Record::load(config.path())?;
    let mut undone = Undone::default();
    for file in if only.is_empty() {
        record.files()
    } else {
        only.to_vec()
    } {
        let left_before = undone.left.len();
        match undo_file(&file, config.path(), &record, dry_run, &mut undone) {
            Err(error) => undone.failed.push(error),
            Ok(()) if dry_run || undone.left.len() > left_before => {}
            Ok(()) => {
                let count = record.entries.len();
                record
                    .entries
                    .retain(|adopted| !same_file(&adopted.file.path, &file.path));
                if record.entries.len() < count {
                    record.save()?;
                }
            }
        }
    }
    Ok(undone)
}

fn undo_file(
    file: &ClientFile,
    config: &Path,
    record: &Record,
    dry_run: bool,
    undone: &mut Undone,
) -> Result<(), Error> {
    let mut text = read_text(&file.path)?;
    let mut ours = Vec::new();
    for entry in file.entries_in(&file.parse(&text)?) {
        let Some(server) = entry.adopted_as(config) else {
            continue;
        };
        // An entry that was renamed or copied since has the record of its original.
        let records = record.entries.iter().enumerate().filter(|(_, adopted)| {
            adopted.server == server && adopted.file.syntax() == file.syntax()
        });
        let closeness = |adopted: &Adopted| {
            (
                same_file(&adopted.file.path, &file.path),
                adopted.key == entry.key,
            )
        };
        ours.push((records.max_by_key(|(_, adopted)| closeness(adopted)), entry));
    }
    // Latest first, so that each finds the text as it left it.
    ours.sort_by_key(|(found, _)| std::cmp::Reverse(found.map(|(order, _)| order)));
    let mut restored = Vec::new();
    for (found, entry) in ours {
        let change = found
            .ok_or(Error::NoRecord)
            .and_then(|(_, adopted)| record.open(adopted));
        match change.and_then(|change| restore(&text, &entry, change)) {
            Ok(earlier) => {
                text = earlier;
                restored.insert(0, entry);
            }
            Err(error) => undone.left.push((entry, error)),
        }
    }
    if !restored.is_empty() && !dry_run {
        rewrite_text(&file.path, &text)?;
    }
    undone.restored.append(&mut restored);
    Ok(())
}

/// `text` with the change undone: byte for byte where its stretch of text is untouched, and
/// otherwise key by key.
fn restore(text: &str, entry: &Entry, mut change: Change) -> Result<String, Error> {
    let file = &entry.file;
    // A token that was replaced in `env` since goes back to where the old one came from.
    for moved in change.moved.iter().rev() {
        if let Some(now) = entry.launch()["env"][&moved.variable].as_str()
            && let Some(Value::String(home)) = change.before.pointer_mut(&moved.pointer)
            && home.get(moved.range.clone()).is_some()
        {
            home.replace_range(moved.range.clone(), now);
        }
    }
    let mut edits = Vec::new();
    let was_remote = change.before.get("command").is_none();
    if let Some(key) = URL_KEYS
        .into_iter()
        .find(|&key| was_remote && change.before[key].is_string())
        && entry.value.get(key).is_none()
    {
        edits.push(Edit::new(&[], "command", Action::Rename(key.into())));
    }
    reverse(&change.before, &change.after, &entry.value, &[], &mut edits);

    let mut expected = file.parse(text)?;
    if let Some(value) = member_mut(&mut expected, &entry.key) {
        *value = applied(value, &edits);
    }
    let exact = text
        .match_indices(&change.new_text)
        .map(|(at, found)| [&text[..at], &change.old_text, &text[at + found.len()..]].concat())
        .find(|candidate| file.parse(candidate).is_ok_and(|value| value == expected));
    exact.map_or_else(
        || file.syntax().edit(text, &file.path, &entry.key, &edits),
        Ok,
    )
}

/// The edits that give each key that differs between `before` and `after` its earlier value in
/// `now`, and leave every other key of `now` alone.
fn reverse(before: &Value, after: &Value, now: &Value, parent: &[&str], edits: &mut Vec<Edit>) {
    let keys = |value: &'_ Value| -> Vec<String> {
        value
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .cloned()
            .collect()
    };
    let mut names = keys(before);
    names.extend(
        keys(after)
            .into_iter()
            .filter(|name| before.get(name).is_none()),
    );
    for name in names
        .iter()
        .filter(|&name| before.get(name) != after.get(name))
    {
        let has_own_keys = keys(&now[name])
            .iter()
            .any(|key| after[name].get(key).is_none());
        if after[name].is_object()
            && now[name].is_object()
            && (before[name].is_object() || has_own_keys)
        {
            let inside = [parent, &[name]].concat();
            reverse(&before[name], &after[name], &now[name], &inside, edits);
        } else {
            let action = before
                .get(name)
                .cloned()
                .map_or(Action::Remove, Action::Set);
            edits.push(Edit::new(parent, name, action));
        }
    }
}
