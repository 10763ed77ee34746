//! What a call must know of the state, kept in memory.
//!
//! A change made by this process is in the snapshot when its method returns. A change made by
//! another arrives with the next poll, which reads one row.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use jiff::Timestamp;
use parking_lot::Mutex;
use pinhold_core::Kind;
use serde::Serialize;
use tokio::sync::watch;

use crate::approvals::{self, Allowance, Ask, Grant};
use crate::blocks::{self, Block};
use crate::error::{Error, Result};
use crate::keys::Keys;
use crate::marks::{self, MarkHash, ZoneMark};
use crate::quarantine::{self, Quarantine};
use crate::sql::{Access, Db, transaction};
use crate::store::Store;
use crate::time;
use crate::tx::Tx;

const POLL: Duration = Duration::from_millis(200);
/// After this many failed polls in a row, the snapshot is too old to let a call through.
const FAILED_POLLS: u32 = 5;
/// A shared database's poll also carries the news of credential marks, for which results wait.
pub(crate) const SHARED_POLL: Duration = Duration::from_millis(100);

/// Numbers that move when any process changes the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Revision {
    /// Moves when the [`Snapshot`] changes.
    pub rules: i64,
    /// Moves with that, and with approvals, signals, server checks, the outbox and records.
    pub activity: i64,
    /// Moves when evidence is written.
    pub evidence: i64,
}

/// Quarantines, blocks, grants and zone marks, as of a moment ago.
#[derive(Debug, Default)]
pub struct Snapshot {
    quarantines: HashMap<String, HashMap<String, Vec<Quarantine>>>,
    blocks: Vec<Block>,
    grants: Vec<Grant>,
    allowed: HashSet<String>,
    zone_marks: Vec<ZoneMark>,
}

impl Snapshot {
    fn load(tx: &mut Tx) -> Result<Self> {
        let mut snapshot = Self::permissions(tx)?;
        snapshot.zone_marks = marks::zone_marks(tx)?;
        for held in quarantine::all(tx)? {
            let server = snapshot.quarantines.entry(held.server.clone()).or_default();
            server.entry(held.name.clone()).or_default().push(held);
        }
        Ok(snapshot)
    }

    /// Only the blocks, grants and allowed credentials.
    pub(crate) fn permissions(tx: &mut Tx) -> Result<Self> {
        let allowances = approvals::allowances(tx)?;
        Ok(Self {
            blocks: blocks::all(tx)?,
            grants: approvals::grants(tx)?,
            allowed: allowances
                .into_iter()
                .map(|allowed| allowed.key())
                .collect(),
            ..Self::default()
        })
    }

    /// The item's quarantine, without its live definition.
    pub fn quarantine(&self, server: &str, kind: Kind, name: &str) -> Option<&Quarantine> {
        let named = self.quarantines.get(server)?.get(name)?;
        named.iter().find(|held| held.kind == kind)
    }

    /// A server's quarantines, without their live definitions.
    pub fn quarantines(&self, server: &str) -> impl Iterator<Item = &Quarantine> {
        let names = self.quarantines.get(server).into_iter();
        names.flat_map(HashMap::values).flatten()
    }

    /// The block that stops this agent from using this server, or this tool of it.
    pub fn block(&self, agent: &str, server: &str, tool: Option<&str>) -> Option<&Block> {
        (self.blocks.iter()).find(|block| block.target.stops(agent, server, tool))
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Whether a person has allowed this credential to go to this server for good.
    pub fn credential_allowed(&self, credential: &MarkHash, server: &str) -> bool {
        self.allows(&hex::encode(credential), server)
    }

    fn allows(&self, credential: &str, server: &str) -> bool {
        self.allowed
            .contains(&Allowance::key_of(credential, server))
    }

    /// The private servers that the agent has read from. For a call to a public server use
    /// [`Store::zone_marks`], which cannot miss a mark that another process has just made.
    pub fn zone_marks<'a>(&'a self, agent: &'a str) -> impl Iterator<Item = &'a ZoneMark> {
        (self.zone_marks.iter())
            .filter(move |mark| mark.agent == agent && mark.expires > Timestamp::now())
    }

    /// Whether standing decisions answer every reason for holding the call.
    pub(crate) fn covers(&self, ask: &Ask) -> bool {
        let now = Timestamp::now();
        ask.reasons.iter().all(|reason| {
            (reason.credential_id()).is_some_and(|credential| self.allows(credential, &ask.server))
                || (self.grants.iter()).any(|grant| grant.covers(ask, reason, now))
        })
    }

    /// The id of a grant that answers any of the call's reasons.
    pub(crate) fn grant_for(&self, ask: &Ask) -> Option<String> {
        let now = Timestamp::now();
        let answers = |grant: &&Grant| ask.reasons.iter().any(|it| grant.covers(ask, it, now));
        self.grants.iter().find(answers).map(|it| it.id.clone())
    }
}

#[derive(Default)]
pub(crate) struct Current {
    snapshot: ArcSwap<Snapshot>,
    revision: watch::Sender<Revision>,
    /// Held from reading to publishing, so an older state never replaces a newer one.
    refreshing: Mutex<()>,
    /// When the next request expires, or 0.
    next_expiry: AtomicI64,
    failed_polls: AtomicU32,
    shared: bool,
    /// When the last good poll began, and the newest credential mark that it saw if `shared`.
    polled: Mutex<Option<(Instant, u64)>>,
}

impl Current {
    pub fn new(shared: bool) -> Self {
        Self {
            shared,
            ..Self::default()
        }
    }

    pub fn refresh(&self, db: &mut dyn Db, keys: &Keys) -> Result<()> {
        let _turn = self.refreshing.lock();
        let known = *self.revision.borrow();
        let (began, mut marks) = (Instant::now(), 0);
        let revision = transaction(db, Access::Read, |db| {
            let mut tx = Tx::new(db, keys);
            let sql = "SELECT rules, activity, (SELECT MAX(id) FROM evidence) FROM revision";
            let row = (tx.row(sql, &[])?).ok_or_else(|| Error::Damaged("no revision".into()))?;
            let revision = Revision {
                rules: row.int(0)?,
                activity: row.int(1)?,
                evidence: row.int(2)?,
            };
            if self.shared {
                marks = tx.int("SELECT MAX(id) FROM marks", &[])?.cast_unsigned();
            }
            if revision.rules != known.rules {
                self.snapshot.store(Arc::new(Snapshot::load(&mut tx)?));
            }
            if revision.activity != known.activity {
                let next = tx.int("SELECT MIN(expires) FROM approvals WHERE open = 1", &[])?;
                self.next_expiry.store(next, Ordering::Relaxed);
            }
            Ok(revision)
        })?;
        *self.polled.lock() = Some((began, marks));
        self.failed_polls.store(0, Ordering::Relaxed);
        if revision != known {
            self.revision.send_replace(revision);
        }
        Ok(())
    }

    pub fn is_stale(&self) -> bool {
        self.failed_polls.load(Ordering::Relaxed) >= if self.shared { 1 } else { FAILED_POLLS }
    }

    /// Fails at once while a shared database is away, so that only the poll waits for it.
    pub fn check_reachable(&self) -> Result<()> {
        match self.shared && self.is_stale() {
            true => Err(Error::Away),
            false => Ok(()),
        }
    }

    /// The age of the last good poll, and the newest credential mark that it saw.
    pub fn last_poll(&self) -> (Duration, u64) {
        let polled = *self.polled.lock();
        polled.map_or((Duration::MAX, 0), |(began, marks)| {
            (began.elapsed(), marks)
        })
    }
}

impl Store {
    /// The state as of at most 200 ms ago. It costs no lock and no read of the database.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.0.current.snapshot.load_full()
    }

    /// Wakes its holder after each change by any process, once the snapshot has that change.
    pub fn watch(&self) -> watch::Receiver<Revision> {
        self.0.current.revision.subscribe()
    }

    /// Whether the state is in a database that replicas share.
    pub fn is_shared(&self) -> bool {
        self.0.current.shared
    }

    pub fn revision(&self) -> Revision {
        *self.0.current.revision.borrow()
    }

    /// Polls until the last clone of the store is gone.
    pub(crate) fn keep_fresh(&self) {
        let pause = if self.0.current.shared {
            SHARED_POLL
        } else {
            POLL
        };
        let weak = Arc::downgrade(&self.0);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(pause).await;
                let Some(store) = weak.upgrade().map(Store) else {
                    return;
                };
                let current = &store.0.current;
                if store.refresh().await.is_err() {
                    current.failed_polls.fetch_add(1, Ordering::Relaxed);
                } else if (1..=time::now()).contains(&current.next_expiry.load(Ordering::Relaxed)) {
                    // Apart from the poll, which must not wait for a writer. Readers already take
                    // an overdue request as expired, so a failure only delays the evidence.
                    current
                        .next_expiry
                        .store(time::now() + 5_000, Ordering::Relaxed);
                    tokio::spawn(async move { store.write(approvals::expire).await });
                }
            }
        });
    }
}
