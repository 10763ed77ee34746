//! The signals that stand against each server, so that each is reported once per change, however
//! many processes see it and however often they restart.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use pinhold_core::{Decision, Digest, Kind, Mode, Severity, SignalClass};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::evidence::{Entry, EntryKind};
use crate::outbox::{self, Outgoing};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time::{self, DAY};
use crate::tx::json;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub class: SignalClass,
    pub severity: Severity,
    pub decision: Decision,
    /// Whether `enforce` would have stripped or blocked what this mode let through.
    pub would_stop: bool,
    pub server: String,
    /// What it is about, unless that is the whole server.
    pub item: Option<(Kind, String)>,
    pub pin_hash: Option<Digest>,
    pub runtime_hash: Option<Digest>,
    /// Anything else whose change makes it a new signal, such as why the pins were refused.
    pub note: String,
    /// The object that is printed after `mcp-poisoning-evt`.
    pub event: serde_json::Value,
    /// The definition that the server showed, as JSON text. Nobody has reviewed it.
    pub live: Option<String>,
    /// When it was first seen.
    pub since: Timestamp,
}

impl Signal {
    /// A comparison's signal as `mode` treats it, seen just now.
    pub fn of(signal: &pinhold_core::Signal, mode: Mode, live: Option<String>) -> Self {
        let decision = signal.decision(mode);
        Self {
            class: signal.class,
            severity: signal.severity,
            decision,
            would_stop: signal.enforced >= Decision::Stripped && decision < Decision::Stripped,
            server: signal.server.clone(),
            item: signal.kind.zip(signal.name.clone()),
            pin_hash: signal.pin_hash,
            runtime_hash: signal.runtime_hash,
            note: signal.detail.clone().unwrap_or_default(),
            event: signal.to_json(mode),
            live,
            since: time::stamp(time::now()),
        }
    }

    fn fingerprint(&self) -> Result<String> {
        let what = (self.class, self.decision, &self.item, &self.note);
        let text = json(&(what, self.pin_hash, self.runtime_hash))?;
        Ok(Digest::of(text.as_bytes()).to_string())
    }

    fn entry(&self) -> Entry<'_> {
        Entry {
            server: &self.server,
            tool: self.item.as_ref().map_or("", |(_, name)| name),
            pin_hash: self.pin_hash,
            reason: self.class.as_str(),
            would_stop: self.would_stop,
            detail: Some(&self.event),
            ..Entry::new(EntryKind::Signal, self.decision.as_str())
        }
    }
}

impl Store {
    /// Replaces the signals that stand against `server` from one point of view, and returns
    /// those that are new. Each new one gets a record in the log, and what `alerts` makes of them
    /// goes into the outbox, all in one transaction.
    ///
    /// `view` keeps apart reports that may honestly differ, such as those of the pin loader and of
    /// connections with different capabilities. A view that is silent for a day is forgotten.
    pub async fn report_signals(
        &self,
        server: &str,
        view: &str,
        signals: Vec<Signal>,
        alerts: impl FnOnce(&[Signal]) -> Vec<Outgoing> + Send + 'static,
    ) -> Result<Vec<Signal>> {
        let (server, view) = (server.to_owned(), view.to_owned());
        self.write(move |tx| {
            let sql = "SELECT fingerprint, scope FROM signals WHERE server = ?1";
            let (mut known, mut gone) = (HashSet::new(), HashSet::new());
            for row in tx.db.query(sql, params![server])? {
                if row.text(1)? == view {
                    gone.insert(row.text(0)?.to_owned());
                }
                known.insert(row.text(0)?.to_owned());
            }
            let mut new = Vec::new();
            for signal in signals {
                let fingerprint = signal.fingerprint()?;
                if !gone.remove(&fingerprint) {
                    let sql =
                        "INSERT INTO signals VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO NOTHING";
                    tx.run(
                        sql,
                        params![server, view, fingerprint, tx.now, json(&signal)?],
                    )?;
                }
                if known.insert(fingerprint) {
                    new.push(signal);
                }
            }
            for fingerprint in &gone {
                let sql =
                    "DELETE FROM signals WHERE server = ?1 AND scope = ?2 AND fingerprint = ?3";
                tx.activity |= tx.run(sql, params![server, view, fingerprint])?;
            }
            let sql = "UPDATE signals SET seen = ?3 WHERE server = ?1 AND scope = ?2 AND seen < ?4";
            tx.run(sql, params![server, view, tx.now, tx.now - DAY / 24])?;
            let sql = "DELETE FROM signals WHERE server = ?1 AND seen < ?2";
            tx.activity |= tx.run(sql, params![server, tx.now - DAY])?;

            if !new.is_empty() {
                tx.log_all(new.iter().map(Signal::entry))?;
                outbox::enqueue(tx, &alerts(&new))?;
            }
            Ok(new)
        })
        .await
    }

    /// The signals that stand, newest first.
    pub async fn signals(&self) -> Result<Vec<Signal>> {
        self.search(|tx| {
            let mut distinct = HashMap::<_, Signal>::new();
            for row in tx.db.query("SELECT body, fingerprint FROM signals", &[])? {
                let signal: Signal = row.json(0)?;
                let key = (signal.server.clone(), row.text(1)?.to_owned());
                let since = signal.since;
                let first = distinct.entry(key).or_insert(signal);
                first.since = first.since.min(since);
            }
            let mut signals: Vec<_> = distinct.into_values().collect();
            signals.sort_by(|a, b| {
                (b.since, &a.server, &a.item, a.class).cmp(&(a.since, &b.server, &b.item, b.class))
            });
            Ok(signals)
        })
        .await
    }
}
