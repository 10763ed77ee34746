//! Checking the whole log: every hash, every link, every number, the index, and kept checkpoints.

use std::collections::HashMap;

use aws_lc_rs::signature::KeyPair;
use serde::Serialize;

use super::append::{DAMAGED, Extent, shape_row};
use super::batch::{SELECT, Stored};
use super::checkpoint::Checkpoint;
use super::entry::{EntryKind, Event};
use crate::error::Result;
use crate::sql::{Row, ToParam, params};
use crate::store::Store;
use crate::time::{self, MINUTE};
use crate::tx::Tx;

const MAX_PROBLEMS: usize = 100;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verification {
    pub records: i64,
    pub chains: usize,
    /// Kept checkpoints that the log agrees with.
    pub checkpoints_matched: usize,
    /// Those whose records retention has removed.
    pub checkpoints_expired: usize,
    /// Those of another configuration's log.
    pub checkpoints_foreign: usize,
    /// The first hundred. The log is intact if there are none.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    /// `edited`, `removed`, `reordered`, `index`, `checkpoint` or `reported`.
    pub kind: &'static str,
    /// It may quote the database, which anyone may have edited.
    pub message: String,
}

impl Store {
    /// Checks the log, and that it still holds what the `kept` checkpoints vouch for.
    pub async fn verify(&self, kept: Vec<Checkpoint>) -> Result<Verification> {
        let log = self.0.id.clone();
        self.search(move |tx| {
            let mut walk = Walk::default();
            let first = walk.batches(tx)?;
            walk.checkpoints(tx, &log, first, &kept)?;
            walk.report.chains = walk.heads.len();
            Ok(walk.report)
        })
        .await
    }
}

#[derive(Default)]
struct Walk {
    report: Verification,
    /// Each chain's last record and hash so far. The hash is unknown after a bad batch.
    heads: HashMap<String, (i64, Option<[u8; 32]>)>,
    indexed_shapes: HashMap<i64, bool>,
}

impl Walk {
    fn problem(&mut self, kind: &'static str, message: String) {
        if self.report.problems.len() < MAX_PROBLEMS {
            self.report.problems.push(Problem { kind, message });
        }
    }

    /// Returns the first batch that retention has left.
    fn batches(&mut self, tx: &mut Tx) -> Result<i64> {
        let extent = Extent::read(tx)?;
        if extent.is_none() {
            let message = "the seal on the log's extent is missing or wrong, so records may have \
                           been cut from either end, or the state key replaced";
            self.problem("edited", message.into());
        }
        let mut expected = extent.map(|extent| extent.first);
        let mut after = i64::MIN;
        let sql = format!("{SELECT} WHERE id > ?1 ORDER BY id LIMIT 64");
        loop {
            let rows = tx.db.query(&sql, params![after])?;
            if rows.is_empty() {
                break;
            }
            for row in &rows {
                after = row.int(0)?;
                self.gap(expected.unwrap_or(after), after);
                expected = expected.max(Some(after.saturating_add(1)));
                self.batch(tx, after, row)?;
            }
        }
        if let (Some(extent), Some(expected)) = (extent, expected) {
            self.gap(expected, extent.next);
            if expected > extent.next {
                self.problem("edited", "the log runs past its sealed extent".into());
            }
        }
        Ok(extent.map_or(0, |extent| extent.first))
    }

    fn gap(&mut self, from: i64, until: i64) {
        match until.saturating_sub(from) {
            ..=0 => {}
            1 => self.problem("removed", format!("batch {from} is missing")),
            _ => self.problem(
                "removed",
                format!("batches {from} to {} are missing", until - 1),
            ),
        }
    }

    fn batch(&mut self, tx: &mut Tx, id: i64, row: &Row) -> Result<()> {
        let Ok(batch) = Stored::read(row) else {
            self.problem("edited", format!("batch {id} cannot be read"));
            return Ok(());
        };
        self.report.records += batch.len();
        let (writer, first) = (batch.writer, batch.first_seq);
        let place = || format!("{} (batch {id})", span(writer, first, batch.last_seq()));
        let genuine = batch.hash == batch.expected_hash(tx.keys);
        let head = (batch.last_seq(), genuine.then_some(batch.hash));
        let before = self.heads.insert(writer.to_owned(), head);

        if let Some((seq, _)) = before.filter(|&(seq, _)| first <= seq) {
            let message = format!("{}: out of order, after record {seq}", place());
            self.problem("reordered", message);
        }
        if !genuine {
            self.problem("edited", format!("{}: edited or moved", place()));
            return Ok(());
        }
        match before {
            Some((seq, Some(_))) if first > seq + 1 => {
                self.problem(
                    "removed",
                    format!("{}: missing", span(writer, seq + 1, first - 1)),
                );
            }
            Some((seq, Some(hash))) if first == seq + 1 && hash != batch.previous => {
                let message = format!("{}: the records before were replaced", place());
                self.problem("edited", message);
            }
            _ => {}
        }

        let events = batch.parse_events()?;
        for event in &events {
            if event.kind == EntryKind::Notice && event.decision == DAMAGED {
                let what = event
                    .detail
                    .as_ref()
                    .and_then(|detail| detail["what"].as_str());
                let message = format!("at {}, {}", time::stamp(batch.at), what.unwrap_or(DAMAGED));
                self.problem("reported", message);
            }
        }
        if !self.is_indexed(tx, &batch, &events)? {
            let message = format!("{}: hidden from searches by a change to the index", place());
            self.problem("index", message);
        }
        Ok(())
    }

    fn is_indexed(&mut self, tx: &mut Tx, batch: &Stored, events: &[Event]) -> Result<bool> {
        for event in events {
            let shape = event.shape();
            let known = match self.indexed_shapes.get(&shape) {
                Some(&known) => known,
                None => has_shape(tx, shape, event)?,
            };
            self.indexed_shapes.insert(shape, known);
            let sql = "SELECT COUNT(*) FROM evidence_postings WHERE shape = ?1 AND batch = ?2";
            if !known || tx.int(sql, params![shape, batch.id])? == 0 {
                return Ok(false);
            }
        }
        let mut minutes: Vec<_> = batch.slots().map(|slot| slot.at / MINUTE).collect();
        minutes.dedup();
        for minute in minutes {
            let sql = "SELECT COUNT(*) FROM evidence_minutes
                       WHERE minute = ?1 AND first_batch <= ?2 AND last_batch >= ?2";
            if tx.int(sql, params![minute, batch.id])? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn checkpoints(
        &mut self,
        tx: &mut Tx,
        log: &str,
        first: i64,
        kept: &[Checkpoint],
    ) -> Result<()> {
        let signer = tx.keys.checkpoint_signer()?;
        let fetch = format!("{SELECT} WHERE id = ?1");
        for checkpoint in kept {
            if checkpoint.log != log {
                self.report.checkpoints_foreign += 1;
                continue;
            }
            let row = tx.row(&fetch, params![checkpoint.batch])?;
            let batch = row.as_ref().and_then(|row| Stored::read(row).ok());
            let fault = match batch {
                _ if !checkpoint.is_signed_by(signer.public_key().as_ref()) => {
                    "was not signed by this state key: it was edited, or the key replaced"
                }
                Some(batch) if hex::encode(batch.hash) == checkpoint.hash => {
                    self.report.checkpoints_matched += 1;
                    continue;
                }
                None if checkpoint.batch < first => {
                    self.report.checkpoints_expired += 1;
                    continue;
                }
                Some(_) => "differs from the log, which was rewritten or replaced",
                None => "vouches for records that the log no longer has",
            };
            let Checkpoint {
                time, seq, writer, ..
            } = checkpoint;
            let message = format!("the checkpoint of {time} (record {seq} of {writer}) {fault}");
            self.problem("checkpoint", message);
        }
        Ok(())
    }
}

fn has_shape(tx: &mut Tx, shape: i64, event: &Event) -> Result<bool> {
    let sql = "SELECT COUNT(*) FROM evidence_shapes WHERE id = ?1 AND kind = ?2 AND decision = ?3
               AND agent = ?4 AND server = ?5 AND tool = ?6 AND reason = ?7 AND request = ?8
               AND would_stop = ?9 AND words = ?10";
    Ok(tx.int(sql, &shape_row(shape, event, &event.words()))? > 0)
}

fn span(writer: &str, first: i64, last: i64) -> String {
    match first == last {
        true => format!("record {first} of chain {writer}"),
        false => format!("records {first} to {last} of chain {writer}"),
    }
}
