//! Follows the files while the gateway runs.
//!
//! Whoever can write the files may not be the operator, so a running gateway takes from them only
//! what tightens it. New keys, weaker settings and changed policy wait for a restart or SIGHUP.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use pinhold_config::Config;
use pinhold_core::visible;
use pinhold_policy::Policy;
use pinhold_trust::{Fingerprint, Trust};

use crate::world::{Parts, World};
use crate::{Error, Gateway, alerts};

const POLL: Duration = Duration::from_millis(400);
/// Pins and keys expire without any file changing.
const EXPIRY_CHECK: Duration = Duration::from_secs(30);

/// Changes when any file that a world is read from does. Take it before reading them.
#[derive(PartialEq)]
pub struct Stamps(Fingerprint, Option<(SystemTime, u64)>);

impl Stamps {
    pub fn take(config: &Config) -> Stamps {
        let file = config.path().metadata().ok();
        let file = file.and_then(|file| Some((file.modified().ok()?, file.len())));
        Stamps(pinhold_trust::fingerprint(config), file)
    }
}

pub async fn follow_files(gateway: Arc<Gateway>, mut stamps: Stamps) {
    let (mut complaints, mut rechecked) = (BTreeSet::new(), Instant::now());
    gateway.spawn(alerts::compare_with_last(gateway.clone()));
    loop {
        let told = tokio::time::timeout(POLL, gateway.hang_up.notified())
            .await
            .is_ok();
        let world = gateway.world.load_full();
        let now = Stamps::take(&world.config);
        let expired = rechecked.elapsed() > EXPIRY_CHECK && {
            rechecked = Instant::now();
            let mut served = world.slots.values().flat_map(|slot| &slot.verified);
            served.any(|pins| pins.recheck(&world.trust).is_err())
                || world.slots.values().any(|slot| slot.trouble.is_some())
        };
        if !gateway.sources.take_change() && !told && !expired && now == stamps {
            continue;
        }

        let mut new_complaints = BTreeSet::new();
        match next_world(&gateway, &world, told, &mut new_complaints).await {
            Ok(next) => {
                stamps = now;
                gateway.world.store(Arc::new(next));
                gateway.enter(Some(&world));
                gateway.spawn(alerts::compare_with_last(gateway.clone()));
            }
            Err(error) => _ = new_complaints.insert(format!("cannot reload: {error}")),
        }
        for complaint in new_complaints.difference(&complaints) {
            alerts::raise(&gateway, "a change was not taken", complaint).await;
        }
        complaints = new_complaints;
    }
}

async fn next_world(
    gateway: &Gateway,
    world: &World,
    told: bool,
    complaints: &mut BTreeSet<String>,
) -> Result<World, Error> {
    const LATER: &str = "it takes effect at a restart or on SIGHUP";
    // A broken configuration must not keep good pins, or the removal of a key, from being taken.
    let written = world.config.reread().unwrap_or_else(|error| {
        complaints.insert(format!("keeping the running settings: {error}"));
        Config::clone(&world.config)
    });
    let (config, trust, policy) = if told {
        let (trust, policy) = (Trust::load(&written)?, Policy::load(&written)?);
        (written, trust, Arc::new(policy))
    } else {
        let reload = world.config.tighten(&written);
        for key in &reload.held_back {
            complaints.insert(format!(
                "the change to `{}` may weaken protection; {LATER}",
                visible(key)
            ));
        }
        let on_disk = Trust::load(&reload.config)?;
        for key in world.trust.added_in(&on_disk) {
            complaints.insert(format!(
                "the key in `{}` is new; {LATER}",
                visible(&key.file)
            ));
        }
        (
            reload.config,
            world.trust.tightened(&on_disk),
            world.policy.clone(),
        )
    };
    let Gateway {
        role,
        store,
        metrics,
        sources,
        ..
    } = gateway;
    World::build(
        Parts {
            config,
            trust,
            policy,
            role,
            store,
            metrics,
            sources,
        },
        Some(world),
    )
    .await
}
