//! The thread that takes batches from the queue and adds them to this process's chain.
//!
//! It keeps its chain's head in memory, so whatever is done to the database between two writes
//! shows as a broken link. Records that it cannot write stay queued and are tried again.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::append::{Extent, Head, append};
use super::checkpoint::Checkpoint;
use super::entry::{Entry, EntryKind};
use super::queue::{Parcel, Shared};
use super::retention;
use crate::error::Result;
use crate::keys::Keys;
use crate::sql::{Access, Db, Driver, transaction};
use crate::store::Options;
use crate::time;
use crate::tx::{Tx, new_id};

/// How long records gather when nobody waits for them: the most that a crash loses.
const GATHER: Duration = Duration::from_millis(200);
const UPKEEP: Duration = Duration::from_secs(10);

pub(super) struct Writer {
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
        shared: Arc<Shared>,
        driver: Arc<dyn Driver>,
        keys: Arc<Keys>,
        options: Options,
    ) -> Self {
        let role = format!("{}, process {}", options.role, std::process::id());
        Self {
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

    pub fn run(mut self) {
        loop {
            let (mut parcels, lost, closed) = self.take();
            let (records, events) = size(&parcels);
            // A call whose caller has left is not sent, so it must not be recorded as sent.
            parcels.retain(|parcel| !parcel.waiter.as_ref().is_some_and(|left| left.is_closed()));
            let result = match parcels.is_empty() {
                true => Ok(()),
                false => self
                    .write(&parcels, lost)
                    .map_err(|error| error.to_string()),
            };

            let mut queue = self.shared.queue.lock();
            if !parcels.is_empty() {
                queue.failure = result.clone().err();
                if result.is_ok() {
                    queue.last_write = time::now();
                    queue.lost -= lost;
                }
            }
            let (waited, mut kept): (Vec<_>, Vec<_>) =
                (parcels.into_iter()).partition(|parcel| parcel.waiter.is_some());
            if result.is_ok() {
                kept.clear();
            }
            queue.records -= records - size(&kept).0;
            queue.events -= events - size(&kept).1;
            queue.parcels.splice(..0, kept);
            drop(queue);
            for waiter in waited.into_iter().filter_map(|parcel| parcel.waiter) {
                let _ = waiter.send(result.clone());
            }

            if closed
                || self
                    .checkpoint_due()
                    .is_some_and(|due| due <= Instant::now())
            {
                self.print_checkpoints();
            }
            if closed {
                return;
            }
            if result.is_ok() && Instant::now() >= self.next_upkeep {
                self.upkeep();
            }
        }
    }

    /// Waits for work, and for a little more unless someone is waiting for it.
    fn take(&self) -> (Vec<Parcel>, u64, bool) {
        let wake = &self.shared.wake;
        let mut queue = self.shared.queue.lock();
        while queue.parcels.is_empty() && !queue.closed {
            match self.checkpoint_due() {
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

    fn write(&mut self, parcels: &[Parcel], lost: u64) -> Result<()> {
        let access = match parcels.iter().any(|parcel| parcel.durable) {
            true => Access::Durable,
            false => Access::Write,
        };
        let mut head = self.head.clone();
        self.transact(access, |tx| {
            let mut extent = Extent::for_writing(tx)?;
            for parcel in parcels.iter().filter(|parcel| parcel.batch.len() > 0) {
                append(tx, &mut extent, &mut head, &parcel.batch)?;
            }
            extent.save(tx)?;
            if lost > 0 {
                let detail = json!({"records": lost, "writer": head.writer});
                tx.log(&Entry::new(EntryKind::Notice, "records_lost").with_detail(&detail))?;
            }
            Ok(())
        })?;
        self.head = head;
        Ok(())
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
                && let Ok(checkpoint) = Checkpoint::sign(&self.keys, &self.options.id, head)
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
        let mut db = self.db.take().map_or_else(|| self.driver.connect(), Ok)?;
        let result = transaction(&mut *db, access, |db| work(&mut Tx::new(db, &self.keys)));
        if result.is_ok() || db.is_usable() {
            self.db = Some(db);
        }
        result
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
