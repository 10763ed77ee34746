//! Reviews as styled text for a terminal. Print it through `anstream`.
//!
//! Every piece of a server's text passes through `visible`, and each of its lines stands behind a
//! gutter, so that it can neither hide nor pose as pinhold's own output.

mod change;
mod definition;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use pinhold_core::diff::{Change, group};
use pinhold_core::review::{Choice, Proposal, Review, Status};
use pinhold_core::{Class, Finding, Kind, Pins, Severity, visible};
use pinhold_policy::ArgumentCheck;

pub use change::changes;
pub use definition::{definition, leeway};

use super::select::label;
use crate::output::{BAD, BOLD, DIM, GOOD, WARN, count, quoted};

/// How many names are listed before the rest are only counted.
const MAX_NAMES: usize = 12;
/// How many new definitions must have a member alike for it to be shown once.
const MANY: usize = 3;

/// The server's name, and what differs `about` it as a whole.
pub fn heading(pins: &Pins, review: &Review, about: &[Change]) -> String {
    let mut out = format!("\n{BOLD}{}{BOLD:#}: ", pins.server);
    let _ = write!(out, "{} to review", review.proposals.len());
    if review.unchanged > 0 {
        let _ = write!(out, ", {} unchanged", review.unchanged);
    }
    out.push('\n');
    out + &self::about(pins, about)
}

/// How what is pinned of a server as a whole differs from `before`.
pub fn about(before: &Pins, differences: &[Change]) -> String {
    match before.serial {
        0 => definition::facts(differences),
        _ => changes(differences),
    }
}

/// The proposals in full. A change that several have is shown once, ahead of them.
pub fn proposals(proposals: &[&Proposal]) -> String {
    let diffs = proposals
        .iter()
        .map(|proposal| match &proposal.candidates[..] {
            [only] if proposal.status == Status::Changed => &only.changes[..],
            _ => &[],
        });
    let labels: Vec<String> = proposals
        .iter()
        .map(|it| label(it.kind, &it.name))
        .collect();
    let (mut out, own) = repeated(&labels, diffs);
    let (common, new) = new_definitions(&labels, proposals);
    out += &common;
    for ((proposal, own), new) in proposals.iter().zip(own).zip(new) {
        let mut body = String::new();
        match (proposal.status, &proposal.candidates[..]) {
            (Status::Changed, [_]) => body += &changes(own),
            (Status::New | Status::Changed, candidates) => {
                for (index, candidate) in candidates.iter().enumerate() {
                    if index == 0 && proposal.status == Status::New {
                        body += &new;
                    } else if proposal.unstable.is_empty() {
                        let _ = writeln!(body, "    {DIM}in the {} era:{DIM:#}", candidate.era);
                        body += &changes(&candidate.changes);
                    } else {
                        let _ = writeln!(body, "    {DIM}in listing {}:{DIM:#}", index + 1);
                        body += &changes(&candidate.changes);
                    }
                }
            }
            _ => {}
        }
        body += &notes(proposal);
        let only_repeats = proposal.status == Status::Changed && body.is_empty();
        if !only_repeats || reclassed(proposal) {
            out += &title(proposal, 0);
            out += &body;
        }
    }
    out
}

/// The members that many new definitions have alike, each once, and what is left of each.
fn new_definitions(labels: &[String], proposals: &[&Proposal]) -> (String, Vec<String>) {
    let layouts = proposals.iter().map(|proposal| {
        let first = proposal
            .candidates
            .first()
            .filter(|_| proposal.status == Status::New);
        first.map(|it| definition::layout(&it.definition))
    });
    let layouts: Vec<_> = layouts.collect();
    let mut holders: HashMap<&str, Vec<usize>> = HashMap::new();
    for (at, layout) in layouts.iter().enumerate() {
        for member in layout.iter().flat_map(|it| &it.rest) {
            holders.entry(member).or_default().push(at);
        }
    }
    holders.retain(|_, holders| holders.len() >= MANY);
    let is_tool = |&at: &usize| layouts[at].is_some() && proposals[at].kind == Kind::Tool;
    let tools: Vec<_> = (0..layouts.len()).filter(is_tool).collect();
    let mut common: Vec<_> = holders.iter().map(|(member, at)| (at, *member)).collect();
    common.sort();
    let mut out = String::new();
    for alike in common.chunk_by(|a, b| a.0 == b.0) {
        let whose = match alike[0].0 {
            all if *all == tools => "every new tool below".to_owned(),
            some => names(some.iter().map(|&at| &*labels[at]), usize::MAX),
        };
        let _ = writeln!(
            out,
            "  {GOOD}+ the same, {} times{GOOD:#} {DIM}in {whose}{DIM:#}",
            alike[0].0.len()
        );
        out.extend(alike.iter().map(|it| it.1));
    }
    let own = layouts.iter().map(|layout| {
        let parts = layout.iter().flat_map(|it| {
            let rest = it
                .rest
                .iter()
                .filter(|it| !holders.contains_key(it.as_str()));
            std::iter::once(&it.main).chain(rest)
        });
        parts.map(String::as_str).collect()
    });
    (out, own.collect())
}

/// The changes that several of `diffs` share, each once, and what is left of each diff.
pub fn repeated<'a>(
    labels: &[String],
    diffs: impl IntoIterator<Item = &'a [Change]>,
) -> (String, Vec<Vec<&'a Change>>) {
    let grouped = group(diffs);
    let mut out = String::new();
    for shared in grouped.repeated.chunk_by(|a, b| a.1 == b.1) {
        let positions = &shared[0].1;
        let times = positions.len();
        let names = names(positions.iter().map(|&at| &*labels[at]), MAX_NAMES);
        let _ = writeln!(
            out,
            "  {WARN}~ the same change, {times} times{WARN:#} {DIM}in {names}{DIM:#}"
        );
        out += &changes(shared.iter().map(|it| it.0));
    }
    (out, grouped.own)
}

/// One line for each proposal, with any warning about it.
pub fn titles(proposals: &[&Proposal]) -> String {
    let widths = proposals.iter().map(|it| label(it.kind, &it.name).len());
    let width = widths.max().unwrap_or(0).min(40);
    proposals
        .iter()
        .map(|it| title(it, width) + &notes(it))
        .collect()
}

fn title(proposal: &Proposal, width: usize) -> String {
    let (sign, style, state) = match proposal.status {
        Status::New => ('+', GOOD, ""),
        Status::Changed => ('~', WARN, ""),
        Status::Removed => ('-', BAD, "  no longer listed"),
        Status::Quarantined => ('!', WARN, "  as pinned again, and still in quarantine"),
        Status::Flagged => ('!', WARN, "  unchanged, with a new finding"),
    };
    let label = label(proposal.kind, &proposal.name);
    let usable = proposal.kind == Kind::Tool && proposal.obstacle.is_none();
    let classed = usable && (proposal.status == Status::New || reclassed(proposal));
    let width = if classed { width } else { 0 };
    let mut out = format!("  {style}{sign} {:width$}{style:#}{state}", visible(&label));
    if classed {
        out += &class(proposal.class, &proposal.class_reason);
        if let Some(pin) = proposal.pin() {
            let _ = write!(out, " {WARN}(was {}){WARN:#}", pin.class);
        }
    }
    out + "\n"
}

fn reclassed(proposal: &Proposal) -> bool {
    proposal
        .pin()
        .is_some_and(|pin| pin.class != proposal.class)
}

/// A class with its reason, to follow a name.
pub fn class(class: Class, reason: &str) -> String {
    let style = if class == Class::Privileged {
        WARN
    } else {
        BOLD
    };
    format!(
        "  {style}{class}{style:#} {DIM}({}){DIM:#}",
        visible(reason)
    )
}

/// What a reviewer should know of a proposal besides its text.
fn notes(proposal: &Proposal) -> String {
    let mut out = String::new();
    if let Some(obstacle) = &proposal.obstacle {
        let _ = writeln!(out, "    {BAD}withheld:{BAD:#} {obstacle}");
    } else if !proposal.unstable.is_empty() {
        let _ = writeln!(out, "    {WARN}unstable:{WARN:#} two listings differ");
        if proposal.candidates.len() == 1 {
            out += &changes(&proposal.unstable);
        }
    }
    let mut shown = HashSet::new();
    let distinct =
        |it: &&Finding| shown.insert([&it.rule, &it.pointer, &it.excerpt].map(String::clone));
    out += &findings(proposal.findings().filter(distinct));
    let schemas = proposal
        .candidates
        .iter()
        .filter(|_| proposal.kind == Kind::Tool);
    for schema in schemas
        .filter_map(|it| it.definition.get("inputSchema"))
        .take(1)
    {
        if let Some(problem) = ArgumentCheck::new(schema.clone()).problem() {
            let _ = writeln!(
                out,
                "    {WARN}note:{WARN:#} {}",
                visible(&problem.to_string())
            );
        }
    }
    let pinned = proposal.pin().map_or(0, |pin| pin.variants().count());
    if proposal.status == Status::Changed && pinned > 1 && proposal.allows(Choice::Accept) {
        let note = "approving drops those that the server did not show";
        let _ = writeln!(
            out,
            "    {WARN}note:{WARN:#} it has {pinned} variants; {note}"
        );
    }
    out
}

pub fn findings<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let mut out = String::new();
    for finding in findings {
        let Finding { severity, .. } = finding;
        let style = if *severity == Severity::Critical {
            BAD
        } else {
            WARN
        };
        let (rule, place) = (visible(&finding.rule), change::place(&finding.pointer));
        let _ = writeln!(
            out,
            "    {style}{severity} finding:{style:#} {rule} in {place}"
        );
        out += &change::gutter(&change::styled(&finding.excerpt, style));
    }
    out
}

/// What the pins hold, and which tools will ask for approval.
pub fn summary(pins: &Pins) -> String {
    let held = Kind::ALL
        .iter()
        .filter_map(|&kind| match pins.of_kind(kind).count() {
            _ if kind == Kind::Identity => None,
            0 if kind != Kind::Tool => None,
            _ if kind == Kind::Instructions => Some("instructions".to_owned()),
            number => Some(count(number, kind.noun())),
        });
    let mut out = format!("  Pinned: {}\n", held.collect::<Vec<_>>().join(", "));
    let tools = pins.of_kind(Kind::Tool);
    let asking: Vec<&str> = tools
        .filter(|it| it.class == Class::Privileged)
        .map(|it| &*it.name)
        .collect();
    if !asking.is_empty() {
        let _ = writeln!(
            out,
            "  Will ask for approval: {}",
            names(asking.into_iter(), 100)
        );
        let item = format!("{}:TOOL", pins.server);
        let _ = writeln!(
            out,
            "    {DIM}to change that: pinhold classify {} CLASS{DIM:#}",
            quoted(&item)
        );
    }
    out
}

fn names<'a>(names: impl ExactSizeIterator<Item = &'a str>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let shown: Vec<String> = names.take(most).map(|it| visible(it).to_string()).collect();
    match more {
        0 => shown.join(", "),
        _ => format!("{} and {more} more", shown.join(", ")),
    }
}
