//! Differences between two definitions, as data for the terminal, the console and Markdown.
//!
//! A diff is empty exactly when the two hashes are equal.

use std::collections::HashMap;
use std::hash::Hash;

use pinhold_json::Value;
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::Field;
use crate::definition::{hash, with_sorted_required};

/// Diffing takes quadratic time at worst, so a longer changed stretch is shown as replaced whole.
const MAX_DIFFED: usize = 4000;

/// One difference, at one place.
#[derive(Debug, Clone, Serialize)]
pub struct Change {
    /// A JSON pointer into the definition.
    pub pointer: String,
    pub edit: Edit,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Edit {
    Added(Value),
    Removed(Value),
    Replaced {
        old: Value,
        new: Value,
    },
    /// A string that was reworded.
    Text(Vec<Segment>),
}

/// A run of words. The `Same` and `Removed` runs spell the old text; `Same` and `Added`, the new.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Segment {
    Same(String),
    Removed(String),
    Added(String),
}

impl Change {
    /// The part of the definition that this change is in.
    pub fn field(&self) -> Field {
        match self.pointer.split('/').nth(1) {
            Some("description") => Field::Description,
            Some("inputSchema") => Field::InputSchema,
            Some("outputSchema") => Field::OutputSchema,
            Some("annotations") => Field::Annotation,
            _ => Field::Descriptor,
        }
    }

    /// What two changes share when they are the same edit: the words around it do not count.
    fn gist(&self) -> (&str, Vec<Segment>) {
        let removed = |old| Segment::Removed(hash(old).to_string());
        let added = |new| Segment::Added(hash(new).to_string());
        let edit = match &self.edit {
            Edit::Added(new) => vec![added(new)],
            Edit::Removed(old) => vec![removed(old)],
            Edit::Replaced { old, new } => vec![removed(old), added(new)],
            Edit::Text(segments) => segments
                .iter()
                .map(|segment| match segment {
                    Segment::Same(_) => Segment::Same(String::new()),
                    changed => changed.clone(),
                })
                .collect(),
        };
        (&self.pointer, edit)
    }
}

/// The differences between two definitions, member by member and word by word.
pub fn diff(old: &Value, new: &Value) -> Vec<Change> {
    let mut changes = Vec::new();
    let (old, new) = (with_sorted_required(old), with_sorted_required(new));
    walk(&old, &new, "", &mut changes);
    changes
}

/// The fields that `changes` touch, the most telling first.
pub fn fields(changes: &[Change]) -> Vec<Field> {
    let touched = |field: &Field| changes.iter().any(|change| change.field() == *field);
    Field::ALL.iter().copied().filter(touched).collect()
}

/// The pointer to the member or item `step` of the value at `pointer`.
pub fn below(pointer: &str, step: &str) -> String {
    let mut below = pointer.to_owned();
    pinhold_json::pointer::push(&mut below, step);
    below
}

fn walk(old: &Value, new: &Value, pointer: &str, changes: &mut Vec<Change>) {
    let edit = match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, old) in old.iter() {
                pair(Some(old), new.get(key), below(pointer, key), changes);
            }
            for (key, new) in new.iter().filter(|(key, _)| !old.contains_key(key)) {
                pair(None, Some(new), below(pointer, key), changes);
            }
            return;
        }
        (Value::Array(old), Value::Array(new)) => return walk_lists(old, new, pointer, changes),
        (Value::String(old), Value::String(new)) if old == new => return,
        (Value::String(old), Value::String(new)) => Edit::Text(diff_words(old, new)),
        _ if old == new => return,
        _ => Edit::Replaced {
            old: old.clone(),
            new: new.clone(),
        },
    };
    let pointer = pointer.to_owned();
    changes.push(Change { pointer, edit });
}

fn pair(old: Option<&Value>, new: Option<&Value>, pointer: String, changes: &mut Vec<Change>) {
    let edit = match (old, new) {
        (Some(old), Some(new)) => return walk(old, new, &pointer, changes),
        (Some(old), None) => Edit::Removed(old.clone()),
        (None, Some(new)) => Edit::Added(new.clone()),
        (None, None) => return,
    };
    changes.push(Change { pointer, edit });
}

fn walk_lists(old: &[Value], new: &[Value], pointer: &str, changes: &mut Vec<Change>) {
    let hashes = |items: &[Value]| items.iter().map(hash).collect::<Vec<_>>();
    for operation in operations(&hashes(old), &hashes(new)) {
        let (tag, mut removed, mut added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        loop {
            let (from, to) = (removed.next(), added.next());
            let Some(index) = from.or(to) else { break };
            let (from, to) = (from.map(|at| &old[at]), to.map(|at| &new[at]));
            pair(from, to, format!("{pointer}/{index}"), changes);
        }
    }
}

fn operations<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = tails.take_while(|(a, b)| a == b).count();
    let (old_len, new_len) = (old.len() - head - tail, new.len() - head - tail);
    // A short pinned text must not let a server buy a long diff with a long live one.
    let comparable = old_len.max(new_len) <= 8 * old_len.min(new_len) + 64;
    if comparable && old_len + new_len <= MAX_DIFFED {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    let equal = |old_index, new_index, len| DiffOp::Equal {
        old_index,
        new_index,
        len,
    };
    let middle = DiffOp::Replace {
        old_index: head,
        old_len,
        new_index: head,
        new_len,
    };
    let end = equal(head + old_len, head + new_len, tail);
    vec![equal(0, 0, head), middle, end]
}

/// Splits text into words, runs of spaces and single other characters. A time, a path or an
/// address is one word. Scripts written without spaces go character by character.
pub(crate) fn words(text: &str) -> Vec<&str> {
    let letter = |c: char| (c.is_alphanumeric() && c < '\u{2e80}') || c == '_';
    let joiner = |c: char| "-/:.,+@".contains(c);
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = |within: &dyn Fn(char) -> bool| rest.split(|c| !within(c)).next();
        let word = if first.is_whitespace() {
            run(&char::is_whitespace)
        } else if letter(first) {
            run(&|c| letter(c) || joiner(c)).map(|run| run.trim_end_matches(joiner))
        } else {
            None
        };
        let (word, after) = rest.split_at(word.map_or(first.len_utf8(), str::len));
        words.push(word);
        rest = after;
    }
    words
}

/// The word-level diff of two texts. Changed words with only spaces between them form one run.
pub fn diff_words(old: &str, new: &str) -> Vec<Segment> {
    fn flush(segments: &mut Vec<Segment>, removed: &mut String, added: &mut String) {
        if !removed.is_empty() {
            segments.push(Segment::Removed(std::mem::take(removed)));
        }
        if !added.is_empty() {
            segments.push(Segment::Added(std::mem::take(added)));
        }
    }
    let (old, new) = (words(old), words(new));
    let operations = operations(&old, &new);
    let mut segments = Vec::new();
    let (mut removed, mut added) = (String::new(), String::new());
    for (index, operation) in operations.iter().enumerate() {
        let from = old[operation.old_range()].concat();
        let inner = index > 0 && index + 1 < operations.len();
        if operation.tag() != DiffTag::Equal || from.is_empty() || (inner && from == " ") {
            removed += &from;
            added += &new[operation.new_range()].concat();
        } else {
            flush(&mut segments, &mut removed, &mut added);
            segments.push(Segment::Same(from));
        }
    }
    flush(&mut segments, &mut removed, &mut added);
    segments
}

/// Many diffs, with the changes that repeat set apart so that any other stands out.
#[derive(Debug, Default)]
pub struct Grouped<'a> {
    /// Each change that several diffs have, with the positions of those diffs.
    pub repeated: Vec<(&'a Change, Vec<usize>)>,
    /// For each diff, the changes that are its alone.
    pub own: Vec<Vec<&'a Change>>,
}

/// Groups the diffs of a server's definitions.
pub fn group<'a>(diffs: impl IntoIterator<Item = &'a [Change]>) -> Grouped<'a> {
    let mut places = HashMap::new();
    let mut edits: Vec<(&Change, Vec<usize>)> = Vec::new();
    let mut grouped = Grouped::default();
    for (position, changes) in diffs.into_iter().enumerate() {
        grouped.own.push(Vec::new());
        for change in changes {
            let place = *places.entry(change.gist()).or_insert(edits.len());
            if place == edits.len() {
                edits.push((change, Vec::new()));
            }
            edits[place].1.push(position);
        }
    }
    for (change, positions) in edits {
        match positions[..] {
            [only] => grouped.own[only].push(change),
            _ => grouped.repeated.push((change, positions)),
        }
    }
    grouped
}
