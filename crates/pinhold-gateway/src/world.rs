//! What is in force at one moment: the configuration, and each server's verified pins.
//!
//! A world never changes. A reload builds the next one, which keeps the connections of every
//! server that is still reached in the same way.

mod slot;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use pinhold_config::Config;
use pinhold_core::{PinnedNames, Settings};
use pinhold_flow::Flow;
use pinhold_mcp::server::Scope;
use pinhold_policy::{Policy, RateLimiter, SelfGuard};
use pinhold_store::Store;
use pinhold_telemetry::Metrics;
use pinhold_trust::Trust;

pub use self::slot::Slot;
use self::slot::load_pins;
use crate::catalogue::names;
use crate::credentials::Credentials;
use crate::sources::{self, Sources};
use crate::{Error, Role};

pub struct World {
    pub serial: u64,
    pub config: Arc<Config>,
    pub trust: Trust,
    pub slots: BTreeMap<Arc<str>, Arc<Slot>>,
    pub settings: Settings,
    pub flow: Flow,
    pub policy: Arc<Policy>,
    pub rates: Arc<RateLimiter>,
    pub guard: SelfGuard,
    pub credentials: Credentials,
    /// Slots by their prefix in merged names, and by the whole merged names that are aliases.
    prefixes: HashMap<String, Arc<Slot>>,
    aliases: HashMap<String, Arc<Slot>>,
    names: OnceLock<PinnedNames>,
}

pub fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// What a world is made from.
pub struct Parts<'a> {
    pub config: Config,
    pub trust: Trust,
    pub policy: Arc<Policy>,
    pub role: &'a Role,
    pub store: &'a Store,
    pub metrics: &'a Metrics,
    pub sources: &'a Sources,
}

impl World {
    pub async fn first(
        config: Config,
        role: &Role,
        store: &Store,
        metrics: &Metrics,
    ) -> Result<World, Error> {
        let (trust, policy) = (Trust::load(&config)?, Arc::new(Policy::load(&config)?));
        sources::fetch_missing(
            &config,
            &trust,
            config.servers.keys().filter(|it| role.serves(it)),
        )
        .await;
        let sources = &Sources::default();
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
            None,
        )
        .await
    }

    pub async fn build(parts: Parts<'_>, before: Option<&World>) -> Result<World, Error> {
        let Parts {
            config,
            trust,
            policy,
            role,
            store,
            metrics,
            sources,
        } = parts;
        let credentials = Credentials::new(&config, role, before)?;
        let seen = store.serials().await?;
        let same_rules = before.is_some_and(|World { config: old, .. }| {
            (&old.enforce, &old.shadowing, &old.scan)
                == (&config.enforce, &config.shadowing, &config.scan)
        });
        let mut slots = BTreeMap::new();
        for (name, server) in config.servers.iter().filter(|(name, _)| role.serves(name)) {
            let old = before.and_then(|world| world.slots.get(name.as_str()));
            let seen = seen.get(name).copied().unwrap_or(0);
            let last = old.and_then(|old| old.verified.clone());
            let (verified, trouble) =
                load_pins(&config, name, &trust, seen, last, sources.failure(name));
            if let Some(pins) = verified.as_ref().filter(|pins| pins.serial > seen) {
                store.raise_serial(name, pins.serial).await?;
            }
            let mut slot = Slot::new(&config, name, verified, trouble, metrics);
            if let Some((old, before)) = old.zip(before) {
                let same_limits = before.config.limits == config.limits
                    && before.config.identity == config.identity;
                // A running process and its proxy keep the ceiling that they started under.
                let same_ceiling = server.url.is_some()
                    || Arc::ptr_eq(&before.policy, &policy)
                    || !(before.policy.has_ceiling() || policy.has_ceiling());
                slot.inherit(old, same_limits && same_ceiling, same_rules);
            }
            slot.upstream.metrics.confined(server.is_confined());
            slots.insert(slot.name.clone(), Arc::new(slot));
        }

        let rates = before.map(|world| world.rates.clone());
        let rates = rates.filter(|rates| rates.limits() == config.policy.rate_limits);
        let aliases = slots.values().flat_map(|slot| {
            slot.server
                .aliases
                .values()
                .map(|alias| (alias.clone(), slot.clone()))
        });
        Ok(World {
            serial: next_serial(),
            trust,
            settings: pinhold_trust::settings_of(&config)?,
            flow: Flow::new(store.clone(), &config),
            policy,
            rates: rates
                .unwrap_or_else(|| RateLimiter::new(config.policy.rate_limits.clone()).into()),
            guard: SelfGuard::of(&config)?,
            credentials,
            prefixes: slots
                .values()
                .map(|slot| (slot.prefix.clone(), slot.clone()))
                .collect(),
            aliases: aliases.collect(),
            names: OnceLock::new(),
            config: Arc::new(config),
            slots,
        })
    }

    /// The servers behind an endpoint that its agent may reach.
    pub fn behind<'a>(&'a self, scope: &'a Scope) -> impl Iterator<Item = &'a Arc<Slot>> {
        let one = scope.server.as_ref().and_then(|name| self.slots.get(name));
        let all = scope.server.is_none().then(|| self.slots.values());
        let slots = one.into_iter().chain(all.into_iter().flatten());
        slots.filter(|slot| self.reaches(&scope.agent, &slot.name))
    }

    /// The server that a tool's or prompt's name, as the client has it, belongs to.
    pub fn owner(&self, scope: &Scope, name: &str) -> Option<&Arc<Slot>> {
        let slot = match &scope.server {
            Some(server) => self.slots.get(server),
            None => self
                .aliases
                .get(name)
                .or_else(|| self.prefixes.get(names::prefix_of(name)?)),
        };
        slot.filter(|slot| self.reaches(&scope.agent, &slot.name))
    }

    /// The pinned tools of every server. Only an unpinned tool makes them needed, so a gateway for
    /// one server need not read the others' pins to start.
    pub fn pinned_names(&self) -> &PinnedNames {
        self.names
            .get_or_init(|| match self.slots.len() == self.config.servers.len() {
                true => PinnedNames::new(self.slots.values().map(|slot| slot.pins())),
                false => pinhold_trust::pinned_names(&self.config, &self.trust),
            })
    }
}
