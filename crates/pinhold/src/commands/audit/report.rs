//! One audit as text or JSON.

use anstream::{print, println};
use pinhold_config::Config;
use pinhold_core::{Item, Mode, Severity, Signal, SignalClass, visible};
use serde_json::{Value, json};

use super::Audited;
use crate::cli::Exit;
use crate::commands::pin::select::{self, label};
use crate::commands::pin::show;
use crate::output::{self, BAD, BOLD, COMMAND, DIM, GOOD, WARN, count};

pub fn text(config: &Config, audits: &[Audited]) {
    for audit in audits {
        let server = &audit.server;
        let matching = count(audit.matching, "definition");
        let counted = audit.signals.iter().filter(|it| it.0.counts()).count();
        let verdict = match audit.exit() {
            Exit::Clean => format!("{GOOD}clean{GOOD:#} {DIM}({matching} as pinned){DIM:#}"),
            Exit::Findings => format!("{BAD}{}{BAD:#}", count(counted, "finding")),
            Exit::Failed => format!("{BAD}could not check{BAD:#}"),
        };
        println!("{BOLD}{server}{BOLD:#}: {verdict}");
        print_signals(audit);
        match (&audit.failure, &audit.pins) {
            (Some(failure), Some(_)) => output::error(&anyhow::anyhow!("{failure}")),
            (None, Some(pins))
                if pins.asset.is_none() && audit.signals.iter().any(is_reviewable) =>
            {
                println!(
                    "  To review: {COMMAND}{}{COMMAND:#}",
                    select::on(config, "pin", server)
                );
            }
            _ => {}
        }
    }
}

fn is_reviewable((signal, item): &(Signal, Option<Item>)) -> bool {
    item.is_some() && signal.counts() && signal.class != SignalClass::MalformedDefinition
}

fn print_signals(audit: &Audited) {
    let labels: Vec<String> = audit.signals.iter().map(|it| label_of(&it.0)).collect();
    let diffs = audit.signals.iter().map(|(signal, item)| match item {
        Some(item) if signal.class == SignalClass::DescriptorDrift => &item.changes[..],
        _ => &[],
    });
    let (repeated, own) = show::repeated(&labels, diffs);
    let only_repeats =
        |at: usize| audit.signals[at].0.class == SignalClass::DescriptorDrift && own[at].is_empty();
    let sharing = (0..own.len()).filter(|&at| only_repeats(at));
    let mut fields: Vec<_> = sharing
        .clone()
        .flat_map(|at| &audit.signals[at].0.fields)
        .collect();
    fields.sort();
    fields.dedup();
    if !fields.is_empty() {
        let fields: Vec<_> = fields.iter().map(|it| it.as_str()).collect();
        let (class, shared) = (
            SignalClass::DescriptorDrift,
            count(sharing.count(), "definition"),
        );
        println!(
            "  {BAD}{:8}{BAD:#} {class} in {shared}: {}",
            class.severity(),
            fields.join(", ")
        );
    }
    print!("{repeated}");
    for (at, (signal, item)) in audit
        .signals
        .iter()
        .enumerate()
        .filter(|it| !only_repeats(it.0))
    {
        let style = match signal.severity {
            Severity::Critical => BAD,
            Severity::Warning => WARN,
            Severity::Info => DIM,
        };
        println!(
            "  {style}{:8}{style:#} {}",
            signal.severity,
            describe(signal)
        );
        print!("{}", show::changes(own[at].iter().copied()));
        if let (SignalClass::PromptInjection, Some(item)) = (signal.class, item) {
            print!("{}", show::findings(&item.findings));
        }
    }
}

fn label_of(signal: &Signal) -> String {
    let key = signal.kind.zip(signal.name.as_deref());
    key.map(|(kind, name)| label(kind, name))
        .unwrap_or_default()
}

/// The class, the item and the cause, on one line that is safe to print.
pub fn describe(signal: &Signal) -> String {
    let fields: Vec<_> = signal.fields.iter().map(|it| it.as_str()).collect();
    let cause = match (&signal.detail, &signal.shadowed, signal.class) {
        (Some(detail), ..) => detail.clone(),
        (_, Some(target), _) => format!("resembles {}:{}", target.server, target.name),
        (.., SignalClass::DescriptorDrift) => fields.join(", "),
        (.., SignalClass::PromptInjection) => signal.patterns.join(", "),
        (.., SignalClass::RemovedTool) => "pinned, and no longer listed".into(),
        _ => "listed, and never reviewed".into(),
    };
    let subject = format!("{} {}", signal.class, label_of(signal));
    visible(&format!("{}: {cause}", subject.trim_end())).to_string()
}

pub fn json(audits: &[Audited]) -> anyhow::Result<()> {
    let servers = audits.iter().map(|audit| {
        json!({
            "server": audit.server,
            "status": match audit.exit() {
                Exit::Clean => "clean",
                Exit::Findings => "findings",
                Exit::Failed => "could_not_check",
            },
            "error": audit.failure,
            "serial": audit.pins.as_ref().map(|pins| pins.serial),
            "approvers": audit.pins.as_ref().map(|pins| pins.approvers()),
            "matching": audit.matching,
        })
    });
    let signals = audits
        .iter()
        .flat_map(|it| &it.signals)
        .map(|(signal, item)| {
            let mut record = signal.to_json(Mode::Enforce);
            match (signal.class, item) {
                (SignalClass::DescriptorDrift, Some(item)) => {
                    record["changes"] = json!(item.changes)
                }
                (SignalClass::PromptInjection, Some(item)) => {
                    record["findings"] = json!(item.findings)
                }
                _ => {}
            }
            record
        });
    let report =
        json!({"servers": Value::from_iter(servers), "signals": Value::from_iter(signals)});
    output::json(&report)
}
