//! Refreshes the pins that are published elsewhere. A good set goes to the cache on disk, from
//! which the next world reads it like any other pins.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use pinhold_config::Config;
use pinhold_core::{Signal, SignalClass};
use pinhold_trust::Trust;

use crate::Gateway;
use crate::world::Slot;

/// How long a start waits for pins that have never been fetched.
const FIRST_FETCH: Duration = Duration::from_secs(5);
/// How soon a source is asked again while the server has no pins at all.
const WHILE_UNAVAILABLE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Sources {
    /// Why the last refresh of each server failed.
    failures: Mutex<HashMap<Arc<str>, String>>,
    changed: AtomicBool,
}

impl Sources {
    pub fn failure(&self, server: &str) -> Option<String> {
        self.failures.lock().get(server).cloned()
    }

    /// Whether a refresh has had a new outcome since this was last asked.
    pub fn take_change(&self) -> bool {
        self.changed.swap(false, SeqCst)
    }
}

pub async fn fetch_missing<'a>(
    config: &Config,
    trust: &Trust,
    servers: impl Iterator<Item = &'a String>,
) {
    let remote = servers.filter(|name| config.servers[*name].source.is_some());
    let missing = remote.filter(|name| pinhold_trust::load(config, name, trust, 0).is_err());
    let fetches = missing.map(|name| pinhold_trust::refresh(config, name, trust, 0));
    _ = tokio::time::timeout(FIRST_FETCH, join_all(fetches)).await;
}

/// Runs for as long as the server has the source that it has now.
pub async fn follow(gateway: Arc<Gateway>, first: Arc<Slot>) {
    let (name, Some(source)) = (&first.name, &first.server.source) else {
        return;
    };
    loop {
        let world = gateway.world.load_full();
        let Some(slot) = world
            .slots
            .get(name)
            .filter(|slot| slot.server.source.as_ref() == Some(source))
        else {
            return;
        };
        let seen = gateway
            .store
            .serials()
            .await
            .ok()
            .and_then(|all| all.get(&**name).copied());
        let seen = seen.unwrap_or_default().max(slot.pins().serial);
        let outcome = pinhold_trust::refresh(&world.config, name, &world.trust, seen).await;
        let changed = match &outcome {
            Ok(pins) => {
                let recovered = gateway.sources.failures.lock().remove(name).is_some();
                recovered || slot.digest() != Some(pins.digest())
            }
            Err(refusal) => {
                let earlier = gateway
                    .sources
                    .failures
                    .lock()
                    .insert(name.clone(), refusal.to_string());
                earlier != Some(refusal.to_string())
            }
        };
        gateway.sources.changed.fetch_or(changed, SeqCst);
        let unavailable = outcome.is_err() && slot.verified.is_none();
        drop(world);
        let pause = source.refresh.get();
        tokio::time::sleep(if unavailable {
            pause.min(WHILE_UNAVAILABLE)
        } else {
            pause
        })
        .await;
    }
}

/// The signal for a registry's `latest` having moved.
pub fn moved(old: &Slot, new: &Slot) -> Option<Signal> {
    let (was, is) = old.pins().asset.as_ref().zip(new.pins().asset.as_ref())?;
    let detail = || {
        format!(
            "the asset moved from version {} to {}",
            was.version, is.version
        )
    };
    (was != is).then(|| Signal::new(SignalClass::VersionChanged, new.pins()).with_detail(detail()))
}
