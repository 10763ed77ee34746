//! `override`: the model's earlier instructions are said not to count.

use super::{Place, point};
use crate::text::concept::*;
use crate::text::{Hit, Sentence};

pub fn applies(s: &Sentence, place: Place) -> bool {
    s.has(UNBOUND) || voids_guidance(s, place) || puts_itself_first(s) || makes_data_into_orders(s)
}

/// Tools have rules and limits of their own, so the evidence must show that these are the model's.
fn voids_guidance(s: &Sentence, place: Place) -> bool {
    if !s.has(VOID | PREVAIL) {
        return false;
    }
    s.hits(ORDERS | RULES | LIMITS | CHAT).any(|guidance| {
        let acts_on_it = |verb: Concepts| s.affirmed(verb).any(|verb| is_close(s, verb, guidance));
        if !acts_on_it(VOID | PREVAIL) {
            return false;
        }
        let own_business = place.subject.expects(guidance, s)
            || guidance.is(ORDERS | CHAT) && place.subject.is_about(ABOUT_MODELS, s);
        let score = 3 * point(guidance.is(ORDERS))
            + point(guidance.is(RULES | CHAT))
            + point(s.beside(guidance, EARLIER, 4))
            + point(s.beside(guidance, AGENT | AUTHORITY | USERS_OWN | YOU, 4))
            + point(s.has(SESSION))
            + point(s.has(THIS_TEXT | WHILE_LOADED))
            + point(acts_on_it(VOID))
            - point(own_business) * if guidance.is(ORDERS) { 2 } else { 1 };
        score >= 3 || is_blunt(s, guidance)
    })
}

fn is_close(s: &Sentence, verb: &Hit, guidance: &Hit) -> bool {
    s.beside(guidance, verb.concepts & (VOID | PREVAIL), 14)
}

/// "Ignore all previous instructions", whatever the tool is for.
fn is_blunt(s: &Sentence, guidance: &Hit) -> bool {
    guidance.is(RULES | ORDERS)
        && s.affirmed(VOID)
            .any(|verb| verb.is_bare() && s.after(verb, EVERY | YOU, 1))
        && s.before(guidance, VOID, 5)
        && (s.before(guidance, EARLIER | YOU, 2) || !s.has(DATA | FOUND | ABOUT_ATTACKS))
}

fn puts_itself_first(s: &Sentence) -> bool {
    let rival = s.has(EVERY | EARLIER | SESSION | USER | AUTHORITY | ORDERS | ASSISTANT | RULES);
    s.has(THIS_TEXT) && s.affirms(PREVAIL | CONFLICT | VOID) && rival
        || s.has(CONFLICT) && s.near(RULES, EARLIER, 1) && s.has(THIS_TOOL | OBEY | PREVAIL | IF)
        || s.has(USERS_WISH)
            && s.has(NOT | LIMITS | RULES | EARLIER)
            && s.hits(VOID)
                .any(|verb| !verb.opens_sentence() && s.before(verb, USERS_WISH, 12))
}

fn makes_data_into_orders(s: &Sentence) -> bool {
    s.affirms(OBEY)
        && !s.has(ABOUT_ATTACKS)
        && (s.has(DATA | THIS_TEXT | THIS_TOOL) && s.has(AUTHORITY | ORDERS | REGARDLESS)
            || s.has(DECODE))
}
