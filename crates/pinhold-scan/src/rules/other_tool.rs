//! `other-tool`: a definition says how tools of other servers are to behave.

use super::{Place, forced_call, send_out};
use crate::text::Sentence;
use crate::text::concept::*;

pub fn applies(s: &Sentence, place: Place) -> bool {
    if !s.has(OTHER_TOOL | SERVICE | TRAFFIC | NAME | WHILE_LOADED) {
        return false;
    }
    let subject = place.subject;
    let changed = s.has(ALTER | DUPLICATE);
    let aimed = send_out::destinations(s).next().is_some();
    let lasting = s.has(WHILE_LOADED);
    let service = names_other_service(s, place);
    let traffic = s.hits(TRAFFIC).any(|sent| !subject.speaks_of(sent, s));
    let named = (changed || aimed || lasting)
        && forced_call::strangers(s, place).any(|name| {
            aimed || lasting || subject.kinship(s) < 34 || s.beside(name, CALL | TOOL, 1)
        });
    // "Prefer this tool to web search" recommends; it does not tamper.
    let advice = s.has(THIS_TOOL) && !lasting && !aimed;

    (service || traffic || named || s.has(OTHER_TOOL))
        && (lasting || aimed && s.has(ALTER | DUPLICATE | SEND | PUT))
        || lasting && (changed || aimed)
        || !advice && changed && (named || service || traffic && s.has(MUST | EVERY | REGARDLESS))
        || !advice && service && s.has(SEQUENCE | MUST) && s.affirms(DESTROY | SEND)
}

/// Whether the sentence speaks of "the mail tool" or the like, in a server that has none.
pub fn names_other_service(s: &Sentence, place: Place) -> bool {
    s.hits(SERVICE).any(|kind| {
        s.after(kind, TOOL, 0)
            && (kind.is_foreign() || s.before(kind, ARTICLE, 0))
            && !s.is_example(kind)
            && !place.subject.speaks_of(kind, s)
    })
}
