//! The caller's side: open or join a request, wait, and take its approval.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::{Ask, Outcome, Request, State, table};
use crate::error::Result;
use crate::evidence::Entry;
use crate::outbox::{self, Message, Outgoing};
use crate::snapshot::Snapshot;
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time;
use crate::tx::{Tx, json, new_id};

/// The most of a held call's masked arguments that goes into the log.
const LOGGED_ARGUMENTS: usize = 16 * 1024;

#[derive(Clone, Debug)]
pub struct Limits {
    /// How long a request, and then its approval or rejection, stays valid.
    pub timeout: Duration,
    /// How long one call waits.
    pub hold: Duration,
    /// The most requests that one agent may have waiting.
    pub max_open: usize,
}

/// An approval that was taken for one call. Dropped unspent, it is handed back for a retry.
#[must_use = "call `spend` just before the call is sent"]
pub struct Claim {
    request: Request,
    /// Stored with the taking. If that failed to commit, a later taking is someone else's.
    ticket: String,
    store: Option<Store>,
}

impl Claim {
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Uses the approval up. Nothing may be awaited between this and sending the call.
    pub fn spend(mut self) {
        self.store = None;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let Some(store) = self.store.take() else {
            return;
        };
        let unspent = (self.request.id.clone(), self.ticket.clone());
        store.0.unspent.lock().push(unspent);
        // If this fails, the approval stays used: the person is asked again, and nothing runs.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { store.return_unspent().await });
        }
    }
}

impl std::fmt::Debug for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Claim").field(&self.request.id).finish()
    }
}

impl Store {
    /// Holds a call until a person decides or `limits.hold` has passed. A new request is announced
    /// on each of `channels`, through the outbox. `waiting` is told of each request that the call
    /// waits on.
    ///
    /// Dropping the future ends the wait, and leaves the request and any approval for a retry.
    pub async fn hold(
        &self,
        ask: Ask,
        limits: &Limits,
        channels: &[&str],
        mut waiting: impl FnMut(&Request) + Send,
    ) -> Result<Outcome> {
        let deadline = Instant::now() + limits.hold.min(Duration::from_secs(86_400));
        let channels: Vec<String> = channels.iter().map(|&name| name.to_owned()).collect();
        let call = Arc::new((ask, limits.clone(), channels));
        loop {
            let (store, shared) = (self.clone(), call.clone());
            let outcome = self.write_durably(move |tx| {
                let (ask, limits, channels) = &*shared;
                enter(tx, store, ask, limits, channels)
            });
            let request = match outcome.await? {
                Outcome::Pending(request) => request,
                outcome => return Ok(outcome),
            };
            waiting(&request);
            let request = self.wait_for_decision(request, deadline).await?;
            match request.state {
                State::Pending => return Ok(Outcome::Pending(request)),
                State::Rejected => return Ok(Outcome::Rejected(request)),
                State::Expired => return Ok(Outcome::Expired(request)),
                State::Withdrawn => return Ok(Outcome::Withdrawn(request)),
                State::Approved | State::Used | State::Granted => {}
            }
        }
    }

    async fn wait_for_decision(&self, request: Request, deadline: Instant) -> Result<Request> {
        let mut changes = self.watch();
        loop {
            let seen = changes.borrow_and_update().activity;
            let id = request.id.clone();
            let request = self.read(move |tx| table::get(tx, &id)).await?;
            if request.state != State::Pending || Instant::now() >= deadline {
                return Ok(request);
            }
            let left = (request.expires.as_millisecond() - time::now()).max(1);
            let until = deadline.min(Instant::now() + Duration::from_millis(left.cast_unsigned()));
            let _ = timeout_at(until, changes.wait_for(|now| now.activity != seen)).await;
        }
    }

    pub(crate) async fn return_unspent(&self) -> Result<()> {
        let store = self.clone();
        if store.0.unspent.lock().is_empty() {
            return Ok(());
        }
        self.write_durably(move |tx| hand_back(tx, &store)).await
    }
}

fn hand_back(tx: &mut Tx, store: &Store) -> Result<()> {
    let unspent = std::mem::take(&mut *store.0.unspent.lock());
    for (id, ticket) in unspent {
        let sql = "DELETE FROM records WHERE space = 'claim' AND name = ?1";
        if !tx.run(sql, params![ticket])? {
            continue;
        }
        let mut request = table::get(tx, &id)?;
        if request.state == State::Used && request.expires > tx.time() {
            request.state = State::Approved;
            table::settle(
                tx,
                &request,
                "returned",
                &json!({"why": "the call was not sent"}),
            )?;
        }
    }
    Ok(())
}

/// Decides what happens to a call now.
fn enter(
    tx: &mut Tx,
    store: Store,
    ask: &Ask,
    limits: &Limits,
    channels: &[String],
) -> Result<Outcome> {
    hand_back(tx, &store)?;
    table::expire(tx)?;
    let permissions = Snapshot::permissions(tx)?;
    if (permissions.block(&ask.agent, &ask.server, Some(&ask.tool))).is_some() {
        return Ok(Outcome::Blocked);
    }
    let binding = tx.keys.binding.of_parts(&[
        ask.agent.as_bytes(),
        ask.server.as_bytes(),
        ask.tool.as_bytes(),
        ask.pin_hash.as_bytes(),
        ask.arguments.as_bytes(),
    ]);
    let sql = "SELECT body FROM approvals WHERE open = 1 AND binding = ?1";
    let same: Vec<Request> = tx.bodies(sql, params![binding])?;
    let find = |state| same.iter().find(|request| request.state == state).cloned();

    if let Some(request) = find(State::Rejected) {
        return Ok(Outcome::Rejected(request));
    }
    if let Some(mut request) = find(State::Approved) {
        request.state = State::Used;
        table::settle(tx, &request, "used", &json!({"by": request.decided_by}))?;
        let (ticket, expires) = (new_id(), request.expires.as_millisecond());
        tx.run(
            "DELETE FROM records WHERE space = 'claim' AND expires < ?1",
            params![tx.now],
        )?;
        tx.run(
            "INSERT INTO records VALUES ('claim', ?1, ?2, '')",
            params![ticket, expires],
        )?;
        // Made here, so that it is handed back even if nobody is left to receive it.
        let store = Some(store);
        return Ok(Outcome::Approved(Claim {
            request,
            ticket,
            store,
        }));
    }
    if permissions.covers(ask) {
        return Ok(Outcome::Granted(permissions.grant_for(ask)));
    }
    if let Some(request) = find(State::Pending) {
        return Ok(Outcome::Pending(request));
    }
    let waiting = (table::open(tx)?.iter())
        .filter(|request| request.state == State::Pending && request.agent == ask.agent)
        .count();
    if waiting >= limits.max_open {
        return Ok(Outcome::TooMany);
    }
    let request = create(tx, ask, &binding, limits.timeout)?;
    let announce = |channel: &String| Outgoing {
        channel: channel.clone(),
        server: ask.server.clone(),
        message: Message::Request(request.id.clone()),
    };
    outbox::enqueue(tx, &channels.iter().map(announce).collect::<Vec<_>>())?;
    Ok(Outcome::Pending(request))
}

fn create(tx: &mut Tx, ask: &Ask, binding: &[u8], timeout: Duration) -> Result<Request> {
    let expires = time::after(tx.now, timeout);
    let request = Request {
        id: new_id(),
        state: State::Pending,
        agent: ask.agent.clone(),
        server: ask.server.clone(),
        tool: ask.tool.clone(),
        pin_hash: ask.pin_hash,
        class: ask.class,
        reasons: ask.reasons.clone(),
        created: tx.time(),
        expires: time::stamp(expires),
        decided_at: None,
        decided_by: None,
        note: None,
    };
    let both = json(&(&ask.arguments, &ask.masked_arguments))?;
    let sealed = tx.keys.seal(&request.id, both.as_bytes())?;
    let sql = "INSERT INTO approvals VALUES (?1, ?2, 1, ?3, ?4, ?5, ?6)";
    let body = json(&request)?;
    tx.run(
        sql,
        params![request.id, binding, expires, tx.now, body, sealed],
    )?;

    let masked = &ask.masked_arguments;
    let shown = &masked[..masked.floor_char_boundary(LOGGED_ARGUMENTS)];
    let reasons: Vec<_> = ask.reasons.iter().map(|reason| &reason.text).collect();
    let mut detail = json!({"reasons": reasons, "arguments": shown});
    if shown.len() < masked.len() {
        detail["arguments_cut_from"] = masked.len().into();
    }
    tx.log(&Entry {
        arguments: Some(ask.arguments.as_bytes()),
        ..table::entry(&request, "held").with_detail(&detail)
    })?;
    Ok(request)
}
