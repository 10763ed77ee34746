//! Removing old evidence, from the start of the log only.
//!
//! Each batch is checked as it goes, so retention cannot be used to clear away tampering.

use std::time::Duration;

use serde_json::json;

use super::append::{Extent, SHARED};
use super::batch::{SELECT, Stored};
use super::entry::{Entry, EntryKind};
use crate::error::Result;
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time;
use crate::tx::Tx;

/// One round removes about this much, so that it keeps other writers waiting only briefly.
const ROUND_BATCHES: i64 = 4096;
const ROUND_RECORDS: i64 = 1 << 19;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    /// A cap lets a flood of calls push older evidence out.
    pub max_records: Option<u64>,
}

impl Store {
    /// Applies `retention` now. Gateways do it by themselves as they write.
    pub async fn prune(&self, retention: Retention) -> Result<()> {
        while self.write(move |tx| prune(tx, &retention)).await? {}
        Ok(())
    }
}

/// Removes some of what is due. Returns whether more is.
pub(super) fn prune(tx: &mut Tx, retention: &Retention) -> Result<bool> {
    let mut extent = Extent::for_writing(tx)?;
    let age = time::millis(retention.age);
    let cap = (retention.max_records).map_or(i64::MAX, |cap| cap.try_into().unwrap_or(i64::MAX));
    let (start, now) = (extent, tx.now);
    // A round starts only a hundredth past a limit, or each write would bring a removal.
    let (mut oldest, mut most) = (
        (now - age).saturating_sub(age / 100),
        cap.saturating_add(cap / 100),
    );
    let (mut damaged, mut more) = (0, true);
    while extent.first - start.first < ROUND_BATCHES
        && start.records - extent.records < ROUND_RECORDS
    {
        let sql = format!("{SELECT} WHERE id >= ?1 AND id < ?2 ORDER BY id LIMIT 1");
        let row = tx.row(&sql, params![extent.first, extent.next])?;
        let batch = row.as_ref().and_then(|row| Stored::read(row).ok());
        let Some(batch) = batch.filter(|batch| batch.last_at() < oldest || extent.records > most)
        else {
            more = false;
            break;
        };
        (oldest, most) = (now - age, cap);
        damaged += batch.id - extent.first + i64::from(batch.hash != batch.expected_hash(tx.keys));
        (extent.first, extent.records) = (batch.id + 1, (extent.records - batch.len()).max(0));
    }
    if extent.first == start.first {
        return Ok(false);
    }

    for sql in [
        "DELETE FROM evidence WHERE id < ?1",
        "DELETE FROM evidence_postings
         WHERE shape IN (SELECT id FROM evidence_shapes) AND batch < ?1",
        "DELETE FROM evidence_minutes WHERE last_batch < ?1",
    ] {
        tx.run(sql, params![extent.first])?;
    }
    let sql = "DELETE FROM evidence_chains WHERE batch < ?1 AND writer <> ?2";
    tx.run(sql, params![extent.first, SHARED])?;
    let sql = "DELETE FROM evidence_shapes WHERE NOT EXISTS
               (SELECT 1 FROM evidence_postings WHERE shape = evidence_shapes.id)";
    tx.run(sql, &[])?;
    extent.save(tx)?;

    let detail = json!({"records": start.records - extent.records, "before_batch": extent.first});
    tx.log(&Entry::new(EntryKind::Notice, "log_pruned").with_detail(&detail))?;
    if damaged > 0 {
        tx.log_damage(&format!(
            "retention met {damaged} edited or missing batches"
        ))?;
    }
    Ok(more)
}
