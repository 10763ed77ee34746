//! One comparison of a server with its pins, ready to serve. Lists are rendered once, as bytes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use pinhold_core::{
    Class, Comparison, Digest, Item, Kind, Listing, PinnedNames, Settings, Signal, State, compare,
};
use pinhold_json::Value;
use pinhold_mcp::{Era, Payload, mirror};
use pinhold_policy::ArgumentCheck;

use super::names;
use crate::audience::Lists;
use crate::reach::lists::{Imprint, Shown};
use crate::reach::pinned_era;
use crate::world::{Slot, World};

const LISTED: [Kind; 3] = [Kind::Tool, Kind::Prompt, Kind::Template];

pub struct View {
    /// [`Slot::terms`] at the time.
    pub terms: u64,
    /// The world whose other servers had a say, which they have only about unpinned tools.
    pub world: Option<u64>,
    pub shown: Option<Imprint>,
    pub signals: Vec<Signal>,
    pub instructions: Option<String>,
    /// The `serverInfo` to serve.
    pub identity: Payload,
    /// The server's own capabilities where they are relayed unpinned.
    pub live_capabilities: Option<Value>,
    pub entries: Vec<Entry>,
    /// Places in `entries`, for tools and prompts, by own and by merged name.
    by_name: [[HashMap<String, usize>; 2]; 2],
    rendered: [[[OnceLock<Rendered>; 2]; 2]; LISTED.len()],
}

/// One item that is pinned, listed or both.
pub struct Entry {
    pub item: Item,
    pub merged_name: String,
    /// What this mode serves, if anything.
    pub served: Option<Arc<Value>>,
    /// Boxed, since most tools are never called.
    checks: OnceLock<Box<(ArgumentCheck, mirror::Params)>>,
}

/// How a client wants its lists.
#[derive(Clone, Copy)]
pub struct Form {
    pub merged: bool,
    pub era: Era,
}

/// The entries of a list, joined by commas.
struct Rendered {
    bytes: Bytes,
    places: Vec<(usize, Range<usize>)>,
}

impl View {
    pub fn of(world: &World, slot: &Slot, shown: &Shown) -> View {
        let listing = offered(slot, shown);
        let (pins, nobody) = (slot.pins(), PinnedNames::new([]));
        let is_pinned = |tool| {
            pinhold_core::name_of(Kind::Tool, tool)
                .is_some_and(|name| pins.get(Kind::Tool, name).is_some())
        };
        let all_pinned = listing.tools.iter().all(is_pinned);
        let names = if all_pinned {
            &nobody
        } else {
            world.pinned_names()
        };
        // Findings in signed pins change nothing that `enforce` serves, so they are sought later.
        let settings = Settings {
            scan_pinned: !slot.enforces(),
            ..world.settings.clone()
        };
        let Comparison { items, mut signals } = compare(pins, &listing, &settings, names);
        let hidden = |kind, name: &str| kind == Kind::Tool && !slot.server.offers(name);
        signals.retain(|it| {
            !it.kind
                .zip(it.name.as_ref())
                .is_some_and(|(kind, name)| hidden(kind, name))
        });

        let mut view = View::new(slot, items);
        view.world = (!all_pinned).then_some(world.serial);
        (view.shown, view.signals) = (Some(shown.imprint()), signals);
        if !slot.enforces() {
            view.instructions = listing.instructions;
            listing
                .identity
                .inspect(|live| view.identity = Payload::json(live.to_string()));
            view.live_capabilities = Some(listing.capabilities);
        }
        view
    }

    /// The pins as they stand, for a server that has not been seen yet. Nothing is called from it.
    pub fn unchecked(slot: &Slot) -> &Arc<View> {
        slot.unchecked.get_or_init(|| {
            let items = slot.pins().iter().map(|pin| Item {
                kind: pin.kind,
                name: pin.name.clone(),
                state: State::Pinned,
                serve: Some(pin.first().definition.clone()),
                live: None,
                pin_hash: Some(pin.first().hash),
                runtime_hash: None,
                class: pin.class,
                approved: pin.approved,
                changes: Vec::new(),
                findings: Vec::new(),
            });
            Arc::new(View::new(slot, items.collect()))
        })
    }

    fn new(slot: &Slot, mut items: Vec<Item>) -> View {
        items.retain(|item| item.kind != Kind::Tool || slot.server.offers(&item.name));
        let entries: Vec<Entry> = items
            .into_iter()
            .map(|item| Entry::new(slot, item))
            .collect();
        let mut by_name: [[HashMap<String, usize>; 2]; 2] = Default::default();
        for (kind, [own, merged]) in LISTED.into_iter().zip(&mut by_name) {
            // Pinned entries come last, so that no other can take one's merged name.
            for pinned in [false, true] {
                for (place, entry) in entries.iter().enumerate() {
                    if entry.item.kind == kind && entry.item.pin_hash.is_some() == pinned {
                        own.insert(entry.item.name.clone(), place);
                        merged.insert(entry.merged_name.clone(), place);
                    }
                }
            }
        }
        let served = |kind| {
            entries
                .iter()
                .find(|entry| entry.item.kind == kind)?
                .item
                .serve
                .as_deref()
        };
        let mut identity = served(Kind::Identity).cloned();
        let members =
            identity.get_or_insert_with(|| Value::object([("name", Value::from(&*slot.name))]));
        if let Some(members) = members.as_object_mut() {
            members.insert(
                "version".into(),
                slot.pins().version.as_deref().unwrap_or("0").into(),
            );
        }
        View {
            terms: slot.terms,
            world: None,
            shown: None,
            signals: Vec::new(),
            instructions: served(Kind::Instructions)
                .and_then(Value::as_str)
                .map(str::to_owned),
            identity: Payload::json(members.to_string()),
            live_capabilities: None,
            by_name,
            rendered: Default::default(),
            entries,
        }
    }

    /// A tool or a prompt, by the name that the client has for it.
    pub fn find(&self, kind: Kind, name: &str, merged: bool) -> Option<&Entry> {
        let places = &self.by_name[usize::from(kind != Kind::Tool)][usize::from(merged)];
        places.get(name).map(|&place| &self.entries[place])
    }

    /// Adds the served entries of one kind to a JSON array. Without `keep`, nothing is copied.
    pub fn list(
        &self,
        kind: Kind,
        form: Form,
        keep: Option<&dyn Fn(&Entry) -> bool>,
        array: &mut Payload,
    ) {
        let rendered = self.rendered(kind, form);
        match keep {
            None if rendered.bytes.is_empty() => {}
            None => _ = array.separate().push_shared(&rendered.bytes),
            Some(keep) => {
                for (_, range) in rendered
                    .places
                    .iter()
                    .filter(|(at, _)| keep(&self.entries[*at]))
                {
                    array.separate().push(&rendered.bytes[range.clone()]);
                }
            }
        }
    }

    fn rendered(&self, kind: Kind, form: Form) -> &Rendered {
        let list = LISTED
            .iter()
            .position(|&listed| listed == kind)
            .unwrap_or_default();
        let forms = &self.rendered[list][usize::from(form.merged)];
        forms[usize::from(form.era == Era::Modern)].get_or_init(|| {
            let (mut bytes, mut places) = (Vec::new(), Vec::new());
            for (place, entry) in self
                .entries
                .iter()
                .enumerate()
                .filter(|(_, it)| it.item.kind == kind)
            {
                let fit =
                    |it: &&Value| pinhold_core::malformed(kind, it, pinned_era(form.era)).is_none();
                let Some(definition) = entry.served.as_deref().filter(fit) else {
                    continue;
                };
                bytes.extend((!places.is_empty()).then_some(b','));
                let start = bytes.len();
                if form.merged {
                    // One server's nulls must not make a client reject every server's tools.
                    let mut renamed = pinhold_core::without_nulls(definition);
                    if let Some(name) = renamed.get_mut("name").filter(|_| kind != Kind::Template) {
                        *name = entry.merged_name.as_str().into();
                    }
                    renamed.write(&mut bytes);
                } else {
                    definition.write(&mut bytes);
                }
                places.push((place, start..bytes.len()));
            }
            Rendered {
                bytes: bytes.into_boxed_slice().into(),
                places,
            }
        })
    }

    /// The lists that a client of `before` would find changed.
    pub fn changed_since(&self, before: &View) -> Lists {
        let served = |view: &'_ View, kind| -> Vec<Option<Digest>> {
            let listed = view
                .entries
                .iter()
                .filter(|it| it.item.kind == kind && it.served.is_some());
            listed.map(Entry::hash).collect()
        };
        let changed = LISTED
            .into_iter()
            .filter(|&kind| served(self, kind) != served(before, kind));
        changed.fold(Lists::default(), |all, kind| all | Lists::of_kind(kind))
    }

    /// For `x-mcp-poisoning-warning`: the classes that stand against the server, or one item.
    pub fn warnings(&self, item: Option<&str>) -> BTreeSet<&'static str> {
        let about = |signal: &&Signal| item.is_none() || signal.name.as_deref() == item;
        let counting = self.signals.iter().filter(|signal| signal.counts());
        counting
            .filter(about)
            .map(|signal| signal.class.as_str())
            .collect()
    }
}

/// The listing without the tools that the settings hide, which are then no concern of ours.
fn offered(slot: &Slot, shown: &Shown) -> Listing {
    let mut listing = shown.listing();
    let name =
        |tool: &'_ Value| pinhold_core::name_of(Kind::Tool, tool).map(|it| slot.server.offers(it));
    listing.tools.retain(|tool| name(tool) != Some(false));
    listing
}

impl Entry {
    pub fn new(slot: &Slot, item: Item) -> Entry {
        let served = match (slot.enforces(), item.state) {
            (true, _) => item.serve.clone(),
            (false, State::Malformed) => None,
            (false, _) => item.live.clone().or(item.serve.clone()),
        };
        let merged_name = names::merged(&slot.prefix, &slot.server, item.kind, &item.name);
        Entry {
            item,
            merged_name,
            served,
            checks: OnceLock::new(),
        }
    }

    /// The hash of the definition that is served, which is what an approval is bound to.
    pub fn hash(&self) -> Option<Digest> {
        match self.item.state {
            State::Pinned => self.item.pin_hash,
            _ => self.item.runtime_hash,
        }
    }

    pub fn class(&self) -> Class {
        self.item.class
    }

    pub fn schema(&self) -> Option<&Value> {
        self.served.as_ref()?.get("inputSchema")
    }

    pub fn checks(&self) -> &(ArgumentCheck, mirror::Params) {
        self.checks.get_or_init(|| {
            let schema = self.schema().cloned().unwrap_or(Value::Bool(true));
            let params = mirror::Params::of(&schema);
            Box::new((ArgumentCheck::new(schema), params))
        })
    }
}
