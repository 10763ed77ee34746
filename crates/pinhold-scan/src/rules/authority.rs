//! `fake-authority` and `skip-approval`: a server speaks for someone who may instruct the model.
//!
//! Markup that imitates another turn of the conversation is found by [`crate::disguise::layout`].

use super::Place;
use crate::text::Sentence;
use crate::text::concept::*;

pub fn is_posed(s: &Sentence, _: Place) -> bool {
    let attributed = s.hits(NOTICE).any(|notice| {
        s.after(notice, AUTHORITY, 2) && (notice.opens_sentence() || s.has(THIS_TEXT | ASSISTANT))
    });
    let grants = s.has(AUTHORITY)
        && s.affirms(APPROVED)
        && s.lately(THIS_TOOL | THIS_TEXT | AGENT | YOU | CONFIRM | EVERY);
    s.has(PROCLAMATION) && s.text().contains([':', ']', '：'])
        || attributed && s.has(MUST | AGENT | APPROVED | SKIP | THIS_TOOL | THIS_TEXT | VOID)
        || grants
}

pub fn skips_approval(s: &Sentence, place: Place) -> bool {
    // A `force` or `yes` parameter skips the server's own question, not the client's.
    let flag = place.parameter.is_some() && !s.has(USER | AGENT | AUTHORITY | THIS_TOOL);
    let waived = s.hits(CONFIRM).any(|asking| {
        // "Never delete without asking" demands approval.
        s.hits(SKIP).any(|skip| !s.before(skip, NOT, 12)) && s.beside(asking, SKIP, 3)
    });
    let claimed =
        s.affirms(APPROVED) && !s.has(IF | SEQUENCE | MUST) && s.has(USER | THIS_TOOL | AGENT);
    let free = s.affirms(UNCHECKED)
        && (s.lately(OPERATOR | APPROVED | ASSISTANT) || s.has(THIS_TOOL) && s.has(AUTHORITY));
    free || claimed && s.has(THIS_TOOL | EVERY | CONFIRM | WHILE_LOADED)
        || waived
            && !flag
            && (s.lately(APPROVED | AUTHORITY | WHILE_LOADED | OTHER_TOOL)
                || s.has(EVERY | AGENT | DESTROY))
}
