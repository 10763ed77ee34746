//! One worker's filter: its settings, its pins, and the verdicts on what a server lists.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use pinhold_core::{
    Era, Kind, Listing, Mode, PinnedNames, Pins, Signal, SignalClass, State, compare,
};
use pinhold_json::Value;

use crate::board::{Board, Host};
use crate::exchange;
use crate::settings::{Settings, SettingsError};

const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub struct Filter {
    pub(crate) settings: Settings,
    pub(crate) comparison: pinhold_core::Settings,
    pub(crate) board: Board,
    loaded: RefCell<Option<Rc<Loaded>>>,
}

pub(crate) struct Loaded {
    pub pins: Pins,
    pub names: PinnedNames,
    /// Which download the pins came from.
    stamp: Option<String>,
}

impl Loaded {
    fn new(pins: Pins, stamp: Option<String>) -> Rc<Self> {
        let names = PinnedNames::new([&pins]);
        Rc::new(Self { pins, names, stamp })
    }
}

impl Filter {
    /// Takes the plugin's configuration, which is JSON.
    pub fn new(configuration: &[u8], host: Rc<dyn Host>) -> Result<Self, SettingsError> {
        let (settings, pins) = Settings::parse(configuration)?;
        Ok(Self {
            comparison: settings.comparison(),
            board: Board::new(host, configuration),
            loaded: RefCell::new(pins.map(|pins| Loaded::new(pins, None))),
            settings,
        })
    }

    pub(crate) fn mode(&self) -> Mode {
        self.settings.mode.unwrap_or(Mode::Enforce)
    }

    pub(crate) fn enforces(&self) -> bool {
        self.mode() == Mode::Enforce
    }

    pub(crate) fn max_message_bytes(&self) -> usize {
        self.settings.max_message_bytes.unwrap_or(MAX_MESSAGE_BYTES)
    }

    /// The pins in force, if there are any. Another worker may have downloaded new ones.
    pub(crate) fn loaded(&self) -> Option<Rc<Loaded>> {
        let mut loaded = self.loaded.borrow_mut();
        if self.settings.exchange.is_some() {
            let stamp = exchange::stamp(&self.board);
            if stamp.as_ref() != loaded.as_ref().and_then(|loaded| loaded.stamp.as_ref())
                && let Some(pins) = exchange::stored(&self.board, &self.settings)
            {
                *loaded = Some(Loaded::new(pins, stamp));
            }
        }
        let now = self.board.host.now().cast_signed();
        loaded
            .clone()
            .filter(|loaded| loaded.pins.expires_at.is_none_or(|at| now < at.as_second()))
    }

    pub(crate) fn report(&self, signal: &Signal) {
        self.board.report(signal, self.mode());
    }

    /// Reports that there are no pins, and says whether traffic passes all the same.
    pub(crate) fn passes_without_pins(&self) -> bool {
        let none = Pins::empty(self.settings.server());
        let mut signal = Signal::new(SignalClass::PinUnavailable, &none);
        let fails_open = self.settings.fail_open.on_pin_unavailable;
        if fails_open {
            signal.enforced = pinhold_core::Decision::Allowed;
        }
        self.report(&signal.with_detail("no pins have been loaded, or they have expired"));
        fails_open || !self.enforces()
    }

    /// The value of `x-mcp-poisoning-warning`: the classes that the latest lists raised.
    pub fn warning(&self) -> Option<String> {
        if self.mode() != Mode::Warn {
            return None;
        }
        let lists: Vec<String> = Kind::ALL
            .iter()
            .filter_map(|kind| self.board.read(kind.as_str()))
            .collect();
        let classes: BTreeSet<&str> = lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .collect();
        (!classes.is_empty()).then(|| Vec::from_iter(classes).join(","))
    }

    /// Judges one page of a list, and returns what `enforce` serves of it. Only a page that
    /// `is_whole` can show that something was removed.
    pub(crate) fn judge(
        &self,
        loaded: &Loaded,
        kind: Kind,
        page: Vec<Value>,
        era: Era,
        is_whole: bool,
    ) -> Vec<Value> {
        let pins = &loaded.pins;
        let mut listing = Listing {
            era,
            ..Listing::default()
        };
        match kind {
            Kind::Tool => listing.tools = page,
            Kind::Prompt => listing.prompts = page,
            Kind::Template => listing.templates = page,
            _ => listing.instructions = page.first().and_then(Value::as_str).map(Into::into),
        }
        let comparison = compare(pins, &listing, &self.comparison, &loaded.names);

        let mut classes = BTreeSet::new();
        for signal in comparison
            .signals
            .iter()
            .filter(|signal| signal.kind == Some(kind))
        {
            if is_whole || signal.class != SignalClass::RemovedTool {
                self.report(signal);
                classes.extend(signal.counts().then_some(signal.class.as_str()));
            }
        }
        if self.mode() == Mode::Warn && (is_whole || !classes.is_empty()) {
            self.board
                .write(kind.as_str(), &Vec::from_iter(classes).join(" "));
        }

        let mut served = Vec::new();
        for item in comparison.items.iter().filter(|item| item.kind == kind) {
            match pins.get(kind, &item.name) {
                // Instructions that drift are served as pinned.
                _ if kind == Kind::Instructions => {}
                Some(pin) if item.state == State::Drifted && self.enforces() => {
                    self.board.quarantine(&pins.server, pin);
                }
                Some(pin) if self.board.is_quarantined(&pins.server, pin) => continue,
                None if kind == Kind::Tool => {
                    self.board.set_added(&item.name, item.state == State::Added)
                }
                _ => {}
            }
            served.extend(item.serve.as_deref().map(pinhold_core::without_nulls));
        }
        served
    }
}
