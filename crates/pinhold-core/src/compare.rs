//! Compares what a server lists with its pins. The verdicts are those of `enforce`; another mode
//! only changes what the caller does about them.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::Arc;

use pinhold_json::Value;
use pinhold_scan::{Context, Finding, Scanner};

use crate::definition::{hash, malformed};
use crate::diff::{self, Change};
use crate::pins::proposed_class;
use crate::{
    Class, Decision, Digest, Era, Kind, Listing, Pin, PinnedNames, Pins, Severity, Signal,
    SignalClass, Variant,
};

/// How many pointers a drift signal carries, and how long a name or pointer in a signal can be.
const MAX_POINTERS: usize = 16;
const MAX_QUOTED_BYTES: usize = 1024;

/// The operator's settings that bear on a comparison.
#[derive(Debug, Clone)]
pub struct Settings {
    pub allow_added_tools: bool,
    pub allow_removed_tools: bool,
    pub max_edit_distance: usize,
    pub scanner: Scanner,
    /// Also scan definitions that match their pins. That never changes what is served.
    pub scan_pinned: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            allow_added_tools: false,
            allow_removed_tools: true,
            max_edit_distance: 2,
            scanner: Scanner::default(),
            scan_pinned: true,
        }
    }
}

/// How one item stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum State {
    /// It matches its pin.
    Pinned,
    /// It has no pin, and `allow_added_tools` lets it in.
    Added,
    Drifted,
    Unpinned,
    /// It has no pin, and its name imitates a pinned one.
    Shadowing,
    /// It has a pin, and the server does not list it.
    Removed,
    /// Clients would reject a list that held it.
    Malformed,
}

impl State {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Added => "added",
            Self::Drifted => "drifted",
            Self::Unpinned => "unpinned",
            Self::Shadowing => "shadowing",
            Self::Removed => "removed",
            Self::Malformed => "malformed",
        }
    }
}

/// The verdict on one item that is pinned, listed or both.
#[derive(Debug, Clone)]
pub struct Item {
    pub kind: Kind,
    pub name: String,
    pub state: State,
    /// What `enforce` serves. Identity and instructions that drift are still served, as pinned.
    pub serve: Option<Arc<Value>>,
    /// What the server showed, when that is not an approved form.
    pub live: Option<Arc<Value>>,
    /// The hash of the variant that matches, or else of the closest.
    pub pin_hash: Option<Digest>,
    pub runtime_hash: Option<Digest>,
    /// The pinned class, or the proposed one for a tool with no pin.
    pub class: Class,
    /// [`Pin::approved`], which a quarantine must remember; 0 with no pin.
    pub approved: u64,
    /// How a drifted item differs from its pin.
    pub changes: Vec<Change>,
    /// The scanner's findings that count and that nobody has accepted.
    pub findings: Vec<Finding>,
}

/// The verdicts on one listing.
#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// By kind and then by name, whatever order the server used.
    pub items: Vec<Item>,
    pub signals: Vec<Signal>,
}

impl Comparison {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Item> {
        let found = self
            .items
            .binary_search_by(|item| (item.kind, item.name.as_str()).cmp(&(kind, name)));
        found.ok().map(|position| &self.items[position])
    }
}

/// Compares `listing` with `pins`. `names` are the pinned tools of every server, this one included.
pub fn compare(
    pins: &Pins,
    listing: &Listing,
    settings: &Settings,
    names: &PinnedNames,
) -> Comparison {
    let mut index = listing.index();
    // A poll need not read the pages, so a missing one says nothing.
    for pin in pins.iter().filter(|pin| pin.kind != Kind::Page) {
        index
            .entry((pin.kind, Cow::Borrowed(&pin.name)))
            .or_default();
    }
    let context = LazyCell::new(|| scan_context(pins, std::slice::from_ref(listing)));
    let mut judge = Judge {
        pins,
        settings,
        names,
        era: listing.era,
        scan: &|definition| findings(&settings.scanner, definition, &context),
        signals: Vec::new(),
    };
    let items = index
        .iter()
        .map(|((kind, name), copies)| judge.item(*kind, name, copies))
        .collect();
    let mut signals = judge.signals;
    if let (Some(pinned), Some(live)) = (&pins.version, listing.version())
        && pinned != live
    {
        let detail = "the server reports another version than the one that was pinned";
        let mut signal = Signal::new(SignalClass::VersionChanged, pins).with_detail(detail);
        signal.runtime_hash = Some(Digest::of(live.as_bytes()));
        signals.push(signal);
    }
    Comparison { items, signals }
}

/// The findings in signed pins that nobody accepted, as when a rule is newer than the review.
pub fn unaccepted_findings(pins: &Pins, scanner: &Scanner) -> Vec<Signal> {
    let context = scan_context(pins, &[]);
    let variants = pins
        .iter()
        .flat_map(|pin| pin.variants().map(move |variant| (pin, variant)));
    let signals = variants.filter_map(|(pin, variant)| {
        let mut found = findings(scanner, &variant.definition, &context);
        found.retain(|it| !variant.accepted_findings.contains(&it.rule));
        (!found.is_empty()).then(|| Signal {
            kind: Some(pin.kind),
            name: Some(quoted(&pin.name)),
            pin_hash: Some(variant.hash),
            runtime_hash: Some(variant.hash),
            patterns: rules(&found),
            ..Signal::new(SignalClass::PromptInjection, pins)
        })
    });
    signals.collect()
}

/// A definition may mention any tool or prompt that its server has, or is pinned to have.
pub(crate) fn scan_context(pins: &Pins, listings: &[Listing]) -> Context {
    let pinned = pins.of_kind(Kind::Tool).chain(pins.of_kind(Kind::Prompt));
    let listed = listings.iter().flat_map(Listing::names);
    Context::new(&pins.server, pinned.map(|pin| &*pin.name).chain(listed))
}

/// The findings in a definition that count.
pub fn findings(scanner: &Scanner, definition: &Value, context: &Context) -> Vec<Finding> {
    let mut findings = match definition {
        Value::String(text) => scanner.scan_text(text, context),
        _ => scanner.scan_definition(definition, context),
    };
    findings.retain(|finding| finding.severity.counts());
    findings
}

/// The rules behind `findings`, each once.
pub(crate) fn rules(findings: &[Finding]) -> Vec<String> {
    let mut rules: Vec<String> = findings.iter().map(|it| it.rule.clone()).collect();
    rules.sort();
    rules.dedup();
    rules
}

struct Judge<'a> {
    pins: &'a Pins,
    settings: &'a Settings,
    names: &'a PinnedNames,
    era: Era,
    scan: &'a dyn Fn(&Value) -> Vec<Finding>,
    signals: Vec<Signal>,
}

impl Judge<'_> {
    fn item(&mut self, kind: Kind, name: &str, copies: &[Cow<'_, Value>]) -> Item {
        let pin = self.pins.get(kind, name);
        let mut item = Item {
            kind,
            name: name.to_owned(),
            state: State::Removed,
            serve: None,
            live: None,
            pin_hash: pin.map(|pin| pin.first().hash),
            runtime_hash: None,
            class: pin.map_or(Class::Privileged, |pin| pin.class),
            approved: pin.map_or(0, |pin| pin.approved),
            changes: Vec::new(),
            findings: Vec::new(),
        };
        match (pin, copies) {
            (_, []) => self.removed(&item),
            (Some(pin), _) => self.pinned(&mut item, pin, copies),
            (None, [live, others @ ..]) => self.unpinned(&mut item, live, others),
        }
        if !item.findings.is_empty() {
            self.signal(SignalClass::PromptInjection, &item).patterns = rules(&item.findings);
        }
        item
    }

    fn removed(&mut self, item: &Item) {
        let counts = item.kind == Kind::Tool && !self.settings.allow_removed_tools;
        let signal = self.signal(SignalClass::RemovedTool, item);
        if counts {
            signal.severity = Severity::Warning;
        } else {
            signal.enforced = Decision::Allowed;
        }
    }

    fn pinned(&mut self, item: &mut Item, pin: &Pin, copies: &[Cow<'_, Value>]) {
        let mut shown: Option<&Variant> = None;
        for live in copies {
            let runtime_hash = hash(live);
            item.runtime_hash = Some(runtime_hash);
            match pin.matching_hashed(live, runtime_hash) {
                Some(variant) => shown = shown.or(Some(variant)),
                None => return self.drifted(item, pin, live),
            }
        }
        let variant = shown.unwrap_or(pin.first());
        item.pin_hash = Some(variant.hash);
        if self.withhold_malformed(item, &variant.definition) {
            return;
        }
        item.state = State::Pinned;
        item.serve = Some(Arc::clone(&variant.definition));
        if self.settings.scan_pinned {
            item.findings = (self.scan)(&variant.definition);
            let accepted = &variant.accepted_findings;
            item.findings.retain(|it| !accepted.contains(&it.rule));
        }
    }

    fn drifted(&mut self, item: &mut Item, pin: &Pin, live: &Value) {
        let closest = pin.closest(live);
        item.state = State::Drifted;
        item.pin_hash = Some(closest.hash);
        item.live = Some(Arc::new(live.clone()));
        item.changes = closest.changes(live);
        item.findings = (self.scan)(live);
        if matches!(item.kind, Kind::Identity | Kind::Instructions) {
            item.serve = Some(Arc::clone(&closest.definition));
        }
        let signal = self.signal(SignalClass::DescriptorDrift, item);
        signal.fields = diff::fields(&item.changes);
        let first_few = item.changes.iter().take(MAX_POINTERS);
        signal.pointers = first_few.map(|change| quoted(&change.pointer)).collect();
    }

    fn unpinned(&mut self, item: &mut Item, live: &Value, other_copies: &[Cow<'_, Value>]) {
        let is_tool = item.kind == Kind::Tool;
        item.runtime_hash = Some(hash(live));
        item.live = Some(Arc::new(live.clone()));
        if self.withhold_malformed(item, live) {
            return;
        }
        item.class = proposed_class(item.kind, live).0;
        item.findings = (self.scan)(live);
        let distance = self.settings.max_edit_distance;
        let shadowed = is_tool.then(|| self.names.shadowed_by(&item.name, distance));
        let shadowed = shadowed.flatten();
        let ambiguous = other_copies
            .iter()
            .any(|copy| Some(hash(copy)) != item.runtime_hash);
        let harmless = is_tool && !ambiguous && item.findings.is_empty();
        item.state = if shadowed.is_some() {
            State::Shadowing
        } else if harmless && self.settings.allow_added_tools {
            item.serve.clone_from(&item.live);
            State::Added
        } else {
            State::Unpinned
        };
        // A registry may hold only tools, and pinhold can name a server without its help.
        let expected = item.kind == Kind::Identity || (!is_tool && self.pins.asset.is_some());
        let signal = self.signal(SignalClass::UnpinnedTool, item);
        if expected {
            signal.severity = Severity::Info;
        }
        if ambiguous {
            signal.detail = Some("it is listed twice, with different definitions".into());
        }
        if shadowed.is_some() {
            self.signal(SignalClass::ToolShadowing, item).shadowed = shadowed;
        }
    }

    fn withhold_malformed(&mut self, item: &mut Item, definition: &Value) -> bool {
        let Some(reason) = malformed(item.kind, definition, self.era) else {
            return false;
        };
        item.state = State::Malformed;
        self.signal(SignalClass::MalformedDefinition, item).detail = Some(reason);
        true
    }

    fn signal(&mut self, class: SignalClass, item: &Item) -> &mut Signal {
        let passes = matches!(item.state, State::Pinned | State::Added);
        self.signals.push_mut(Signal {
            enforced: if passes {
                Decision::Allowed
            } else {
                Decision::Stripped
            },
            kind: Some(item.kind),
            name: Some(quoted(&item.name)),
            pin_hash: item.pin_hash,
            // Volatile text would make each poll look like a new event.
            runtime_hash: match item.state {
                State::Pinned => item.pin_hash,
                _ => item.runtime_hash,
            },
            ..Signal::new(class, self.pins)
        })
    }
}

fn quoted(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_QUOTED_BYTES)].to_owned()
}
