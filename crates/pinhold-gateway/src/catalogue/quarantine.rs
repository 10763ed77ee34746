//! Quarantine: what has drifted stays withheld, whatever its server shows next, until a person
//! approves it again or releases it.

use pinhold_core::{Item, Kind, State};
use pinhold_store::{Quarantine, Snapshot};

use crate::Gateway;
use crate::world::{Slot, World};

/// Identity and instructions are served as pinned even while they drift, so they need none.
fn can_be_held(item: &Item) -> bool {
    item.state == State::Drifted && !matches!(item.kind, Kind::Identity | Kind::Instructions)
}

pub fn holds(snapshot: &Snapshot, slot: &Slot, kind: Kind, name: &str) -> bool {
    let held = snapshot.quarantine(&slot.name, kind, name);
    held.is_some_and(|held| slot.enforces() && !is_approved_again(slot, held))
}

fn is_approved_again(slot: &Slot, held: &Quarantine) -> bool {
    slot.pins()
        .get(held.kind, &held.name)
        .is_some_and(|pin| pin.approved_since(held.approved))
}

/// Quarantines those of `items` that have drifted, unless the store has them just so already. What
/// cannot be stored now is kept for the next time, so that changing back meanwhile hides nothing.
pub async fn impose<'a>(
    gateway: &Gateway,
    slot: &Slot,
    items: impl IntoIterator<Item = &'a Item>,
) -> Result<(), pinhold_store::Error> {
    let snapshot = gateway.store.snapshot();
    let is_new = |item: &&Item| {
        snapshot
            .quarantine(&slot.name, item.kind, &item.name)
            .is_none_or(|held| {
                Some(held.runtime_hash) != item.runtime_hash || is_approved_again(slot, held)
            })
    };
    let drifted = items
        .into_iter()
        .filter(|item| slot.enforces() && can_be_held(item));
    let mut new: Vec<Quarantine> = (drifted.filter(is_new))
        .filter_map(|item| {
            Some(Quarantine {
                server: slot.name.to_string(),
                kind: item.kind,
                name: item.name.clone(),
                pin_hash: item.pin_hash?,
                approved: item.approved,
                runtime_hash: item.runtime_hash?,
                live: item.live.as_ref()?.to_string(),
                since: jiff::Timestamp::now(),
                acknowledged_by: None,
            })
        })
        .collect();
    let mut unsaved = std::mem::take(&mut *slot.upstream.unsaved.lock());
    unsaved.retain(|old| {
        !new.iter()
            .any(|it| (it.kind, &it.name) == (old.kind, &old.name))
    });
    new.extend(unsaved);
    if new.is_empty() {
        return Ok(());
    }
    let saved = gateway.store.quarantine(new.clone()).await;
    saved.inspect_err(|_| slot.upstream.unsaved.lock().extend(new))
}

/// Clears the quarantines that new pins have overtaken. They hold nothing back meanwhile.
pub async fn lift_approved(gateway: &Gateway, world: &World) {
    let snapshot = gateway.store.snapshot();
    for (name, slot) in &world.slots {
        for held in snapshot
            .quarantines(name)
            .filter(|held| is_approved_again(slot, held))
        {
            let by = &slot.pins().approved_by;
            _ = gateway
                .store
                .release_approved(name, held.kind, &held.name, held.approved, by)
                .await;
        }
    }
}
