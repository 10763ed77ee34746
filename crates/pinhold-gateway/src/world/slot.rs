//! One server in a world: its pins, what is wrong with them, and the terms on which it is served.

use std::sync::{Arc, OnceLock};

use pinhold_config::{Config, Server};
use pinhold_core::{Digest, Mode, Pins, Signal, SignalClass};
use pinhold_policy::Folders;
use pinhold_telemetry::Metrics;
use pinhold_trust::{Trust, VerifiedPins};

use super::next_serial;
use crate::catalogue::{View, names};
use crate::link::Upstream;

pub struct Slot {
    /// Rises whenever the terms change, which outdates every comparison made under the old ones.
    pub terms: u64,
    pub name: Arc<str>,
    pub server: Arc<Server>,
    pub mode: Mode,
    pub prefix: String,
    pub verified: Option<VerifiedPins>,
    /// What is wrong with the pins on disk, or with the endpoint.
    pub trouble: Option<Signal>,
    pub upstream: Arc<Upstream>,
    pub folders: OnceLock<Folders>,
    /// What is listed while the server has not been seen yet.
    pub unchecked: OnceLock<Arc<View>>,
    no_pins: Pins,
}

impl Slot {
    pub fn new(
        config: &Config,
        name: &str,
        verified: Option<VerifiedPins>,
        trouble: Option<Signal>,
        metrics: &Metrics,
    ) -> Slot {
        let server = &config.servers[name];
        Slot {
            terms: next_serial(),
            name: name.into(),
            server: server.clone(),
            mode: config.mode_of(server),
            prefix: names::prefix(name, server),
            verified,
            trouble,
            upstream: Arc::new(Upstream::new(name, metrics.server(name))),
            folders: OnceLock::new(),
            unchecked: OnceLock::new(),
            no_pins: Pins::empty(name),
        }
    }

    pub fn pins(&self) -> &Pins {
        self.verified.as_deref().unwrap_or(&self.no_pins)
    }

    /// The hash of the pin file in force.
    pub fn digest(&self) -> Option<Digest> {
        self.verified.as_ref().map(VerifiedPins::digest)
    }

    pub fn enforces(&self) -> bool {
        self.mode == Mode::Enforce
    }

    /// Why the server may be neither started nor contacted, if so.
    pub fn barred(&self) -> Option<SignalClass> {
        let class = self.trouble.as_ref().map(|trouble| trouble.class);
        class.filter(|&class| self.enforces() && class != SignalClass::PinStale)
    }

    /// Keeps the connections of `old`, and its comparisons, as far as they still hold.
    pub fn inherit(&mut self, old: &Slot, same_limits: bool, same_rules: bool) {
        let reached_by = |slot: &Slot| {
            let server = &slot.server;
            (
                server.protocol,
                server.sampling,
                server.per_session,
                slot.barred().is_some(),
            )
        };
        let (new, was) = (&self.server, &old.server);
        if same_limits
            && reached_by(self) == reached_by(old)
            && (&new.sandbox, new.module_digest()) == (&was.sandbox, was.module_digest())
            && (&new.spiffe_id, &new.jwt_audience) == (&was.spiffe_id, &was.jwt_audience)
            && (new.endpoint(), &new.ca, &new.oauth) == (was.endpoint(), &was.ca, &was.oauth)
        {
            self.upstream = old.upstream.clone();

            if same_rules && new == was && (self.mode, self.digest()) == (old.mode, old.digest()) {
                self.terms = old.terms;
            }
        }
    }
}

/// Bad pins on disk leave the last good ones in force, for as long as those still verify.
pub fn load_pins(
    config: &Config,
    name: &str,
    trust: &Trust,
    seen: u64,
    last: Option<VerifiedPins>,
    not_refreshed: Option<String>,
) -> (Option<VerifiedPins>, Option<Signal>) {
    let signal = |class, pins: Option<&VerifiedPins>, cause: String| {
        let none = Pins::empty(name);
        Signal::new(class, pins.map_or(&none, |pins| pins)).with_detail(cause)
    };
    let (pins, trouble) = match pinhold_trust::load(config, name, trust, seen) {
        Ok(pins) => {
            let trouble =
                not_refreshed.map(|cause| signal(SignalClass::PinStale, Some(&pins), cause));
            (Some(pins), trouble)
        }
        Err(refusal) => {
            let last = last.filter(|pins| pins.recheck(trust).is_ok());
            let class = if last.is_some() {
                SignalClass::PinStale
            } else {
                SignalClass::PinUnavailable
            };
            let trouble = signal(
                class,
                last.as_ref(),
                not_refreshed.unwrap_or(refusal.to_string()),
            );
            (last, Some(trouble))
        }
    };
    let moved = pins
        .as_ref()
        .and_then(|pins| pins.check_endpoint(&config.servers[name]).err());
    let moved = moved.map(|refusal| {
        signal(
            SignalClass::EndpointDrift,
            pins.as_ref(),
            refusal.to_string(),
        )
    });
    (pins, moved.or(trouble))
}
