//! The sole use of a shared link. A handshake-era server's question does not say which call it
//! belongs to, so only one party at a time may have calls there that could be asked one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use pinhold_mcp::server::Client;
use pinhold_mcp::upstream::Fault;

use super::{Access, Link};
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
    /// Takes a lease on the client's link or on a spare, which is then the one to use.
    pub(crate) async fn lease(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        client: &Arc<Client>,
        access: &Access,
    ) -> Result<Lease, Fault> {
        let party =
            client.session.unwrap_or_else(next_serial) << 1 | u64::from(client.session.is_none());
        let first = &access.link;
        let waiting = async {
            loop {
                let freed = first.freed.notified();
                match Lease::take(first, party) {
                    Some(lease) => return lease,
                    None => freed.await,
                }
            }
        };
        let wait = if slot.server.url.is_some() {
            Duration::ZERO
        } else {
            LEASE_WAIT
        };
        let mut lease = Lease::take(first, party);
        if lease.is_none() && !wait.is_zero() {
            lease = tokio::time::timeout(wait, waiting).await.ok();
        }
        let mut key = first.key.clone();
        loop {
            if let Some(lease) = lease {
                return Ok(lease);
            }
            key.lane += 1;
            let spare = self.link(
                world,
                slot,
                key.clone(),
                None,
                slot.server.start_timeout.get(),
            )?;
            lease = Lease::take(&spare, party);
        }
    }
}

impl Lease {
    fn take(link: &Arc<Link>, party: u64) -> Option<Lease> {
        let mut holder = link.holder.lock();
        if holder.party != party {
            if holder.calls > 0 {
                return None;
            }
            // A late question would reach the new party. The caller finds the link retired.
            if holder.left_work {
                link.retire();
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
