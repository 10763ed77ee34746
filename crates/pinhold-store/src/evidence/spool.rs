//! Evidence that waits on this machine while a shared database is away.
//!
//! Batches are encrypted, so an edit shows when they are delivered. Each is delivered once, whatever
//! fails on the way: the database notes the ones that it has, and a batch whose first write may
//! have succeeded says where to look.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::append::{Extent, Head, append};
use super::batch::Batch;
use super::entry::Event;
use crate::error::Result;
use crate::keys::Keys;
use crate::schema;
use crate::sql::sqlite::Sqlite;
use crate::sql::{Access, Db, Driver, Row, ToParam, params, transaction};
use crate::time::DAY;
use crate::tx::{Tx, json};

const ROUND: i64 = 64;

pub(super) struct Spool {
    file: Sqlite,
    db: Option<Box<dyn Db>>,
    /// Whether it may hold anything.
    pub in_use: bool,
}

#[derive(Serialize, Deserialize)]
struct Spooled {
    /// A chain, and its length before the write whose outcome is unknown.
    doubt: Option<(String, i64)>,
    at: i64,
    events: Vec<Event>,
    entries: String,
}

impl Spool {
    pub fn new(path: PathBuf) -> Self {
        Self {
            in_use: path.exists(),
            file: Sqlite(path),
            db: None,
        }
    }

    /// Puts batches on disk. `doubt` is where a chain stood before a commit that got no answer.
    pub fn keep(&mut self, keys: &Keys, batches: &[&Batch], doubt: Option<&Head>) -> Result<()> {
        self.in_use = true;
        transaction(self.open()?, Access::Write, |db| {
            for batch in batches {
                let spooled = Spooled {
                    doubt: doubt.map(|head| (head.writer.clone(), head.seq)),
                    at: batch.at,
                    events: batch.events.clone(),
                    entries: hex::encode(&batch.entries),
                };
                let name = hex::encode(pinhold_system::random_bytes::<16>());
                let sealed = keys.seal(&name, json(&spooled)?.as_bytes())?;
                db.execute(
                    "INSERT INTO spool (name, body) VALUES (?1, ?2)",
                    params![name, sealed],
                )?;
            }
            Ok(())
        })
    }

    /// The oldest batches, for [`deliver`] and then [`forget`](Self::forget).
    pub fn oldest(&mut self) -> Result<Vec<Row>> {
        let sql = "SELECT name, body FROM spool ORDER BY id LIMIT ?1";
        let rows = self.open()?.query(sql, params![ROUND])?;
        self.in_use = !rows.is_empty();
        Ok(rows)
    }

    pub fn forget(&mut self, rows: &[Row]) -> Result<()> {
        transaction(self.open()?, Access::Write, |db| {
            for row in rows {
                db.execute("DELETE FROM spool WHERE name = ?1", params![row.text(0)?])?;
            }
            Ok(())
        })
    }

    fn open(&mut self) -> Result<&mut dyn Db> {
        let db = match self.db.take() {
            Some(db) => db,
            None => {
                let mut db = self.file.connect()?;
                schema::migrate(&mut *db, &self.file.place(), "spool", schema::SPOOL, |_| {
                    Ok(())
                })?;
                db
            }
        };
        Ok(&mut **self.db.insert(db))
    }
}

/// Adds spooled batches to the chain that ends at `head`, unless the log has them already.
pub(super) fn deliver(tx: &mut Tx, head: &mut Head, rows: &[Row]) -> Result<()> {
    tx.run(
        "DELETE FROM records WHERE space = 'spooled' AND expires < ?1",
        params![tx.now],
    )?;
    let (mut extent, mut unreadable) = (Extent::for_writing(tx)?, 0);
    for row in rows {
        let sql = "INSERT INTO records VALUES ('spooled', ?1, ?2, '') ON CONFLICT DO NOTHING";
        if !tx.run(sql, params![row.text(0)?, (tx.now + 7 * DAY)])? {
            continue;
        }
        let Some((batch, doubt)) = read(tx.keys, row) else {
            unreadable += 1;
            continue;
        };
        let sql = "SELECT seq FROM evidence_chains WHERE writer = ?1";
        match doubt {
            Some((writer, seq)) if tx.int(sql, params![writer])? > seq => {}
            _ => append(tx, &mut extent, head, &batch)?,
        }
    }
    extent.save(tx)?;
    match unreadable {
        0 => Ok(()),
        count => tx.log_damage(&format!("{count} spooled batches were edited or damaged")),
    }
}

fn read(keys: &Keys, row: &Row) -> Option<(Batch, Option<(String, i64)>)> {
    let plain = keys.unseal(row.text(0).ok()?, row.bytes(1).ok()?).ok()?;
    let spooled: Spooled = serde_json::from_slice(&plain).ok()?;
    let mut batch = Batch::new(spooled.at);
    (batch.events, batch.entries) = (spooled.events, hex::decode(spooled.entries).ok()?);
    Some((batch, spooled.doubt))
}
