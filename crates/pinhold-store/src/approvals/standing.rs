//! Decisions that outlast one call: grants for a time, and credentials allowed for good.

use std::time::Duration;

use jiff::Timestamp;
use pinhold_core::Digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Ask, Cause, Reason, Request};
use crate::error::{Error, Result};
use crate::evidence::{Entry, EntryKind};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time;
use crate::tx::{Tx, json, new_id};

/// One agent may call one tool, at one pin hash, without being held for `reasons`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The id of the request that it answered.
    pub id: String,
    pub agent: String,
    pub server: String,
    pub tool: String,
    pub pin_hash: Digest,
    pub reasons: Vec<Reason>,
    pub by: String,
    pub at: Timestamp,
    pub expires: Timestamp,
}

/// One credential may go to one server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub id: String,
    /// The credential's keyed hash.
    pub credential: String,
    /// As in "one credential (password) from files".
    pub description: String,
    pub server: String,
    pub by: String,
    pub at: Timestamp,
}

impl Grant {
    pub(crate) fn covers(&self, ask: &Ask, reason: &Reason, now: Timestamp) -> bool {
        (&self.agent, &self.server, &self.tool) == (&ask.agent, &ask.server, &ask.tool)
            && self.pin_hash == ask.pin_hash
            && self.expires > now
            && (self.reasons.iter())
                .any(|seen| seen.cause == reason.cause && seen.subject == reason.subject)
    }
}

impl Allowance {
    pub(crate) fn key(&self) -> String {
        Self::key_of(&self.credential, &self.server)
    }

    pub(crate) fn key_of(credential: &str, server: &str) -> String {
        format!("{credential} {server}")
    }
}

impl Store {
    /// The grants in force, the soonest to end first.
    pub async fn grants(&self) -> Result<Vec<Grant>> {
        self.read(grants).await
    }

    pub async fn allowances(&self) -> Result<Vec<Allowance>> {
        self.read(allowances).await
    }

    /// Ends the grant, the allowed credential or the unused approval with this id. Returns
    /// `false` if there is none.
    pub async fn revoke(&self, id: &str, by: &str) -> Result<bool> {
        let (id, detail) = (id.to_owned(), json!({ "by": by }));
        self.write_durably(move |tx| {
            if let Some(grant) = grants(tx)?.iter().find(|grant| grant.id == id) {
                end_grant(tx, grant, &detail)?;
            }
            if let Some(allowed) = allowances(tx)?.iter().find(|allowed| allowed.id == id) {
                tx.rules_changed = tx.run("DELETE FROM allowances WHERE id = ?1", params![id])?;
                tx.log(&Entry {
                    server: &allowed.server,
                    reason: Cause::Credential.as_str(),
                    ..Entry::new(EntryKind::Control, "revoked").with_detail(&detail)
                })?;
            }
            for mut request in super::table::open(tx)? {
                if request.id == id && request.state == super::State::Approved {
                    request.state = super::State::Withdrawn;
                    request.note = Some("revoked".into());
                    super::table::settle(tx, &request, "withdrawn", &detail)?;
                }
            }
            Ok(tx.activity)
        })
        .await
    }
}

pub(crate) fn grants(tx: &mut Tx) -> Result<Vec<Grant>> {
    let sql = "SELECT body FROM grants WHERE expires > ?1 ORDER BY expires, id";
    tx.bodies(sql, params![tx.now])
}

pub(crate) fn allowances(tx: &mut Tx) -> Result<Vec<Allowance>> {
    tx.bodies("SELECT body FROM allowances ORDER BY id", &[])
}

/// Makes a grant for the request's reasons, unless a grant can answer none of them.
pub(super) fn grant(
    tx: &mut Tx,
    request: &Request,
    duration: Duration,
    by: &str,
) -> Result<Option<Grant>> {
    let mut reasons = request.reasons.clone();
    reasons.retain(|reason| reason.cause != Cause::OwnFiles);
    if reasons.is_empty() {
        return Ok(None);
    }
    let expires = time::after(tx.now, duration);
    let grant = Grant {
        id: request.id.clone(),
        agent: request.agent.clone(),
        server: request.server.clone(),
        tool: request.tool.clone(),
        pin_hash: request.pin_hash,
        reasons,
        by: by.to_owned(),
        at: tx.time(),
        expires: time::stamp(expires),
    };
    tx.run("DELETE FROM grants WHERE expires <= ?1", params![tx.now])?;
    let sql = "INSERT INTO grants VALUES (?1, ?2, ?3)";
    tx.rules_changed |= tx.run(sql, params![grant.id, expires, json(&grant)?])?;
    Ok(Some(grant))
}

pub(super) fn end_grant(tx: &mut Tx, grant: &Grant, detail: &Value) -> Result<()> {
    tx.rules_changed |= tx.run("DELETE FROM grants WHERE id = ?1", params![grant.id])?;
    tx.log(&Entry {
        agent: &grant.agent,
        server: &grant.server,
        tool: &grant.tool,
        pin_hash: Some(grant.pin_hash),
        request: &grant.id,
        ..Entry::new(EntryKind::Control, "revoked").with_detail(detail)
    })
}

/// Allows each of the request's credentials to its server, and returns their keyed hashes.
pub(super) fn allow<'a>(tx: &mut Tx, request: &'a Request, by: &str) -> Result<Vec<&'a str>> {
    let known = allowances(tx)?;
    let mut credentials = Vec::new();
    for reason in &request.reasons {
        let Some(credential) = reason.credential_id() else {
            continue;
        };
        let allowance = Allowance {
            id: new_id(),
            credential: credential.to_owned(),
            description: reason.text.replacen(super::CARRYING, "one", 1),
            server: request.server.clone(),
            by: by.to_owned(),
            at: tx.time(),
        };
        if !credentials.contains(&credential)
            && known.iter().all(|old| old.key() != allowance.key())
        {
            let sql = "INSERT INTO allowances VALUES (?1, ?2)";
            tx.rules_changed |= tx.run(sql, params![allowance.id, json(&allowance)?])?;
        }
        credentials.push(credential);
    }
    if credentials.is_empty() {
        return Err(Error::NoCredential(request.id.clone()));
    }
    Ok(credentials)
}
