//! What gateways know of each server: the newest pins seen, and the last check.

use std::collections::HashMap;

use jiff::Timestamp;
use pinhold_core::{Class, Kind};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::tx::{Tx, json};

/// The last time that any gateway compared a server with its pins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerCheck {
    pub server: String,
    pub at: Timestamp,
    /// Why the server could not be checked.
    pub error: Option<String>,
    /// The last check that succeeded; the store fills it in.
    pub last_success: Option<Timestamp>,
    pub protocol: Option<String>,
    pub version: Option<String>,
    /// A failed check with no items keeps those of the check before it.
    pub items: Vec<ItemState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemState {
    pub kind: Kind,
    pub name: String,
    /// The word that `pinhold status` shows.
    pub state: String,
    pub class: Option<Class>,
}

impl Store {
    /// The highest serial that was accepted for each server.
    pub async fn serials(&self) -> Result<HashMap<String, u64>> {
        self.read(serials).await
    }

    /// Notes the serial of verified pins, and returns the highest seen. Pins whose serial is
    /// lower than that were rolled back.
    pub async fn raise_serial(&self, server: &str, serial: u64) -> Result<u64> {
        let name = server.to_owned();
        let seen = self.read(move |tx| highest(tx, &name)).await?;
        if serial <= seen {
            return Ok(seen);
        }
        let name = server.to_owned();
        self.write_durably(move |tx| raise(tx, &name, serial)).await
    }

    pub async fn save_check(&self, mut check: ServerCheck) -> Result<()> {
        self.write(move |tx| {
            check.last_success = Some(check.at);
            if check.error.is_some() {
                let sql = "SELECT body FROM checks WHERE server = ?1";
                let before: Option<ServerCheck> = tx.bodies(sql, params![check.server])?.pop();
                check.last_success = before.as_ref().and_then(|before| before.last_success);
                if let Some(before) = before.filter(|_| check.items.is_empty()) {
                    check.items = before.items;
                }
            }
            let sql = "INSERT INTO checks VALUES (?1, ?2)
                       ON CONFLICT (server) DO UPDATE SET body = excluded.body";
            tx.activity = tx.run(sql, params![check.server, json(&check)?])?;
            Ok(())
        })
        .await
    }

    /// Each server's last check, by name. Servers that have left the configuration may be there.
    pub async fn checks(&self) -> Result<Vec<ServerCheck>> {
        self.search(|tx| tx.bodies("SELECT body FROM checks ORDER BY server", &[]))
            .await
    }
}

pub(crate) fn serials(tx: &mut Tx) -> Result<HashMap<String, u64>> {
    let rows = tx.db.query("SELECT server, serial FROM serials", &[])?;
    (rows.iter())
        .map(|row| Ok((row.text(0)?.to_owned(), row.int(1)?.cast_unsigned())))
        .collect()
}

pub(crate) fn raise(tx: &mut Tx, server: &str, serial: u64) -> Result<u64> {
    let sql = "INSERT INTO serials VALUES (?1, ?2) ON CONFLICT (server)
               DO UPDATE SET serial = ?2 WHERE serials.serial < ?2";
    tx.run(
        sql,
        params![server, i64::try_from(serial).unwrap_or(i64::MAX)],
    )?;
    highest(tx, server)
}

fn highest(tx: &mut Tx, server: &str) -> Result<u64> {
    let sql = "SELECT serial FROM serials WHERE server = ?1";
    tx.int(sql, params![server]).map(i64::cast_unsigned)
}
