//! Work that waits for a 2026-07-28 client to answer a question (Multi Round-Trip Requests).
//!
//! The `requestState` is a random name for the work, good once. What resumes is the request that
//! was first judged, whatever else the retry holds.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::exchange::Work;
use super::front::random_name;
use super::{Reply, is_fair};
use crate::{Message, Payload, RpcError};

/// Differs between processes, since the server behind one pinhold may be another.
static PREFIX: LazyLock<String> = LazyLock::new(|| format!("pinhold.{:.12}.", random_name()));

const PATIENCE: Duration = Duration::from_secs(600);
const CAPACITY: usize = 4096;

#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<String, Entry>>);

struct Entry {
    work: Work,
    waiter: oneshot::Sender<Message>,
    since: Instant,
}

impl Parked {
    pub fn park(&self, work: Work, questions: Payload, waiter: oneshot::Sender<Message>) -> Reply {
        let state = format!("{}{}", *PREFIX, random_name());
        let result = Payload::object([
            ("resultType", Payload::string("input_required")),
            ("inputRequests", questions),
            ("requestState", Payload::string(&state)),
        ]);
        let mut entries = self.0.lock();
        let agent = &work.outlet.client().scope.agent;
        let own = (entries.values()).filter(|it| it.work.outlet.client().scope.agent == *agent);
        let fits = |own| is_fair(own, entries.len(), CAPACITY);
        if !fits(entries.len()) && !fits(own.count()) {
            let message = "too many of this agent's requests wait for answers; try again later";
            return Err(RpcError::internal(message));
        }
        entries.insert(
            state,
            Entry {
                work,
                waiter,
                since: Instant::now(),
            },
        );
        Ok(result)
    }

    /// The state of ours that a request carries. Any other belongs to a server.
    pub fn state_of(request: &Message) -> Option<String> {
        let state = request.text("requestState")?;
        state.starts_with(&*PREFIX).then(|| state.into_owned())
    }

    pub fn resume(&self, state: &str, subject: u64, retry: Message) -> Result<Work, RpcError> {
        let mut entries = self.0.lock();
        let fits = entries
            .get(state)
            .is_some_and(|entry| entry.work.subject == subject && !entry.work.outlet.has_left());
        let Some(entry) = fits.then(|| entries.remove(state)).flatten() else {
            return Err(RpcError::invalid_params(
                "`requestState` is expired, used up or from another request; start the request again",
            ));
        };
        entry.work.outlet.start_round(retry.get("_meta"));
        _ = entry.waiter.send(retry);
        Ok(entry.work)
    }

    pub fn sweep(&self) {
        let mut entries = self.0.lock();
        let expired: Vec<_> = entries
            .extract_if(|_, e| e.since.elapsed() > PATIENCE || e.work.outlet.has_left())
            .collect();
        drop(entries);
        drop(expired);
    }
}
