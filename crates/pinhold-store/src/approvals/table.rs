//! Reading requests, and moving them from state to state with a record of each move.
//!
//! A request is *open* while it decides the fate of an identical call: pending, approved or
//! rejected, and not past its time.

use serde_json::{Value, json};

use super::{Approval, Request, State, standing};
use crate::error::{Error, Result};
use crate::evidence::{Entry, EntryKind};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time::DAY;
use crate::tx::{Tx, json};

/// Closed requests stay this long for people to look up. The log keeps them longer.
const HISTORY: i64 = 7 * DAY;

impl Store {
    /// The requests that wait for a person, oldest first.
    pub async fn pending(&self) -> Result<Vec<Request>> {
        self.read(|tx| {
            let mut requests = open(tx)?;
            requests.retain(|request| request.state == State::Pending);
            requests.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
            Ok(requests)
        })
        .await
    }

    /// The requests of the last week in any state, the most recently changed first.
    pub async fn recent_requests(&self, limit: usize) -> Result<Vec<Request>> {
        self.read(move |tx| {
            let sql = "SELECT body FROM approvals ORDER BY changed DESC, id LIMIT ?1";
            let requests = tx.bodies(sql, params![i64::try_from(limit).unwrap_or(i64::MAX)])?;
            Ok(requests.into_iter().map(|one| as_of(tx, one)).collect())
        })
        .await
    }

    /// One request, with its arguments if it is pending.
    pub async fn approval(&self, id: &str) -> Result<Approval> {
        let id = id.to_owned();
        self.read(move |tx| with_arguments(tx, &id)).await
    }
}

pub(super) fn get(tx: &mut Tx, id: &str) -> Result<Request> {
    let mut found = tx.bodies("SELECT body FROM approvals WHERE id = ?1", params![id])?;
    let request = found.pop().ok_or_else(|| Error::NoRequest(id.to_owned()))?;
    Ok(as_of(tx, request))
}

pub(super) fn with_arguments(tx: &mut Tx, id: &str) -> Result<Approval> {
    let request = get(tx, id)?;
    let (mut arguments, mut masked_arguments) = (None, None);
    if request.state == State::Pending
        && let Some(row) = tx.row("SELECT arguments FROM approvals WHERE id = ?1", params![id])?
    {
        (arguments, masked_arguments) =
            serde_json::from_slice(&tx.keys.unseal(id, row.bytes(0)?)?)?;
    }
    Ok(Approval {
        request,
        arguments,
        masked_arguments,
    })
}

pub(super) fn open(tx: &mut Tx) -> Result<Vec<Request>> {
    let sql = "SELECT body FROM approvals WHERE open = 1 AND expires > ?1";
    tx.bodies(sql, params![tx.now])
}

/// An overdue request has expired, whether or not that is written yet.
fn as_of(tx: &Tx, mut request: Request) -> Request {
    if matches!(request.state, State::Pending | State::Approved) && request.expires <= tx.time() {
        request.state = State::Expired;
    }
    request
}

/// Stores a request that is no longer pending, erases its arguments, and records `decision`.
pub(super) fn settle(tx: &mut Tx, request: &Request, decision: &str, detail: &Value) -> Result<()> {
    let open = i64::from(matches!(request.state, State::Approved | State::Rejected));
    let sql = "UPDATE approvals SET arguments = ?2 WHERE id = ?1 AND arguments <> ?2";
    tx.erased |= tx.run(sql, params![request.id, b""])?;
    let sql = "UPDATE approvals SET open = ?2, expires = ?3, changed = ?4, body = ?5 WHERE id = ?1";
    let expires = request.expires.as_millisecond();
    tx.run(
        sql,
        params![request.id, open, expires, tx.now, json(request)?],
    )?;
    tx.log(&entry(request, decision).with_detail(detail))
}

pub(super) fn entry<'a>(request: &'a Request, decision: &'a str) -> Entry<'a> {
    Entry {
        agent: &request.agent,
        server: &request.server,
        tool: &request.tool,
        class: Some(request.class),
        pin_hash: Some(request.pin_hash),
        reason: (request.reasons.first()).map_or("", |reason| reason.cause.as_str()),
        request: &request.id,
        ..Entry::new(EntryKind::Approval, decision)
    }
}

/// Closes the requests whose time is up, and forgets old ones.
pub(crate) fn expire(tx: &mut Tx) -> Result<()> {
    let sql = "SELECT body FROM approvals WHERE open = 1 AND expires <= ?1";
    for mut request in tx.bodies::<Request>(sql, params![tx.now])? {
        if request.state == State::Rejected {
            let sql = "UPDATE approvals SET open = 0 WHERE id = ?1";
            tx.activity |= tx.run(sql, params![request.id])?;
        } else {
            let detail = json!({ "was": request.state });
            request.state = State::Expired;
            settle(tx, &request, "expired", &detail)?;
        }
    }
    let sql = "DELETE FROM approvals WHERE changed < ?1 AND open = 0";
    tx.run(sql, params![tx.now - HISTORY]).map(drop)
}

/// Ends the pending and approved requests that are `affected`.
pub(crate) fn withdraw(tx: &mut Tx, why: &str, affected: impl Fn(&Request) -> bool) -> Result<()> {
    // A used approval may yet be handed back by a caller that leaves, unless its time is up.
    let sql = "SELECT body FROM approvals WHERE open IN (0, 1) AND expires > ?1";
    for mut request in tx.bodies::<Request>(sql, params![tx.now])? {
        if !affected(&request) {
            continue;
        }
        match request.state {
            State::Pending | State::Approved => {
                request.state = State::Withdrawn;
                request.note = Some(why.to_owned());
                settle(tx, &request, "withdrawn", &json!({ "why": why }))?;
            }
            State::Used => {
                request.expires = tx.time();
                let sql = "UPDATE approvals SET expires = ?2, body = ?3 WHERE id = ?1";
                tx.run(sql, params![request.id, tx.now, json(&request)?])?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Ends everything that people have asked or allowed for a tool that drifted.
pub(crate) fn invalidate(tx: &mut Tx, server: &str, tool: &str) -> Result<()> {
    withdraw(tx, "drift", |request| {
        request.server == server && request.tool == tool
    })?;
    for grant in standing::grants(tx)? {
        if grant.server == server && grant.tool == tool {
            standing::end_grant(tx, &grant, &json!({"why": "drift"}))?;
        }
    }
    Ok(())
}
