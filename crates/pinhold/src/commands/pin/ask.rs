//! The questions of an interactive review.
//!
//! Routine proposals are shown together and need one answer. Each one with a finding or unstable
//! text is asked about alone, so that it cannot ride along.

use anstream::{eprintln, print};
use pinhold_config::Glob;
use pinhold_core::review::{Choice, Proposal, Review, Status};
use pinhold_core::{Class, Kind, visible};

use super::select::label;
use super::show;
use crate::output::{self, DIM, count};

enum Answer {
    Choose(Choice),
    OneByOne,
    /// Leave this server's pins as they are.
    Quit,
}

/// Asks about every proposal, and returns whether to sign. `more` is whether anything else, such
/// as the endpoint, differs too.
pub fn decide(server: &str, review: &mut Review, more: bool) -> anyhow::Result<bool> {
    let (mut routine, special): (Vec<_>, Vec<_>) =
        review.proposals.iter_mut().partition(|it| it.is_routine());
    let mut singly = Vec::new();
    let mut quit = false;
    if !routine.is_empty() {
        let shown: Vec<&Proposal> = routine.iter().map(|it| &**it).collect();
        print!("{}", show::proposals(&shown));
        match question(&mut routine)? {
            Answer::Choose(_) => {}
            Answer::OneByOne => singly = routine,
            Answer::Quit => quit = true,
        }
    }
    for proposal in singly.into_iter().chain(special) {
        if quit {
            break;
        }
        print!("{}", show::proposals(&[proposal]));
        if proposal.obstacle.is_none() {
            quit = matches!(question(&mut [proposal])?, Answer::Quit);
        }
    }
    if quit {
        for proposal in &mut review.proposals {
            proposal.choose(Choice::Skip);
        }
        return Ok(false);
    }
    let is_first = review.unchanged == 0 && review.proposals.iter().all(|it| it.pin().is_none());
    let only_the_rest = more && (!is_first || review.proposals.is_empty());
    let rest = format!("Sign what is shown about `{server}` itself?");
    Ok(review.approves_anything() || (only_the_rest && output::confirm(&rest)?))
}

/// Asks until there is an answer for all of `proposals`, and makes the choice.
fn question(proposals: &mut [&mut Proposal]) -> anyhow::Result<Answer> {
    let several = proposals.len() > 1;
    let possible = |choice| proposals.iter().all(|it| it.allows(choice));
    let classed = |it: &Proposal| it.kind == Kind::Tool && it.status != Status::Removed;
    let options = [
        ('y', "yes", possible(Choice::Accept)),
        ('n', "no", true),
        ('e', "each in turn", several),
        ('v', "keep both as variants", possible(Choice::Variant)),
        ('t', "let that text vary", possible(Choice::Volatile)),
        (
            'c',
            "change a class",
            proposals.iter().any(|it| classed(it)),
        ),
        ('q', "quit and sign nothing", true),
    ];
    let offered = || options.iter().filter(|option| option.2);
    let menu: Vec<_> = offered()
        .map(|(key, words, _)| format!("{key} {words}"))
        .collect();
    let keys: Vec<_> = offered().map(|option| option.0.to_string()).collect();
    let prompt = format!("{} [{}]", subject(proposals), keys.join("/"));
    loop {
        eprintln!("{DIM}{}{DIM:#}", menu.join(", "));
        let Some(line) = output::ask(&prompt)? else {
            return Ok(Answer::Quit);
        };
        let (word, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let word = word.to_lowercase();
        let typed = offered().find(|(key, words, _)| {
            word == key.to_string() || words.split(' ').next() == Some(&word)
        });
        let answer = match typed.map(|option| option.0) {
            Some('y') => Answer::Choose(Choice::Accept),
            Some('n') => Answer::Choose(Choice::Skip),
            Some('v') => Answer::Choose(Choice::Variant),
            Some('t') => Answer::Choose(Choice::Volatile),
            Some('e') => Answer::OneByOne,
            Some('q') => Answer::Quit,
            Some('c') => {
                let tools = proposals.iter_mut().filter(|it| classed(it));
                change_class(tools.map(|it| &mut **it), rest, several)?;
                continue;
            }
            _ => continue,
        };
        if let Answer::Choose(choice) = answer {
            for proposal in proposals {
                proposal.choose(choice);
            }
        }
        return Ok(answer);
    }
}

fn subject(proposals: &[&mut Proposal]) -> String {
    let [only] = proposals else {
        let all_new = proposals.iter().all(|it| it.status == Status::New);
        let noun = if all_new { "definition" } else { "change" };
        return format!("Approve these {}?", count(proposals.len(), noun));
    };
    let label = label(only.kind, &only.name);
    let name = visible(&label);
    match only.status {
        Status::Removed => format!("Drop the pin of {name}?"),
        _ if only.findings().next().is_some() => format!("Approve {name} despite its findings?"),
        _ if !only.unstable.is_empty() => format!("{name} is unstable. How should it be pinned?"),
        _ => format!("Approve {name}?"),
    }
}

/// Takes `[TOOL] CLASS`, from the rest of the answer or from a question of its own.
fn change_class<'a>(
    tools: impl Iterator<Item = &'a mut Proposal>,
    typed: &str,
    several: bool,
) -> anyhow::Result<()> {
    let line = match typed.trim() {
        "" if several => {
            output::ask("Tool or glob, then read-only, internal-write or privileged:")?
        }
        "" => output::ask("read-only, internal-write or privileged:")?,
        typed => Some(typed.to_owned()),
    };
    let line = line.unwrap_or_default();
    let (pattern, word) = line.rsplit_once(' ').unwrap_or(("", &line));
    let meant = |class: &&Class| !word.is_empty() && class.as_str().starts_with(word);
    let (Some(&class), false) = (Class::ALL.iter().find(meant), several && pattern.is_empty())
    else {
        output::warning("no class was changed; write, for example, `c get_* read-only`");
        return Ok(());
    };
    let pattern = Glob::new(if several { pattern.trim() } else { "*" });
    let mut changed = Vec::new();
    for tool in tools.filter(|tool| pattern.matches(&tool.name)) {
        (tool.class, tool.class_reason) = (class, super::signing::set_by_user());
        changed.push(&*tool);
    }
    if changed.is_empty() {
        output::warning(format!("no tool here matches `{}`", pattern.as_str()));
    }
    print!("{}", show::titles(&changed));
    Ok(())
}
