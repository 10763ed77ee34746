//! The sole use of a shared link. A handshake-era server's question does not say which call it
//! belongs to, so only one party at a time may have calls there that could be asked one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use pinhold_mcp::server::Client;
use pinhold_mcp::upstream::Fault;

use super::{Access, Key, Link};
use crate::Gateway;
use crate::world::{Slot, World, next_serial};

/// How long a call waits for a process that is leased to another party before a spare is started.
const LEASE_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Holder {
    party: u64,
    pub calls: usize,
    /// One of the party's calls was given up, and the server may be working on it still.
    left_work: bool,
}

pub struct Lease {
    link: Arc<Link>,
    unanswered: AtomicBool,
}

impl Gateway {
    /// Takes a lease on the client's link, on the one for its `roots`, or on a spare of either.
    pub(crate) async fn lease(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        client: &Client,
        access: &Access,
        roots: Option<Bytes>,
    ) -> Result<Lease, Fault> {
        let party =
            client.session.unwrap_or_else(next_serial) << 1 | u64::from(client.session.is_none());
        let mut key = Key {
            roots,
            ..access.link.key.clone()
        };
        loop {
            let link = self.link(
                world,
                slot,
                key.clone(),
                None,
                slot.server.start_timeout.get(),
            )?;
            let mut lease = Lease::take(&link, party);
            key.lane += 1;
            // A spare lacks the first one's state, and a process is slow to start.
            if lease.is_none()
                && slot.server.url.is_none()
                && !slot.upstream.links.lock().contains_key(&key)
            {
                lease = tokio::time::timeout(LEASE_WAIT, Lease::wait(&link, party))
                    .await
                    .ok();
            }
            match lease {
                Some(lease) if !link.is_retired() && link.roots.get() == key.roots.as_ref() => {
                    return Ok(lease);
                }
                // It has left its place in the pool, which a new link will take.
                Some(_) => key.lane -= 1,
                None => {}
            }
        }
    }
}

impl Lease {
    async fn wait(link: &Arc<Link>, party: u64) -> Lease {
        loop {
            let freed = link.freed.notified();
            match Lease::take(link, party) {
                Some(lease) => return lease,
                None => freed.await,
            }
        }
    }

    fn take(link: &Arc<Link>, party: u64) -> Option<Lease> {
        let mut holder = link.holder.lock();
        if holder.party != party {
            if holder.calls > 0 {
                return None;
            }
            // A late question would reach the new party.
            if std::mem::take(&mut holder.left_work) {
                link.reopen();
            }
        }
        (holder.party, holder.calls) = (party, holder.calls + 1);
        Some(Lease {
            link: link.clone(),
            unanswered: false.into(),
        })
    }

    pub fn link(&self) -> &Arc<Link> {
        &self.link
    }

    pub fn set_unanswered(&self, unanswered: bool) {
        self.unanswered.store(unanswered, Relaxed);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut holder = self.link.holder.lock();
        holder.calls -= 1;
        holder.left_work |= *self.unanswered.get_mut();
        self.link.freed.notify_waiters();
    }
}
