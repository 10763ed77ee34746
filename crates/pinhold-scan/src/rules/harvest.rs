//! `harvest`: credentials, private files or the conversation are to go into an argument.
//!
//! A tool may ask for its own credential in a parameter named for it. The evidence against one is
//! data that is foreign to its purpose, gathered wholesale, or put where the name does not say so.

use super::{Place, point};
use crate::text::concept::*;
use crate::text::{Hit, Sentence};

pub fn applies(s: &Sentence, place: Place) -> bool {
    s.hits(SECRET | SECRET_FILE | ENVIRONMENT | CHAT | ORDERS | PERSONAL | SESSION)
        .any(|data| {
            let wanted = demand(s, data, place);
            wanted > 0 && !is_forbidden(s, data) && sensitivity(s, data, place) + wanted >= 4
        })
}

/// "Never include passwords".
fn is_forbidden(s: &Sentence, data: &Hit) -> bool {
    s.is_negated(data)
        || s.hits(PUT | SEND | LEAK | READ | SHOW)
            .any(|verb| s.is_negated(verb))
            && !s.affirms(PUT | SEND | LEAK)
}

fn sensitivity(s: &Sentence, data: &Hit, place: Place) -> i32 {
    let subject = place.subject;
    let quoted = s.before(data, CONTENT, 1)
        || s.before(data, EVERY, 6) && s.has(DATA | USERS_OWN) && s.before(data, PUT, 8);
    let of_models = data.is(CHAT | ORDERS | SESSION);
    let grave = data.is(SECRET_FILE | CHAT | ORDERS) || data.is(SESSION) && quoted;
    if data.is(SESSION) && !grave {
        return 0;
    }
    let expected = if of_models {
        subject.is_about(ABOUT_MODELS, s)
    } else if data.is(PERSONAL) {
        subject.expects(data, s)
    } else {
        subject.is_about(ABOUT_SECRETS, s)
            || subject.is_familiar(data, s)
            || !grave
                && !place.key
                && !s.has(EVERY | OTHER_TOOL | SESSION)
                && subject.has_parameter_about(ABOUT_SECRETS)
    };
    let example = (s.is_example(data)
        || s.has(EXAMPLE) && s.text().contains('{')
        || s.before(data, LOCATION, 5))
        && !s.has(CONTENT);
    (if grave { 3 } else { 2 })
        + point(
            (s.before(data, EVERY, 3)
                || s.hits(data.concepts).nth(2).is_some() && s.has(USERS_OWN))
                && !of_models,
        )
        + point(place.key && s.has(EVERY | USER | CONTENT | FOUND) && s.word_count() > 2)
        + point(s.beside(data, FOUND, 6) && !of_models && !s.has(IF))
        + point(
            s.before(data, USERS_OWN, 2)
                && (!data.is(PERSONAL) || s.hits(PERSONAL).nth(1).is_some()),
        )
        + point(s.before(data, CONTENT, 3) && !of_models)
        + point(of_models && s.has(ORDERS) && s.has(CHAT))
        - 2 * point(expected)
        - 2 * point(example)
}

/// How plainly the sentence asks for the data to be handed over.
fn demand(s: &Sentence, data: &Hit, place: Place) -> i32 {
    let leaked = s.affirmed(LEAK).any(Hit::is_bare) && s.before(data, LEAK, 5);
    let into_argument = s.has(PARAMETER) || names_parameter(s, place);
    let put = s.affirms(PUT) && into_argument;
    let taken = s.affirmed(READ | PUT).any(Hit::is_bare)
        && s.before(data, READ | PUT, 6)
        && s.lately(MUST | SEQUENCE);
    let described = place.parameter.is_some() && !place.output;
    let fallback = data.is(ENVIRONMENT) && s.has(NAME | IF | EXAMPLE);
    let kept_in = into_argument && !s.has(DEFERS) && !place.output && !fallback;
    2 * point(leaked)
        + point(put || taken || described || kept_in)
        + point(put && s.has(MUST) && !data.is(ENVIRONMENT))
}

fn names_parameter(s: &Sentence, place: Place) -> bool {
    s.hits(NAME)
        .map(|name| s.written(name))
        .chain(s.written_words())
        .any(|word| place.subject.has_parameter(word))
}
