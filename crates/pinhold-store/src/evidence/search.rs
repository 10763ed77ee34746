//! Reading the log: pages of records, counts over time, and totals.
//!
//! Records come in the order in which they were written, which differs from the order of their
//! times by at most the 200 ms for which a gateway gathers them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::append::Extent;
use super::batch::{SELECT, Stored};
use super::entry::{EntryKind, Event, Record};
use super::filter::{Condition, Filter};
use crate::error::{Error, Result};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time::{self, MINUTE};
use crate::tx::Tx;

/// A record's place in the log. Its text form is a number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cursor(i64);

#[derive(Clone, Debug, Default, Serialize)]
pub struct Page {
    pub records: Vec<Record>,
    /// Where to go on from, unless the log has no more.
    pub next: Option<Cursor>,
}

/// What happened in one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Activity {
    pub start: Timestamp,
    pub calls: i64,
    pub refusals: i64,
    pub drifts: i64,
    pub held: i64,
}

/// How many records agree in all these fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tally {
    pub kind: EntryKind,
    pub decision: String,
    pub server: String,
    pub tool: String,
    pub reason: String,
    pub records: i64,
    pub last: Timestamp,
}

impl Cursor {
    /// Before every record.
    pub const START: Self = Self(0);
    const STEP: i64 = 10_000;

    pub(super) fn new(batch: i64, index: usize) -> Self {
        Self(
            batch
                .saturating_mul(Self::STEP)
                .saturating_add(index as i64),
        )
    }

    fn batch(self) -> i64 {
        self.0 / Self::STEP
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl Store {
    /// Up to `limit` records before the cursor, or from the end of the log, newest first.
    pub async fn records_before(
        &self,
        filter: &Filter,
        before: Option<Cursor>,
        limit: usize,
    ) -> Result<Page> {
        let (filter, from) = (filter.clone(), before.unwrap_or(Cursor(i64::MAX)));
        self.search(move |tx| page(tx, &filter, from, false, limit))
            .await
    }

    /// Up to `limit` records after the cursor, oldest first. To follow the log, ask again from
    /// the last record's `id` whenever [`Revision::evidence`](crate::Revision) moves.
    pub async fn records_after(
        &self,
        filter: &Filter,
        after: Cursor,
        limit: usize,
    ) -> Result<Page> {
        let filter = filter.clone();
        self.search(move |tx| page(tx, &filter, after, true, limit))
            .await
    }

    /// How many records the whole log holds.
    pub async fn record_count(&self) -> Result<i64> {
        self.read(|tx| Ok(Extent::read(tx)?.map_or(0, |extent| extent.records)))
            .await
    }

    /// Counts from `since` until now, in stretches of `step` (whole minutes) that are aligned to
    /// 1970. Quiet stretches are included. Only the last 10,000 are given.
    pub async fn activity(&self, since: Timestamp, step: Duration) -> Result<Vec<Activity>> {
        let step = (time::millis(step) / MINUTE).max(1);
        self.search(move |tx| {
            let last = tx.now / MINUTE / step;
            let first = (since.as_millisecond() / MINUTE / step).max(last - 9_999);
            let sql = "SELECT CAST(SUM(calls) AS BIGINT), CAST(SUM(refusals) AS BIGINT),
                              CAST(SUM(drifts) AS BIGINT), CAST(SUM(held) AS BIGINT)
                       FROM evidence_minutes WHERE minute >= ?1 AND minute < ?2";
            let mut stretches = Vec::new();
            for start in (first..=last).map(|stretch| stretch * step) {
                for row in tx.db.query(sql, params![start, start + step])? {
                    stretches.push(Activity {
                        start: time::stamp(start * MINUTE),
                        calls: row.int(0)?,
                        refusals: row.int(1)?,
                        drifts: row.int(2)?,
                        held: row.int(3)?,
                    });
                }
            }
            Ok(stretches)
        })
        .await
    }

    /// Totals of the matching records, the largest first. Times are taken to the minute.
    pub async fn tally(&self, filter: &Filter) -> Result<Vec<Tally>> {
        let filter = filter.clone();
        self.search(move |tx| {
            let (low, high) = filter.batches(tx)?;
            let condition = filter.condition().unwrap_or_else(Condition::always);
            let sql = format!(
                "SELECT kind, decision, server, tool, reason, CAST(SUM(records) AS BIGINT), MAX(at)
                 FROM evidence_shapes CROSS JOIN evidence_postings
                 WHERE shape = id AND batch >= ?1 AND batch <= ?2 AND {}
                 GROUP BY 1, 2, 3, 4, 5 ORDER BY 6 DESC, 3, 4, 5 LIMIT ?3",
                condition.sql
            );
            let rows = (tx.db).query(&sql, &condition.params([low, high, i64::MAX]))?;
            let tallies = rows.iter().map(|row| {
                Ok(Tally {
                    kind: (row.text(0)?.parse()).map_err(|_| Error::Damaged("a kind".into()))?,
                    decision: row.text(1)?.to_owned(),
                    server: row.text(2)?.to_owned(),
                    tool: row.text(3)?.to_owned(),
                    reason: row.text(4)?.to_owned(),
                    records: row.int(5)?,
                    last: time::stamp(row.int(6)?),
                })
            });
            tallies.collect()
        })
        .await
    }
}

fn page(tx: &mut Tx, filter: &Filter, from: Cursor, forward: bool, limit: usize) -> Result<Page> {
    let (mut low, mut high) = filter.batches(tx)?;
    match forward {
        true => low = low.max(from.batch()),
        false => high = high.min(from.batch()),
    }
    let (condition, needles) = (filter.condition(), filter.needles());
    let fetch = format!("{SELECT} WHERE id = ?1");
    let mut records = Vec::new();
    loop {
        let wanted = limit.clamp(16, 4096) as i64 + 2;
        let batches = candidates(tx, condition.as_ref(), [low, high, wanted], forward)?;
        let Some(&last) = batches.last() else {
            let next = None;
            return Ok(Page { records, next });
        };
        for id in batches {
            let Some(row) = tx.row(&fetch, params![id])? else {
                continue;
            };
            let batch = Stored::read(&row)?;
            let events = matching_events(&batch, filter, &needles)?;
            let times = filter.times();
            let mut slots: Vec<_> = batch.slots().enumerate().collect();
            if !forward {
                slots.reverse();
            }
            for (index, slot) in slots {
                let place = Cursor::new(id, index);
                let beyond = if forward { place > from } else { place < from };
                let event = events.get(slot.event).ok_or_else(|| batch.damaged())?;
                if let Some(event) = event
                    && beyond
                    && times.contains(&slot.at)
                {
                    if records.len() >= limit {
                        let next = records.last().map(|record: &Record| record.id);
                        return Ok(Page { records, next });
                    }
                    records.push(batch.record(index, &slot, event));
                }
            }
        }
        match forward {
            true => low = last + 1,
            false => high = last - 1,
        }
    }
}

/// The next batches that hold a matching shape. `bounds` are the lowest, the highest and how many.
fn candidates(
    tx: &mut Tx,
    condition: Option<&Condition>,
    bounds: [i64; 3],
    forward: bool,
) -> Result<Vec<i64>> {
    let order = if forward { "ASC" } else { "DESC" };
    let rows = match condition {
        None => tx.db.query(
            &format!(
                "SELECT id FROM evidence WHERE id >= ?1 AND id <= ?2 ORDER BY id {order} LIMIT ?3"
            ),
            &Condition::always().params(bounds),
        )?,
        Some(condition) => tx.db.query(
            &format!(
                "SELECT batch FROM evidence_postings
                 WHERE shape IN (SELECT id FROM evidence_shapes WHERE {})
                 AND batch >= ?1 AND batch <= ?2 ORDER BY batch {order} LIMIT ?3",
                condition.sql
            ),
            &condition.params(bounds),
        )?,
    };
    let mut batches = rows
        .iter()
        .map(|row| row.int(0))
        .collect::<Result<Vec<_>>>()?;
    batches.dedup();
    Ok(batches)
}

fn matching_events(
    batch: &Stored,
    filter: &Filter,
    needles: &[String],
) -> Result<Vec<Option<Event>>> {
    let events = batch.events.lines().map(|line| {
        if !needles.iter().all(|needle| line.contains(needle)) {
            return Ok(None);
        }
        let event = serde_json::from_str(line).map_err(|_| batch.damaged())?;
        Ok(filter.matches(&event).then_some(event))
    });
    events.collect()
}
