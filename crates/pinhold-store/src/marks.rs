//! What has flowed: credentials that servers sent, and private servers that agents read from.
//!
//! A credential is known only by a keyed hash. Its marks are in a database of their own, shared by
//! all of a user's configurations, or else in the database that replicas share. Zone marks
//! belong to one configuration.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::evidence::{Entry, EntryKind};
use crate::schema;
use crate::snapshot::SHARED_POLL;
use crate::sql::sqlite::Sqlite;
use crate::sql::{Access, Db, Driver, Row, ToParam, params, transaction};
use crate::store::{Lane, Store};
use crate::time;
use crate::tx::Tx;

pub type MarkHash = [u8; 16];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewMark {
    pub hash: MarkHash,
    /// The sort of credential, for people.
    pub kind: String,
    /// Whatever helps to find it in text; the store only keeps it.
    pub probe: u64,
}

/// A credential and its first origin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub hash: MarkHash,
    pub kind: String,
    pub probe: u64,
    /// The [`Store::id`] of the configuration that `server` belongs to.
    pub config: String,
    pub server: String,
}

/// An agent has read from a private server.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ZoneMark {
    pub agent: String,
    pub server: String,
    pub expires: Timestamp,
}

/// How long a replica trusts a poll that showed no new mark. Whoever adds one waits this long, so
/// no replica can then be without it unawares.
const LEASE: Duration = SHARED_POLL.saturating_mul(3);

pub(crate) struct MarkStore {
    lane: Lane,
    /// `None` in a shared database, where the poll stands in for it.
    stamp: Option<Arc<Stamp>>,
}

/// A file that grows by a byte with each addition, so its length tells every process of a change.
struct Stamp {
    file: File,
    path: PathBuf,
}

/// Creates the tables on connecting, so a process that meets no credential never opens them.
struct Migrating(Sqlite);

impl Driver for Migrating {
    fn connect(&self) -> Result<Box<dyn Db>> {
        let mut db = self.0.connect()?;
        schema::migrate(&mut *db, &self.place(), "marks", schema::MARKS, |_| Ok(()))?;
        Ok(db)
    }

    fn place(&self) -> String {
        self.0.place()
    }
}

impl MarkStore {
    pub fn local(folder: &Path) -> Result<Self> {
        let path = folder.join("marks.stamp");
        if !path.exists() {
            pinhold_system::create_private(&path, b"")?;
        }
        let file = File::options().read(true).append(true).open(&path);
        let file = file.map_err(Error::file(&path))?;
        Ok(Self {
            lane: Lane::new(Arc::new(Migrating(Sqlite(folder.join("marks.db")))), None),
            stamp: Some(Arc::new(Stamp { file, path })),
        })
    }

    pub fn shared(driver: Arc<dyn Driver>) -> Self {
        Self {
            lane: Lane::new(driver, None),
            stamp: None,
        }
    }
}

const SELECT: &str = "SELECT hash, kind, probe, config, server, id FROM marks";

impl Store {
    /// The key for credentials' hashes, the same in all of this user's processes.
    pub fn mark_key(&self) -> [u8; 32] {
        self.0.keys.derive("marks")
    }

    /// Marks credentials as coming from `server`, unless they have an origin already. Beyond
    /// `cap`, that server's oldest marks go. Every process can see them once this returns.
    pub async fn add_marks(&self, server: &str, marks: Vec<NewMark>, cap: usize) -> Result<()> {
        let (config, server) = (self.0.id.clone(), server.to_owned());
        let stamp = self.0.marks.stamp.clone();
        let add = move |db: &mut dyn Db| {
            let last = db.query("SELECT MAX(id) FROM marks", &[])?;
            let last = last.first().map_or(Ok(0), |row| row.int(0))?;
            let mut id = last;
            for mark in &marks {
                let sql =
                    "INSERT INTO marks VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING";
                let probe = mark.probe.cast_signed();
                let row = params![id + 1, mark.hash, config, server, mark.kind, probe];
                id += db.execute(sql, row)?.cast_signed();
            }
            if id == last {
                return Ok(());
            }
            let sql = "DELETE FROM marks WHERE config = ?1 AND server = ?2 AND id <= (
                           SELECT id FROM marks WHERE config = ?1 AND server = ?2
                           ORDER BY id DESC LIMIT 1 OFFSET ?3)";
            let cap = i64::try_from(cap.max(1)).unwrap_or(i64::MAX);
            db.execute(sql, params![config, server, cap])?;
            // Before the commit, so that no crash can leave a mark unannounced.
            stamp.map_or(Ok(()), |stamp| {
                (&stamp.file)
                    .write_all(b".")
                    .map_err(Error::file(&stamp.path))
            })
        };
        self.on_marks(Access::Durable, add).await?;
        if self.0.marks.stamp.is_none() {
            tokio::time::sleep(LEASE).await;
        }
        Ok(())
    }

    /// A number that has moved by the time that any process's [`add_marks`](Self::add_marks)
    /// returns. It is 0 until there is a mark, and costs at most a system call. Read it before
    /// [`marks_since`](Self::marks_since), and call that again only once it differs. It fails
    /// while a shared database is away, since nobody can then say.
    pub fn marks_stamp(&self) -> Result<u64> {
        if let Some(stamp) = &self.0.marks.stamp {
            return Ok(stamp
                .file
                .metadata()
                .map_err(Error::file(&stamp.path))?
                .len());
        }
        static LATE: AtomicU64 = AtomicU64::new(1 << 63);
        let (age, newest) = self.0.current.last_poll();
        self.0.current.check_reachable()?;
        Ok(match age < LEASE {
            true => newest,
            false => LATE.fetch_add(1, Ordering::Relaxed),
        })
    }

    /// The marks added after `cursor`, oldest first, and the cursor for next time. Start from 0.
    pub async fn marks_since(&self, cursor: i64) -> Result<(Vec<Mark>, i64)> {
        let read = move |db: &mut dyn Db| {
            let rows = db.query(
                &format!("{SELECT} WHERE id > ?1 ORDER BY id"),
                params![cursor],
            )?;
            let next = rows.last().map_or(Ok(cursor), |row| row.int(5))?;
            Ok((rows.iter().map(mark).collect::<Result<_>>()?, next))
        };
        // As a writer, to wait for one that has moved the stamp and not yet committed.
        let local = self.0.marks.stamp.is_some();
        let access = if local { Access::Write } else { Access::Read };
        self.on_marks(access, read).await
    }

    async fn on_marks<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let work = move |db: &mut dyn Db| transaction(db, access, work);
        (self.0.marks.lane.run_if_reachable(&self.0.current, work)).await
    }

    /// Notes that an agent has read from a private server, for `lifetime` from now.
    pub async fn mark_zone(&self, agent: &str, server: &str, lifetime: Duration) -> Result<()> {
        let (agent, server) = (agent.to_owned(), server.to_owned());
        self.write(move |tx| {
            tx.run(
                "DELETE FROM zone_marks WHERE expires <= ?1",
                params![tx.now],
            )?;
            let sql = "INSERT INTO zone_marks VALUES (?1, ?2, ?3) ON CONFLICT (agent, server)
                       DO UPDATE SET expires = ?3 WHERE zone_marks.expires < ?3";
            let expires = time::after(tx.now, lifetime);
            tx.rules_changed = tx.run(sql, params![agent, server, expires])?;
            Ok(())
        })
        .await
    }

    /// The zone marks in force, of one agent or of all, straight from the database.
    pub async fn zone_marks(&self, agent: Option<&str>) -> Result<Vec<ZoneMark>> {
        let mut marks = self.read(zone_marks).await?;
        marks.retain(|mark| agent.is_none_or(|agent| agent == mark.agent));
        Ok(marks)
    }

    /// Clears an agent's zone marks, and returns how many it had.
    pub async fn clear_zone_marks(&self, agent: &str, by: &str) -> Result<u64> {
        let (agent, detail) = (agent.to_owned(), json!({ "by": by }));
        self.write_durably(move |tx| {
            let sql = "DELETE FROM zone_marks WHERE agent = ?1 AND expires > ?2";
            let cleared = tx.db.execute(sql, params![agent, tx.now])?;
            if cleared > 0 {
                tx.rules_changed = true;
                tx.log(&Entry {
                    agent: &agent,
                    ..Entry::new(EntryKind::Control, "zones_cleared").with_detail(&detail)
                })?;
            }
            Ok(cleared)
        })
        .await
    }
}

pub(crate) fn zone_marks(tx: &mut Tx) -> Result<Vec<ZoneMark>> {
    let sql = "SELECT agent, server, expires FROM zone_marks WHERE expires > ?1 ORDER BY 1, 2";
    let rows = tx.db.query(sql, params![tx.now])?;
    let marks = rows.iter().map(|row| {
        Ok(ZoneMark {
            agent: row.text(0)?.to_owned(),
            server: row.text(1)?.to_owned(),
            expires: time::stamp(row.int(2)?),
        })
    });
    marks.collect()
}

fn mark(row: &Row) -> Result<Mark> {
    Ok(Mark {
        hash: row.array(0)?,
        kind: row.text(1)?.to_owned(),
        probe: row.int(2)?.cast_unsigned(),
        config: row.text(3)?.to_owned(),
        server: row.text(4)?.to_owned(),
    })
}
