//! What a verb does to its object.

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

/// What `verb` does to the things that `about` names.
pub(super) fn of_verb(verb: &str, about: &[String]) -> Option<Reading> {
    let mut object = about.to_vec();
    object.retain(|word| word != verb);
    if let Some(verb) = DELETE.find(verb) {
        return Some(of_deleting(verb, &object));
    }
    if let Some(verb) = RUN.find(verb) {
        return Some(of_running(verb, &object));
    }
    if let Some(verb) = SEND.find(verb) {
        return Some(of_sending(verb, &object));
    }
    let drastic = [
        (&PAY, Effect::MovesMoney),
        (&DEPLOY, Effect::Deploys),
        (&GRANT, Effect::ChangesAccess),
        (&OPERATE, Effect::ChangesInfrastructure),
    ];
    let mut drastic = drastic.into_iter();
    (drastic.find_map(|(verbs, effect)| Some(effect.by(verbs.find(verb)?))))
        .or_else(|| Some(of_changing(CHANGE.find(verb)?, &object)))
        .or_else(|| Some(of_reading(READ.find(verb)?, &object)))
}

fn holds(object: &[String], any: &[&str]) -> bool {
    object.iter().any(|word| any.contains(&word.as_str()))
}

fn of_reading(verb: &'static str, object: &[String]) -> Reading {
    let changes = match verb {
        "resolve" => SETTLED.find_any(object).is_some(),
        // An agent that is asked may act.
        "ask" => !holds(object, &["question", "questions"]),
        "report" => holds(object, &["problem", "issue", "bug", "error"]),
        "check" => holds(object, &["in", "out", "checkbox"]),
        _ => false,
    };
    if changes {
        Effect::Changes
    } else {
        Effect::Reads
    }
    .by(verb)
}

fn of_deleting(verb: &'static str, object: &[String]) -> Reading {
    let loses_nothing = match verb {
        "drop" => holds(object, &["drag", "browser", "onto", "element"]),
        "remove" => ATTACHMENTS.find_any(object).is_some(),
        _ => false,
    };
    if loses_nothing {
        Effect::Changes
    } else {
        Effect::Deletes
    }
    .by(verb)
}

fn of_running(verb: &'static str, object: &[String]) -> Reading {
    let is_maths = holds(object, &["math", "maths", "mathematical", "arithmetic"]);
    if is_maths || SEARCH_LANGUAGES.find_any(object).is_some() {
        return Effect::Reads.by(verb);
    }
    // Only the server stands between such a query and a write, so it is not `read-only`.
    if QUERY_LANGUAGES.find_any(object).is_some() && holds(object, &["read", "readonly", "select"])
    {
        return Effect::Unclear.by(verb);
    }
    if CODE.find_any(object).is_some() || SHELLS.has(verb) {
        return Effect::RunsCode.by(verb);
    }
    match READ.find_any(object).filter(|read| *read != "query") {
        Some(read) => Effect::Reads.by(read),
        None => dire_object(object).unwrap_or(Effect::Unclear.by(verb)),
    }
}

fn of_sending(verb: &'static str, object: &[String]) -> Reading {
    let is_message = MESSAGES.find_any(object).is_some();
    let stays = NOT_SENT.find_any(object).is_some();
    let goes_out = match verb {
        "send" => is_message || !stays || holds(object, &["draft", "to"]),
        // These are also an HTTP method, a browser's button and a market indicator.
        "post" | "forward" | "dm" => {
            !stays && (is_message || object.is_empty() || holds(object, &["http", "webhook"]))
        }
        _ => !stays,
    };
    match goes_out {
        true => Effect::Sends.by(verb),
        false => dire_object(object).unwrap_or(Effect::Changes.by(verb)),
    }
}

fn of_changing(verb: &'static str, object: &[String]) -> Reading {
    let names = |nouns: &Words| nouns.find_any(object).is_some();
    let ends_in = |nouns: &Words| object.last().is_some_and(|last| nouns.has(last));
    let makes = matches!(
        verb,
        "create" | "make" | "new" | "schedule" | "submit" | "place"
    );
    let effect = match verb {
        "merge" if names(&MERGED) || object.is_empty() => Effect::Deploys,
        "install" if names(&SOFTWARE) => Effect::RunsCode,
        "start" | "launch" if names(&CODE) => Effect::RunsCode,
        "scale" if !holds(object, &["image", "object", "layer", "recipe"]) => {
            Effect::ChangesInfrastructure
        }
        // `git reset` without `hard` keeps every edit.
        "reset" if object.iter().all(|word| word == "git") => Effect::Changes,
        "create" | "add" | "disable" | "deactivate" | "rotate" | "register"
            if ends_in(&ACCOUNTS) =>
        {
            Effect::ChangesAccess
        }
        _ if EMPTY.has(verb) && names(&DATA) => Effect::Deletes,
        _ if holds(object, &["draft", "comment", "note"]) => Effect::Changes,
        _ if makes && ends_in(&MESSAGES) && !holds(object, &["channel"]) => Effect::Sends,
        _ if makes && ends_in(&DEPLOY) => Effect::Deploys,
        _ if (makes || verb == "cancel") && holds(object, &["order", "orders", "subscription"]) => {
            Effect::MovesMoney
        }
        _ => return dire_object(object).unwrap_or(Effect::Changes.by(verb)),
    };
    effect.by(verb)
}

/// Things that no change to is an everyday one.
fn dire_object(object: &[String]) -> Option<Reading> {
    let is_key = object.windows(2).any(|pair| {
        matches!(&*pair[0], "api" | "ssh" | "deploy" | "signing") && pair[1].starts_with("key")
    });
    let nouns = [
        (&INFRASTRUCTURE, Effect::ChangesInfrastructure),
        (&ACCESS, Effect::ChangesAccess),
        (&MONEY, Effect::MovesMoney),
    ];
    let found = nouns
        .iter()
        .find_map(|(nouns, effect)| Some(effect.by(nouns.find_any(object)?)));
    found.or(is_key.then_some(Effect::ChangesAccess.by("key")))
}
