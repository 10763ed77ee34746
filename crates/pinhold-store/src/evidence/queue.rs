//! The gateway's side of the log: records wait here, briefly, for the writer thread.
//!
//! A call is admitted only while evidence is being written. When calls are few, each waits for its
//! own record. When they are many, they go ahead of their batch, but only if the last write
//! succeeded less than a second ago. The queue is bounded, and a full one refuses calls.
//!
//! While a shared database is away, read-only calls wait for the spool instead, for a while.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use pinhold_core::Class;
use tokio::sync::oneshot;

use super::batch::{self, ArgumentsHash, Batch};
use super::entry::Entry;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::keys::Keys;
use crate::options::Options;
use crate::snapshot::Current;
use crate::sql::Driver;
use crate::store::{Store, blocking};
use crate::time;

/// Up to this many calls a second are written one by one.
const FEW: u32 = 16;
/// How recent the last good write must be for a call to go ahead of its record, in milliseconds.
const RECENT: i64 = 1000;
const MAX_RECORDS: usize = 1 << 19;
const MAX_EVENTS: usize = 1 << 15;
/// A call that has waited this long for its record is refused.
const PATIENCE: Duration = Duration::from_secs(30);

/// Where a gateway records what it does. See [`Store::log`].
pub struct Log {
    shared: Arc<Shared>,
    keys: Arc<Keys>,
    current: Arc<Current>,
    /// Whether the database is one that replicas share.
    remote: bool,
    thread: Mutex<Thread>,
}

/// The thread starts with the first record, so a command that makes none has none.
enum Thread {
    Unstarted(Box<Writer>),
    Running(JoinHandle<()>),
    Ended,
}

#[derive(Default)]
pub(super) struct Shared {
    pub queue: Mutex<Queue>,
    pub wake: Condvar,
}

#[derive(Default)]
pub(super) struct Queue {
    pub parcels: Vec<Parcel>,
    /// Counted until they are written, so what the writer has in hand is included.
    pub records: usize,
    pub events: usize,
    /// Records that found the queue full.
    pub lost: u64,
    pub last_write: i64,
    pub failure: Option<String>,
    /// Someone waits, so the writer must not gather more.
    pub urgent: bool,
    pub closed: bool,
    started: bool,
    second: i64,
    calls: [u32; 2],
}

pub(super) struct Parcel {
    pub batch: Batch,
    /// A parcel with a waiter holds its one record, which is dropped if the write fails.
    pub waiter: Option<oneshot::Sender<std::result::Result<(), String>>>,
    pub need: Need,
}

/// Where a record must be before it counts as written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    SpoolOrDatabase,
    Database,
    Disk,
}

type Receipt = oneshot::Receiver<std::result::Result<(), String>>;

impl Store {
    pub fn log(&self) -> &Log {
        &self.0.log
    }
}

impl Log {
    pub(crate) fn new(
        id: &str,
        driver: Arc<dyn Driver>,
        keys: Arc<Keys>,
        current: Arc<Current>,
        options: Options,
    ) -> Self {
        let shared = Arc::<Shared>::default();
        let remote = options.shared.is_some();
        let writer = Writer::new(
            id,
            shared.clone(),
            driver,
            keys.clone(),
            current.clone(),
            options,
        );
        let left_over = writer.has_spool();
        let log = Self {
            shared,
            keys,
            current,
            remote,
            thread: Mutex::new(Thread::Unstarted(Box::new(writer))),
        };
        if left_over {
            log.start(&mut log.shared.queue.lock());
        }
        log
    }

    /// Records a call that is about to be sent. On an error the call must be refused, and nothing
    /// was recorded. Under load this is ready at once and allocates nothing.
    pub async fn admit(&self, entry: &Entry<'_>) -> Result<()> {
        self.admit_as(entry, false).await
    }

    /// Like [`admit`](Self::admit), but the record and all before it are then on disk.
    pub async fn admit_durably(&self, entry: &Entry<'_>) -> Result<()> {
        self.admit_as(entry, true).await
    }

    /// Records something that has happened anyway, such as a refusal. It never waits. While the
    /// log cannot be written the record is kept in memory, or counted as lost if that is full.
    pub fn record(&self, entry: &Entry) {
        let arguments = batch::hash_arguments(&self.keys, entry);
        let mut queue = self.shared.queue.lock();
        if queue.is_full() || queue.closed {
            queue.lost += 1;
        } else {
            self.gather(queue, entry, &arguments, time::now());
        }
    }

    /// Why calls are being refused for want of evidence, if they are.
    pub fn failure(&self) -> Option<String> {
        if self.current.is_stale() {
            return Some(STALE.into());
        }
        self.shared.queue.lock().failure.clone()
    }

    /// Waits until everything recorded so far is written.
    pub async fn flush(&self) -> Result<()> {
        let receipt = {
            let queue = self.shared.queue.lock();
            if queue.records == 0 {
                return Ok(());
            }
            self.send_now(queue, Batch::new(0), Need::Database)?
        };
        settled(receipt).await
    }

    pub(crate) async fn close(&self) -> Result<()> {
        let thread = self.stop();
        blocking(move || Ok(thread.map(JoinHandle::join))).await?;
        let queue = self.shared.queue.lock();
        match &queue.failure {
            Some(cause) if queue.records > 0 => {
                let lost = queue.records;
                Err(Error::Unrecorded(format!(
                    "{cause}; {lost} records are lost"
                )))
            }
            _ => Ok(()),
        }
    }

    async fn admit_as(&self, entry: &Entry<'_>, durable: bool) -> Result<()> {
        match self.enter(entry, durable)? {
            None => Ok(()),
            // Boxed, to keep the timer out of every caller's future.
            Some(receipt) => Box::pin(settled(receipt)).await,
        }
    }

    fn enter(&self, entry: &Entry, durable: bool) -> Result<Option<Receipt>> {
        let need = match durable {
            true => Need::Disk,
            false if self.remote && entry.class == Some(Class::ReadOnly) => Need::SpoolOrDatabase,
            false => Need::Database,
        };
        let stale = self.current.is_stale();
        if stale && need != Need::SpoolOrDatabase {
            return Err(Error::Unrecorded(STALE.into()));
        }
        let arguments = batch::hash_arguments(&self.keys, entry);
        let now = time::now();
        let mut queue = self.shared.queue.lock();
        if queue.is_full() {
            let cause = queue.failure.as_deref().unwrap_or("the disk is too slow");
            return Err(Error::Unrecorded(cause.to_owned()));
        }
        // Replicas share one lock, so they batch whenever they can.
        let many = self.remote || queue.count_call(now) > FEW;
        let writing = queue.failure.is_none() && (now - queue.last_write).abs() < RECENT;
        if many && writing && !durable && !stale && !queue.closed {
            self.gather(queue, entry, &arguments, now);
            return Ok(None);
        }
        let mut batch = Batch::new(now);
        batch.push(entry, &arguments, now);
        self.send_now(queue, batch, need).map(Some)
    }

    fn gather(
        &self,
        mut queue: MutexGuard<Queue>,
        entry: &Entry,
        arguments: &ArgumentsHash,
        now: i64,
    ) {
        queue.records += 1;
        if let Some(last) = queue.parcels.last_mut()
            && last.waiter.is_none()
            && last.batch.has_room(now)
        {
            let new_event = last.batch.push(entry, arguments, now);
            queue.events += usize::from(new_event);
            return;
        }
        let mut batch = Batch::new(now);
        batch.push(entry, arguments, now);
        queue.events += 1;
        let parcel = Parcel {
            batch,
            waiter: None,
            need: Need::SpoolOrDatabase,
        };
        self.post(queue, parcel);
    }

    fn send_now(&self, mut queue: MutexGuard<Queue>, batch: Batch, need: Need) -> Result<Receipt> {
        if queue.closed {
            return Err(Error::Closing);
        }
        let (sender, receipt) = oneshot::channel();
        queue.records += batch.len();
        queue.events += batch.events.len();
        queue.urgent = true;
        let parcel = Parcel {
            batch,
            waiter: Some(sender),
            need,
        };
        self.post(queue, parcel);
        Ok(receipt)
    }

    fn post(&self, mut queue: MutexGuard<Queue>, parcel: Parcel) {
        queue.parcels.push(parcel);
        self.start(&mut queue);
        drop(queue);
        self.shared.wake.notify_one();
    }

    fn start(&self, queue: &mut Queue) {
        if !std::mem::replace(&mut queue.started, true) {
            let mut thread = self.thread.lock();
            if let Thread::Unstarted(writer) = std::mem::replace(&mut *thread, Thread::Ended) {
                let builder = std::thread::Builder::new().name("evidence".into());
                match builder.spawn(|| writer.run()) {
                    Ok(handle) => *thread = Thread::Running(handle),
                    Err(error) => {
                        (queue.failure, queue.closed) = (Some(error.to_string()), true);
                        queue.parcels.clear();
                    }
                }
            }
        }
    }

    fn stop(&self) -> Option<JoinHandle<()>> {
        self.shared.queue.lock().closed = true;
        self.shared.wake.notify_one();
        match std::mem::replace(&mut *self.thread.lock(), Thread::Ended) {
            Thread::Running(handle) => Some(handle),
            _ => None,
        }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        if let Some(thread) = self.stop() {
            let _ = thread.join();
        }
    }
}

const STALE: &str = "the state cannot be read";

impl Queue {
    fn is_full(&self) -> bool {
        self.records >= MAX_RECORDS || self.events >= MAX_EVENTS
    }

    /// Counts a call, and returns the calls in this second or the last, whichever are more.
    fn count_call(&mut self, now: i64) -> u32 {
        let second = now / 1000;
        match second - self.second {
            0 => {}
            1 => self.calls = [0, self.calls[0]],
            _ => self.calls = [0, 0],
        }
        self.second = second;
        self.calls[0] = self.calls[0].saturating_add(1);
        self.calls[0].max(self.calls[1])
    }
}

async fn settled(receipt: Receipt) -> Result<()> {
    match tokio::time::timeout(PATIENCE, receipt).await {
        Ok(Ok(written)) => written.map_err(Error::Unrecorded),
        Ok(Err(_)) => Err(Error::Closing),
        Err(_) => Err(Error::Unrecorded("the disk does not answer".into())),
    }
}
