//! Counts of authentications, signatures and votes, for `/metrics` and the console.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::metrics::add;

const QUORUM_SECONDS: [f64; 10] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0, 30.0];

type ByWord = Family<[(&'static str, &'static str); 1], Counter>;

pub struct IdentityMetrics {
    authentications: ByWord,
    accepted: Counter,
    votes: ByWord,
    cleared: Counter,
    signed: Counter,
    audited: Counter,
    quorum: Histogram,
    // Neither a family nor a histogram can be read back.
    rejected: AtomicU64,
    quorums: AtomicU64,
    quorum_micros: AtomicU64,
}

/// Totals since the process started.
#[derive(Clone, Copy, Debug, Default)]
pub struct IdentityFigures {
    pub accepted: u64,
    pub rejected: u64,
    pub cleared: u64,
    pub signed: u64,
    pub audited: u64,
    pub mean_time_to_quorum: Option<Duration>,
}

impl IdentityMetrics {
    pub(crate) fn new(all: &mut Registry) -> Self {
        let help = "Requests by how their authentication ended";
        let authentications = add(all, "authentications", help, ByWord::default());
        // A rate needs a series that was there, at zero, before its first event.
        let votes = ByWord::default();
        votes.get_or_create_owned(&[("outcome", "approved")]);
        let mut counter = |name, help| add(all, name, help, Counter::default());
        Self {
            accepted: authentications.get_or_create_owned(&[("outcome", "accepted")]),
            authentications,
            cleared: counter("cleared_calls", "Tool calls that passed every check"),
            signed: counter("signed_calls", "Cleared calls with their agent's signature"),
            audited: counter("audited_calls", "Cleared calls with a quorum of votes"),
            votes: add(all, "votes", "Auditors' answers", votes),
            quorum: add(
                all,
                "quorum_seconds",
                "Time from asking the auditors to having enough approvals",
                Histogram::new(QUORUM_SECONDS),
            ),
            rejected: 0.into(),
            quorums: 0.into(),
            quorum_micros: 0.into(),
        }
    }

    pub fn caller_accepted(&self) {
        self.accepted.inc();
    }

    pub fn caller_rejected(&self, why: &'static str) {
        self.rejected.fetch_add(1, Relaxed);
        (self.authentications.get_or_create(&[("outcome", why)])).inc();
    }

    /// Counts a call that goes to its server.
    pub fn cleared(&self, signed: bool, audited: bool) {
        for (counter, counts) in [
            (&self.cleared, true),
            (&self.signed, signed),
            (&self.audited, audited),
        ] {
            if counts {
                counter.inc();
            }
        }
    }

    pub fn vote(&self, outcome: &'static str) {
        self.votes.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn quorum_reached(&self, took: Duration) {
        self.quorum.observe(took.as_secs_f64());
        self.quorums.fetch_add(1, Relaxed);
        (self.quorum_micros).fetch_add(took.as_micros() as u64, Relaxed);
    }

    pub fn figures(&self) -> IdentityFigures {
        let mean = (self.quorum_micros.load(Relaxed)).checked_div(self.quorums.load(Relaxed));
        IdentityFigures {
            accepted: self.accepted.get(),
            rejected: self.rejected.load(Relaxed),
            cleared: self.cleared.get(),
            signed: self.signed.get(),
            audited: self.audited.get(),
            mean_time_to_quorum: mean.map(Duration::from_micros),
        }
    }
}
