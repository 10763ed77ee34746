//! What a person approved of one server. `docs/pin-format.md` describes the file.
//!
//! These types say nothing about signatures: the gateway takes pins only as
//! `pinhold_trust::VerifiedPins`.

mod difference;
mod read;
mod variant;
mod write;

use std::collections::BTreeMap;

use jiff::Timestamp;
use pinhold_json::Value;

pub use difference::{Difference, PinChange};
pub use read::FormatError;
pub use variant::Variant;

use crate::{Class, Era, Kind};

/// The version of the pin format that this build writes, and the newest that it reads.
pub const FORMAT: u64 = 1;

/// The pins of one server.
#[derive(Debug, Clone)]
pub struct Pins {
    pub server: String,
    /// Rises with each change. It is the time in milliseconds, unless that would not be a rise.
    pub serial: u64,
    /// Whom the writer named. Only a signature proves anything.
    pub approved_by: String,
    pub approved_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// How the server is started or reached, as configured, with credentials masked.
    /// Pins from a registry have none.
    pub endpoint: Option<Value>,
    /// The version in the server's `serverInfo`.
    pub version: Option<String>,
    /// What the server declared, in each era that it speaks.
    pub capabilities: BTreeMap<Era, Value>,
    /// A person's answers to the intake questions.
    pub intake: BTreeMap<String, String>,
    /// The registry entry that these pins were fetched from, if any.
    pub asset: Option<Asset>,
    /// The names of the trusted keys that signed. Verification fills this in; no file holds it.
    pub signed_by: Vec<String>,
    items: BTreeMap<Kind, BTreeMap<String, Pin>>,
}

/// An entry of a registry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Asset {
    pub id: String,
    pub version: String,
}

/// One approved tool, prompt or other item.
#[derive(Debug, Clone)]
pub struct Pin {
    pub kind: Kind,
    pub name: String,
    /// The serial of the pins in which a person last approved this very item. Changing other
    /// items or the class leaves it alone.
    pub approved: u64,
    /// Only a tool's class matters; other kinds are read-only.
    pub class: Class,
    pub class_reason: String,
    first: Variant,
    others: Vec<Variant>,
}

impl Pins {
    /// Pins that approve nothing.
    pub fn empty(server: &str) -> Self {
        Self {
            server: server.to_owned(),
            serial: 0,
            approved_by: String::new(),
            approved_at: Timestamp::UNIX_EPOCH,
            expires_at: None,
            endpoint: None,
            version: None,
            capabilities: BTreeMap::new(),
            intake: BTreeMap::new(),
            asset: None,
            signed_by: Vec::new(),
            items: BTreeMap::new(),
        }
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Pin> {
        self.items.get(&kind)?.get(name)
    }

    /// Every pin, by kind and then by name.
    pub fn iter(&self) -> impl Iterator<Item = &Pin> {
        self.items.values().flat_map(BTreeMap::values)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Pin> {
        self.items.values_mut().flat_map(BTreeMap::values_mut)
    }

    /// The pins of one kind, by name.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Pin> {
        self.items.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    /// Adds a pin, and returns the one that it replaces.
    pub fn insert(&mut self, pin: Pin) -> Option<Pin> {
        let of_kind = self.items.entry(pin.kind).or_default();
        of_kind.insert(pin.name.clone(), pin)
    }

    pub fn remove(&mut self, kind: Kind, name: &str) -> Option<Pin> {
        self.items.get_mut(&kind)?.remove(name)
    }

    /// The capabilities of `era`, or else of the other. Pins that were made without the server
    /// have none, so theirs follow from what is pinned.
    pub fn capabilities_in(&self, era: Era) -> Value {
        let declared = self.capabilities.get(&era);
        let declared = declared.or_else(|| self.capabilities.values().next());
        declared.cloned().unwrap_or_else(|| {
            let features = [
                (Kind::Tool, "tools"),
                (Kind::Prompt, "prompts"),
                (Kind::Template, "resources"),
            ];
            let pinned = features
                .into_iter()
                .filter(|&(kind, _)| kind == Kind::Tool || self.of_kind(kind).next().is_some());
            Value::object(pinned.map(|(_, feature)| (feature, Value::Object(Default::default()))))
        })
    }

    /// The instructions to serve until the server has shown which variant it has.
    pub fn instructions(&self) -> Option<&str> {
        let pin = self.of_kind(Kind::Instructions).next()?;
        pin.first.definition.as_str()
    }

    /// Makes these the next pins: gives them a serial above `floor`, and credits that serial with
    /// the items approved since the last stamp.
    pub fn stamp(&mut self, who: &str, now: Timestamp, floor: u64) {
        let clock = u64::try_from(now.as_millisecond()).unwrap_or_default();
        let serial = clock.max(floor.saturating_add(1));
        self.serial = serial;
        self.approved_by = who.to_owned();
        self.approved_at = Timestamp::from_second(now.as_second()).unwrap_or(now);
        for pin in self
            .iter_mut()
            .filter(|pin| !(1..serial).contains(&pin.approved))
        {
            pin.approved = serial;
        }
    }
}

impl Pin {
    /// A newly approved item, which the next [`Pins::stamp`] dates. A tool gets its proposed class.
    pub fn new(kind: Kind, name: &str, first: Variant) -> Self {
        let (class, reason) = proposed_class(kind, &first.definition);
        Self::with_class(kind, name, first, class, &reason)
    }

    pub fn with_class(kind: Kind, name: &str, first: Variant, class: Class, reason: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            approved: 0,
            class,
            class_reason: reason.to_owned(),
            first,
            others: Vec::new(),
        }
    }

    /// The variant that is served until the server has shown which one it has.
    pub fn first(&self) -> &Variant {
        &self.first
    }

    /// Every approved form of the item.
    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        std::iter::once(&self.first).chain(&self.others)
    }

    pub fn add_variant(&mut self, variant: Variant) {
        self.others.push(variant);
    }

    /// The approved form that `live` is, if it is one.
    pub fn matching(&self, live: &Value) -> Option<&Variant> {
        self.matching_hashed(live, crate::hash(live))
    }

    pub(crate) fn matching_hashed(&self, live: &Value, hash: crate::Digest) -> Option<&Variant> {
        self.variants()
            .find(|variant| variant.hash == hash)
            .or_else(|| self.variants().find(|variant| variant.tolerates(live)))
    }

    /// The variant that differs least from `live`.
    pub fn closest(&self, live: &Value) -> &Variant {
        if self.others.is_empty() {
            return &self.first;
        }
        self.variants()
            .min_by_key(|variant| variant.changes(live).len())
            .unwrap_or(&self.first)
    }

    /// Whether a person has approved this item again since it was quarantined, given what
    /// [`Pin::approved`] was then. No clock is involved, so pins may come from another machine.
    pub fn approved_since(&self, approved_then: u64) -> bool {
        self.approved > approved_then
    }
}

pub(crate) fn proposed_class(kind: Kind, definition: &Value) -> (Class, String) {
    if kind != Kind::Tool {
        return (Class::ReadOnly, String::new());
    }
    let proposal = crate::classify::propose(definition);
    (proposal.class, proposal.reason)
}

/// The member of a pin file that holds the pins of `kind`.
fn section(kind: Kind) -> &'static str {
    match kind {
        Kind::Identity => "identity",
        Kind::Instructions => "instructions",
        Kind::Tool => "tools",
        Kind::Prompt => "prompts",
        Kind::Template => "resource_templates",
        Kind::Page => "pages",
    }
}

/// A server has at most one of these, so the file holds no list of them.
fn is_single(kind: Kind) -> bool {
    matches!(kind, Kind::Identity | Kind::Instructions)
}
