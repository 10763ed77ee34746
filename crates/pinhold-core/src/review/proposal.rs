//! One item under review, and the pin that each choice makes of it.

use std::sync::Arc;

use pinhold_json::Value;
use pinhold_scan::Finding;

use crate::compare::rules;
use crate::diff::Change;
use crate::{Class, Digest, Era, Kind, Pin, Pins, Variant, Volatile, hash, volatile};

/// Why an item is up for review.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    New,
    Changed,
    /// It is pinned, and the server no longer lists it.
    Removed,
    /// It matches its pin again, but is still in quarantine.
    Quarantined,
    /// It matches its pin, and has a finding that nobody has accepted.
    Flagged,
}

/// What a reviewer can do with a proposal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Leave the pins as they are.
    Skip,
    /// Pin what the server shows in place of what was pinned; for a removed item, drop its pin.
    Accept,
    /// Pin what the server shows beside what was pinned.
    Variant,
    /// Let the text that differs change freely: what differs between the listings, if anything
    /// does, and otherwise what differs from the pin.
    Volatile,
}

/// One form of an item that the server showed.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub definition: Arc<Value>,
    pub hash: Digest,
    /// The first era in which it was seen.
    pub era: Era,
    /// How it differs from the closest pinned variant or, for a new item, from the first candidate.
    pub changes: Vec<Change>,
    /// The findings that count. A second opinion may add to them.
    pub findings: Vec<Finding>,
    pub(super) volatile: Vec<Volatile>,
}

/// An item that needs a decision.
#[derive(Debug, Clone)]
pub struct Proposal {
    pub kind: Kind,
    pub name: String,
    pub status: Status,
    pub candidates: Vec<Candidate>,
    /// How it differed between two listings of one era.
    pub unstable: Vec<Change>,
    /// Why it cannot be pinned at all.
    pub obstacle: Option<String>,
    /// The class that it will have. The reviewer may change both.
    pub class: Class,
    pub class_reason: String,
    /// The definitions come from a registry's copy; see [`Variant::partial`].
    pub partial: bool,
    choice: Choice,
    pin: Option<Pin>,
    /// The hashes of the pinned variants that the server showed.
    pub(super) seen: Vec<Digest>,
    pub malformed: Option<String>,
}

impl Candidate {
    pub(super) fn new(definition: Value) -> Self {
        Self {
            hash: hash(&definition),
            definition: Arc::new(definition),
            era: Era::default(),
            changes: Vec::new(),
            findings: Vec::new(),
            volatile: Vec::new(),
        }
    }
}

impl Proposal {
    pub(super) fn new(kind: Kind, name: &str, pin: Option<&Pin>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            status: Status::New,
            candidates: Vec::new(),
            unstable: Vec::new(),
            obstacle: None,
            class: pin.map_or(Class::Privileged, |pin| pin.class),
            class_reason: pin.map(|pin| pin.class_reason.clone()).unwrap_or_default(),
            partial: false,
            choice: Choice::Skip,
            pin: pin.cloned(),
            seen: Vec::new(),
            malformed: None,
        }
    }

    /// The item's pin before the review.
    pub fn pin(&self) -> Option<&Pin> {
        self.pin.as_ref()
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.candidates.iter().flat_map(|it| &it.findings)
    }

    /// Whether it is stable, usable and free of findings, so that it needs no question of its own.
    pub fn is_routine(&self) -> bool {
        self.allows(Choice::Accept) && self.findings().next().is_none()
    }

    pub fn allows(&self, choice: Choice) -> bool {
        choice == Choice::Skip || self.variants(choice).is_some()
    }

    /// Makes a choice, which also accepts the findings. Returns whether the choice was possible.
    pub fn choose(&mut self, choice: Choice) -> bool {
        let allowed = self.allows(choice);
        if allowed {
            self.choice = choice;
        }
        allowed
    }

    pub fn is_taken(&self) -> bool {
        self.choice != Choice::Skip
    }

    /// Carries out the choice on `pins`.
    pub fn apply(&self, pins: &mut Pins) {
        let Some(variants) = self.variants(self.choice) else {
            return;
        };
        let mut variants = variants.into_iter();
        let Some(first) = variants.next() else {
            pins.remove(self.kind, &self.name);
            return;
        };
        let mut pin = Pin::with_class(self.kind, &self.name, first, self.class, &self.class_reason);
        variants.for_each(|other| pin.add_variant(other));
        pins.insert(pin);
    }

    /// The variants that `choice` leaves pinned; `None` if it changes nothing or is not possible.
    pub fn variants(&self, choice: Choice) -> Option<Vec<Variant>> {
        if self.obstacle.is_some() {
            return None;
        }
        let pinned = || self.pin.iter().flat_map(Pin::variants).cloned();
        let still_shown = || pinned().filter(|variant| self.seen.contains(&variant.hash));
        let fresh = || self.candidates.iter().map(|it| self.variant(it));
        let stable = self.unstable.is_empty();
        match (choice, self.status) {
            (Choice::Accept, Status::Removed) => Some(Vec::new()),
            (Choice::Accept, Status::Quarantined | Status::Flagged) => {
                Some(pinned().map(|it| self.accept_findings(it)).collect())
            }
            (Choice::Accept, _) if stable => Some(still_shown().chain(fresh()).collect()),
            (Choice::Variant, Status::Changed) => Some(pinned().chain(fresh()).collect()),
            (Choice::Variant, Status::New) if !stable => Some(fresh().collect()),
            (Choice::Volatile, Status::Changed) if stable || !self.seen.is_empty() => {
                let mut variants: Vec<Variant> = pinned().collect();
                for candidate in &self.candidates {
                    let closest = self.pin.as_ref()?.closest(&candidate.definition).hash;
                    let variant = variants.iter_mut().find(|it| it.hash == closest)?;
                    widen(variant, candidate)?;
                }
                Some(variants)
            }
            (Choice::Volatile, Status::New | Status::Changed) if !stable => {
                let mut variants = Vec::new();
                for of_era in self.candidates.chunk_by(|a, b| a.era == b.era) {
                    let mut variant = self.variant(&of_era[0]);
                    let mut others = of_era[1..].iter();
                    others.try_for_each(|other| widen(&mut variant, other))?;
                    let covered = |kept: &Variant| kept.tolerates(&variant.definition);
                    if !variants.iter().any(covered) {
                        variants.push(variant);
                    }
                }
                Some(variants)
            }
            _ => None,
        }
    }

    fn variant(&self, candidate: &Candidate) -> Variant {
        Variant {
            hash: candidate.hash,
            definition: Arc::clone(&candidate.definition),
            volatile: candidate.volatile.clone(),
            partial: self.partial,
            accepted_findings: rules(&candidate.findings),
        }
    }

    fn accept_findings(&self, mut variant: Variant) -> Variant {
        if let Some(candidate) = self.candidates.iter().find(|it| it.hash == variant.hash) {
            variant.accepted_findings.extend(rules(&candidate.findings));
            variant.accepted_findings.sort();
        }
        variant
    }
}

fn widen(variant: &mut Variant, to_cover: &Candidate) -> Option<()> {
    let live = &to_cover.definition;
    variant.volatile = volatile::widen(&variant.definition, &variant.volatile, live)?;
    Some(())
}
