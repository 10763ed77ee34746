//! The form of a batch.
//!
//! Calls repeat, so a batch lists each distinct event once, as a line of JSON. A record is then 22
//! bytes: the number of its event (2), the milliseconds since the batch's time (4), both
//! big-endian, and the keyed hash of its arguments (16, all zero if it has none).

use std::collections::HashMap;

use super::entry::{Entry, Event, Record};
use super::search::Cursor;
use crate::error::{Error, Result};
use crate::keys::Keys;
use crate::sql::Row;
use crate::time;

const FORMAT: &[u8] = b"pinhold-evidence-1";
const SLOT: usize = 22;
const MAX_RECORDS: usize = 8192;
/// Few enough that a search can read a whole batch for one record.
const MAX_EVENTS: usize = 1024;

pub(super) type ArgumentsHash = [u8; 16];

pub(super) fn hash_arguments(keys: &Keys, entry: &Entry) -> ArgumentsHash {
    let mac = entry
        .arguments
        .map(|bytes| *blake3::keyed_hash(&keys.arguments, bytes).as_bytes());
    let start = mac.as_ref().and_then(|mac| mac.first_chunk());
    start.copied().unwrap_or_default()
}

/// A batch that is being filled.
pub(super) struct Batch {
    pub at: i64,
    pub events: Vec<Event>,
    pub entries: Vec<u8>,
    numbers: HashMap<Vec<u8>, u16>,
    key: Vec<u8>,
}

pub(super) struct Slot {
    pub event: usize,
    pub at: i64,
    pub arguments: ArgumentsHash,
}

impl Batch {
    pub fn new(at: i64) -> Self {
        Self {
            at,
            events: Vec::new(),
            entries: Vec::new(),
            numbers: HashMap::new(),
            key: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len() / SLOT
    }

    pub fn has_room(&self, now: i64) -> bool {
        self.len() < MAX_RECORDS
            && self.events.len() < MAX_EVENTS
            && u32::try_from(now - self.at).is_ok()
    }

    /// Adds a record, for which there must be room. Returns whether its event is a new one.
    pub fn push(&mut self, entry: &Entry, arguments: &ArgumentsHash, now: i64) -> bool {
        let before = self.events.len();
        let number = self.number_of(entry);
        self.entries.extend_from_slice(&number.to_be_bytes());
        (self.entries).extend_from_slice(&((now - self.at) as u32).to_be_bytes());
        self.entries.extend_from_slice(arguments);
        self.events.len() > before
    }

    fn number_of(&mut self, entry: &Entry) -> u16 {
        let next = self.events.len() as u16;
        if entry.detail.is_none() {
            let class = entry.class.map_or(0, |class| class as u8 + 1);
            self.key.clear();
            (self.key).extend_from_slice(&[entry.kind as u8, class, u8::from(entry.would_stop)]);
            for name in entry.names() {
                self.key.extend_from_slice(name.as_bytes());
                // No UTF-8 text holds this byte.
                self.key.push(0xff);
            }
            if let Some(hash) = &entry.pin_hash {
                self.key.extend_from_slice(hash.as_bytes());
            }
            if let Some(&number) = self.numbers.get(&self.key) {
                return number;
            }
            self.numbers.insert(self.key.clone(), next);
        }
        self.events.push(entry.to_event());
        next
    }
}

pub(super) fn slots(at: i64, entries: &[u8]) -> impl Iterator<Item = Slot> {
    let slots = entries.as_chunks::<SLOT>().0.iter();
    slots.map(move |&[e0, e1, t0, t1, t2, t3, arguments @ ..]| Slot {
        event: usize::from(u16::from_be_bytes([e0, e1])),
        at: at.saturating_add(i64::from(u32::from_be_bytes([t0, t1, t2, t3]))),
        arguments,
    })
}

/// A batch as its row holds it.
pub(super) struct Stored<'a> {
    pub id: i64,
    pub writer: &'a str,
    pub first_seq: i64,
    pub at: i64,
    pub previous: [u8; 32],
    pub hash: [u8; 32],
    pub events: &'a str,
    pub entries: &'a [u8],
}

/// The start of a query whose rows [`Stored::read`] takes.
pub(super) const SELECT: &str =
    "SELECT id, writer, first_seq, at, previous, hash, events, entries FROM evidence";

impl<'a> Stored<'a> {
    pub fn read(row: &'a Row) -> Result<Self> {
        Ok(Self {
            id: row.int(0)?,
            writer: row.text(1)?,
            first_seq: row.int(2)?,
            at: row.int(3)?,
            previous: row.array(4)?,
            hash: row.array(5)?,
            events: row.text(6)?,
            entries: row.bytes(7)?,
        })
    }

    pub fn len(&self) -> i64 {
        (self.entries.len() / SLOT) as i64
    }

    pub fn last_seq(&self) -> i64 {
        self.first_seq.saturating_add(self.len() - 1)
    }

    pub fn last_at(&self) -> i64 {
        self.slots().map(|slot| slot.at).max().unwrap_or(self.at)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        slots(self.at, self.entries)
    }

    /// What `hash` must be.
    pub fn expected_hash(&self, keys: &Keys) -> [u8; 32] {
        keys.chain.of_parts(&[
            FORMAT,
            &self.id.to_be_bytes(),
            self.writer.as_bytes(),
            &self.first_seq.to_be_bytes(),
            &self.at.to_be_bytes(),
            &self.previous,
            self.events.as_bytes(),
            self.entries,
        ])
    }

    pub fn parse_events(&self) -> Result<Vec<Event>> {
        let lines = self.events.lines().map(serde_json::from_str);
        lines
            .collect::<std::result::Result<_, _>>()
            .map_err(|_| self.damaged())
    }

    pub fn damaged(&self) -> Error {
        let id = self.id;
        Error::Damaged(format!(
            "evidence batch {id}; `pinhold log verify` says more"
        ))
    }

    pub fn record(&self, index: usize, slot: &Slot, event: &Event) -> Record {
        let hashed = slot.arguments != ArgumentsHash::default();
        Record {
            time: time::stamp(slot.at),
            event: event.clone(),
            arguments_hash: hashed.then(|| format!("keyed:{}", hex::encode(slot.arguments))),
            writer: self.writer.to_owned(),
            seq: self.first_seq.saturating_add(index as i64),
            id: Cursor::new(self.id, index),
        }
    }
}
