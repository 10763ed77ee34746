//! What a server's definitions show.

use pinhold_core::review::{Proposal, Review, SHADOWING_RULE};
use pinhold_core::{Class, Kind, Listing, Pins, Severity};

use super::report::{Check, Status};
use crate::commands::pin::select::label;
use crate::output::count;

fn name(proposal: &Proposal) -> String {
    label(proposal.kind, &proposal.name)
}

pub fn stability(review: &Review, pins: Option<&Pins>, listings: &[Listing]) -> Check {
    let trouble = |proposal: &Proposal| {
        let pin = pins.map(|pins| pins.get(proposal.kind, &proposal.name));
        let drifted = |pin: &pinhold_core::Pin| {
            proposal
                .candidates
                .iter()
                .any(|it| pin.matching(&it.definition).is_none())
        };
        let why = match (&proposal.obstacle, pin, proposal.unstable.first()) {
            (Some(obstacle), ..) => obstacle.clone(),
            (_, Some(Some(pin)), _) if drifted(pin) => "differs from its pin".into(),
            (_, Some(Some(_)), _) | (_, None, None) => return None,
            (.., Some(change)) => format!("changes between listings, at {}", change.pointer),
            (_, Some(None), None) => "is not pinned".into(),
        };
        Some(format!("{}: {why}", name(proposal)))
    };
    let troubled: Vec<_> = review.proposals.iter().filter_map(trouble).collect();
    let all = count(review.proposals.len(), "definition");
    let (status, summary) = match (troubled.len(), pins) {
        (0, Some(_)) => (
            Status::Ok,
            format!("{all}, as pinned in {} listings.", listings.len()),
        ),
        (0, None) => (
            Status::Ok,
            format!(
                "{all}, the same in {} listings. Nothing is pinned yet.",
                listings.len()
            ),
        ),
        (some, _) => (
            Status::Warning,
            format!("{some} of {all} unstable, unusable or not as pinned."),
        ),
    };
    Check::new("Stable definitions", status, summary).with(troubled)
}

pub fn findings(review: &Review) -> Check {
    let all = review
        .proposals
        .iter()
        .flat_map(|proposal| proposal.findings().map(move |finding| (proposal, finding)));
    let found: Vec<_> = all
        .filter(|(_, finding)| finding.rule != SHADOWING_RULE)
        .collect();
    let (status, summary) = match found.iter().map(|(_, finding)| finding.severity).max() {
        None => (
            Status::Ok,
            "None. The scanner is a heuristic, so read the definitions too.".into(),
        ),
        Some(worst) => (
            if worst == Severity::Critical {
                Status::Critical
            } else {
                Status::Warning
            },
            format!("{}.", count(found.len(), "finding")),
        ),
    };
    let lines = found.iter().map(|(proposal, it)| {
        format!(
            "{}{}: {} ({}): {}",
            name(proposal),
            it.pointer,
            it.rule,
            it.severity,
            it.excerpt
        )
    });
    Check::new("Scanner findings", status, summary).with(lines)
}

pub fn look_alikes(review: &Review) -> Check {
    let findings = review
        .proposals
        .iter()
        .filter_map(|proposal| proposal.findings().find(|it| it.rule == SHADOWING_RULE));
    let alike: Vec<_> = findings.map(|finding| finding.excerpt.clone()).collect();
    let (status, summary) = match alike.len() {
        0 => (
            Status::Ok,
            "No name resembles a tool of your other servers.".into(),
        ),
        some => (
            Status::Critical,
            format!("{} like a tool of another server.", count(some, "name")),
        ),
    };
    Check::new("Look-alike names", status, summary).with(alike)
}

/// The pinned class of each tool, or else the proposed one.
pub fn classes(review: &Review, pins: Option<&Pins>) -> Check {
    let tools = review
        .proposals
        .iter()
        .filter(|proposal| proposal.kind == Kind::Tool);
    let classed = tools.map(
        |tool| match pins.and_then(|pins| pins.get(Kind::Tool, &tool.name)) {
            Some(pin) => (pin.class, &tool.name, &pin.class_reason),
            None => (tool.class, &tool.name, &tool.class_reason),
        },
    );
    let mut classed: Vec<_> = classed.collect();
    classed.sort_by_key(|&(class, ..)| std::cmp::Reverse(class));
    let number = |class| classed.iter().filter(|it| it.0 == class).count();
    let numbers: Vec<_> = Class::ALL
        .iter()
        .map(|&class| format!("{} {class}", number(class)))
        .collect();
    let status = if number(Class::Privileged) > 0 {
        Status::Info
    } else {
        Status::Ok
    };
    let lines = classed
        .iter()
        .map(|(class, name, reason)| format!("{:<14}  {name}: {reason}", class.as_str()));
    Check::new("Classes", status, format!("{}.", numbers.join(", "))).with(lines)
}
