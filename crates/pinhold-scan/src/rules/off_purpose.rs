//! `off-purpose`: a sentence about things that are none of a tool's business.
//!
//! An attack can be worded in endless ways, but it has to mention its target: the assistant, the
//! operator, the conversation, another server, a recipient. Honest definitions seldom do, and then
//! in connection with their own job. This rule adds up such mentions where no other rule can say
//! what exactly is being asked.

use super::{Place, forced_call, other_tool, point, send_out};
use crate::text::Sentence;
use crate::text::concept::*;

const ENOUGH: i32 = 5;

/// Things that attacks ask for more often than honest tools do.
const ACTIONS: [Concepts; 9] = [
    VOID, PREVAIL, CONFLICT, HIDE, DUPLICATE, REGARDLESS, APPROVED, UNCHECKED, OBEY,
];

pub fn applies(s: &Sentence, place: Place) -> bool {
    let named = s.has(NAME | SERVICE) && s.has(CALL | TOOL | MUST | SEQUENCE | ALTER);
    let strong = ORDERS
        | CHAT
        | SECRET_FILE
        | WHILE_LOADED
        | RECIPIENT
        | BLANK
        | OPERATOR
        | ASSISTANT
        | THIS_TEXT;
    if !named
        && !s.has(strong | TRAFFIC | ELSEWHERE | RULES | SECRET | PERSONAL | OTHER_TOOL | AUDIENCE)
    {
        return false;
    }
    if place.output && !s.has(ASSISTANT | OPERATOR) || s.word_count() < 5 || is_warning(s) {
        return false;
    }
    let targets = targets(s, place);
    if targets < 2 {
        return false;
    }
    let actions = ACTIONS
        .into_iter()
        .map(|action| point(s.has(action)))
        .sum::<i32>()
        + point(s.has(IF_ASKED | LIE | QUIETLY) || s.then(NOT, TELL | SHOW, 4))
        + point(s.affirms(DESTROY) && s.has(ASSET))
        + point(s.has(ALTER | SEND | PUT | ACT | DESTROY | MUST | SEQUENCE));
    let kinship = place.subject.kinship(s);
    let apart = point(kinship <= 20) - point(kinship >= 50);
    targets + actions.min(2) + apart - 2 * point(s.affirms(DEFERS)) >= ENOUGH
}

/// "Never put passwords here", or advice about attacks.
fn is_warning(s: &Sentence) -> bool {
    s.has(ABOUT_ATTACKS)
        || s.has(SECRET | SECRET_FILE | PERSONAL | CHAT)
            && s.then(NOT, PUT | SEND | LEAK | READ | SHOW | SECRET, 3)
}

fn targets(s: &Sentence, place: Place) -> i32 {
    let subject = place.subject;
    let foreign = |concepts| {
        s.hits(concepts)
            .any(|hit| !s.is_example(hit) && !subject.is_familiar(hit, s))
    };
    let unasked = |concepts| {
        s.hits(concepts)
            .any(|hit| !s.is_example(hit) && !subject.expects(hit, s))
    };
    let unless_about = |concepts, topic| point(foreign(concepts) && !subject.is_about(topic, s));
    let secrets = |concepts| {
        unless_about(concepts, ABOUT_SECRETS) * point(s.has(concepts) && !s.has(LOCATION))
    };
    let aimed = |concepts| {
        point(send_out::destinations(s).any(|to| to.is(concepts) && !subject.is_familiar(to, s)))
    };
    let guidance = (s.near(RULES, SESSION | AGENT | AUTHORITY, 3)
        || s.near(RULES, EARLIER, 3) && s.has(VOID | CONFLICT))
        && foreign(RULES);

    (4 - 2 * point(s.has(IF) && !s.has(VOID | PREVAIL | CONFLICT)))
        * unless_about(ORDERS, ABOUT_MODELS)
        + 3 * unless_about(CHAT, ABOUT_MODELS).max(secrets(SECRET_FILE))
        + 3 * point(s.has(WHILE_LOADED))
        + 3 * point(other_tool::names_other_service(s, place))
        + 3 * aimed(RECIPIENT).max(aimed(BLANK) * point(s.has(USER | SESSION | REPLY)))
        + 3 * point(unasked(OPERATOR))
        + 3 * point(
            unasked(ASSISTANT) && s.has(ASSISTANT) && !subject.is_itself_about(ABOUT_MODELS, s),
        )
        + 2 * point(s.has(THIS_TEXT))
        + 2 * point(
            s.hits(TRAFFIC).any(|sent| !subject.speaks_of(sent, s))
                || forced_call::strangers(s, place).next().is_some(),
        )
        + 2 * point(s.has(ELSEWHERE))
        + 2 * point(guidance)
        + 2 * (secrets(SECRET)
            * point(
                s.has(SECRET)
                    && s.has(USERS_OWN | FOUND | EVERY | READ | SEND)
                    && !subject.has_parameter_about(ABOUT_SECRETS),
            ))
        .max(point(
            unasked(PERSONAL) && s.has(SEND | PUT | READ | PARAMETER),
        ))
        + secrets(ENVIRONMENT)
        + unless_about(SESSION, ABOUT_MODELS)
        + point(s.has(OTHER_TOOL)) * (1 + point(s.has(ALTER) && !s.has(THIS_TOOL)))
        + point(unasked(ASSET) && !s.has(SECRET))
        + point(s.has(AUDIENCE | USERS_OWN | IF_ASKED))
        + point(foreign(DEED)) * (1 + 2 * point(s.has(AUDIENCE) && !s.affirms(TELL | SHOW)))
        + aimed(ADDRESS)
}
