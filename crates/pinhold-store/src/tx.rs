//! One transaction, as the store's logic sees it.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::keys::Keys;
use crate::sql::{Db, Param, Row};
use crate::time;

pub(crate) struct Tx<'a> {
    pub db: &'a mut dyn Db,
    pub keys: &'a Keys,
    /// Read once the transaction has begun, so it includes any wait for another writer.
    pub now: i64,
    /// Set by a change to anything that the snapshot holds.
    pub rules_changed: bool,
    /// Set by any other change that someone may be waiting for.
    pub activity: bool,
    /// Set when a secret was overwritten.
    pub erased: bool,
}

impl<'a> Tx<'a> {
    pub fn new(db: &'a mut dyn Db, keys: &'a Keys) -> Self {
        Self {
            db,
            keys,
            now: time::now(),
            rules_changed: false,
            activity: false,
            erased: false,
        }
    }

    pub fn time(&self) -> Timestamp {
        time::stamp(self.now)
    }

    /// Runs a statement, and says whether it changed a row.
    pub fn run(&mut self, sql: &str, params: &[Param]) -> Result<bool> {
        Ok(self.db.execute(sql, params)? > 0)
    }

    pub fn row(&mut self, sql: &str, params: &[Param]) -> Result<Option<Row>> {
        Ok(self.db.query(sql, params)?.into_iter().next())
    }

    /// The first column of the first row, or 0.
    pub fn int(&mut self, sql: &str, params: &[Param]) -> Result<i64> {
        self.row(sql, params)?.map_or(Ok(0), |row| row.int(0))
    }

    /// The first column of every row, read as JSON.
    pub fn bodies<T: DeserializeOwned>(&mut self, sql: &str, params: &[Param]) -> Result<Vec<T>> {
        let rows = self.db.query(sql, params)?;
        rows.iter().map(|row| row.json(0)).collect()
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// A name that is short enough to type. It is no secret: knowing it allows nothing.
pub(crate) fn new_id() -> String {
    hex::encode(pinhold_system::random_bytes::<6>())
}
