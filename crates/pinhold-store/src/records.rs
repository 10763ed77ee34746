//! Small keyed records with an optional lifetime: logins, sessions and saved reports.
//!
//! Keys and values are stored as given, so hash a secret before using it as a key.

use std::time::Duration;

use crate::error::Result;
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time;
use crate::tx::Tx;

impl Store {
    pub async fn put(
        &self,
        space: &str,
        key: &str,
        value: &str,
        lifetime: Option<Duration>,
    ) -> Result<()> {
        let (space, key, value) = (space.to_owned(), key.to_owned(), value.to_owned());
        self.write(move |tx| {
            let sql = "DELETE FROM records WHERE space = ?1 AND expires <= ?2";
            tx.run(sql, params![space, tx.now])?;
            let expires = lifetime.map_or(i64::MAX, |lifetime| time::after(tx.now, lifetime));
            let sql = "INSERT INTO records VALUES (?1, ?2, ?3, ?4) ON CONFLICT (space, name)
                       DO UPDATE SET expires = excluded.expires, body = excluded.body";
            tx.activity = tx.run(sql, params![space, key, expires, value])?;
            Ok(())
        })
        .await
    }

    /// Marks a key as used for `lifetime`, on disk, and says whether it was free. Of racing
    /// callers, one finds it so.
    pub async fn use_once(&self, space: &str, key: &str, lifetime: Duration) -> Result<bool> {
        let (space, key) = (space.to_owned(), key.to_owned());
        self.write_durably(move |tx| {
            let sql = "INSERT INTO records VALUES (?1, ?2, ?3, '') ON CONFLICT DO NOTHING";
            tx.run(sql, params![space, key, time::after(tx.now, lifetime)])
        })
        .await
    }

    /// Deletes the expired records of a space that [`use_once`](Self::use_once) fills.
    pub async fn sweep(&self, space: &str) -> Result<()> {
        let space = space.to_owned();
        let sql = "DELETE FROM records WHERE space = ?1 AND expires <= ?2";
        self.write(move |tx| tx.run(sql, params![space, tx.now]).map(drop))
            .await
    }

    pub async fn get(&self, space: &str, key: &str) -> Result<Option<String>> {
        let (space, key) = (space.to_owned(), key.to_owned());
        self.read(move |tx| get(tx, &space, &key)).await
    }

    /// Deletes a record and returns its value. Of racing callers, one gets it.
    pub async fn take(&self, space: &str, key: &str) -> Result<Option<String>> {
        let (space, key) = (space.to_owned(), key.to_owned());
        self.write_durably(move |tx| {
            let value = get(tx, &space, &key)?;
            let sql = "DELETE FROM records WHERE space = ?1 AND name = ?2";
            tx.activity = tx.run(sql, params![space, key])?;
            Ok(value)
        })
        .await
    }

    /// The keys and values of one space, in order of key.
    pub async fn list(&self, space: &str) -> Result<Vec<(String, String)>> {
        let space = space.to_owned();
        self.search(move |tx| {
            let sql =
                "SELECT name, body FROM records WHERE space = ?1 AND expires > ?2 ORDER BY name";
            let rows = tx.db.query(sql, params![space, tx.now])?;
            (rows.iter())
                .map(|row| Ok((row.text(0)?.to_owned(), row.text(1)?.to_owned())))
                .collect()
        })
        .await
    }
}

fn get(tx: &mut Tx, space: &str, key: &str) -> Result<Option<String>> {
    let sql = "SELECT body FROM records WHERE space = ?1 AND name = ?2 AND expires > ?3";
    let row = tx.row(sql, params![space, key, tx.now])?;
    row.map(|row| row.text(0).map(str::to_owned)).transpose()
}
