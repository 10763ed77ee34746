//! Reports signals, once for each change: a line on standard error, a record, and an alert.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::Arc;

use pinhold_core::{
    Item, Kind, Settings, Severity, Signal, SignalClass, State, compare, unaccepted_findings,
};
use pinhold_store::{ItemState, ServerCheck};
use pinhold_telemetry::{Level, ToolCounts};

use super::{View, backlog, quarantine};
use crate::Gateway;
use crate::world::Slot;

/// Clients choose their capabilities, and each choice is a point of view.
const MOST_VIEWPOINTS: usize = 64;

/// The signals that stand against one server, from each point of view that may honestly differ.
#[derive(Default)]
pub struct Standing(HashMap<String, HashSet<Signal>>);

/// Replaces the signals from one point of view. `items` supplies the live definitions.
/// Says whether any drift among them is news.
pub fn report<'a>(
    gateway: &Arc<Gateway>,
    slot: &Arc<Slot>,
    viewpoint: &str,
    signals: &[Signal],
    items: impl IntoIterator<Item = &'a Item>,
) -> bool {
    let Standing(standing) = &mut *slot.upstream.standing.lock();
    let known = |signal| standing.values().any(|signals| signals.contains(signal));
    let mut new_drift = false;
    for signal in signals.iter().filter(|signal| !known(signal)) {
        new_drift |= signal.class == SignalClass::DescriptorDrift;
        announce(gateway, slot, signal);
    }
    if standing.len() >= MOST_VIEWPOINTS {
        let all = standing.drain().flat_map(|(_, signals)| signals).collect();
        standing.insert(String::new(), all);
    }
    standing.insert(viewpoint.to_owned(), signals.iter().cloned().collect());

    let live: HashMap<(Kind, &str), _> = items
        .into_iter()
        .filter_map(|it| Some(((it.kind, &*it.name), it.live.as_ref()?)))
        .collect();
    let stored = signals.iter().map(|signal| {
        let live = signal
            .kind
            .zip(signal.name.as_deref())
            .and_then(|item| live.get(&item));
        pinhold_store::Signal::of(signal, slot.mode, live.map(ToString::to_string))
    });
    backlog::add(gateway, slot, viewpoint, stored.collect());
    new_drift
}

fn announce(gateway: &Gateway, slot: &Slot, signal: &Signal) {
    let line = signal.line(slot.mode);
    _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    slot.upstream.metrics.signal(signal.class.as_str());
    let level = match signal.severity {
        Severity::Info => Level::Info,
        Severity::Warning => Level::Warning,
        Severity::Critical => Level::Critical,
    };
    let attributes = [
        ("pinhold.class", signal.class.as_str()),
        ("pinhold.server", &slot.name),
        ("pinhold.tool", signal.name.as_deref().unwrap_or_default()),
        ("pinhold.decision", signal.decision(slot.mode).as_str()),
    ];
    gateway.otlp.log(level, "pinhold.signal", &attributes);
}

/// Reports what is wrong with a server's pins or endpoint, or that nothing is any more.
pub fn report_trouble(gateway: &Arc<Gateway>, slot: &Arc<Slot>) {
    report(gateway, slot, "pins", slot.trouble.as_slice(), []);
    if let Some(trouble) = slot.trouble.as_ref().filter(|_| slot.barred().is_some()) {
        record_check(
            gateway,
            slot,
            Err(trouble.detail.clone().unwrap_or_default()),
        );
    }
}

/// Reports a new comparison, and says whether it has new drift. What takes longer to find out follows in the background.
pub fn report_view(
    gateway: &Arc<Gateway>,
    slot: &Arc<Slot>,
    viewpoint: &str,
    view: &Arc<View>,
) -> bool {
    let (absent, present): (Vec<_>, Vec<_>) = view
        .signals
        .iter()
        .cloned()
        .partition(|signal| signal.class == SignalClass::RemovedTool);
    let new_drift = report(
        gateway,
        slot,
        viewpoint,
        &present,
        view.entries.iter().map(|entry| &entry.item),
    );
    gateway.spawn(report_removed(
        gateway.clone(),
        slot.clone(),
        view.clone(),
        absent,
    ));
    if slot.enforces() {
        gateway.spawn(report_findings(gateway.clone(), slot.clone()));
    }
    new_drift
}

/// A server may list a tool only to clients with certain capabilities. It is removed only if a
/// client with all of them is not shown it either.
async fn report_removed(
    gateway: Arc<Gateway>,
    slot: Arc<Slot>,
    view: Arc<View>,
    mut absent: Vec<Signal>,
) {
    let mut confirmed = slot.upstream.absences.lock().await;
    if let Some(shown) = view
        .shown
        .as_ref()
        .filter(|_| !absent.iter().all(|it| confirmed.contains_key(it)))
    {
        let config = gateway.config();
        let Ok(listing) = crate::survey(&config, &slot.name, shown.era).await else {
            return;
        };
        let settings = Settings {
            scan_pinned: false,
            ..gateway.world.load().settings.clone()
        };
        let everyone = compare(
            slot.pins(),
            &listing,
            &settings,
            &pinhold_core::PinnedNames::new([]),
        );
        let gone: HashSet<&Signal> = everyone.signals.iter().collect();
        *confirmed = absent
            .iter()
            .map(|signal| (signal.clone(), gone.contains(signal)))
            .collect();
    }
    absent.retain(|signal| confirmed.get(signal) == Some(&true));
    report(&gateway, &slot, "removed", &absent, []);
}

/// A rule that is newer than the review may find something in a signed pin.
async fn report_findings(gateway: Arc<Gateway>, slot: Arc<Slot>) {
    let (scanner, scanned) = (gateway.world.load().settings.scanner.clone(), slot.clone());
    let findings = super::in_turn(move || unaccepted_findings(scanned.pins(), &scanner));
    if let Ok(findings) = findings.await {
        report(&gateway, &slot, "findings", &findings, []);
    }
}

/// Leaves the outcome of a check where the console, `status` and the metrics find it.
pub fn record_check(gateway: &Gateway, slot: &Slot, outcome: Result<&View, String>) {
    let snapshot = gateway.store.snapshot();
    let (mut counts, mut items) = (ToolCounts::default(), Vec::new());
    for item in outcome
        .iter()
        .flat_map(|view| &view.entries)
        .map(|entry| &entry.item)
    {
        let held = item.state == State::Pinned
            && quarantine::holds(&snapshot, slot, item.kind, &item.name);
        let count = match item.state {
            State::Pinned if !held => &mut counts.verified,
            State::Pinned | State::Drifted => &mut counts.drifted,
            State::Shadowing => &mut counts.shadowing,
            State::Added | State::Unpinned | State::Malformed => &mut counts.unpinned,
            State::Removed => &mut 0,
        };
        *count += u32::from(item.kind == Kind::Tool);
        items.push(ItemState {
            kind: item.kind,
            name: item.name.clone(),
            state: if held {
                "quarantined"
            } else {
                item.state.as_str()
            }
            .into(),
            class: (item.kind == Kind::Tool).then_some(item.class),
        });
    }
    match outcome {
        Ok(_) => slot.upstream.metrics.checked(counts),
        Err(_) => slot.upstream.metrics.check_failed(),
    }
    let shown = outcome.as_ref().ok().and_then(|view| view.shown.as_ref());
    let check = ServerCheck {
        server: slot.name.to_string(),
        at: jiff::Timestamp::now(),
        protocol: shown.map(|shown| shown.era.to_string()),
        version: slot.pins().version.clone(),
        error: outcome.err(),
        last_success: None,
        items,
    };
    let store = gateway.store.clone();
    gateway
        .workers
        .spawn(async move { store.save_check(check).await });
}
