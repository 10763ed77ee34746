//! One request from its arrival to its reply, as a stream of messages for the transport.
//!
//! The handler's future runs only while the transport polls for more, so a client that stops
//! reading stops its own work and nobody else's.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};

use super::Reply;
use super::calls::{Calls, Ticket};
use super::outlet::{Flag, Outlet};
use super::parked::Parked;
use crate::{Era, Payload, RpcError};

/// A handler at work. Dropping it is how a request is cancelled.
pub(super) struct Work {
    pub future: BoxFuture<'static, Reply>,
    pub outlet: Outlet,
    /// Which request this is, so that only a retry of the same one can resume it.
    pub subject: u64,
}

impl Drop for Work {
    fn drop(&mut self) {
        self.outlet.close();
    }
}

pub(super) struct Exchange {
    id: Bytes,
    pub outlet: Outlet,
    work: Option<Work>,
    reply: Option<Reply>,
    parked: Option<Arc<Parked>>,
    ticket: Option<Ticket>,
}

pub(super) struct Step {
    pub message: Payload,
    /// Set on the reply: the code of its error, if it is one.
    pub outcome: Option<Result<(), i64>>,
}

impl Exchange {
    /// `parked` is where the work waits while a 2026-07-28 client answers a question.
    pub fn new(
        id: Bytes,
        work: Work,
        calls: Option<&Arc<Calls>>,
        parked: Option<Arc<Parked>>,
    ) -> Exchange {
        let outlet = work.outlet.clone();
        let ticket = calls.map(|calls| calls.enter(id.clone(), outlet.clone()));
        Exchange {
            id,
            outlet,
            work: Some(work),
            reply: None,
            parked,
            ticket,
        }
    }

    fn advance(&mut self, cx: &mut Context<'_>) {
        let Some(work) = &mut self.work else {
            return;
        };
        if self.outlet.has(Flag::Cancelled) {
            self.work = None;
            if self.outlet.has(Flag::Ambiguous) {
                let message = "cancelled, since another request with the same id was";
                self.reply = Some(Err(RpcError::internal(message)));
            }
        } else if let Poll::Ready(reply) = work.future.poll_unpin(cx) {
            self.work = None;
            self.reply = Some(reply);
        }
    }

    /// Answers with the first waiting question, and sets the work aside for the retry.
    fn park(&mut self) -> Option<Reply> {
        if !self.outlet.has(Flag::Asking) {
            return None;
        }
        let mut round = self.outlet.0.round.lock();
        round.asking.retain(|(_, waiter)| !waiter.is_closed());
        if round.asking.is_empty() {
            return None;
        }
        let (questions, waiter) = round.asking.remove(0);
        drop(round);
        Some(
            self.parked
                .as_ref()?
                .park(self.work.take()?, questions, waiter),
        )
    }
}

impl Stream for Exchange {
    type Item = Step;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Step>> {
        if self.work.is_none() && self.reply.is_none() {
            return Poll::Ready(None);
        }
        self.advance(cx);
        if let Poll::Ready(Some(message)) = self.outlet.0.mailbox.poll_next(cx) {
            return Poll::Ready(Some(Step {
                message,
                outcome: None,
            }));
        }
        match self.reply.take().or_else(|| self.park()) {
            Some(reply) => Poll::Ready(Some(Step {
                message: Payload::reply(&self.id, &reply),
                outcome: Some(reply.map(drop).map_err(|error| error.code)),
            })),
            None if self.work.is_none() => Poll::Ready(None),
            None => {
                // A cancellation may have come between `advance` and the mailbox taking our waker.
                if self.outlet.has(Flag::Cancelled) {
                    cx.waker().wake_by_ref();
                }
                Poll::Pending
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some(mut work) = self.work.take() else {
            return;
        };
        if self.outlet.client().era() == Era::Handshake
            && self.outlet.has(Flag::Committed)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            self.outlet.set(Flag::Abandoned);
            let ticket = self.ticket.take();
            runtime.spawn(std::future::poll_fn(move |cx| {
                let _still_cancellable = &ticket;
                while let Poll::Ready(Some(_unheard)) = work.outlet.0.mailbox.poll_next(cx) {}
                match work.outlet.has(Flag::Cancelled) {
                    true => Poll::Ready(()),
                    false => work.future.poll_unpin(cx).map(drop),
                }
            }));
        }
    }
}
