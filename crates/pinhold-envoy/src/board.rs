//! What the proxy's workers know together. Each worker has its own copy of the filter, and a
//! tool that one saw drift must be refused by all.
//!
//! Names that a server or client chooses share a fixed number of slots, so neither can make
//! the proxy's memory grow.

use std::rc::Rc;

use pinhold_core::{Digest, Mode, Pin, Signal};

/// A repeated signal is logged once in this many seconds.
const QUIET_SECONDS: u64 = 60;

/// What the filter needs of the proxy.
pub trait Host {
    /// A value that all workers share, and its revision.
    fn get(&self, key: &str) -> Option<(String, u32)>;
    /// Stores a value, unless `revision` is given and no longer current. Says whether it did.
    fn set(&self, key: &str, value: &str, revision: Option<u32>) -> bool;
    /// Seconds since 1970.
    fn now(&self) -> u64;
    fn log(&self, line: &str);
}

pub(crate) struct Board {
    pub host: Rc<dyn Host>,
    /// Keeps this configuration's keys apart from those of other filters in the same VM.
    scope: String,
}

impl Board {
    pub(crate) fn new(host: Rc<dyn Host>, configuration: &[u8]) -> Self {
        Self {
            host,
            scope: format!("pinhold/{}", Digest::of(configuration)),
        }
    }

    pub(crate) fn read(&self, key: &str) -> Option<String> {
        Some(self.host.get(&self.scoped(key))?.0)
    }

    pub(crate) fn write(&self, key: &str, value: &str) {
        self.host.set(&self.scoped(key), value, None);
    }

    /// Lets one worker act once `key`'s time has come, and moves that time on by `seconds`.
    pub(crate) fn take_turn(&self, key: &str, seconds: u64) -> bool {
        let (key, now) = (self.scoped(key), self.host.now());
        let (due, revision) = self.host.get(&key).unzip();
        let is_due = due
            .and_then(|due| due.parse::<u64>().ok())
            .is_none_or(|due| due <= now);
        is_due && self.host.set(&key, &(now + seconds).to_string(), revision)
    }

    pub(crate) fn quarantine(&self, server: &str, pin: &Pin) {
        self.host.set(&quarantine_key(server, pin), "drifted", None);
    }

    pub(crate) fn is_quarantined(&self, server: &str, pin: &Pin) -> bool {
        self.host.get(&quarantine_key(server, pin)).is_some()
    }

    /// Records whether an unpinned tool passed when it was last listed.
    pub(crate) fn set_added(&self, name: &str, passed: bool) {
        if passed != self.is_added(name) {
            let (slot, digest) = slot("added", name);
            self.write(&slot, if passed { &digest } else { "" });
        }
    }

    pub(crate) fn is_added(&self, name: &str) -> bool {
        let (slot, digest) = slot("added", name);
        self.read(&slot) == Some(digest)
    }

    pub(crate) fn report(&self, signal: &Signal, mode: Mode) {
        let (line, now) = (signal.line(mode), self.host.now());
        let (slot, digest) = slot("said", &line);
        let said = self.read(&slot);
        let said_at = said.and_then(|said| said.strip_prefix(&digest)?.parse::<u64>().ok());
        if said_at.is_none_or(|at| now.abs_diff(at) >= QUIET_SECONDS) {
            self.write(&slot, &format!("{digest}{now}"));
            self.host.log(&line);
        }
    }

    fn scoped(&self, key: &str) -> String {
        format!("{}/{key}", self.scope)
    }
}

/// It outlasts a change of settings, and ends when a person approves that item again.
fn quarantine_key(server: &str, pin: &Pin) -> String {
    format!(
        "pinhold/quarantine/{server}/{}/{}",
        pin.first().hash,
        pin.approved
    )
}

/// One of 65,536 keys for `text`, and the digest that tells it from others in that slot.
fn slot(family: &str, text: &str) -> (String, String) {
    let digest = Digest::of(text.as_bytes()).to_string();
    (format!("{family}/{}", &digest[digest.len() - 4..]), digest)
}
