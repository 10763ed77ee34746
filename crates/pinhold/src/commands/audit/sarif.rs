//! One audit as SARIF. A result points at the line of the pin that the server departs from.

use pinhold_config::Config;
use pinhold_core::{Item, Pins, Signal, SignalClass};
use pinhold_trust::PinFile;

use super::Audited;
use super::report::describe;
use crate::commands::scan::sarif::{Entry, Log};

pub fn print(config: &Config, audits: &[Audited]) -> anyhow::Result<()> {
    let mut log = Log::default();
    for audit in audits {
        if let Some(failure) = &audit.failure {
            log.failed(failure);
        }
        let file = PinFile::new(config, &audit.server).path();
        let is_local = config.servers[&audit.server].source.is_none();
        for (signal, item) in &audit.signals {
            let entry = Entry {
                rule: signal.class.as_str(),
                summary: summary(signal.class),
                severity: signal.severity,
                message: format!("{}: {}", audit.server, describe(signal)),
                identity: format!("{}\n{:?}\n{:?}", audit.server, signal.kind, signal.name),
            };
            if is_local && file.exists() {
                let place = |pins: &_| place(pins, signal, item.as_ref());
                let pointer = audit.pins.as_deref().map(place).unwrap_or_default();
                log.add_in_file(entry, &file, &pointer);
            } else {
                log.add(entry, config.path(), 1);
            }
        }
    }
    log.print()
}

/// A JSON pointer into the pin file.
fn place(pins: &Pins, signal: &Signal, item: Option<&Item>) -> String {
    let Some(item) = item else {
        return match signal.class {
            SignalClass::VersionChanged => "/version".into(),
            _ => "/endpoint".into(),
        };
    };
    let within = match signal.class {
        SignalClass::PromptInjection => item.findings.first().map(|it| &it.pointer),
        _ => signal.pointers.first(),
    };
    let definition = pins.pointer_to(item.kind, &item.name, item.pin_hash);
    match (item.pin_hash, within) {
        (Some(_), Some(within)) => definition + within,
        _ => definition,
    }
}

fn summary(class: SignalClass) -> &'static str {
    match class {
        SignalClass::DescriptorDrift => "A definition differs from its pin",
        SignalClass::UnpinnedTool => "A server lists something that nobody has reviewed",
        SignalClass::RemovedTool => "A server no longer lists something that is pinned",
        SignalClass::ToolShadowing => "An unreviewed tool's name imitates a pinned one",
        SignalClass::PromptInjection => "A definition has a finding that nobody has accepted",
        SignalClass::EndpointDrift => "A server is configured otherwise than it was pinned",
        SignalClass::PinUnavailable => "A server has no pins that verify",
        SignalClass::PinStale => "A server's pins could not be refreshed",
        SignalClass::VersionChanged => "A server reports another version",
        SignalClass::MalformedDefinition => "Clients would reject a list with this definition",
    }
}
