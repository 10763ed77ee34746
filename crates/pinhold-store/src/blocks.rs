//! The stop switch: blocks on a server, a tool or an agent.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::approvals;
use crate::error::Result;
use crate::evidence::{Entry, EntryKind};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::tx::{Tx, json};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Target {
    Server { server: String },
    Tool { server: String, tool: String },
    Agent { agent: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub target: Target,
    pub by: String,
    pub at: Timestamp,
    pub note: String,
}

impl Target {
    pub fn stops(&self, by_agent: &str, on_server: &str, of_tool: Option<&str>) -> bool {
        match self {
            Self::Server { server } => server == on_server,
            Self::Tool { server, tool } => server == on_server && Some(tool.as_str()) == of_tool,
            Self::Agent { agent } => agent == by_agent,
        }
    }

    fn entry(&self, decision: &'static str) -> Entry<'_> {
        let entry = Entry::new(EntryKind::Control, decision);
        match self {
            Self::Server { server } => Entry { server, ..entry },
            Self::Tool { server, tool } => Entry {
                server,
                tool,
                ..entry
            },
            Self::Agent { agent } => Entry { agent, ..entry },
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Server { server } => write!(f, "server {server}"),
            Self::Tool { server, tool } => write!(f, "tool {server}:{tool}"),
            Self::Agent { agent } => write!(f, "agent {agent}"),
        }
    }
}

impl Store {
    /// Blocks the target and withdraws its waiting and approved requests. Returns `false` if it
    /// was blocked already. The blocks in force are in the [`Snapshot`](crate::Snapshot).
    pub async fn block(&self, target: Target, by: &str, note: &str) -> Result<bool> {
        let (by, note) = (by.to_owned(), note.to_owned());
        self.write_durably(move |tx| {
            let block = Block {
                target,
                by,
                at: tx.time(),
                note,
            };
            let sql = "INSERT INTO blocks VALUES (?1, ?2) ON CONFLICT DO NOTHING";
            if !tx.run(sql, params![json(&block.target)?, json(&block)?])? {
                return Ok(false);
            }
            tx.rules_changed = true;
            let detail = json!({"by": block.by, "note": block.note});
            tx.log(&block.target.entry("blocked").with_detail(&detail))?;
            approvals::withdraw(tx, "blocked", |request| {
                (block.target).stops(&request.agent, &request.server, Some(&request.tool))
            })?;
            Ok(true)
        })
        .await
    }

    /// Returns `false` if there was no such block.
    pub async fn unblock(&self, target: Target, by: &str) -> Result<bool> {
        let detail = json!({ "by": by });
        self.write_durably(move |tx| {
            let sql = "DELETE FROM blocks WHERE target = ?1";
            tx.rules_changed = tx.run(sql, params![json(&target)?])?;
            if tx.rules_changed {
                tx.log(&target.entry("unblocked").with_detail(&detail))?;
            }
            Ok(tx.rules_changed)
        })
        .await
    }
}

pub(crate) fn all(tx: &mut Tx) -> Result<Vec<Block>> {
    tx.bodies("SELECT body FROM blocks ORDER BY target", &[])
}
