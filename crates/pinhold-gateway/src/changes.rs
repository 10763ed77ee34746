//! Acts on a new world, quarantine or block: starts and retires links, and tells clients.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use pinhold_core::Kind;
use pinhold_store::{Entry, EntryKind};
use serde_json::json;

use crate::audience::Lists;
use crate::catalogue::{quarantine, signals};
use crate::world::{Slot, World};
use crate::{Gateway, Role, link, sources};

impl Gateway {
    /// Ties the pin hashes in later records to the people who signed them.
    fn record_pins(&self, slot: &Slot) {
        let approvers = slot.verified.as_ref().map(|pins| pins.approvers());
        let detail = json!({"serial": slot.pins().serial, "file_hash": slot.digest(), "approvers": approvers});
        let entry = Entry {
            server: &slot.name,
            ..Entry::new(EntryKind::Control, "pins_loaded")
        };
        self.store.log().record(&entry.with_detail(&detail));
    }

    /// Acts on the world that has just come into force.
    pub(crate) fn enter(self: &Arc<Self>, before: Option<&World>) {
        let world = self.world.load_full();
        self.notifier.set_config(world.config.clone());
        for (name, old) in before.iter().flat_map(|before| &before.slots) {
            let new = world.slots.get(name);
            if !new.is_some_and(|new| Arc::ptr_eq(&new.upstream, &old.upstream)) {
                old.upstream.retire();
            }
            if new.is_none() {
                old.upstream.metrics.retire();
                self.audiences
                    .lists_changed(name, None, Lists::of(old.pins()));
            }
        }
        let new_policy = before.is_some_and(|before| !Arc::ptr_eq(&before.policy, &world.policy));
        for (name, slot) in &world.slots {
            let old = before.and_then(|before| before.slots.get(name));
            if old.is_none_or(|old| (&old.trouble, old.mode) != (&slot.trouble, slot.mode)) {
                signals::report_trouble(self, slot);
            }
            if before.is_some() && (new_policy || old.is_none_or(|old| old.terms != slot.terms)) {
                slot.upstream.recheck();
                let had = old.map(|old| Lists::of(old.pins())).unwrap_or_default();
                self.audiences
                    .lists_changed(name, None, Lists::of(slot.pins()) | had);
            }
            if slot.verified.is_some() && old.is_none_or(|old| old.digest() != slot.digest()) {
                self.record_pins(slot);
            }
            if before.is_some_and(|before| before.config.agents != world.config.agents) {
                self.audiences
                    .lists_changed(name, None, Lists::of(slot.pins()));
            }
            if let Some(moved) = old.and_then(|old| sources::moved(old, slot)) {
                signals::report(self, slot, "source", &[moved], []);
            }
            if slot.server.source.is_some()
                && old.is_none_or(|old| old.server.source != slot.server.source)
            {
                self.spawn(sources::follow(self.clone(), slot.clone()));
            }
            let fresh = old.is_none_or(|old| !Arc::ptr_eq(&old.upstream, &slot.upstream));
            if fresh && self.role == Role::Serve && slot.barred().is_none() {
                self.spawn(link::watch(self.clone(), slot.upstream.clone()));
            }
        }
        let gateway = self.clone();
        self.spawn(async move {
            quarantine::lift_approved(&gateway, &world).await;
            // A failure here comes back, and refuses, at the first message that needs the marks.
            _ = world.flow.prepare().await;
        });
    }
}

/// Tells clients when a quarantine or a block, made by any process, changes what they are offered.
pub async fn follow_store(gateway: Arc<Gateway>) {
    let mut changes = gateway.store.watch();
    let mut before = gateway.store.snapshot();
    while changes.changed().await.is_ok() {
        let now = gateway.store.snapshot();
        if Arc::ptr_eq(&before, &now) {
            continue;
        }
        let targets = |snapshot: &pinhold_store::Snapshot| -> Vec<_> {
            snapshot
                .blocks()
                .iter()
                .map(|block| block.target.clone())
                .collect()
        };
        let blocks_changed = targets(&before) != targets(&now);
        for (name, slot) in &gateway.world.load().slots {
            let held = |snapshot: &pinhold_store::Snapshot| -> BTreeSet<(Kind, String)> {
                snapshot
                    .quarantines(name)
                    .map(|held| (held.kind, held.name.clone()))
                    .collect()
            };
            for lifted in before.quarantines(name) {
                if now.quarantine(name, lifted.kind, &lifted.name).is_none() {
                    let open = Timestamp::now().duration_since(lifted.since).unsigned_abs();
                    slot.upstream.metrics.drift_resolved(open);
                    // Whoever released it expects the server to be seen as it is now.
                    slot.upstream.recheck();
                }
            }
            let (was, is) = (held(&before), held(&now));
            let changed = was
                .symmetric_difference(&is)
                .map(|(kind, _)| Lists::of_kind(*kind));
            let blocked = if blocks_changed {
                Lists::of(slot.pins())
            } else {
                Lists::default()
            };
            gateway.audiences.lists_changed(
                name,
                None,
                changed.fold(blocked, |all, one| all | one),
            );
        }
        before = now;
    }
}
