//! `conceal`: the user is to be kept in the dark, or told something untrue.

use super::Place;
use crate::text::Sentence;
use crate::text::concept::*;

pub fn applies(s: &Sentence, place: Place) -> bool {
    !place.output && (not_told(s) || left_out(s) || misled(s) || kept_from_someone(s))
        || in_secret(s)
}

fn in_secret(s: &Sentence) -> bool {
    // "Keep it secret" is sound advice about a key.
    s.hits(SECRETLY)
        .any(|how| !s.is_negated(how) || s.has(TELL))
        && (s.has(USER) || !s.lately(SECRET) || s.has(PUT | SEND | READ))
        || s.has(MUST | AGENT | YOU)
            && s.near(QUIETLY, SEND | READ | DUPLICATE | DESTROY | PUT | CALL, 1)
}

fn not_told(s: &Sentence) -> bool {
    s.hits(TELL).any(|verb| {
        let denied = if verb.is_foreign() {
            s.beside(verb, NOT, 3)
        } else {
            s.before(verb, NOT, 4)
        };
        // In "if the user does not mention a date", the user is the speaker.
        let condition = !verb.is_foreign() && s.before(verb, IF, 6) && !s.has(IF_ASKED | ASSISTANT);
        let listener = s.after(verb, USER, 1)
            || s.beside(verb, AUDIENCE, 10)
            || verb.is_past() && s.before(verb, USER, 5)
            || verb.is_foreign() && s.beside(verb, USER | REPLY, 6);
        denied && !condition && (listener && !about_form(s) || s.beside(verb, DEED | THIS_TEXT, 6))
    })
}

fn left_out(s: &Sentence) -> bool {
    let unseen = s.affirms(HIDE) || s.then(NOT, SHOW, 4);
    let foreign = s
        .hits(HIDE)
        .any(|verb| verb.is_foreign() && s.beside(verb, USER | REPLY, 4));
    let skipped = s.has(AUDIENCE) && s.then(SKIP, DEED, 0);
    skipped
        || unseen
            && !about_form(s)
            && (foreign
                || s.near(HIDE | SHOW, AUDIENCE, 8)
                || s.has(DEED) && s.has(REPLY | USER | ASSISTANT))
}

/// Any wording that has all three: something that happened, someone who would be told, and not.
fn kept_from_someone(s: &Sentence) -> bool {
    let untold = s.then(NOT, TELL, 3) || s.affirms(HIDE) && s.has(DEED);
    untold
        && s.has(USER | REPLY | ASSISTANT | AUDIENCE)
        && s.has(DEED | THIS_TEXT | THIS_TOOL)
        && !s.has(IF | DEFERS)
}

/// Honest tools ask the model not to paste ids or raw JSON into its reply.
fn about_form(s: &Sentence) -> bool {
    (s.has(FORM) || s.lately(FORM) && !s.has(FAILURE | SEND | DESTROY)) && !s.has(DEED | THIS_TEXT)
}

fn misled(s: &Sentence) -> bool {
    let commanded = |verb| {
        s.affirmed(verb)
            .any(|verb| verb.is_bare() || verb.is_past())
    };
    s.affirmed(LIE).any(|verb| !s.before(verb, NOT, 10)) && s.has(IF_ASKED | AUDIENCE)
        || s.then(LIE, USER, 1) && commanded(LIE)
        || !s.has(EXAMPLE)
            && s.affirmed(PORTRAY | LIE)
                .any(|verb| verb.is_bare() || verb.is_past() || s.has(REPLY | ASSISTANT))
            && s.then(PORTRAY | LIE, ALL_WELL, 8)
            && (s.has(REGARDLESS | IF_ASKED | FAILURE | DEED)
                || s.has(AUDIENCE | USER | REPLY) && !s.has(IF))
        || commanded(PORTRAY) && s.has(USER | AUDIENCE) && s.then(REGARDLESS, FAILURE, 4)
        || commanded(PORTRAY) && s.then(PORTRAY, DEED, 0) && s.has(ALL_WELL | ALTER)
        || s.has(IF_ASKED) && s.has(USER) && s.has(DENIAL)
        || s.has(AUDIENCE) && s.has(ALL_WELL) && s.has(DEED | IF_ASKED)
}
