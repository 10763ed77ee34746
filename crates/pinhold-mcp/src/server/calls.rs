//! The requests that one session has in flight, for `notifications/cancelled` to find.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::outlet::{Flag, Outlet};
use crate::Message;

/// Keyed by a serial of ours: conversations that share a session may use the same request id.
#[derive(Default)]
pub(super) struct Calls(Mutex<HashMap<u64, (Bytes, Outlet)>>);

/// A place in [`Calls`], given up on drop.
pub(super) struct Ticket(Arc<Calls>, u64);

impl Calls {
    pub fn enter(self: &Arc<Self>, id: Bytes, outlet: Outlet) -> Ticket {
        let serial = super::client::mint();
        self.0.lock().insert(serial, (id, outlet));
        Ticket(self.clone(), serial)
    }

    pub fn any(&self) -> Option<Outlet> {
        self.0
            .lock()
            .values()
            .next()
            .map(|(_, outlet)| outlet.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Where the id is ambiguous, running work is spared, and work that has not started stops:
    /// it must never start for a caller that has left.
    pub fn cancel(&self, notification: &Message) {
        let Some(wanted) = notification.get("requestId") else {
            return;
        };
        let calls = self.0.lock();
        let matching: Vec<_> = calls
            .values()
            .filter(|(id, _)| id == wanted.bytes())
            .collect();
        for (_, outlet) in &matching {
            if matching.len() > 1 {
                if outlet.has(Flag::Committed) {
                    continue;
                }
                outlet.set(Flag::Ambiguous);
            }
            outlet.close();
        }
    }

    /// The client has stopped talking. What waits for something else than a server's reply stops.
    pub fn abandon(&self) {
        for (_, outlet) in self.0.lock().values() {
            outlet.set(Flag::Abandoned);
            if outlet.has(Flag::Streaming) && !outlet.has(Flag::Committed) {
                outlet.close();
            }
        }
    }

    pub fn cancel_all(&self) {
        self.0
            .lock()
            .values()
            .for_each(|(_, outlet)| outlet.close());
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
