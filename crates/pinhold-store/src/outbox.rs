//! Messages that wait to be sent to people.
//!
//! A message enters in the transaction that gives the reason for it, and leaves once it is sent.
//! A sender takes it on lease, so one process sends it; it goes twice only if that process dies
//! between sending it and saying so. Addresses, arguments and tokens are never stored here.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Result;
use crate::evidence::{Entry, EntryKind};
use crate::sql::{ToParam, params};
use crate::store::Store;
use crate::time::{self, DAY};
use crate::tx::{Tx, json, new_id};

const LONGEST_PAUSE: i64 = 5 * time::MINUTE;
/// A message that could not be sent in this time is given up, with a record in the log.
const PATIENCE: i64 = DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    /// The channel's name, which the sender looks up in the configuration of `server`.
    pub channel: String,
    pub server: String,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// The request with this id waits for a person.
    Request(String),
    /// An alert, in the sender's own form.
    Alert(serde_json::Value),
}

/// A message on lease. Finish with [`Store::delivered`] or [`Store::undelivered`].
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The same on every attempt, so a receiver can drop a repeat.
    pub id: String,
    /// Counted from 1.
    pub attempt: i64,
    pub outgoing: Outgoing,
    created: i64,
}

impl Store {
    pub async fn enqueue(&self, messages: Vec<Outgoing>) -> Result<()> {
        self.write(move |tx| enqueue(tx, &messages)).await
    }

    /// How long it is until a message is due, or `None` if none waits.
    pub async fn next_delivery(&self) -> Result<Option<Duration>> {
        self.read(|tx| {
            let due = tx.int("SELECT MIN(due) FROM outbox", &[])?;
            Ok((due > 0).then(|| Duration::from_millis((due - tx.now).max(0).cast_unsigned())))
        })
        .await
    }

    /// Takes up to `limit` messages that are due. Nobody else gets them for `lease`.
    pub async fn lease_deliveries(&self, limit: usize, lease: Duration) -> Result<Vec<Delivery>> {
        self.write(move |tx| {
            // First attempts come first, so retries to a dead channel delay no other.
            let sql = "SELECT id, attempts, body, created FROM outbox WHERE due <= ?1
                       ORDER BY attempts, created LIMIT ?2";
            let mut deliveries = Vec::new();
            for row in tx.db.query(sql, params![tx.now, limit as i64])? {
                let delivery = Delivery {
                    id: row.text(0)?.to_owned(),
                    attempt: row.int(1)? + 1,
                    outgoing: row.json(2)?,
                    created: row.int(3)?,
                };
                let sql = "UPDATE outbox SET due = ?2, attempts = ?3 WHERE id = ?1";
                let due = time::after(tx.now, lease);
                tx.run(sql, params![delivery.id, due, delivery.attempt])?;
                deliveries.push(delivery);
            }
            Ok(deliveries)
        })
        .await
    }

    /// Removes a message that was sent, or is no longer worth sending.
    pub async fn delivered(&self, delivery: &Delivery) -> Result<()> {
        let id = delivery.id.clone();
        self.write(move |tx| remove(tx, &id)).await
    }

    /// Notes a failed attempt. With `retry`, the next follows after 1 s, then 2 s and so on up to
    /// five minutes, but no sooner than that. The first failure and giving up are recorded in the log.
    pub async fn undelivered(
        &self,
        delivery: &Delivery,
        cause: &str,
        retry: Option<Duration>,
    ) -> Result<()> {
        let (delivery, cause) = (delivery.clone(), cause.to_owned());
        self.write(move |tx| {
            let earliest = time::after(tx.now, retry.unwrap_or_default());
            let retry = retry.is_some() && tx.now - delivery.created < PATIENCE;
            if retry {
                let pause = (500 << delivery.attempt.clamp(1, 20)).min(LONGEST_PAUSE);
                let sql = "UPDATE outbox SET due = ?2 WHERE id = ?1";
                tx.activity = tx.run(sql, params![delivery.id, earliest.max(tx.now + pause)])?;
            } else {
                remove(tx, &delivery.id)?;
            }
            if retry && delivery.attempt > 1 {
                return Ok(());
            }
            let outgoing = &delivery.outgoing;
            let decision = if retry { "delayed" } else { "undelivered" };
            tx.log(&Entry {
                server: &outgoing.server,
                reason: &outgoing.channel,
                request: match &outgoing.message {
                    Message::Request(id) => id,
                    Message::Alert(_) => "",
                },
                detail: Some(&json!({ "cause": cause })),
                ..Entry::new(EntryKind::Notice, decision)
            })
        })
        .await
    }
}

pub(crate) fn enqueue(tx: &mut Tx, messages: &[Outgoing]) -> Result<()> {
    for message in messages {
        let sql = "INSERT INTO outbox VALUES (?1, ?2, ?2, 0, ?3)";
        tx.activity |= tx.run(sql, params![new_id(), tx.now, json(message)?])?;
    }
    Ok(())
}

fn remove(tx: &mut Tx, id: &str) -> Result<()> {
    tx.run("DELETE FROM outbox WHERE id = ?1", params![id])
        .map(drop)
}
