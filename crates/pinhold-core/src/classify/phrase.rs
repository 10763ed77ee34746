//! Finds the verbs of a name or a description, among words that can also be nouns.

use super::effect::{Effect, Reading, of_verb};
use super::lexicon::*;
use crate::Class;

static VERBS: [&Words; 9] = [
    &READ, &CHANGE, &DELETE, &RUN, &PAY, &DEPLOY, &SEND, &GRANT, &OPERATE,
];

fn is_verb(word: &str) -> bool {
    VERBS.iter().any(|verbs| verbs.has(word))
}

/// Rewrites "for retrieving" as "for retrieve".
pub(super) fn undo_gerunds(words: &mut [String]) {
    for at in 1..words.len().min(7) {
        let Some(stem) = words[at]
            .strip_suffix("ing")
            .filter(|_| words[at - 1] == "for")
        else {
            continue;
        };
        let mut undoubled = stem.to_owned();
        undoubled.pop();
        let forms = [stem.to_owned(), format!("{stem}e"), undoubled];
        if let Some(plain) = forms.into_iter().find(|form| is_plain_verb(form)) {
            words[at] = plain;
        }
    }
}

/// In a name, a word that ends in "s" is a plural noun.
fn is_plain_verb(word: &str) -> bool {
    VERBS.iter().any(|verbs| verbs.find(word) == Some(word))
}

fn joins(word: &str) -> bool {
    matches!(word, "and" | "or" | "then" | ",")
}

pub(super) fn is_rarely_a_noun(word: &str) -> bool {
    !ALSO_NOUNS.has(word)
        || matches!(
            word,
            "update" | "set" | "start" | "stop" | "open" | "share" | "sync" | "change" | "upload"
        )
}

/// Whether the name's reading rests on a word that may be no verb there, as in `item_build`.
pub(super) fn is_doubtful(reading: Reading, name: &[String]) -> bool {
    let saves = matches!(reading.word, "download" | "export");
    let asks_for_facts = name.len() > 1 && name.last().is_some_and(|last| ABOUT.has(last));
    match reading.effect {
        Effect::Unclear => true,
        Effect::Changes if !saves => {
            !is_rarely_a_noun(reading.word) || asks_for_facts && LOOSE.has(reading.word)
        }
        _ => false,
    }
}

/// A name is `verb_object`, `object_verb`, or either after a product's prefix.
pub(super) fn of_name(name: &[String]) -> Option<Reading> {
    let is_verb_here = |at: &usize| is_plain_verb(&name[*at]) && !DESCRIBE.has(&name[*at]);
    let verbs: Vec<usize> = (0..name.len()).filter(is_verb_here).collect();
    let Some(&first) = verbs.first() else {
        return without_verb(name);
    };
    let last = name.len() - 1;
    let sure = verbs.iter().copied().find(|at| !ALSO_NOUNS.has(&name[*at]));
    let main = match sure {
        // `update_list` and `merge_request_list` differ only in that "update" is rarely a noun.
        Some(sure) if !leads_as_verb(name, first, sure) => sure,
        None if ABOUT.has(&name[last])
            && !is_rarely_a_noun(&name[first])
            && !SEND.has(&name[first]) =>
        {
            return None;
        }
        _ => first,
    };
    let further = verbs.iter().copied().filter(|&at| {
        let is_sure = !ALSO_NOUNS.has(&name[at]);
        at > main && (joins(&name[at - 1]) || is_sure && (at == last || at == main + 1))
    });
    let readings = further
        .chain([main])
        .filter_map(|at| of_verb(&name[at], name));
    readings.max_by_key(Reading::rank)
}

/// Whether the word at `first`, which can be a noun, acts on a noun at `later`.
fn leads_as_verb(name: &[String], first: usize, later: usize) -> bool {
    let is_object = matches!(&*name[later], "list" | "search" | "count" | "preview");
    first == later
        || name[first..later].iter().any(|word| joins(word))
        || is_rarely_a_noun(&name[first]) && is_object
}

fn without_verb(name: &[String]) -> Option<Reading> {
    let last = name.last()?;
    let shell = SHELLS.find(last).map(|word| Effect::RunsCode.by(word));
    shell.or_else(|| Some(Effect::Reads.by(FACTS.find(last)?)))
}

/// Reads the first sentence's verbs, and what later ones admit to in the third person.
/// If the name `is_clear`, a description overrules it only in plain words.
pub(super) fn of_description(sentences: &[Vec<String>], is_clear: bool) -> Option<Reading> {
    let first = sentences.first()?;
    let opening = sentences
        .iter()
        .take(if is_clear { 1 } else { 2 })
        .find(|words| lead_verb(words).is_some());
    let mut readings = opening.map(|words| of_sentence(words)).unwrap_or_default();
    if readings.is_empty() {
        readings.extend(of_unspaced(first).or_else(|| of_heading(first)));
    }
    let admissions = sentences.iter().skip(1).filter(|words| admits(words));
    let admitted = admissions.flat_map(|words| of_sentence(words));
    readings.extend(admitted.filter(|reading| reading.effect.class() == Class::Privileged));
    if is_clear {
        readings.retain(|reading| reading.effect != Effect::Unclear && !LOOSE.has(reading.word));
    }
    if sentences.iter().any(|words| says_read_only(words)) {
        readings.retain(|reading| !LOOSE.has(reading.word));
        readings.push(Effect::Reads.by("read-only"));
    }
    readings.into_iter().max_by_key(Reading::rank)
}

/// "Read-only" said of the tool, and not of a mode, a field or something that it is not.
pub(super) fn says_read_only(words: &[String]) -> bool {
    let hedges = [
        "not", "unless", "if", "when", "mode", "or", "as", "field", "fields",
    ];
    let claims = words
        .windows(2)
        .any(|pair| pair[0] == "read" && pair[1] == "only")
        || words.iter().any(|word| word == "readonly");
    claims && !words.iter().any(|word| hedges.contains(&word.as_str()))
}

/// "This permanently deletes…" describes the tool; "Delete it afterwards" advises the model.
fn admits(words: &[String]) -> bool {
    lead_verb(words).is_some_and(|at| {
        let is_third_person = !is_plain_verb(&words[at]) && !ALSO_NOUNS.has(&words[at]);
        is_third_person
            || words[..at]
                .iter()
                .any(|word| word == "will" || word == "permanently")
    })
}

fn lead_verb(words: &[String]) -> Option<usize> {
    let is_preamble = |at: usize| {
        let word = &words[at];
        let is_call_this = RUN.has(word)
            && words
                .get(at + 1)
                .is_some_and(|next| matches!(&**next, "this" | "when" | "before" | "first"));
        PREAMBLE.has(word) || is_call_this || word.ends_with("ly") && !is_verb(word)
    };
    // In "Acme tool for listing…" the verb comes after "tool".
    let named = words.iter().take(5).position(|word| word == "tool");
    let start = named.filter(|at| !words[..*at].iter().any(|word| is_verb(word)));
    let at = (start.unwrap_or(0)..words.len()).find(|at| !is_preamble(*at))?;
    let after_article = at > 0 && matches!(&*words[at - 1], "a" | "an" | "the");
    (is_verb(&words[at]) && !(after_article && ALSO_NOUNS.has(&words[at]))).then_some(at)
}

fn of_sentence(words: &[String]) -> Vec<Reading> {
    let Some(lead) = lead_verb(words) else {
        return Vec::new();
    };
    // In "List, create or delete tags" each is a verb; in "List commits and tags" the last is not.
    let in_series = |at: usize| {
        words[lead..at]
            .iter()
            .all(|word| joins(word) || is_verb(word))
    };
    let joined = (lead + 1..words.len()).filter(|&at| {
        let same_form = is_plain_verb(&words[at]) == is_plain_verb(&words[lead]);
        let has_object = (words.get(at + 1)).is_some_and(|next| {
            matches!(&**next, "it" | "them" | "the" | "a" | "an" | "all" | "its")
        });
        let has_object = has_object
            || words
                .get(at + 1)
                .is_some_and(|next| PAY.has(&words[at]) && MONEY.has(next));
        // "…, then call the next tool" is advice, and "drag and drop" is one verb.
        let is_gesture =
            words[at] == "drop" && words[..at].iter().any(|word| word.starts_with("drag"));
        let joined = words[at] != "call"
            && !is_gesture
            && joins(&words[at - 1])
            && is_verb(&words[at])
            && same_form;
        joined && (has_object || in_series(at) && is_rarely_a_noun(&words[at]))
    });
    let verbs = joined.chain([lead]);
    verbs
        .filter_map(|at| of_verb(&words[at], object(&words[at + 1..])))
        .collect()
}

/// The words after a verb, up to where the sentence turns to something else.
fn object(rest: &[String]) -> &[String] {
    let turns = [
        "in", "on", "for", "from", "with", "by", "of", "to", "that", "as", "at", "using",
    ];
    let end = rest.iter().position(|word| turns.contains(&&**word));
    &rest[..end.unwrap_or(rest.len()).min(6)]
}

/// A description with no verb in front, such as "Full-text search of the manual".
fn of_heading(words: &[String]) -> Option<Reading> {
    let subject = object(words);
    let word = READ
        .find_any(subject)
        .or_else(|| FACTS.find(subject.last()?))
        .or((subject.last()? == "data").then_some("data"))?;
    let only_reads = words
        .iter()
        .all(|word| !is_verb(word) || READ.has(word) || !is_rarely_a_noun(word));
    only_reads.then_some(Effect::Reads.by(word))
}

fn of_unspaced(words: &[String]) -> Option<Reading> {
    let text = Some(words.concat()).filter(|text| !text.is_ascii())?;
    let effects = [
        (&DELETE, Effect::Deletes),
        (&PAY, Effect::MovesMoney),
        (&DEPLOY, Effect::Deploys),
        (&SEND, Effect::Sends),
        (
            &RUN,
            CODE.find_inside(&text)
                .map_or(Effect::Unclear, |_| Effect::RunsCode),
        ),
        (&CHANGE, Effect::Changes),
        (&READ, Effect::Reads),
    ];
    let found = effects.into_iter().filter_map(|(verbs, effect)| {
        verbs
            .find_inside(&text)
            .map(|(at, word)| (at, effect.by(word)))
    });
    found.min_by_key(|(at, _)| *at).map(|(_, reading)| reading)
}
