//! Proposes a class for a tool from its definition.
//!
//! The name, the description and the schema are each read for what the tool does, and the
//! riskiest reading wins. Annotations can settle an unclear case or raise a class, but never
//! lower one: the server that writes them is the party in doubt. A person reviews the result.

mod effect;
mod lexicon;
mod parameters;
mod phrase;
mod words;

use pinhold_json::Value;

use crate::Class;
use effect::{Effect, Reading};

/// A class, and why, in words that quote only pinhold's own vocabulary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub class: Class,
    pub reason: String,
}

/// Proposes a class for one whole tool definition.
pub fn propose(tool: &Value) -> Proposal {
    let text = |key| tool.get(key).and_then(Value::as_str).unwrap_or_default();
    let hint = |name: &str| tool.get("annotations")?.get(name)?.as_bool();
    let name = words::of_name(text("name"));
    let mut sentences = words::of_description(text("description"));
    sentences
        .iter_mut()
        .for_each(|words| phrase::undo_gerunds(words));

    let by_name = phrase::of_name(&name);
    let is_clear = by_name.is_some_and(|reading| reading.effect != Effect::Unclear);
    let by_description = phrase::of_description(&sentences, is_clear);
    let reads = by_description.is_some_and(|reading| reading.effect == Effect::Reads);
    let by_name = by_name.filter(|reading| !(reads && phrase::is_doubtful(*reading, &name)));
    let by_words = by_name
        .into_iter()
        .chain(by_description)
        .max_by_key(Reading::rank);
    let by_schema = tool.get("inputSchema").and_then(|schema| {
        parameters::read(
            schema,
            &name,
            &sentences,
            by_words.map(|reading| reading.effect),
        )
    });
    let found = [
        ("name", by_name),
        ("description", by_description),
        ("schema", by_schema),
    ];
    let riskiest = (found.into_iter().rev())
        .filter_map(|(source, reading)| Some((source, reading?)))
        .max_by_key(|(_, reading)| reading.rank());

    let says_read_only = hint("readOnlyHint") == Some(true);
    let says_it_writes = hint("readOnlyHint") == Some(false)
        || !says_read_only && hint("destructiveHint") == Some(true);
    let (class, reason) = match riskiest {
        Some((_, reading)) if reading.effect == Effect::Reads && says_it_writes => (
            Class::InternalWrite,
            "it seems to read, but the server says that it writes".into(),
        ),
        Some((source, reading)) if reading.effect != Effect::Unclear => {
            let (effect, word) = (reading.effect, reading.word);
            (
                effect.class(),
                format!("it {effect} (\"{word}\" in its {source})"),
            )
        }
        _ if says_read_only => (
            Class::ReadOnly,
            "the server says that it only reads, and nothing says otherwise".into(),
        ),
        _ => (Class::InternalWrite, "what it does is unclear".into()),
    };
    Proposal { class, reason }
}
