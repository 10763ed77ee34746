//! Adding a batch to a chain, together with the index rows that searches and charts read.

use std::collections::BTreeMap;

use pinhold_core::SignalClass;
use serde_json::json;

use super::batch::{self, Batch, Stored};
use super::entry::{Entry, EntryKind, Event};
use crate::error::Result;
use crate::sql::{Param, ToParam, params};
use crate::time::MINUTE;
use crate::tx::{Tx, json};

/// The chain of changes to the state, to which every process adds.
pub(super) const SHARED: &str = "state";
/// The decision of a record which says that a writer found the log tampered with.
pub(super) const DAMAGED: &str = "log_damaged";

/// The end of one chain.
#[derive(Clone)]
pub(super) struct Head {
    pub writer: String,
    pub role: String,
    pub seq: i64,
    pub hash: [u8; 32],
    pub batch: i64,
}

/// Which batches must exist: `first..next`.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub first: i64,
    pub next: i64,
    pub records: i64,
}

impl Head {
    pub fn start(writer: String, role: String) -> Self {
        Self {
            writer,
            role,
            seq: 0,
            hash: [0; 32],
            batch: 0,
        }
    }

    pub fn shared(tx: &mut Tx) -> Result<Self> {
        let mut head = Self::start(SHARED.into(), "changes to the state".into());
        let sql = "SELECT seq, hash, batch FROM evidence_chains WHERE writer = ?1";
        if let Some(row) = tx.row(sql, params![SHARED])? {
            (head.seq, head.hash, head.batch) = (row.int(0)?, row.array(1)?, row.int(2)?);
        }
        Ok(head)
    }
}

impl Extent {
    /// `None` if it is missing, or was not written by a holder of the key.
    pub fn read(tx: &mut Tx) -> Result<Option<Self>> {
        let sql = "SELECT first_batch, next_batch, records, seal FROM evidence_extent";
        let rows = tx.db.query(sql, &[])?;
        let [row] = &rows[..] else { return Ok(None) };
        let read = || {
            let extent = Self {
                first: row.int(0).ok()?,
                next: row.int(1).ok()?,
                records: row.int(2).ok()?,
            };
            (row.bytes(3).ok()? == extent.seal(tx)).then_some(extent)
        };
        Ok(read())
    }

    /// The extent to build on. Sealing a damaged one anew would hide the damage, so that is first
    /// recorded in the log itself.
    pub fn for_writing(tx: &mut Tx) -> Result<Self> {
        if let Some(extent) = Self::read(tx)? {
            return Ok(extent);
        }
        let extent = Self {
            first: tx.int("SELECT MIN(id) FROM evidence", &[])?.max(1),
            next: tx.int("SELECT MAX(id) FROM evidence", &[])?.max(0) + 1,
            records: tx.int("SELECT SUM(LENGTH(entries) / 22) FROM evidence", &[])?,
        };
        extent.save(tx)?;
        tx.log_damage("the seal on the log's extent was missing or wrong")?;
        Ok(Self::read(tx)?.unwrap_or(extent))
    }

    pub fn save(&self, tx: &mut Tx) -> Result<()> {
        let seal = self.seal(tx);
        tx.run("DELETE FROM evidence_extent", &[])?;
        let sql = "INSERT INTO evidence_extent VALUES (?1, ?2, ?3, ?4)";
        tx.run(sql, params![self.first, self.next, self.records, seal])
            .map(drop)
    }

    fn seal(&self, tx: &Tx) -> [u8; 32] {
        let numbers = [self.first, self.next, self.records].map(i64::to_be_bytes);
        (tx.keys.chain).of_parts(&[b"pinhold-extent-1", numbers.as_flattened()])
    }
}

/// Starts an empty log.
pub(crate) fn seed(tx: &mut Tx) -> Result<()> {
    let empty = Extent {
        first: 1,
        next: 1,
        records: 0,
    };
    empty.save(tx)
}

impl Tx<'_> {
    /// Records a change that this transaction makes.
    pub fn log(&mut self, entry: &Entry) -> Result<()> {
        self.log_all([*entry])
    }

    pub fn log_all<'e>(&mut self, entries: impl IntoIterator<Item = Entry<'e>>) -> Result<()> {
        self.activity = true;
        let mut extent = Extent::for_writing(self)?;
        let mut head = Head::shared(self)?;
        let mut entries = entries.into_iter().peekable();
        while entries.peek().is_some() {
            let mut batch = Batch::new(self.now);
            while let Some(entry) = entries.next_if(|_| batch.has_room(self.now)) {
                batch.push(&entry, &batch::hash_arguments(self.keys, &entry), self.now);
            }
            append(self, &mut extent, &mut head, &batch)?;
        }
        extent.save(self)
    }

    pub(super) fn log_damage(&mut self, what: &str) -> Result<()> {
        self.log(&Entry::new(EntryKind::Notice, DAMAGED).with_detail(&json!({ "what": what })))
    }
}

/// Adds `batch` to the chain that ends at `head`. The caller saves `extent`.
pub(super) fn append(
    tx: &mut Tx,
    extent: &mut Extent,
    head: &mut Head,
    batch: &Batch,
) -> Result<()> {
    let lines: Result<Vec<_>> = batch.events.iter().map(json).collect();
    let events = lines?.join("\n");
    let (id, first_seq) = (extent.next, head.seq + 1);
    let stored = Stored {
        id,
        writer: &head.writer,
        first_seq,
        at: batch.at,
        previous: head.hash,
        hash: [0; 32],
        events: &events,
        entries: &batch.entries,
    };
    let (hash, count) = (stored.expected_hash(tx.keys), stored.len());
    tx.db.defer(
        "INSERT INTO evidence VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
        params![
            id,
            head.writer,
            first_seq,
            batch.at,
            head.hash,
            hash,
            events,
            batch.entries
        ],
    )?;
    (head.seq, head.hash, head.batch) = (head.seq + count, hash, id);
    (extent.next, extent.records) = (id + 1, extent.records + count);
    tx.db.defer(
        "INSERT INTO evidence_chains VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (writer)
         DO UPDATE SET seq = ?3, hash = ?4, batch = ?5, at = ?6",
        params![head.writer, head.role, head.seq, hash, id, tx.now],
    )?;
    index(tx, id, batch)
}

fn index(tx: &mut Tx, id: i64, batch: &Batch) -> Result<()> {
    let columns: Vec<_> = batch.events.iter().map(chart_column).collect();
    let mut uses = vec![(0_i64, 0_i64); batch.events.len()];
    let mut minutes = BTreeMap::<i64, [i64; 4]>::new();
    for slot in batch::slots(batch.at, &batch.entries) {
        let (count, last) = &mut uses[slot.event];
        (*count, *last) = (*count + 1, slot.at);
        let counts = minutes.entry(slot.at / MINUTE).or_default();
        if let Some(column) = columns[slot.event] {
            counts[column] += 1;
        }
    }
    for (event, (count, last)) in batch.events.iter().zip(uses) {
        let shape = event.shape();
        tx.db.defer(
            "INSERT INTO evidence_shapes VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT DO NOTHING",
            &shape_row(shape, event, &event.words()),
        )?;
        tx.db.defer(
            "INSERT INTO evidence_postings VALUES (?1, ?2, ?3, ?4) ON CONFLICT (shape, batch)
             DO UPDATE SET records = evidence_postings.records + ?3, at = ?4",
            params![shape, id, count, last],
        )?;
    }
    for (minute, [calls, refusals, drifts, held]) in minutes {
        tx.db.defer(
            "INSERT INTO evidence_minutes AS m VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (minute) DO UPDATE SET last_batch = ?2, calls = m.calls + ?3,
                refusals = m.refusals + ?4, drifts = m.drifts + ?5, held = m.held + ?6",
            params![minute, id, calls, refusals, drifts, held],
        )?;
    }
    Ok(())
}

/// The columns of `evidence_shapes`.
pub(super) fn shape_row<'a>(shape: i64, event: &'a Event, words: &'a str) -> [Param<'a>; 10] {
    [
        Param::Int(shape),
        Param::Text(event.kind.as_str()),
        Param::Text(&event.decision),
        Param::Text(&event.agent),
        Param::Text(&event.server),
        Param::Text(&event.tool),
        Param::Text(&event.reason),
        Param::Text(&event.request),
        Param::Int(event.would_stop.into()),
        Param::Text(words),
    ]
}

/// Which of calls, refusals, drifts and held calls an event counts as.
fn chart_column(event: &Event) -> Option<usize> {
    match event.kind {
        EntryKind::Call => Some(0),
        EntryKind::Refusal => Some(1),
        EntryKind::Signal if event.reason == SignalClass::DescriptorDrift.as_str() => Some(2),
        EntryKind::Approval if event.decision == "held" => Some(3),
        _ => None,
    }
}
