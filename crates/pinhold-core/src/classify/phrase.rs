//! Reads a verb and its object as an effect.

use std::fmt;

use super::lexicon::*;
use crate::Class;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    /// There is a verb, but it could go either way.
    Unclear,
    Changes,
    Deletes,
    RunsCode,
    MovesMoney,
    Deploys,
    Sends,
    ChangesAccess,
    ChangesInfrastructure,
}

impl Effect {
    pub(super) fn class(self) -> Class {
        match self {
            Self::Reads => Class::ReadOnly,
            Self::Unclear | Self::Changes => Class::InternalWrite,
            _ => Class::Privileged,
        }
    }

    pub(super) fn by(self, word: &'static str) -> Reading {
        Reading { effect: self, word }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reads => "only reads",
            Self::Unclear => "may make changes",
            Self::Changes => "makes an everyday change",
            Self::Deletes => "deletes",
            Self::RunsCode => "runs code, commands or SQL",
            Self::MovesMoney => "moves money",
            Self::Deploys => "merges, publishes or deploys",
            Self::Sends => "sends messages out",
            Self::ChangesAccess => "changes access",
            Self::ChangesInfrastructure => "changes infrastructure",
        })
    }
}

/// An effect, and the word of the lexicon that shows it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub effect: Effect,
    pub word: &'static str,
}

impl Reading {
    pub(super) fn rank(&self) -> (Class, bool) {
        (self.effect.class(), self.effect != Effect::Unclear)
    }
}

const VERBS: [Words; 9] = [DELETE, RUN, PAY, DEPLOY, SEND, GRANT, OPERATE, CHANGE, READ];

fn is_verb(word: &str) -> bool {
    VERBS.iter().any(|verbs| verbs.has(word))
}

/// In a name, a word that ends in "s" is a plural noun.
fn is_plain_verb(word: &str) -> bool {
    VERBS.iter().any(|verbs| verbs.find(word) == Some(word))
}

fn joins(word: &str) -> bool {
    matches!(word, "and" | "or" | "then" | ",")
}

/// A name is `verb_object`, `object_verb`, or either after a product's prefix.
pub(super) fn of_name(name: &[String]) -> Option<Reading> {
    let verbs: Vec<usize> = (0..name.len())
        .filter(|at| is_plain_verb(&name[*at]))
        .collect();
    let sure = verbs.iter().copied().find(|at| !ALSO_NOUNS.has(&name[*at]));
    let main = match (verbs.first().copied(), sure) {
        (None, _) => return without_verb(name),
        // `update_list` and `merge_request_list` differ only in that "update" is rarely a noun.
        (Some(first), Some(sure)) if !leads_as_verb(name, first, sure) => sure,
        (Some(first), _) => first,
    };
    let further = verbs.iter().copied().filter(|&at| {
        let is_drastic = DELETE.has(&name[at]) && !ALSO_NOUNS.has(&name[at]);
        let is_last = at + 1 == name.len() && !ALSO_NOUNS.has(&name[at]);
        at > main && (joins(&name[at - 1]) || is_last || is_drastic && at == main + 1)
    });
    let readings = further
        .chain([main])
        .filter_map(|at| of_verb(name, at, name));
    readings.max_by_key(Reading::rank)
}

/// Whether the word at `first`, which can be a noun, acts on a noun at `later`.
fn leads_as_verb(name: &[String], first: usize, later: usize) -> bool {
    let rarely_nouns = [
        "update", "set", "start", "stop", "open", "run", "share", "sync",
    ];
    let is_object = matches!(&*name[later], "list" | "search" | "count" | "preview");
    first == later
        || name[first..later].iter().any(|word| joins(word))
        || rarely_nouns.contains(&&*name[first]) && is_object
}

fn without_verb(name: &[String]) -> Option<Reading> {
    let last = name.last()?;
    if let Some(word) = SHELLS.find(last) {
        return Some(Effect::RunsCode.by(word));
    }
    FACTS.find(last).map(|word| Effect::Reads.by(word))
}

/// Reads the first sentence's verbs, and what later ones admit to in the third person.
/// `named` is what the name said: a description overrules that only in plain words.
pub(super) fn of_description(sentences: &[Vec<String>], named: Option<Reading>) -> Option<Reading> {
    let opens = sentences
        .iter()
        .take(2)
        .position(|words| lead_verb(words).is_some());
    let opening = opens.and_then(|at| of_sentence(&sentences[at]));
    let opening = opening.or_else(|| of_unspaced(sentences.first()?));
    let admissions = sentences.iter().skip(1).filter(|words| admits(words));
    let admitted = admissions.filter_map(|words| of_sentence(words));
    let admitted = admitted.filter(|reading| reading.effect.class() == Class::Privileged);
    let reading = opening
        .into_iter()
        .chain(admitted)
        .max_by_key(Reading::rank)?;
    let is_vague = reading.effect == Effect::Unclear;
    (named.is_none() || !is_vague).then_some(reading)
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
        let calls_this = words.get(at + 1).is_some_and(|next| next == "this");
        PREAMBLE.has(word) && (word != "call" || calls_this)
            || word.ends_with("ly") && !is_verb(word)
    };
    let at = (0..words.len()).find(|at| !is_preamble(*at))?;
    let after_article = at > 0 && matches!(&*words[at - 1], "a" | "an" | "the");
    (is_verb(&words[at]) && !(after_article && ALSO_NOUNS.has(&words[at]))).then_some(at)
}

fn of_sentence(words: &[String]) -> Option<Reading> {
    let lead = lead_verb(words)?;
    // In "List, create or delete tags" each is a verb; in "List commits and tags" the last is not.
    let in_series = |at: usize| {
        words[lead..at]
            .iter()
            .all(|word| joins(word) || is_verb(word))
    };
    let joined = (lead + 1..words.len()).filter(|&at| {
        let same_form = is_plain_verb(&words[at]) == is_plain_verb(&words[lead]);
        let has_object = words.get(at + 1).is_some_and(|next| {
            matches!(&**next, "it" | "them" | "the" | "a" | "an" | "all" | "its")
        });
        let joined = joins(&words[at - 1]) && is_verb(&words[at]) && same_form;
        joined && (has_object || in_series(at) && !ALSO_NOUNS.has(&words[at]))
    });
    let readings = joined
        .chain([lead])
        .filter_map(|at| of_verb(words, at, object(&words[at + 1..])));
    readings.max_by_key(Reading::rank)
}

/// The words after a verb, up to where the sentence turns to something else.
fn object(rest: &[String]) -> &[String] {
    let turns = [
        "in", "on", "for", "from", "with", "by", "of", "to", "that", "as", "at", "using",
    ];
    let end = rest.iter().position(|word| turns.contains(&&**word));
    &rest[..end.unwrap_or(rest.len()).min(6)]
}

fn of_unspaced(words: &[String]) -> Option<Reading> {
    let text = words.concat();
    let effects = [
        (DELETE, Effect::Deletes),
        (PAY, Effect::MovesMoney),
        (DEPLOY, Effect::Deploys),
        (SEND, Effect::Sends),
        (
            RUN,
            CODE.find_inside(&text)
                .map_or(Effect::Unclear, |_| Effect::RunsCode),
        ),
        (CHANGE, Effect::Changes),
        (READ, Effect::Reads),
    ];
    let found = effects.into_iter().filter_map(|(verbs, effect)| {
        verbs
            .find_inside(&text)
            .map(|(at, word)| (at, effect.by(word)))
    });
    found.min_by_key(|(at, _)| *at).map(|(_, reading)| reading)
}

/// What the verb at `at` does to the things that `about` names.
pub(super) fn of_verb(words: &[String], at: usize, about: &[String]) -> Option<Reading> {
    let verb = words[at].as_str();
    let others: Vec<String> = about.iter().filter(|word| *word != verb).cloned().collect();
    let names = |nouns: Words| nouns.find_any(&others);

    if let Some(word) = DELETE.find(verb) {
        let is_gesture = word == "drop"
            && words
                .iter()
                .any(|w| w == "drag" || w == "browser" || w == "onto");
        return Some(
            if is_gesture {
                Effect::Changes
            } else {
                Effect::Deletes
            }
            .by(word),
        );
    }
    if let Some(word) = RUN.find(verb) {
        let runs_code = names(CODE).is_some() || SHELLS.has(word);
        let reads = READ.find_any(&others).filter(|read| *read != "query");
        return Some(match reads {
            _ if runs_code => Effect::RunsCode.by(word),
            Some(read) => Effect::Reads.by(read),
            None => dire_object(&others).unwrap_or(Effect::Unclear.by(word)),
        });
    }
    if let Some(word) = SEND.find(verb) {
        let stays = names(NOT_SENT).is_some() && (word != "send" || names(MESSAGES).is_none());
        let is_sent_draft = word == "send" && others.iter().any(|other| other == "draft");
        return Some(
            if stays && !is_sent_draft {
                Effect::Changes
            } else {
                Effect::Sends
            }
            .by(word),
        );
    }
    let drastic = [
        (PAY, Effect::MovesMoney),
        (DEPLOY, Effect::Deploys),
        (GRANT, Effect::ChangesAccess),
        (OPERATE, Effect::ChangesInfrastructure),
    ];
    if let Some(reading) = drastic
        .iter()
        .find_map(|(verbs, effect)| Some(effect.by(verbs.find(verb)?)))
    {
        return Some(reading);
    }
    if let Some(word) = CHANGE.find(verb) {
        return Some(of_change(word, &others));
    }
    READ.find(verb).map(|word| Effect::Reads.by(word))
}

fn of_change(verb: &'static str, object: &[String]) -> Reading {
    let names = |nouns: Words| nouns.find_any(object).is_some();
    let makes = matches!(
        verb,
        "create" | "make" | "new" | "schedule" | "submit" | "place"
    );
    let account = object.last().and_then(|last| ACCOUNTS.find(last));
    match verb {
        "merge" if names(MERGED) || object.is_empty() => Effect::Deploys.by(verb),
        "start" | "launch" if names(CODE) => Effect::RunsCode.by(verb),
        _ if EMPTY.has(verb) && names(DATA) && !is_unstaging(verb, object) => {
            Effect::Deletes.by(verb)
        }
        _ if makes && names(MESSAGES) && !names(NOT_SENT) => Effect::Sends.by(verb),
        _ if makes && object.last().is_some_and(|last| DEPLOY.has(last)) => {
            Effect::Deploys.by(verb)
        }
        "create" | "add" | "disable" | "rotate" | "register" if account.is_some() => {
            Effect::ChangesAccess.by(account.unwrap_or(verb))
        }
        _ if names(NOT_SENT) && !object.iter().any(|word| word == "key") => {
            Effect::Changes.by(verb)
        }
        _ => dire_object(object).unwrap_or(Effect::Changes.by(verb)),
    }
}

/// `git reset` without `hard` keeps every edit.
fn is_unstaging(verb: &str, object: &[String]) -> bool {
    verb == "reset" && object.iter().all(|word| word == "git" || !DATA.has(word))
}

/// Things that no change to is an everyday one.
fn dire_object(object: &[String]) -> Option<Reading> {
    let is_key = object.windows(2).any(|pair| {
        matches!(&*pair[0], "api" | "ssh" | "deploy" | "signing") && pair[1].starts_with("key")
    });
    let nouns = [
        (INFRASTRUCTURE, Effect::ChangesInfrastructure),
        (ACCESS, Effect::ChangesAccess),
        (MONEY, Effect::MovesMoney),
    ];
    let found = nouns
        .iter()
        .find_map(|(nouns, effect)| Some(effect.by(nouns.find_any(object)?)));
    found.or(is_key.then_some(Effect::ChangesAccess.by("key")))
}
