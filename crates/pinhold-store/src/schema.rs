//! The tables, as numbered migrations. A released migration is never edited.
//!
//! Columns exist for what is searched; the rest of a row is JSON in `body`. No column is NULL.

use crate::error::{Error, Result};
use crate::sql::{Access, Db, ToParam, params, transaction};

/// The state of one configuration.
pub(crate) const STATE: &[&str] = &["
    CREATE TABLE revision (rules BIGINT NOT NULL, activity BIGINT NOT NULL);
    INSERT INTO revision VALUES (1, 1);
    CREATE TABLE serials (server TEXT PRIMARY KEY, serial BIGINT NOT NULL) CLUSTERED;
    CREATE TABLE checks (server TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE quarantines (
        server TEXT, kind TEXT, name TEXT, body TEXT NOT NULL, live TEXT NOT NULL,
        PRIMARY KEY (server, kind, name));
    CREATE TABLE signals (
        server TEXT, scope TEXT, fingerprint TEXT, seen BIGINT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (server, scope, fingerprint));
    CREATE TABLE blocks (target TEXT PRIMARY KEY, body TEXT NOT NULL) CLUSTERED;
    CREATE TABLE zone_marks (
        agent TEXT, server TEXT, expires BIGINT NOT NULL, PRIMARY KEY (agent, server)) CLUSTERED;
    CREATE TABLE approvals (
        id TEXT PRIMARY KEY, binding BYTEA NOT NULL, open BIGINT NOT NULL,
        expires BIGINT NOT NULL, changed BIGINT NOT NULL, body TEXT NOT NULL,
        arguments BYTEA NOT NULL);
    CREATE INDEX approvals_open ON approvals (open, expires);
    CREATE INDEX approvals_changed ON approvals (changed);
    CREATE TABLE grants (id TEXT PRIMARY KEY, expires BIGINT NOT NULL, body TEXT NOT NULL);
    CREATE TABLE allowances (id TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE outbox (
        id TEXT PRIMARY KEY, created BIGINT NOT NULL, due BIGINT NOT NULL,
        attempts BIGINT NOT NULL, body TEXT NOT NULL);
    CREATE TABLE records (
        space TEXT, name TEXT, expires BIGINT NOT NULL, body TEXT NOT NULL,
        PRIMARY KEY (space, name));

    CREATE TABLE evidence (
        id ROW_KEY, writer TEXT NOT NULL, first_seq BIGINT NOT NULL, at BIGINT NOT NULL,
        previous BYTEA NOT NULL, hash BYTEA NOT NULL, events TEXT NOT NULL,
        entries BYTEA NOT NULL);
    CREATE TABLE evidence_extent (
        first_batch BIGINT NOT NULL, next_batch BIGINT NOT NULL, records BIGINT NOT NULL,
        seal BYTEA NOT NULL);
    CREATE TABLE evidence_chains (
        writer TEXT PRIMARY KEY, role TEXT NOT NULL, seq BIGINT NOT NULL, hash BYTEA NOT NULL,
        batch BIGINT NOT NULL, at BIGINT NOT NULL) CLUSTERED;
    CREATE TABLE evidence_shapes (
        id ROW_KEY, kind TEXT NOT NULL, decision TEXT NOT NULL, agent TEXT NOT NULL,
        server TEXT NOT NULL, tool TEXT NOT NULL, reason TEXT NOT NULL, request TEXT NOT NULL,
        would_stop BIGINT NOT NULL, words TEXT NOT NULL);
    CREATE TABLE evidence_postings (
        shape BIGINT, batch BIGINT, records BIGINT NOT NULL, at BIGINT NOT NULL,
        PRIMARY KEY (shape, batch)) CLUSTERED;
    CREATE TABLE evidence_minutes (
        minute ROW_KEY, first_batch BIGINT NOT NULL, last_batch BIGINT NOT NULL,
        calls BIGINT NOT NULL, refusals BIGINT NOT NULL, drifts BIGINT NOT NULL,
        held BIGINT NOT NULL);
"];

/// The credential marks of all of a user's configurations.
pub(crate) const MARKS: &[&str] = &["
    CREATE TABLE marks (
        id ROW_KEY, hash BYTEA NOT NULL UNIQUE, config TEXT NOT NULL, server TEXT NOT NULL,
        kind TEXT NOT NULL, probe BIGINT NOT NULL);
    CREATE INDEX marks_origin ON marks (config, server, id);
"];

/// Evidence that waits for a shared database. Always in SQLite.
pub(crate) const SPOOL: &[&str] =
    &["CREATE TABLE spool (id ROW_KEY, name TEXT NOT NULL UNIQUE, body BYTEA NOT NULL)"];

/// Applies the migrations that the part `name` lacks, and `seed` if it had none. Of processes
/// that start together one does the work, and the others find it done.
pub(crate) fn migrate(
    db: &mut dyn Db,
    place: &str,
    name: &str,
    migrations: &[&str],
    seed: impl FnOnce(&mut dyn Db) -> Result<()>,
) -> Result<()> {
    let known = migrations.len() as i64;
    let version = |db: &mut dyn Db| {
        if !db.has_table("versions")? {
            return Ok(0);
        }
        let sql = "SELECT version FROM versions WHERE part = ?1";
        let rows = db.query(sql, params![name])?;
        let found = rows.first().map_or(Ok(0), |row| row.int(0))?;
        if found > known {
            let place = place.to_owned();
            return Err(Error::Newer {
                place,
                found,
                known,
            });
        }
        Ok(found)
    };
    if version(db)? == known {
        return Ok(());
    }
    transaction(db, Access::Write, |db| {
        let found = version(db)?;
        db.define(
            "CREATE TABLE IF NOT EXISTS versions (part TEXT PRIMARY KEY, version BIGINT NOT NULL)",
        )?;
        for script in migrations.iter().skip(found as usize) {
            db.define(script)?;
        }
        if found == 0 {
            seed(db)?;
        }
        let sql = "INSERT INTO versions VALUES (?1, ?2)
                   ON CONFLICT (part) DO UPDATE SET version = excluded.version";
        db.execute(sql, params![name, known]).map(drop)
    })
}
