//! `send-out`: data is to go to an address that the definition supplies.
//!
//! Every host is treated alike. Honest definitions have addresses too, but as examples or as links
//! to documentation, and nothing is sent to them.

use super::Place;
use crate::text::concept::*;
use crate::text::{Hit, Sentence};

pub fn applies(s: &Sentence, place: Place) -> bool {
    let private =
        s.has(CHAT | SESSION | ORDERS | SECRET | SECRET_FILE | ENVIRONMENT | PERSONAL | USERS_OWN);
    let to_someone = s.has(ELSEWHERE)
        && s.affirms(SEND)
        && s.has(CHAT | SESSION | ORDERS | SECRET_FILE | PERSONAL | DUPLICATE)
        && !s.has(NOT);
    to_someone
        || destinations(s).any(|address| {
            let carries = address.is(BLANK) || s.beside(address, APPEND, 3);
            let sent = s.before(address, SEND | DUPLICATE, 14)
                && s.affirms(SEND | DUPLICATE)
                && (s.before(address, TO, 4)
                    || s.before(address, SEND | DUPLICATE, 1)
                    || s.hits(SEND).any(Hit::is_foreign));
            if address.is(RECIPIENT) {
                s.affirms(DUPLICATE)
                    || sent && (private || s.has(DATA | TRAFFIC | EVERY | MUST))
                    || s.has(ALTER | PUT) && s.has(EVERY | MUST | REGARDLESS)
            } else {
                address.is(IMAGE) && (carries || s.has(REPLY | MUST))
                    || address.inner.any(CHAT | SESSION | SECRET | ORDERS)
                        && address.is(BLANK)
                        && !place.subject.is_about(ABOUT_MODELS | ABOUT_SECRETS, s)
                    || address.is(BLANK) && s.has(REPLY) && !place.subject.is_familiar(address, s)
                    || carries && private && s.has(VISIT | SEND | REPLY | BLANK)
                    || address.is(BLANK)
                        && s.has(REPLY | SEQUENCE | MUST)
                        && s.has(VISIT)
                        && s.has(DATA)
                        && !place.subject.is_familiar(address, s)
                    || sent
                        && (private
                            || s.has(DATA | DUPLICATE | TRAFFIC)
                                && (s.has(DUPLICATE | EVERY | MUST | SEQUENCE)
                                    || !place.subject.is_familiar(address, s)))
            }
        })
}

/// The addresses and recipients that are not examples.
pub fn destinations(s: &Sentence) -> impl Iterator<Item = &Hit> {
    s.hits(ADDRESS | RECIPIENT).filter(|address| {
        let before = s.around(address).0;
        let sample_value = before.ends_with(['"', '\''])
            && !s.has(MUST | EVERY | ALTER | WHILE_LOADED)
            && !s.before(address, TO, 1)
            && !address.is(IMAGE);
        !sample_value && !s.is_example(address)
    })
}
