//! The thread that takes batches from the queue and adds them to this process's chain.
//!
//! It keeps its chain's head in memory, so whatever is done to the database between two writes
//! shows as a broken link. Records that it cannot write go to the spool, if the database is a
//! shared one, or else stay queued; either way they are tried again.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::append::{Extent, Head, append};
use super::checkpoint::Checkpoint;
use super::entry::{Entry, EntryKind};
use super::queue::{Need, Parcel, Shared};
use super::retention;
use super::spool::{self, Spool};
use crate::error::Result;
use crate::keys::Keys;
use crate::options::Options;
use crate::snapshot::Current;
use crate::sql::{Access, Db, Driver, connected, transaction};
use crate::time;
use crate::tx::{Tx, new_id};

/// How long records gather when nobody waits for them: the most that a crash loses.
const GATHER: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_millis(500);
const UPKEEP: Duration = Duration::from_secs(10);

pub(super) struct Writer {
    log: String,
    current: Arc<Current>,
    spool: Option<Spool>,
    failing_since: Option<Instant>,
    /// Where the chain stood before a commit that got no answer.
    doubt: Option<Head>,
    shared: Arc<Shared>,
    driver: Arc<dyn Driver>,
    keys: Arc<Keys>,
    options: Options,
    db: Option<Box<dyn Db>>,
    head: Head,
    next_upkeep: Instant,
    last_checkpoint: Instant,
    /// The newest batch that a printed checkpoint covers.
    checkpointed: i64,
}

impl Writer {
    pub fn new(
        log: &str,
        shared: Arc<Shared>,
        driver: Arc<dyn Driver>,
        keys: Arc<Keys>,
        current: Arc<Current>,
        options: Options,
    ) -> Self {
        let role = format!("{}, process {}", options.role, std::process::id());
        Self {
            log: log.to_owned(),
            current,
            spool: (options.shared.is_some()).then(|| Spool::new(options.file("spool.db"))),
            failing_since: None,
            doubt: None,
            shared,
            driver,
            keys,
            options,
            db: None,
            head: Head::start(new_id(), role),
            next_upkeep: Instant::now(),
            last_checkpoint: Instant::now(),
            checkpointed: 0,
        }
    }

    pub fn has_spool(&self) -> bool {
        self.spool.as_ref().is_some_and(|spool| spool.in_use)
    }

    pub fn run(mut self) {
        loop {
            let (parcels, lost, closed) = self.take();
            // Even with nothing to write, so that recovery shows without a call to prove it.
            if !parcels.is_empty() || lost > 0 || self.failing_since.is_some() {
                self.settle(parcels, lost);
            }
            if self.failing_since.is_none() {
                self.deliver_spool();
            }
            let now = Instant::now();
            if closed || self.checkpoint_due().is_some_and(|due| due <= now) {
                self.print_checkpoints();
            }
            if closed {
                return;
            }
            if self.failing_since.is_none() && now >= self.next_upkeep {
                self.upkeep();
            }
        }
    }

    /// Waits for work, and for a little more unless someone is waiting for it.
    fn take(&self) -> (Vec<Parcel>, u64, bool) {
        let retry =
            (self.failing_since.is_some() || self.has_spool()).then(|| Instant::now() + RETRY);
        let (wake, due) = (&self.shared.wake, retry.or(self.checkpoint_due()));
        let mut queue = self.shared.queue.lock();
        while queue.parcels.is_empty() && !queue.closed && (queue.lost == 0 || retry.is_some()) {
            match due {
                Some(due) if wake.wait_until(&mut queue, due).timed_out() => break,
                Some(_) => {}
                None => wake.wait(&mut queue),
            }
        }
        let until = Instant::now() + GATHER;
        while !queue.urgent && !queue.closed && !wake.wait_until(&mut queue, until).timed_out() {}
        queue.urgent = false;
        (std::mem::take(&mut queue.parcels), queue.lost, queue.closed)
    }

    /// Writes the parcels, or spools or keeps them, and answers those who wait.
    fn settle(&mut self, mut parcels: Vec<Parcel>, lost: u64) {
        let (records, events) = size(&parcels);
        // A call whose caller has left is not sent, so it must not be recorded as sent.
        parcels.retain(|parcel| !parcel.waiter.as_ref().is_some_and(|left| left.is_closed()));
        let failure = self
            .write(&parcels, lost)
            .err()
            .map(|error| error.to_string());
        let (done, failed) = match failure {
            None => {
                self.failing_since = None;
                (parcels, Vec::new())
            }
            Some(_) => self.spool(parcels),
        };
        let (refused, kept): (Vec<_>, Vec<_>) =
            (failed.into_iter()).partition(|parcel| parcel.waiter.is_some());

        let mut queue = self.shared.queue.lock();
        if failure.is_none() {
            queue.last_write = time::now();
            queue.lost -= lost;
        }
        queue.failure.clone_from(&failure);
        queue.records -= records - size(&kept).0;
        queue.events -= events - size(&kept).1;
        queue.parcels.splice(..0, kept);
        drop(queue);
        for (parcels, answer) in [(done, Ok(())), (refused, Err(failure.unwrap_or_default()))] {
            for waiter in parcels.into_iter().filter_map(|parcel| parcel.waiter) {
                let _ = waiter.send(answer.clone());
            }
        }
    }

    fn write(&mut self, parcels: &[Parcel], lost: u64) -> Result<()> {
        let access = match parcels.iter().any(|parcel| parcel.need == Need::Disk) {
            true => Access::Durable,
            false => Access::Write,
        };
        self.extend_chain(access, |tx, head| {
            let mut extent = Extent::for_writing(tx)?;
            for parcel in parcels.iter().filter(|parcel| parcel.batch.len() > 0) {
                append(tx, &mut extent, head, &parcel.batch)?;
            }
            extent.save(tx)?;
            if lost > 0 {
                let detail = json!({"records": lost, "writer": head.writer});
                tx.log(&Entry::new(EntryKind::Notice, "records_lost").with_detail(&detail))?;
            }
            Ok(())
        })
    }

    /// After a failed write: the parcels that the spool took, and the rest.
    fn spool(&mut self, parcels: Vec<Parcel>) -> (Vec<Parcel>, Vec<Parcel>) {
        let failing = self
            .failing_since
            .get_or_insert_with(Instant::now)
            .elapsed();
        let (Some(spool), Some(shared)) = (&mut self.spool, &self.options.shared) else {
            return (Vec::new(), parcels);
        };
        let in_grace = failing.max(self.current.last_poll().0) < shared.grace;
        let (mut taken, mut rest): (Vec<_>, Vec<_>) = parcels.into_iter().partition(|parcel| {
            parcel.need == Need::SpoolOrDatabase && (in_grace || parcel.waiter.is_none())
        });
        let batches: Vec<_> = taken.iter().map(|parcel| &parcel.batch).collect();
        if !batches.is_empty()
            && spool
                .keep(&self.keys, &batches, self.doubt.as_ref())
                .is_err()
        {
            rest.append(&mut taken);
        }
        (taken, rest)
    }

    /// Delivers until the spool is empty, someone waits for a write, or something fails.
    fn deliver_spool(&mut self) {
        let Some(mut spool) = self.spool.take_if(|spool| spool.in_use) else {
            return;
        };
        while let Ok(rows) = spool.oldest()
            && !rows.is_empty()
            && (self.extend_chain(Access::Write, |tx, head| spool::deliver(tx, head, &rows)))
                .is_ok()
            && spool.forget(&rows).is_ok()
            && self.shared.queue.lock().parcels.is_empty()
        {}
        self.spool = Some(spool);
    }

    fn extend_chain(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut Tx, &mut Head) -> Result<()>,
    ) -> Result<()> {
        let (mut head, mut committing) = (self.head.clone(), false);
        self.doubt = None;
        let result = self.transact(access, |tx| {
            work(tx, &mut head).inspect(|()| committing = true)
        });
        if result.is_ok() {
            self.head = head;
        } else if committing && self.options.shared.is_some() {
            // The commit may have happened, so nobody knows where this chain ends.
            let fresh = Head::start(new_id(), head.role);
            self.doubt = Some(std::mem::replace(&mut self.head, fresh));
        }
        result
    }

    fn upkeep(&mut self) {
        self.next_upkeep = Instant::now() + UPKEEP;
        if let Some(retention) = self.options.retention
            && let Ok(true) = self.transact(Access::Write, |tx| retention::prune(tx, &retention))
        {
            self.next_upkeep = Instant::now();
        }
    }

    fn checkpoint_due(&self) -> Option<Instant> {
        let interval = self.options.checkpoint_interval?;
        (self.head.batch > self.checkpointed).then(|| self.last_checkpoint.checked_add(interval))?
    }

    fn print_checkpoints(&mut self) {
        if self.checkpoint_due().is_none() {
            return;
        }
        // A checkpoint for a batch that a power cut could still undo would later accuse the log.
        let shared = self.transact(Access::Durable, |tx| {
            Extent::for_writing(tx)?.save(tx)?;
            Head::shared(tx)
        });
        self.last_checkpoint = Instant::now();
        let Ok(shared) = shared else { return };
        for head in [&shared, &self.head] {
            if head.batch > self.checkpointed
                && let Ok(checkpoint) = Checkpoint::sign(&self.keys, &self.log, head)
            {
                let _ = std::io::stderr().write_all(format!("{checkpoint}\n").as_bytes());
            }
        }
        self.checkpointed = self.head.batch.max(shared.batch);
    }

    fn transact<T>(
        &mut self,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T>,
    ) -> Result<T> {
        self.current.check_reachable()?;
        let db = connected(&mut self.db, &*self.driver)?;
        transaction(db, access, |db| work(&mut Tx::new(db, &self.keys)))
    }
}

/// The number of records, and of distinct events.
fn size(parcels: &[Parcel]) -> (usize, usize) {
    parcels.iter().fold((0, 0), |(records, events), parcel| {
        (
            records + parcel.batch.len(),
            events + parcel.batch.events.len(),
        )
    })
}
