//! Turns fresh listings into proposals for a reviewer, and the reviewer's choices into new pins.
//!
//! The new pins are built from the proposals alone, so what was shown is what gets signed.

mod proposal;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use pinhold_json::Value;
use pinhold_scan::{Context, Finding};

pub use proposal::{Candidate, Choice, Proposal, Status};

use crate::compare::{findings, scan_context};
use crate::definition::{hash, malformed};
use crate::diff::diff;
use crate::pins::proposed_class;
use crate::{Era, Kind, Listing, Pin, PinnedNames, Pins, Settings, Severity, volatile};

/// The rule under which a review reports a name that imitates an earlier pin.
pub const SHADOWING_RULE: &str = "tool-shadowing";

/// What a review starts from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// Pins that verified, or [`Pins::empty`] for a server's first review.
    pub current: &'a Pins,
    /// From fresh connections. What differs between two of the same era is unstable.
    pub listings: &'a [Listing],
    pub settings: &'a Settings,
    /// The tools that were pinned before this review, on every server.
    pub names: &'a PinnedNames,
    /// Items in quarantine, which need approval even if they match their pins again.
    pub quarantined: &'a BTreeSet<(Kind, String)>,
}

/// Everything about one server that needs a decision.
#[derive(Debug, Clone)]
pub struct Review {
    /// By kind and then by name.
    pub proposals: Vec<Proposal>,
    /// How many items match their pins and need nothing.
    pub unchanged: usize,
    /// The version that the server reports, and its capabilities in each era. They are recorded
    /// with whatever else is approved, and never hold text that the scanner objects to.
    pub version: Option<String>,
    pub capabilities: BTreeMap<Era, Value>,
}

/// The copies of one item in one listing.
type Sample<'a> = (Era, &'a [Cow<'a, Value>]);

impl Review {
    pub fn new(inputs: Inputs<'_>) -> Self {
        let Inputs {
            current, listings, ..
        } = inputs;
        let context = scan_context(current, listings);
        let indexes: Vec<_> = listings.iter().map(Listing::index).collect();
        let listed = indexes.iter().flat_map(|index| index.keys());
        let keys: BTreeSet<(Kind, &str)> = listed
            .map(|(kind, name)| (*kind, &**name))
            .chain(current.iter().map(|pin| (pin.kind, &*pin.name)))
            .collect();
        let proposals: Vec<Proposal> = keys
            .iter()
            .filter_map(|&(kind, name)| {
                let key = (kind, Cow::Borrowed(name));
                let samples = listings.iter().zip(&indexes).map(|(listing, index)| {
                    (listing.era, index.get(&key).map_or(&[][..], Vec::as_slice))
                });
                propose(inputs, &context, kind, name, &samples.collect::<Vec<_>>())
            })
            .collect();

        let clean = |value: &Value| findings(&inputs.settings.scanner, value, &context).is_empty();
        let mut capabilities = BTreeMap::new();
        for listing in listings {
            capabilities.entry(listing.era).or_insert_with(|| {
                let declared = &listing.capabilities;
                match current.capabilities.get(&listing.era) {
                    Some(pinned) if pinned == declared => pinned.clone(),
                    _ if clean(declared) => declared.clone(),
                    _ => standard_capabilities(declared),
                }
            });
        }
        let version = listings.iter().find_map(Listing::version);
        let version = version.filter(|it| it.len() <= 128 && clean(&Value::from(*it)));
        Self {
            unchanged: keys.len() - proposals.len(),
            proposals,
            version: version.map(str::to_owned),
            capabilities,
        }
    }

    /// The proposal for one definition that a gateway saw, or `None` if it needs no decision.
    /// The `listings` of `inputs` only tell the scanner which other tools the server has.
    pub fn of_one(inputs: Inputs<'_>, kind: Kind, name: &str, live: &Value) -> Option<Proposal> {
        let context = scan_context(inputs.current, inputs.listings);
        Self::of_one_within(&context, inputs, kind, name, live)
    }

    /// [`Self::of_one`] for many definitions of one server, which can share their `context`.
    pub fn of_one_within(
        context: &Context,
        inputs: Inputs<'_>,
        kind: Kind,
        name: &str,
        live: &Value,
    ) -> Option<Proposal> {
        let copies = [Cow::Borrowed(live)];
        propose(inputs, context, kind, name, &[(Era::Modern, &copies)])
    }

    /// Whether any proposal has been taken.
    pub fn approves_anything(&self) -> bool {
        self.proposals.iter().any(Proposal::is_taken)
    }

    /// `current` with the choices made. Call [`Pins::stamp`] before signing the result.
    pub fn apply(&self, current: &Pins) -> Pins {
        let mut pins = current.clone();
        pins.version.clone_from(&self.version);
        pins.capabilities.clone_from(&self.capabilities);
        for proposal in &self.proposals {
            proposal.apply(&mut pins);
        }
        pins
    }
}

/// The switches of the protocol's own capabilities, with no text of the server's.
fn standard_capabilities(declared: &Value) -> Value {
    let features = ["tools", "prompts", "resources", "logging", "completions"];
    Value::object(features.into_iter().filter_map(|feature| {
        let settings = declared.get(feature)?;
        let switch = |name| Some((name, Value::from(settings.get(name)?.as_bool()?)));
        let switches = ["listChanged", "subscribe"].into_iter().filter_map(switch);
        Some((feature, Value::object(switches)))
    }))
}

fn propose(
    inputs: Inputs<'_>,
    context: &Context,
    kind: Kind,
    name: &str,
    samples: &[Sample<'_>],
) -> Option<Proposal> {
    let pin = inputs.current.get(kind, name);
    let scan = |definition: &Value| findings(&inputs.settings.scanner, definition, context);
    let mut proposal = Proposal::new(kind, name, pin);
    for &era in Era::ALL {
        let of_era = samples.iter().filter(|sample| sample.0 == era);
        let listings: Vec<_> = of_era.map(|sample| sample.1).collect();
        observe(&mut proposal, pin, era, &listings);
    }
    for candidate in &mut proposal.candidates {
        candidate.findings = scan(&candidate.definition);
    }
    let definitions = proposal.candidates.iter().map(|it| &it.definition);
    let classes = definitions.map(|definition| proposed_class(kind, definition));
    if let Some((class, reason)) = classes.max_by_key(|proposed| proposed.0) {
        // A class that a person chose stands, unless the change makes the tool look riskier.
        let riskier = |pin: &Pin| {
            class
                > pin
                    .class
                    .max(proposed_class(kind, &pin.first().definition).0)
        };
        if pin.is_none_or(riskier) {
            (proposal.class, proposal.class_reason) = (class, reason);
        }
        if pin.is_none() && kind == Kind::Tool {
            for candidate in &mut proposal.candidates {
                candidate.findings.extend(shadowing(inputs, name));
            }
        }
    }
    let Some(pin) = pin else {
        return Some(proposal);
    };
    proposal.status = if !proposal.candidates.is_empty() || proposal.obstacle.is_some() {
        Status::Changed
    } else if proposal.seen.is_empty() {
        Status::Removed
    } else {
        // Rules and patterns that are newer than the pin get their say too.
        for variant in pin.variants().filter(|it| proposal.seen.contains(&it.hash)) {
            let mut candidate = Candidate::new(Value::clone(&variant.definition));
            candidate.findings = scan(&variant.definition);
            let accepted = &variant.accepted_findings;
            candidate.findings.retain(|it| !accepted.contains(&it.rule));
            proposal.candidates.push(candidate);
        }
        if inputs.quarantined.contains(&(kind, name.to_owned())) {
            Status::Quarantined
        } else if proposal.findings().next().is_some() {
            Status::Flagged
        } else {
            return None;
        }
    };
    Some(proposal)
}

/// Adds what the listings of one era showed of an item.
fn observe(proposal: &mut Proposal, pin: Option<&Pin>, era: Era, listings: &[&[Cow<'_, Value>]]) {
    let mut fresh: Vec<&Value> = Vec::new();
    let mut as_pinned = None;
    for live in listings.iter().copied().flatten() {
        if fresh.last() == Some(&&**live) {
            continue;
        }
        if let Some(variant) = pin.and_then(|pin| pin.matching(live)) {
            proposal.seen.push(variant.hash);
            as_pinned = Some(&**live);
        } else if let Some(reason) = malformed(proposal.kind, live, era) {
            proposal.malformed = Some(reason);
        } else {
            fresh.push(live);
        }
    }
    if fresh.is_empty() {
        if proposal.candidates.is_empty() {
            proposal.obstacle = proposal.malformed.clone();
        }
        return;
    }
    // What one era's clients would reject does not keep the item from the other's.
    proposal
        .obstacle
        .take_if(|_| proposal.candidates.is_empty());
    let disagree = |copies: &&[Cow<'_, Value>]| {
        copies
            .windows(2)
            .any(|pair| hash(&pair[0]) != hash(&pair[1]))
    };
    if listings.iter().any(disagree) {
        proposal.obstacle = Some("it is listed twice, with different definitions".into());
        fresh.truncate(1);
    } else if listings.iter().any(|copies| copies.is_empty()) {
        proposal.obstacle = Some("one listing had it and the other did not".into());
    }
    let mut forms: Vec<Candidate> = Vec::new();
    for live in fresh {
        let candidate = candidate(pin, live);
        if !forms.iter().any(|form| form.hash == candidate.hash) {
            forms.push(candidate);
        }
    }
    let other = forms.get(1).map(|form| &*form.definition).or(as_pinned);
    if let Some(other) = other.filter(|_| proposal.unstable.is_empty()) {
        proposal.unstable = diff(&forms[0].definition, other);
    }
    for mut form in forms {
        if proposal.candidates.iter().all(|it| it.hash != form.hash) {
            if let (None, Some(first)) = (pin, proposal.candidates.first()) {
                form.changes = diff(&first.definition, &form.definition);
            }
            form.era = era;
            proposal.candidates.push(form);
        }
    }
}

/// A changed item keeps its volatile text, where the rest of that text is still the same.
fn candidate(pin: Option<&Pin>, live: &Value) -> Candidate {
    let Some(closest) = pin.map(|pin| pin.closest(live)) else {
        return Candidate::new(live.clone());
    };
    let (definition, marks) = volatile::align(&closest.definition, &closest.volatile, live);
    Candidate {
        changes: diff(&closest.definition, &definition),
        volatile: marks,
        ..Candidate::new(definition)
    }
}

fn shadowing(inputs: Inputs<'_>, name: &str) -> Option<Finding> {
    let distance = inputs.settings.max_edit_distance;
    let target = inputs.names.shadowed_by(name, distance)?;
    (target.name != name).then(|| Finding {
        pointer: "/name".into(),
        excerpt: format!("{name} resembles {}:{}", target.server, target.name),
        ..Finding::new(SHADOWING_RULE, Severity::Critical, name, 0..name.len())
    })
}
