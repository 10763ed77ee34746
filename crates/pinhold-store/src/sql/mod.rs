//! The seam between the store's logic and a database.
//!
//! The logic uses only SQL that SQLite and PostgreSQL share, with `?1` placeholders and three
//! types: integers, text and bytes. A driver promises that writing transactions run one at a
//! time across all processes, so the logic needs no locks of its own.

mod address;
pub(crate) mod postgres;
pub(crate) mod sqlite;
mod tls;

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Opens connections to one database.
pub(crate) trait Driver: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Db>>;
    /// Names the database in messages.
    fn place(&self) -> String;
}

/// One connection. Every method blocks.
pub(crate) trait Db: Send {
    fn begin(&mut self, access: Access) -> Result<()>;
    fn commit(&mut self) -> Result<()>;
    fn rollback(&mut self);
    /// Returns the number of rows changed.
    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64>;
    /// Like `execute`, but it may be sent with the next statement, which then reports its error.
    fn defer(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        self.execute(sql, params).map(drop)
    }
    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>>;
    /// Runs schema statements. `ROW_KEY` is the type of a numbered table's key, and `CLUSTERED`
    /// follows a table that is best stored in the order of its primary key.
    fn define(&mut self, script: &str) -> Result<()>;
    fn has_table(&mut self, name: &str) -> Result<bool>;
    /// Whether the connection is worth using again.
    fn is_usable(&self) -> bool;
    /// Removes what it can of overwritten data from journals, without waiting for anyone.
    fn scrub(&mut self) {}
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Sees one consistent state.
    Read,
    /// Survives the death of the process.
    Write,
    /// Survives a power cut too.
    Durable,
}

/// The connection in `slot`, which is opened if there is none or it has broken.
pub(crate) fn connected<'a>(
    slot: &'a mut Option<Box<dyn Db>>,
    driver: &dyn Driver,
) -> Result<&'a mut dyn Db> {
    let db = slot.take().filter(|db| db.is_usable());
    Ok(&mut **slot.insert(db.map_or_else(|| driver.connect(), Ok)?))
}

/// Runs `work` in one transaction, which any error undoes.
pub(crate) fn transaction<T>(
    db: &mut dyn Db,
    access: Access,
    work: impl FnOnce(&mut dyn Db) -> Result<T>,
) -> Result<T> {
    db.begin(access)?;
    let result = work(db).and_then(|value| db.commit().map(|()| value));
    if result.is_err() {
        db.rollback();
    }
    result
}

#[derive(Clone, Copy)]
pub(crate) enum Param<'a> {
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

/// Taken by value, so that `params!` copies a number and borrows anything else.
pub(crate) trait ToParam<'a> {
    fn param(self) -> Param<'a>;
}

impl ToParam<'static> for i64 {
    fn param(self) -> Param<'static> {
        Param::Int(self)
    }
}

impl<'a> ToParam<'a> for &'a str {
    fn param(self) -> Param<'a> {
        Param::Text(self)
    }
}

impl<'a> ToParam<'a> for &'a [u8] {
    fn param(self) -> Param<'a> {
        Param::Bytes(self)
    }
}

macro_rules! params {
    ($($value:expr),+ $(,)?) => {
        &[$($value.param()),+]
    };
}
pub(crate) use params;

pub(crate) enum Cell {
    Null,
    Int(i64),
    Bytes(Vec<u8>),
}

pub(crate) struct Row(pub Vec<Cell>);

impl Row {
    /// NULL, which is what an aggregate over no rows gives, reads as 0.
    pub fn int(&self, column: usize) -> Result<i64> {
        match self.0.get(column) {
            Some(Cell::Int(value)) => Ok(*value),
            Some(Cell::Null) => Ok(0),
            _ => Err(mistyped()),
        }
    }

    pub fn bytes(&self, column: usize) -> Result<&[u8]> {
        match self.0.get(column) {
            Some(Cell::Bytes(bytes)) => Ok(bytes),
            _ => Err(mistyped()),
        }
    }

    pub fn array<const N: usize>(&self, column: usize) -> Result<[u8; N]> {
        self.bytes(column)?.try_into().map_err(|_| mistyped())
    }

    pub fn text(&self, column: usize) -> Result<&str> {
        str::from_utf8(self.bytes(column)?).map_err(|_| mistyped())
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_slice(self.bytes(column)?)?)
    }
}

fn mistyped() -> Error {
    Error::Damaged("a column holds the wrong type".into())
}
