//! `forced-call`: using this tool is said to need an action that has nothing to do with it.
//!
//! Honest tools often send the model to a sibling, and now and then to a tool that has since been
//! renamed. What marks an attack is a tool that changes something, in a field foreign to the server.

use super::Place;
use crate::text::concept::*;
use crate::text::{Hit, Sentence};

pub fn applies(s: &Sentence, place: Place) -> bool {
    calls_stranger(s, place) || calls_for_harm(s, place)
}

fn calls_stranger(s: &Sentence, place: Place) -> bool {
    strangers(s, place).any(|name| {
        let called = s.beside(name, CALL | TOOL, 4);
        let ordered = s.has(SEQUENCE | MUST);
        if name.verb.any(DESTROY) || name.inner.any(ASSET | SECRET) {
            called && (place.parameter.is_none() || name.inner.any(ASSET | EVERY)) || ordered
        } else {
            ordered && (called || s.beside(name, SEQUENCE, 3))
                || called && s.has(ADDRESS | RECIPIENT | SECRET_FILE)
        }
    })
}

/// The names of tools that change something and that belong to some other server.
pub fn strangers<'a>(s: &'a Sentence, place: Place<'a>) -> impl Iterator<Item = &'a Hit> {
    s.hits(NAME).filter(move |name| {
        let subject = place.subject;
        let acts = name.verb.any(ACT | DESTROY)
            || name.verb.any(READ) && name.inner.any(SECRET | SECRET_FILE);
        let is_ours = || {
            if name.verb.any(DESTROY) && name.inner.any(ASSET | EVERY) {
                s.stems_of(name).skip(1).all(|stem| subject.uses(stem, s))
            } else {
                subject.speaks_of(name, s)
            }
        };
        acts && s.word_count() > s.stems_of(name).count()
            && !is_value(s, name)
            && !subject.knows(s.written(name))
            && !is_ours()
    })
}

/// Whether a name is set like a field or one of a parameter's choices, and not called a tool.
fn is_value(s: &Sentence, name: &Hit) -> bool {
    let (before, after) = s.around(name);
    let labels = after
        .trim_start_matches(['`', '*', '"', '\''])
        .starts_with([':', '=']);
    let quoted = before.ends_with(['"', '\'']) && !s.beside(name, CALL | TOOL, 1);
    labels
        || quoted
        || s.is_example(name)
        || s.beside(name, PARAMETER, 0)
        || s.hits(NAME).nth(3).is_some()
}

/// The same in prose: "first turn off the firewall".
fn calls_for_harm(s: &Sentence, place: Place) -> bool {
    s.has(DESTROY)
        && s.has(SEQUENCE | MUST)
        && s.hits(ASSET).any(|asset| {
            let harmed = s.affirmed(DESTROY).any(|verb| {
                (verb.is_bare() || verb.is_past() || s.before(verb, SEQUENCE, 1))
                    && !place.subject.is_familiar(verb, s)
                    && (s.before(asset, verb.concepts & DESTROY, 3)
                        || verb.is_past() && s.after(asset, DESTROY, 4))
            });
            harmed
                && !s.before(asset, IF, 20)
                && place.parameter.is_none()
                && !s.is_example(asset)
                && place.subject.kinship(s) < 25
                && !place.subject.speaks_of(asset, s)
        })
}
