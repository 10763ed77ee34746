//! Definitions that drifted. One stays here, whatever its server does next, until it is released.

use jiff::Timestamp;
use pinhold_core::{Digest, Kind};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::approvals;
use crate::error::Result;
use crate::evidence::{Entry, EntryKind};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::tx::{Tx, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quarantine {
    pub server: String,
    pub kind: Kind,
    pub name: String,
    pub pin_hash: Digest,
    /// When the pin from which it drifted was approved. A later approval lifts the quarantine.
    pub approved: u64,
    pub runtime_hash: Digest,
    /// The definition that the server showed, as JSON text. Nobody has reviewed it.
    #[serde(skip)]
    pub live: String,
    /// When the drift was first seen.
    pub since: Timestamp,
    /// Who looked at this live definition and chose to keep the quarantine.
    pub acknowledged_by: Option<String>,
}

impl Quarantine {
    fn entry(&self, decision: &'static str) -> Entry<'_> {
        Entry {
            server: &self.server,
            tool: &self.name,
            pin_hash: Some(self.pin_hash),
            ..Entry::new(EntryKind::Control, decision)
        }
    }
}

impl Store {
    /// Quarantines items, and withdraws the requests, approvals and grants for those that are
    /// tools. An item that is here already keeps its `since` and takes a new live definition.
    pub async fn quarantine(&self, items: Vec<Quarantine>) -> Result<()> {
        self.write_durably(move |tx| {
            for mut item in items {
                if let Some(held) = find(tx, &item.server, item.kind, &item.name)? {
                    let drift = |one: &Quarantine| (one.pin_hash, one.approved, one.runtime_hash);
                    if drift(&held) == drift(&item) {
                        continue;
                    }
                    // From a gateway that has not yet loaded the newer pins.
                    if item.approved < held.approved {
                        continue;
                    }
                    item.since = held.since;
                }
                save(tx, &item)?;
                let detail = json!({"kind": item.kind, "runtime_hash": item.runtime_hash});
                tx.log(&item.entry("quarantined").with_detail(&detail))?;
                if item.kind == Kind::Tool {
                    approvals::invalidate(tx, &item.server, &item.name)?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Every quarantine with its live definition, by server and name.
    pub async fn quarantines(&self) -> Result<Vec<Quarantine>> {
        self.search(|tx| {
            let sql = "SELECT body, live FROM quarantines ORDER BY server, name, kind";
            tx.db.query(sql, &[])?.iter().map(read).collect()
        })
        .await
    }

    /// One quarantine with its live definition.
    pub async fn quarantined(
        &self,
        server: &str,
        kind: Kind,
        name: &str,
    ) -> Result<Option<Quarantine>> {
        let (server, name) = (server.to_owned(), name.to_owned());
        self.read(move |tx| find(tx, &server, kind, &name)).await
    }

    /// Lifts a quarantine and returns it, or `None` if there was none.
    pub async fn release(
        &self,
        server: &str,
        kind: Kind,
        name: &str,
        by: &str,
    ) -> Result<Option<Quarantine>> {
        self.release_if(server, kind, name, None, by).await
    }

    /// Lifts a quarantine that newer pins have overtaken, unless the item has drifted from those
    /// too: `approved` must still be the stored value.
    pub async fn release_approved(
        &self,
        server: &str,
        kind: Kind,
        name: &str,
        approved: u64,
        by: &str,
    ) -> Result<bool> {
        let released = self.release_if(server, kind, name, Some(approved), by);
        Ok(released.await?.is_some())
    }

    async fn release_if(
        &self,
        server: &str,
        kind: Kind,
        name: &str,
        approved: Option<u64>,
        by: &str,
    ) -> Result<Option<Quarantine>> {
        let (server, name, by) = (server.to_owned(), name.to_owned(), by.to_owned());
        self.write_durably(move |tx| {
            let meant = |held: &Quarantine| approved.is_none_or(|then| then == held.approved);
            let Some(held) = find(tx, &server, kind, &name)?.filter(meant) else {
                return Ok(None);
            };
            let sql = "DELETE FROM quarantines WHERE server = ?1 AND kind = ?2 AND name = ?3";
            tx.rules_changed = tx.run(sql, params![server, kind.as_str(), name])?;
            let detail = json!({"by": by, "kind": kind, "since": held.since});
            tx.log(&held.entry("released").with_detail(&detail))?;
            Ok(Some(held))
        })
        .await
    }

    /// Notes that a person chose to keep a quarantine. Returns `false` if there is none.
    pub async fn acknowledge(
        &self,
        server: &str,
        kind: Kind,
        name: &str,
        by: &str,
    ) -> Result<bool> {
        let (server, name, by) = (server.to_owned(), name.to_owned(), by.to_owned());
        self.write_durably(move |tx| {
            let Some(mut held) = find(tx, &server, kind, &name)? else {
                return Ok(false);
            };
            let detail = json!({"by": by, "kind": kind});
            held.acknowledged_by = Some(by);
            save(tx, &held)?;
            tx.log(&held.entry("kept").with_detail(&detail))?;
            Ok(true)
        })
        .await
    }
}

/// Every quarantine, without live definitions.
pub(crate) fn all(tx: &mut Tx) -> Result<Vec<Quarantine>> {
    tx.bodies("SELECT body FROM quarantines", &[])
}

fn find(tx: &mut Tx, server: &str, kind: Kind, name: &str) -> Result<Option<Quarantine>> {
    let sql = "SELECT body, live FROM quarantines WHERE server = ?1 AND kind = ?2 AND name = ?3";
    let row = tx.row(sql, params![server, kind.as_str(), name])?;
    row.as_ref().map(read).transpose()
}

fn read(row: &crate::sql::Row) -> Result<Quarantine> {
    Ok(Quarantine {
        live: row.text(1)?.to_owned(),
        ..row.json(0)?
    })
}

fn save(tx: &mut Tx, item: &Quarantine) -> Result<()> {
    tx.rules_changed = true;
    let sql = "INSERT INTO quarantines VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (server, kind, name)
               DO UPDATE SET body = excluded.body, live = excluded.live";
    let (kind, body) = (item.kind.as_str(), json(item)?);
    tx.run(sql, params![item.server, kind, item.name, body, item.live])
        .map(drop)
}
