//! Signals and quarantines, joined into one alert for each thing that a person must look at.
//!
//! The store changes only when a gateway runs, so what newer pins have settled is left out here.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use pinhold_core::{Decision, Digest, Kind, Pins, Severity, SignalClass};
use pinhold_store::{Quarantine, ServerCheck, Signal};
use serde::Serialize;

use super::{ByServer, signed_after};

#[derive(Serialize)]
pub struct Alert {
    pub server: String,
    /// The item concerned; neither is set for an alert about the whole server.
    pub kind: Option<Kind>,
    pub name: Option<String>,
    /// The gravest of the item's signals.
    pub class: SignalClass,
    pub severity: Severity,
    pub decision: Decision,
    pub since: Timestamp,
    pub pin_hash: Option<Digest>,
    pub runtime_hash: Option<Digest>,
    pub quarantined: bool,
    /// It is in quarantine, and a later check did not find the change.
    pub reverted: bool,
    pub kept_by: Option<String>,
    /// `SERVER:TOOL`, for a name that imitates another.
    pub shadowed: Option<String>,
    pub detail: Option<String>,
    /// What the server showed, as JSON text.
    #[serde(skip)]
    pub live: Option<String>,
}

type Subject = (String, Result<(Kind, String), SignalClass>);

pub(super) fn gather(
    pins: &ByServer,
    checks: &[ServerCheck],
    quarantines: Vec<Quarantine>,
    signals: Vec<Signal>,
) -> Vec<Alert> {
    let pins_of = |server: &str| pins.get(server)?.as_ref().ok();
    let mut alerts = BTreeMap::<Subject, Alert>::new();
    for held in quarantines {
        let pin = pins_of(&held.server).and_then(|pins| pins.get(held.kind, &held.name));
        if !pin.is_some_and(|pin| pin.approved_since(held.approved)) {
            let subject = (held.server.clone(), Ok((held.kind, held.name.clone())));
            let is_later = |check: &ServerCheck| {
                check.server == held.server && check.last_success > Some(held.since)
            };
            // Unless a signal of drift turns up below.
            let reverted = checks.iter().any(is_later);
            alerts.insert(
                subject,
                Alert {
                    reverted,
                    ..held.into()
                },
            );
        }
    }
    for signal in signals {
        if pins_of(&signal.server).is_some_and(|pins| is_settled(&signal, pins)) {
            continue;
        }
        let item = signal.item.clone();
        let subject = (signal.server.clone(), item.ok_or(signal.class));
        let new = Alert::from(signal);
        match alerts.get_mut(&subject) {
            Some(held) if held.quarantined => {
                held.reverted &= new.class != SignalClass::DescriptorDrift;
            }
            None if is_released(&new) => {}
            Some(other) if other.weight() >= new.weight() => {}
            _ => drop(alerts.insert(subject, new)),
        }
    }
    let mut alerts: Vec<_> = alerts.into_values().collect();
    alerts.retain(|alert| pins.contains_key(&alert.server));
    alerts.sort_by_key(|it| (it.kept_by.is_some(), Reverse((it.severity, it.since))));
    alerts
}

fn is_settled(signal: &Signal, pins: &Pins) -> bool {
    let Some((kind, name)) = &signal.item else {
        return signed_after(pins, signal.since);
    };
    let Some(pin) = pins.get(*kind, name) else {
        return signal.class == SignalClass::RemovedTool;
    };
    match signal.class {
        SignalClass::UnpinnedTool | SignalClass::ToolShadowing => true,
        SignalClass::DescriptorDrift | SignalClass::PromptInjection => {
            let shown = pin
                .variants()
                .find(|it| Some(it.hash) == signal.runtime_hash);
            // A finding in a signed definition stands until somebody accepts it.
            shown.is_some_and(|variant| {
                signal.class == SignalClass::DescriptorDrift
                    || !variant.accepted_findings.is_empty()
            })
        }
        _ => false,
    }
}

/// Drift that was stripped was also quarantined, so with no quarantine a person has released it,
/// and its findings with it. A gateway that still sees the change quarantines it again.
fn is_released(alert: &Alert) -> bool {
    use SignalClass::{DescriptorDrift, PromptInjection};
    matches!(alert.class, DescriptorDrift | PromptInjection)
        && alert.decision == Decision::Stripped
        && !matches!(alert.kind, Some(Kind::Identity | Kind::Instructions))
}

impl Alert {
    /// Findings are shown with any alert, so they lead only when there is nothing else to say.
    fn weight(&self) -> (Severity, bool) {
        (self.severity, self.class != SignalClass::PromptInjection)
    }

    /// What this makes of the item's state, if anything.
    pub fn state(&self) -> Option<&'static str> {
        Some(match self.class {
            _ if self.quarantined => "quarantined",
            SignalClass::DescriptorDrift => "drifted",
            SignalClass::ToolShadowing => "shadowing",
            SignalClass::UnpinnedTool => "unpinned",
            SignalClass::RemovedTool => "removed",
            SignalClass::MalformedDefinition => "malformed",
            _ => return None,
        })
    }
}

impl From<Quarantine> for Alert {
    fn from(held: Quarantine) -> Self {
        Self {
            server: held.server,
            kind: Some(held.kind),
            name: Some(held.name),
            class: SignalClass::DescriptorDrift,
            severity: Severity::Critical,
            decision: Decision::Stripped,
            since: held.since,
            pin_hash: Some(held.pin_hash),
            runtime_hash: Some(held.runtime_hash),
            quarantined: true,
            reverted: false,
            kept_by: held.acknowledged_by,
            shadowed: None,
            detail: None,
            live: Some(held.live),
        }
    }
}

impl From<Signal> for Alert {
    fn from(signal: Signal) -> Self {
        let text = |key: &str| signal.event.get(key)?.as_str();
        let shadowed = text("shadowed_server").zip(text("shadowed_target"));
        let (kind, name) = signal.item.unzip();
        Self {
            shadowed: shadowed.map(|(server, tool)| format!("{server}:{tool}")),
            detail: text("detail").map(str::to_owned),
            server: signal.server,
            kind,
            name,
            class: signal.class,
            severity: signal.severity,
            decision: signal.decision,
            since: signal.since,
            pin_hash: signal.pin_hash,
            runtime_hash: signal.runtime_hash,
            quarantined: false,
            reverted: false,
            kept_by: None,
            live: signal.live,
        }
    }
}
