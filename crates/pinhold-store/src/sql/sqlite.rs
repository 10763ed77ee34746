//! The SQLite driver: one file in write-ahead mode, shared by a user's processes.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::{Access, Cell, Db, Driver, Param, Row};
use crate::error::{Error, Result};

/// How long a write waits for other processes' writes.
const BUSY: Duration = Duration::from_secs(20);

pub(crate) struct Sqlite(pub PathBuf);

struct Open {
    connection: Connection,
    place: String,
    durable: bool,
}

impl Driver for Sqlite {
    fn connect(&self) -> Result<Box<dyn Db>> {
        // SQLite would create the file for all to read. Its journals copy the file's mode.
        // Closing a file drops all of a process's locks on it, so no thread may open it meanwhile.
        static CREATING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let creating = CREATING.lock();
        if !self.0.exists() {
            pinhold_system::create_private(&self.0, b"")?;
        }
        drop(creating);
        let place = self.place();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.0, flags)
            .and_then(|connection| configure(&connection).map(|()| connection))
            .map_err(|cause| failure(&place, &cause))?;
        Ok(Box::new(Open {
            connection,
            place,
            durable: false,
        }))
    }

    fn place(&self) -> String {
        self.0.display().to_string()
    }
}

fn configure(connection: &Connection) -> rusqlite::Result<()> {
    connection.busy_timeout(BUSY)?;
    connection.set_prepared_statement_cache_capacity(48);
    // When two processes switch a new file to WAL together, SQLite fails one without waiting.
    let start = Instant::now();
    while let Err(error) = connection.execute_batch("PRAGMA journal_mode = WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || start.elapsed() > BUSY {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
         PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8388608;
         PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF",
    )
}

fn failure(place: &str, cause: &rusqlite::Error) -> Error {
    let advice = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "; check the disk's free space",
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
            "; restore it from a backup, or move it away to start afresh"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen) => "; check its owner and permissions",
        _ => "",
    };
    Error::Database {
        place: place.to_owned(),
        cause: format!("{cause}{advice}"),
    }
}

impl Open {
    fn run<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        work(&self.connection).map_err(|cause| failure(&self.place, &cause))
    }
}

impl Db for Open {
    fn begin(&mut self, access: Access) -> Result<()> {
        if access == Access::Read {
            return self.execute("BEGIN", &[]).map(drop);
        }
        let durable = access == Access::Durable;
        if durable != self.durable {
            let level = if durable { "FULL" } else { "NORMAL" };
            self.run(|db| db.execute_batch(&format!("PRAGMA synchronous = {level}")))?;
            self.durable = durable;
        }
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn rollback(&mut self) {
        // This fails only when SQLite has already undone the transaction, as on a full disk.
        let _ = self.execute("ROLLBACK", &[]);
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.run(|db| db.prepare_cached(sql)?.execute(params_from_iter(params)))
            .map(|changed| changed as u64)
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.run(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let columns = statement.column_count();
            let rows = statement.query_map(params_from_iter(params), |row| {
                let cells = (0..columns).map(|column| row.get_ref(column).map(cell));
                cells.collect::<rusqlite::Result<_>>().map(Row)
            })?;
            rows.collect()
        })
    }

    fn define(&mut self, script: &str) -> Result<()> {
        let script = script
            .replace("ROW_KEY", "INTEGER PRIMARY KEY")
            .replace("CLUSTERED", "WITHOUT ROWID");
        self.run(|db| db.execute_batch(&script))
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sqlite_schema WHERE name = ?1";
        Ok(!self.query(sql, &[Param::Text(name)])?.is_empty())
    }

    fn is_usable(&self) -> bool {
        self.connection.is_autocommit()
    }

    fn scrub(&mut self) {
        let _ = self.connection.busy_timeout(Duration::ZERO);
        let _ = self.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]);
        let _ = self.connection.busy_timeout(BUSY);
    }
}

fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(value) => Cell::Int(value),
        ValueRef::Real(value) => Cell::Bytes(value.to_string().into_bytes()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec()),
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match *self {
            Param::Int(value) => value.to_sql(assign),
            Param::Text(text) => text.to_sql(assign),
            Param::Bytes(bytes) => bytes.to_sql(assign),
        }
    }
}
