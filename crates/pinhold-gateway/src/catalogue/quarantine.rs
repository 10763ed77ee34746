//! Quarantine: what has drifted stays withheld, whatever its server shows next, until a person
//! approves it again or releases it.

use std::collections::HashSet;

use pinhold_core::{Item, Kind, State};
use pinhold_store::{Quarantine, Snapshot};

use crate::Gateway;
use crate::world::{Slot, World};

/// Identity and instructions are served as pinned even while they drift, so they need none.
fn can_be_held(item: &Item) -> bool {
    item.state == State::Drifted && !matches!(item.kind, Kind::Identity | Kind::Instructions)
}

pub fn holds(snapshot: &Snapshot, slot: &Slot, kind: Kind, name: &str) -> bool {
    let stands = |held: &Quarantine| slot.enforces() && !is_approved_again(slot, held);
    let is_unsaved = |held: &Quarantine| held.kind == kind && held.name == name && stands(held);
    snapshot
        .quarantine(&slot.name, kind, name)
        .is_some_and(stands)
        || slot.upstream.unsaved.lock().iter().any(is_unsaved)
}

fn is_approved_again(slot: &Slot, held: &Quarantine) -> bool {
    slot.pins()
        .get(held.kind, &held.name)
        .is_some_and(|pin| pin.approved_since(held.approved))
}

/// Quarantines those of `items` that have drifted, unless the store has them just so already. They
/// are withheld from now on and kept until stored, so that changing back meanwhile hides nothing.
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
    let new: Vec<Quarantine> = (drifted.filter(is_new))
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
    let pending = {
        let mut unsaved = slot.upstream.unsaved.lock();
        let renewed: HashSet<_> = new.iter().map(|it| (it.kind, it.name.clone())).collect();
        unsaved.retain(|old| !renewed.contains(&(old.kind, old.name.clone())));
        unsaved.extend(new);
        unsaved.clone()
    };
    if pending.is_empty() {
        return Ok(());
    }
    let identity = |it: &Quarantine| (it.kind, it.name.clone(), it.runtime_hash);
    let saved: HashSet<_> = pending.iter().map(identity).collect();
    gateway.store.quarantine(pending).await?;
    (slot.upstream.unsaved.lock()).retain(|it| !saved.contains(&identity(it)));
    Ok(())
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
