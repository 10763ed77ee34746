//! How one set of pins differs from another, for whoever is about to sign it.
//!
//! It compares what the two files hold, so no member can change without showing.

use pinhold_json::Value;

use super::{Pin, Pins, write};
use crate::diff::{Change, diff};

/// Everything that differs, apart from serials, dates and the approver's name.
#[derive(Debug)]
pub struct Difference<'a> {
    /// In the endpoint, expiry, version, capabilities and intake answers.
    pub server: Vec<Change>,
    pub added: Vec<&'a Pin>,
    pub changed: Vec<PinChange<'a>>,
    pub removed: Vec<&'a Pin>,
    /// Unchanged, but approved again, which lifts a quarantine.
    pub renewed: Vec<&'a Pin>,
}

#[derive(Debug)]
pub struct PinChange<'a> {
    pub pin: &'a Pin,
    /// The pointers lead into the pin's entry in the file.
    pub changes: Vec<Change>,
}

impl Difference<'_> {
    /// Whether both approve the same things; [`Difference::renewed`] does not count.
    pub fn is_empty(&self) -> bool {
        self.server.is_empty()
            && self.added.is_empty()
            && self.changed.is_empty()
            && self.removed.is_empty()
    }
}

impl Pins {
    pub fn difference_from<'a>(&'a self, old: &'a Self) -> Difference<'a> {
        let about = |pins: &Self| Value::object(pins.about_the_server());
        let gone = |pin: &&Pin| self.get(pin.kind, &pin.name).is_none();
        let mut difference = Difference {
            server: diff(&about(old), &about(self)),
            added: Vec::new(),
            changed: Vec::new(),
            removed: old.iter().filter(gone).collect(),
            renewed: Vec::new(),
        };
        for pin in self.iter() {
            let Some(before) = old.get(pin.kind, &pin.name) else {
                difference.added.push(pin);
                continue;
            };
            let changes = diff(&substance(before), &substance(pin));
            if !changes.is_empty() {
                difference.changed.push(PinChange { pin, changes });
            } else if pin.approved != before.approved {
                difference.renewed.push(pin);
            }
        }
        difference
    }
}

/// A pin's entry without what follows from the rest of it.
fn substance(pin: &Pin) -> Value {
    let mut entry = write::pin(pin);
    if let Some(members) = entry.as_object_mut() {
        members.retain(|key, _| !matches!(key.as_str(), "hash" | "approved"));
    }
    let others = entry.get_mut("variants").and_then(Value::as_array_mut);
    for other in others
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        other.shift_remove("hash");
    }
    entry
}
