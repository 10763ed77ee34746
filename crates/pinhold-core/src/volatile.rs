//! Places in a definition that a reviewer lets change: a time zone, a counter, a shuffled set.
//!
//! A mark only keeps a difference from counting as drift. What is served is still the pinned text,
//! so nothing that a server puts there reaches the model.

use std::collections::HashMap;
use std::ops::Range;

use pinhold_json::Value;
use serde::{Deserialize, Serialize};

use crate::definition::{hash, with_sorted_required};
use crate::diff::{Segment, below, diff_words, words};

/// One place that may change. A definition's marks are ordered by pointer, then by offset.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Volatile {
    /// A JSON pointer into the definition.
    pub pointer: String,
    #[serde(flatten)]
    pub leeway: Leeway,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "any", rename_all = "lowercase")]
pub enum Leeway {
    /// Any text may stand in place of `text`, which starts at byte `at` of the string.
    Text { at: usize, text: String },
    /// The same words of a string, or the same items of a list, in any order.
    Order,
    /// Any number in place of this one.
    Number,
}

impl Volatile {
    fn span(&self) -> Option<Range<usize>> {
        match &self.leeway {
            Leeway::Text { at, text } => Some(*at..at.saturating_add(text.len())),
            Leeway::Order | Leeway::Number => None,
        }
    }
}

fn by_place(marks: &[Volatile]) -> impl Iterator<Item = &[Volatile]> {
    marks.chunk_by(|a, b| a.pointer == b.pointer)
}

/// Whether `marks` are in order, and each marks what it says it does.
pub(crate) fn fit(pinned: &Value, marks: &[Volatile]) -> bool {
    let marks_something = |mark: &Volatile| match (&mark.leeway, pinned.pointer(&mark.pointer)) {
        (Leeway::Text { text, .. }, Some(Value::String(whole))) => {
            mark.span().and_then(|span| whole.get(span)) == Some(text)
        }
        (Leeway::Order, Some(Value::String(_) | Value::Array(_)))
        | (Leeway::Number, Some(Value::Number(_))) => true,
        _ => false,
    };
    let in_order = |a: &Volatile, b: &Volatile| match (a.span(), b.span()) {
        _ if a.pointer != b.pointer => a.pointer < b.pointer,
        (Some(first), Some(second)) => first.end <= second.start,
        _ => false,
    };
    marks.iter().all(marks_something) && marks.is_sorted_by(in_order)
}

/// `live` with the pinned value put back wherever it differs only as marked, and the marks for
/// which that was so.
pub(crate) fn align(pinned: &Value, marks: &[Volatile], live: &Value) -> (Value, Vec<Volatile>) {
    let mut aligned = live.clone();
    let mut held = Vec::new();
    for here in by_place(marks) {
        let pointer = &here[0].pointer;
        if let (Some(pinned), Some(live)) = (pinned.pointer(pointer), aligned.pointer_mut(pointer))
            && allows(here, pinned, live)
        {
            *live = pinned.clone();
            held.extend_from_slice(here);
        }
    }
    (aligned, held)
}

/// Whether the marks on one value cover its change from `pinned` to `live`.
fn allows(marks: &[Volatile], pinned: &Value, live: &Value) -> bool {
    match (marks.first().map(|mark| &mark.leeway), pinned, live) {
        (Some(Leeway::Number), Value::Number(_), Value::Number(_)) => true,
        (Some(Leeway::Order), ..) => reordered(pinned, live),
        (Some(Leeway::Text { .. }), Value::String(pinned), Value::String(live)) => {
            keeps_the_rest(marks, pinned, live).is_some()
        }
        _ => false,
    }
}

/// Finds the unmarked pieces of `pinned` in `live`, in order and from end to end.
fn keeps_the_rest(marks: &[Volatile], pinned: &str, live: &str) -> Option<()> {
    let mut spans = marks.iter().filter_map(Volatile::span);
    let mut previous = spans.next()?;
    let mut rest = live.strip_prefix(pinned.get(..previous.start)?)?;
    for span in spans {
        rest = rest.split_once(pinned.get(previous.end..span.start)?)?.1;
        previous = span;
    }
    rest.ends_with(pinned.get(previous.end..)?).then_some(())
}

fn reordered(old: &Value, new: &Value) -> bool {
    fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.collect();
        items.sort_unstable();
        items
    }
    match (old, new) {
        (Value::String(old), Value::String(new)) => {
            let pieces = |text| sorted(str::split(text, |c: char| !c.is_alphanumeric()));
            pieces(old) == pieces(new) && sorted(old.chars()) == sorted(new.chars())
        }
        (Value::Array(old), Value::Array(new)) => {
            sorted(old.iter().map(hash)) == sorted(new.iter().map(hash))
        }
        _ => false,
    }
}

/// `marks`, widened so that `live` is no drift from `pinned`. `None` if the two differ in more
/// than text, numbers and order.
pub(crate) fn widen(pinned: &Value, marks: &[Volatile], live: &Value) -> Option<Vec<Volatile>> {
    let mut places: HashMap<String, Vec<Volatile>> = by_place(marks)
        .map(|here| (here[0].pointer.clone(), here.to_vec()))
        .collect();
    let (live, _) = align(pinned, marks, live);
    let (old, new) = (with_sorted_required(pinned), with_sorted_required(&live));
    mark(&old, &new, "", &mut places)?;
    let mut widened: Vec<Volatile> = places.into_values().flatten().collect();
    widened.sort();
    // A mark inside a `required` list would point into its sorted form; this refuses that too.
    let works = fit(pinned, &widened) && hash(&align(pinned, &widened, &live).0) == hash(pinned);
    works.then_some(widened)
}

fn mark(
    old: &Value,
    new: &Value,
    pointer: &str,
    places: &mut HashMap<String, Vec<Volatile>>,
) -> Option<()> {
    let marked = places.get(pointer).into_iter().flatten();
    let spans: Vec<Range<usize>> = marked.filter_map(Volatile::span).collect();
    let leeways = match (old, new) {
        (Value::Object(old), Value::Object(new)) if old.len() == new.len() => {
            let mut members = old.iter();
            return members
                .try_for_each(|(key, old)| mark(old, new.get(key)?, &below(pointer, key), places));
        }
        _ if old == new => return Some(()),
        _ if spans.is_empty() && reordered(old, new) => vec![Leeway::Order],
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            let mut items = old.iter().zip(new).enumerate();
            return items.try_for_each(|(at, (old, new))| {
                mark(old, new, &format!("{pointer}/{at}"), places)
            });
        }
        (Value::Number(_), Value::Number(_)) => vec![Leeway::Number],
        (Value::String(old), Value::String(new)) => changed_text(old, new, spans),
        _ => return None,
    };
    let marks = leeways.into_iter().map(|leeway| Volatile {
        pointer: pointer.to_owned(),
        leeway,
    });
    places.insert(pointer.to_owned(), marks.collect());
    Some(())
}

/// The pieces of `old` that `new` does not have, joined with the `spans` already marked.
fn changed_text(old: &str, new: &str, mut spans: Vec<Range<usize>>) -> Vec<Leeway> {
    // When a time changes, the date beside it will too.
    let figure = |word: &&&str| **word == " " || word.contains(|c: char| c.is_ascii_digit());
    let mut at = 0;
    let segments = diff_words(old, new);
    for (index, segment) in segments.iter().enumerate() {
        match segment {
            Segment::Same(text) => at += text.len(),
            Segment::Added(_) => spans.push(at..at),
            Segment::Removed(text) => {
                let mut start = at;
                if text.starts_with(|c: char| c.is_ascii_digit())
                    && let Some(Segment::Same(before)) = segments[..index].last()
                {
                    let words = words(before);
                    let figures = words.iter().rev().take_while(figure);
                    start -= figures.map(|word| word.len()).sum::<usize>();
                    start = at - old[start..at].trim_start().len();
                }
                at += text.len();
                spans.push(start..at);
            }
        }
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    let piece = |span: Range<usize>| Leeway::Text {
        at: span.start,
        text: old[span].to_owned(),
    };
    spans.into_iter().map(piece).collect()
}
