//! Decisions that come from the command line, and the commands for what they leave.

use anstream::{print, println};
use pinhold_adopt::package::Package;
use pinhold_config::Config;
use pinhold_core::review::{Choice, Proposal, Review, Status};
use pinhold_core::visible;

use super::select::{self, label};
use super::{Args, show};
use crate::output::{COMMAND, WARN, count, quoted};

/// Makes the choices that the flags ask for. `first` is whether the server has no pins yet.
pub fn choose(args: &Args, server: &str, first: bool, review: &mut Review) {
    for proposal in &mut review.proposals {
        let label = label(proposal.kind, &proposal.name);
        let needs_exact_name = proposal.findings().next().is_some();
        let flags = [
            (&args.volatile, Choice::Volatile),
            (&args.variant, Choice::Variant),
            (&args.accept, Choice::Accept),
        ];
        let chosen = flags.into_iter().any(|(selectors, choice)| {
            let mut matching = selectors.iter().filter(|it| it.matches(server, &label));
            matching.any(|it| it.is_exact() || !needs_exact_name) && proposal.choose(choice)
        });
        if !chosen && first && args.yes && proposal.is_routine() {
            proposal.choose(Choice::Accept);
        }
    }
}

/// For candidates, which approve nothing by themselves: the flags, and then all that is stable.
pub fn choose_all(args: &Args, server: &str, review: &mut Review) {
    choose(args, server, false, review);
    for proposal in review.proposals.iter_mut().filter(|it| !it.is_taken()) {
        proposal.choose(Choice::Accept);
    }
}

/// Shows the proposals; if `briefly`, the routine ones get a line each.
pub fn print(review: &Review, briefly: bool) {
    let (routine, special): (Vec<_>, Vec<_>) =
        review.proposals.iter().partition(|it| it.is_routine());
    match briefly {
        true => print!("{}", show::titles(&routine)),
        false => print!("{}", show::proposals(&routine)),
    }
    for proposal in special {
        print!("{}", show::proposals(&[proposal]));
    }
}

/// Says what was not approved, and how it can be.
pub fn print_left(config: &Config, args: &Args, server: &str, first: bool, review: &Review) {
    let left = review.proposals.iter().filter(|it| !it.is_taken());
    let (routine, special): (Vec<_>, Vec<_>) = left.partition(|it| it.is_routine());
    let from = args.from.as_ref().map(|path| path.display().to_string());
    let from = from.map(|path| format!(" --from {}", quoted(&path)));
    let hint = |purpose: &str, flag: &str, label: &str| {
        let command = select::command(config, server, flag, label);
        let from = from.as_deref().unwrap_or_default();
        println!("    {purpose}: {COMMAND}{command}{from}{COMMAND:#}");
    };
    if let [only] = routine[..] {
        let label = label(only.kind, &only.name);
        println!("  {WARN}Left{WARN:#} {}: {}", visible(&label), cause(only));
        hint("to approve that", "--accept", &label);
        if only.status == Status::Changed {
            hint("to keep both forms", "--variant", &label);
            if only.allows(Choice::Volatile) {
                hint("to let that text vary", "--volatile", &label);
            }
        }
    } else if !routine.is_empty() {
        let changes = count(routine.len(), if first { "definition" } else { "change" });
        println!("  {WARN}Left{WARN:#} {changes} without approval");
        hint("to approve them all", "--accept", "*");
    }
    let broken = special
        .iter()
        .any(|it| it.obstacle.is_some() && it.obstacle == it.malformed);
    for proposal in special {
        let label = label(proposal.kind, &proposal.name);
        println!(
            "  {WARN}Left{WARN:#} {}: {}",
            visible(&label),
            cause(proposal)
        );
        if proposal.allows(Choice::Accept) {
            hint("if it is harmless", "--accept", &label);
        } else if proposal.allows(Choice::Volatile) {
            hint("to let that text vary", "--volatile", &label);
        } else if proposal.allows(Choice::Variant) {
            hint("to approve each form", "--variant", &label);
        }
    }
    if broken {
        println!(
            "  Clients would reject a list with a malformed definition, and only the server's author can mend it."
        );
        if !args.upgrade && Package::of(&config.servers[server]).is_some() {
            let upgrade = select::on(config, "pin --upgrade", server);
            println!("    to try its newest version: {COMMAND}{upgrade}{COMMAND:#}");
        }
    }
}

pub fn cause(proposal: &Proposal) -> &str {
    match proposal.status {
        _ if let Some(obstacle) = &proposal.obstacle => obstacle,
        _ if proposal.findings().next().is_some() => "it has findings",
        _ if !proposal.unstable.is_empty() => "it is unstable: two listings differ",
        Status::New => "it is new",
        Status::Removed => "it is no longer listed, and keeps its pin",
        Status::Quarantined => "it is in quarantine",
        Status::Changed | Status::Flagged => "it has changed",
    }
}
