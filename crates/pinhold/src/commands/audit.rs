//! `pinhold audit`: compares live servers with their pins. It ignores the modes and writes nothing.

mod report;
mod sarif;

use std::collections::HashSet;

use anyhow::bail;
use pinhold_config::Config;
use pinhold_core::{
    Comparison, Era, Item, Kind, PinnedNames, Pins, Settings, Signal, SignalClass, State, compare,
};
use pinhold_trust::{Reason, Refusal, VerifiedPins};

use super::pin::{list, signing, state};
use crate::cli::{Exit, Global, block_on};
use crate::context;

#[derive(clap::Args)]
pub struct Args {
    /// The servers to audit; all if left out
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
}

/// What the audit found on one server.
struct Audited {
    server: String,
    pins: Option<VerifiedPins>,
    /// Each signal, with the item that it is about.
    signals: Vec<(Signal, Option<Item>)>,
    /// How many definitions match their pins.
    matching: usize,
    /// Why it could not be checked.
    failure: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let servers = context::servers(&config, &args.servers)?;
    if servers.is_empty() {
        bail!("there is no server to audit; add one with `pinhold add` or `pinhold init`");
    }
    let trust = signing::trust(&config)?;
    let settings = pinhold_trust::settings_of(&config)?;
    let state = state::State::open(&config)?;
    let audits = block_on(async {
        // Any server's pinned name can be imitated, so all the pins are needed.
        let mut loaded = Vec::new();
        for server in config.servers.keys() {
            let seen = state.serial(server);
            let pins = match servers.contains(server) {
                true => pinhold_trust::fetch(&config, server, &trust, seen).await,
                false => pinhold_trust::load(&config, server, &trust, seen),
            };
            loaded.push((server, pins));
        }
        let names = PinnedNames::new(loaded.iter().filter_map(|it| it.1.as_deref().ok()));
        loaded.retain(|(server, _)| servers.contains(server));
        let labels: Vec<&str> = loaded.iter().map(|it| it.0.as_str()).collect();
        let audit = |index: usize| {
            let (server, pins) = &loaded[index];
            audit(&config, server, pins, &settings, &names)
        };
        Ok(list::together(&labels, audit).await)
    })?;
    match args.format {
        Format::Text => report::text(&config, &audits),
        Format::Json => report::json(&audits)?,
        Format::Sarif => sarif::print(&config, &audits)?,
    }
    Ok(audits
        .iter()
        .map(Audited::exit)
        .max()
        .unwrap_or(Exit::Clean))
}

async fn audit(
    config: &Config,
    server: &str,
    pins: &Result<VerifiedPins, Refusal>,
    settings: &Settings,
    names: &PinnedNames,
) -> Audited {
    let mut audited = Audited {
        server: server.to_owned(),
        pins: pins.as_ref().ok().cloned(),
        signals: Vec::new(),
        matching: 0,
        failure: None,
    };
    let mut refused = |class, pins: &Pins, refusal: &Refusal| {
        let signal = Signal::new(class, pins).with_detail(refusal);
        audited.signals.push((signal, None));
    };
    let configured = &config.servers[server];
    let pins = match pins
        .as_ref()
        .map(|pins| (pins, pins.check_endpoint(configured)))
    {
        Ok((pins, Ok(()))) => pins,
        Ok((pins, Err(refusal))) => {
            refused(SignalClass::EndpointDrift, pins, &refusal);
            return audited;
        }
        Err(refusal) => {
            refused(SignalClass::PinUnavailable, &Pins::empty(server), refusal);
            // With no pins a server is simply unpinned. With bad ones, nothing could be compared.
            if !matches!(refusal.reason, Reason::Missing) {
                audited.failure = Some(refusal.to_string());
            }
            return audited;
        }
    };
    let mut eras: Vec<Era> = pins.capabilities.keys().copied().collect();
    if eras.is_empty() {
        eras.push(Era::Handshake);
    }
    let mut comparisons = Vec::new();
    for era in eras {
        match list::once(config, server, era).await {
            Ok(listing) => comparisons.push(compare(pins, &listing, settings, names)),
            Err(error) => {
                audited.failure = Some(format!("{error:#}"));
                break;
            }
        }
    }
    audited.gather(&comparisons, |tool| configured.offers(tool));
    audited
}

impl Audited {
    /// Merges the comparisons of all eras. An item is removed only if none of them has it.
    fn gather(&mut self, comparisons: &[Comparison], offers: impl Fn(&str) -> bool) {
        let items = || comparisons.iter().flat_map(|it| &it.items);
        let keys = |wanted: fn(State) -> bool| -> HashSet<(Kind, &str)> {
            let chosen = items().filter(|item| wanted(item.state));
            chosen.map(|item| (item.kind, &*item.name)).collect()
        };
        let listed = keys(|state| state != State::Removed);
        let troubled = keys(|state| !matches!(state, State::Pinned | State::Removed));
        self.matching = listed.difference(&troubled).count();
        let mut reported = HashSet::new();
        for comparison in comparisons {
            for signal in &comparison.signals {
                let key = signal.kind.zip(signal.name.as_deref());
                let excused = |key: (Kind, &str)| {
                    listed.contains(&key) || (key.0 == Kind::Tool && !offers(key.1))
                };
                let removed = signal.class == SignalClass::RemovedTool;
                if removed && (self.failure.is_some() || key.is_some_and(excused)) {
                    continue;
                }
                if reported.insert(signal) {
                    let item = key.and_then(|(kind, name)| comparison.get(kind, name));
                    self.signals.push((signal.clone(), item.cloned()));
                }
            }
        }
    }

    fn exit(&self) -> Exit {
        if self.failure.is_some() {
            Exit::Failed
        } else if self.signals.iter().any(|(signal, _)| signal.counts()) {
            Exit::Findings
        } else {
            Exit::Clean
        }
    }
}
