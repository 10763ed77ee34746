//! Connections to servers, each kept open and compared with the pins by a task of its own.
//!
//! A [`Link`] outlives the processes or sessions that it opens. The only way to one of those is
//! [`Link::ready`], which yields it together with a comparison that is recent enough to call on.

mod ears;
mod lease;
mod pool;
mod profile;
mod supervisor;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use pinhold_config::Watch;
use pinhold_mcp::server::Client;
use pinhold_mcp::upstream::{Connection, Fault};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub use ears::Ears;
pub use lease::Lease;
pub use pool::{Access, Need, Upstream, watch};
use profile::Key;
pub use profile::TASKS_EXTENSION;

use crate::audience::{Audience, Lists};
use crate::catalogue::View;
use crate::world::Slot;

pub struct Link {
    pub key: Key,
    /// The one client that it serves, if it is not shared.
    pub owner: Option<Weak<Client>>,
    /// Who wants updates of each resource.
    pub subscribers: Mutex<HashMap<String, HashMap<u64, Subscriber>>>,
    /// The roots that a shared link has been given, after which it serves no client with others.
    roots: OnceLock<Bytes>,
    state: watch::Sender<State>,
    /// Each wish for a check draws a ticket. No call goes out until the `required` one is served.
    tickets: AtomicU64,
    required: AtomicU64,
    must_reopen: AtomicBool,
    wake: Notify,
    /// The lists that clients must be told about after the next check.
    untold: AtomicU8,
    used: AtomicBool,
    holder: Mutex<lease::Holder>,
    freed: Notify,
    retired: CancellationToken,
    /// Mirrors `retired`, whose own test takes a lock.
    is_retired: AtomicBool,
}

/// With the address that it knows the resource by.
type Subscriber = (Arc<Audience>, String);

/// An open connection, and how it compared with the pins.
pub struct Ready {
    pub live: Arc<Live>,
    pub view: Arc<View>,
}

pub struct Live {
    pub connection: Connection,
    pub ears: Arc<Ears>,
}

#[derive(Clone)]
struct State {
    ready: Option<Arc<Ready>>,
    /// Why the last attempt failed, if it did.
    fault: Option<Fault>,
    /// The last tickets that an attempt, and a successful one, have served.
    attempted: u64,
    verified: u64,
    checked: Instant,
    last_used: Instant,
    /// Nobody was using it, so polling has stopped.
    paused: bool,
}

impl Link {
    fn new(key: Key, owner: Option<Weak<Client>>) -> Link {
        let now = Instant::now();
        let state = State {
            ready: None,
            fault: None,
            attempted: 0,
            verified: 0,
            checked: now,
            last_used: now,
            paused: false,
        };
        Link {
            roots: key.roots.clone().map(OnceLock::from).unwrap_or_default(),
            key,
            owner,
            subscribers: Mutex::default(),
            state: watch::Sender::new(state),
            tickets: 1.into(),
            required: 1.into(),
            must_reopen: false.into(),
            wake: Notify::new(),
            untold: 0.into(),
            used: true.into(),
            holder: Mutex::default(),
            freed: Notify::new(),
            retired: CancellationToken::new(),
            is_retired: false.into(),
        }
    }

    /// The connection, if it can be called on without waiting for anything.
    pub fn ready_now(&self, slot: &Slot, watch: &Watch) -> Option<Arc<Ready>> {
        self.used.store(true, SeqCst);
        let needed = self.required.load(SeqCst);
        self.state
            .borrow()
            .usable(slot, watch, needed)
            .filter(|_| !self.is_retired())
            .cloned()
    }

    /// Waits for whatever opening or check is due.
    pub async fn ready(&self, slot: &Slot, watch: &Watch) -> Result<Arc<Ready>, Fault> {
        if let Some(ready) = self.ready_now(slot, watch) {
            return Ok(ready);
        }
        let (needed, ticket) = (self.required.load(SeqCst), self.draw());
        self.wake.notify_one();
        let mut changes = self.state.subscribe();
        let settled = |state: &State| {
            state.attempted >= ticket || state.usable(slot, watch, needed).is_some()
        };
        let state = self
            .retired
            .run_until_cancelled(changes.wait_for(settled))
            .await;
        let state = state.and_then(Result::ok).ok_or(Fault::Unsent)?;
        let ready = state.usable(slot, watch, needed).cloned();
        ready.ok_or_else(|| state.fault.clone().unwrap_or(Fault::Unsent))
    }

    /// Lets no call through until a check that starts after this moment has succeeded.
    pub fn require_check(&self) {
        self.required.fetch_max(self.draw(), SeqCst);
        self.wake.notify_one();
    }

    /// Lets no call through but on a new process or session. Subscriptions carry over.
    fn reopen(&self) {
        self.must_reopen.store(true, SeqCst);
        self.require_check();
    }

    /// Has clients told about these lists once the next check has succeeded.
    pub fn tell_later(&self, lists: Lists) {
        self.untold.fetch_or(lists.0, SeqCst);
    }

    pub fn current(&self) -> Option<Arc<Ready>> {
        self.state.borrow().ready.clone()
    }

    /// Takes no more calls, and closes once those in flight are done.
    pub fn retire(&self) {
        self.is_retired.store(true, SeqCst);
        self.retired.cancel();
    }

    pub fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    fn is_checking(&self) -> bool {
        self.state.borrow().attempted < self.required.load(SeqCst)
    }

    fn draw(&self) -> u64 {
        self.tickets.fetch_add(1, SeqCst) + 1
    }

    /// For how long nobody has needed it, or `None` while somebody does.
    fn idle_for(&self) -> Option<Duration> {
        let state = self.state.borrow();
        let busy = self.holder.lock().calls > 0
            || !self.subscribers.lock().is_empty()
            || state.attempted == 0
            || state
                .ready
                .as_ref()
                .is_some_and(|ready| ready.live.ears.is_busy());
        (!busy).then(|| {
            if self.used.load(SeqCst) {
                Duration::ZERO
            } else {
                state.last_used.elapsed()
            }
        })
    }
}

impl State {
    fn usable(&self, slot: &Slot, watch: &Watch, needed: u64) -> Option<&Arc<Ready>> {
        let oldest = if self.paused {
            watch.interval
        } else {
            watch.max_age
        };
        self.ready.as_ref().filter(|ready| {
            self.verified >= needed
                && ready.view.terms >= slot.terms
                && !ready.live.connection.is_closed()
                && self.checked.elapsed() < oldest.get()
        })
    }
}
