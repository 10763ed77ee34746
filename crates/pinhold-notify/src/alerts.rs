//! Signals and other alerts: a record, and a message where one is called for.

use std::collections::HashSet;

use pinhold_config::Config;
use pinhold_core::{Decision, Severity, SignalClass};
use pinhold_store::{Entry, EntryKind, Error, Message, Outgoing, Signal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::channels::Channel;
use crate::letter::{self, name};
use crate::notifier::{Notifier, print_line};

/// An upgrade can change hundreds of tools at once; one message lists this many.
const LISTED: usize = 10;
const ATTACHED: usize = 100;

/// An alert as the outbox keeps it and the webhook gets it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Alert {
    pub title: String,
    pub text: String,
    pub server: Option<String>,
    pub signals: Vec<Value>,
}

impl Notifier {
    /// Replaces the signals that stand against `server` from one point of view, as
    /// [`Store::report_signals`](pinhold_store::Store::report_signals) does, and returns the new.
    ///
    /// Of all processes, one records a new signal and alerts: every channel if it is critical or
    /// pins have gone stale, and the desktop if anything else is withheld.
    pub async fn report(
        &self,
        server: &str,
        view: &str,
        signals: Vec<Signal>,
    ) -> Result<Vec<Signal>, Error> {
        let (config, settings) = (self.config(), self.settings(server));
        let alerts = move |new: &[Signal]| {
            let messages = Channel::all_in(&settings).filter_map(|channel| {
                let told: Vec<_> = (new.iter())
                    .filter(|signal| {
                        signal.severity == Severity::Critical
                            || signal.class == SignalClass::PinStale
                            || (channel == Channel::Desktop
                                && signal.decision >= Decision::Stripped)
                    })
                    .collect();
                Some(outgoing(channel, &about_signals(&config, &told)?))
            });
            messages.collect()
        };
        let store = &self.0.store;
        store.report_signals(server, view, signals, alerts).await
    }

    /// Prints, records and sends an alert about pinhold itself, such as a weaker setting taken.
    pub async fn alert(&self, title: &str, text: &str) -> Result<(), Error> {
        let plain = |text: &str| pinhold_core::visible(&pinhold_secrets::mask(text)).to_string();
        let alert = Alert {
            title: plain(title),
            text: plain(text),
            server: None,
            signals: Vec::new(),
        };
        print_line(&format!("pinhold: {}: {}", alert.title, alert.text));
        let detail = json!({"title": alert.title, "text": alert.text});
        let store = &self.0.store;
        (store.log()).record(&Entry::new(EntryKind::Control, "alert").with_detail(&detail));
        let settings = self.config().approvals.clone();
        let messages = Channel::all_in(&settings).map(|channel| outgoing(channel, &alert));
        store.enqueue(messages.collect()).await
    }
}

fn outgoing(channel: Channel, alert: &Alert) -> Outgoing {
    Outgoing {
        channel: channel.name().to_owned(),
        server: alert.server.clone().unwrap_or_default(),
        message: Message::Alert(json!(alert)),
    }
}

fn about_signals(config: &Config, signals: &[&Signal]) -> Option<Alert> {
    let first = signals.first()?;
    let server = name(&first.server);
    let target = |signal: &Signal| match &signal.item {
        Some((_, item)) if !item.is_empty() => format!("{}:{item}", signal.server),
        _ => signal.server.clone(),
    };
    let subjects: HashSet<_> = signals.iter().map(|signal| &signal.item).collect();
    let what = match subjects.len() {
        1 => name(&target(first)),
        count => format!("{count} definitions of {server}"),
    };
    let title = match signals.iter().map(|signal| signal.decision).max()? {
        Decision::Blocked => format!("pinhold blocked {server}"),
        Decision::Stripped => format!("pinhold withheld {what}"),
        Decision::Allowed | Decision::Annotated => format!("pinhold flagged {what}"),
    };

    let mut text = String::new();
    for signal in signals.iter().take(LISTED) {
        let more = signal.event["field"].as_str().unwrap_or(&signal.note);
        let more = match more {
            "" => String::new(),
            more => format!(" ({})", name(more)),
        };
        let (subject, class) = (name(&target(signal)), signal.class);
        text += &format!("{subject}: {class}{more}, {}\n", signal.decision);
    }
    if signals.len() > LISTED {
        text += &format!("and {} more\n", signals.len() - LISTED);
    }
    let next = match (subjects.len(), &first.item) {
        (1, Some((pinhold_core::Kind::Tool, _))) => {
            letter::command(config, &["explain", &target(first)])
        }
        _ => letter::command(config, &["status"]),
    };
    let events = signals.iter().take(ATTACHED).map(|signal| {
        let masked = pinhold_secrets::mask_json(&signal.event.to_string());
        serde_json::from_str(&masked).unwrap_or_default()
    });
    Some(Alert {
        title,
        text: format!("{text}To see why: {next}"),
        server: Some(first.server.clone()),
        signals: events.collect(),
    })
}
