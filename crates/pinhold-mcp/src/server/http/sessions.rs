//! Handshake-era sessions: ids of our own, bound to their agent and endpoint, bounded in number.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, StatusCode};
use parking_lot::Mutex;

use super::Refusal;
use crate::mirror;
use crate::server::front::random_name;
use crate::server::{Client, Handler, Scope};

pub(super) struct Session {
    pub client: Arc<Client>,
    /// Counts the GET streams opened so far. Only the latest is fed.
    pub latest_stream: AtomicU64,
    /// Set by each request and cleared by each sweep, so that a request need not read the clock.
    used: AtomicBool,
}

pub(super) struct Sessions {
    table: Mutex<HashMap<HeaderValue, (Arc<Session>, Instant)>>,
    handler: Arc<dyn Handler>,
    capacity: usize,
    idle: Duration,
}

impl Session {
    fn is_busy(&self) -> bool {
        self.client.open_streams.load(Relaxed) > 0 || !self.client.calls.is_empty()
    }
}

impl Sessions {
    pub fn new(handler: Arc<dyn Handler>, capacity: usize, idle: Duration) -> Sessions {
        Sessions {
            table: Mutex::default(),
            handler,
            capacity,
            idle,
        }
    }

    pub fn open(&self, client: Arc<Client>) -> Result<(Arc<Session>, HeaderValue), Refusal> {
        let mut table = self.table.lock();
        let mut evicted = None;
        if table.len() >= self.capacity {
            // Most clients never say goodbye. An agent's own quietest session makes room.
            let quietest = table
                .iter()
                .filter(|(_, (other, _))| other.client.scope.agent == client.scope.agent)
                .filter(|(_, (other, _))| !other.is_busy())
                .min_by_key(|(_, (other, since))| (other.used.load(Relaxed), *since))
                .map(|(id, _)| id.clone());
            evicted = quietest.and_then(|id| table.remove(&id));
            if evicted.is_none() {
                let message = format!(
                    "{} sessions are in use (`limits.sessions`); end one, or try again later",
                    self.capacity
                );
                return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
            }
        }
        let id = HeaderValue::try_from(random_name()).expect("hex digits are a header value");
        let session = Arc::new(Session {
            client,
            latest_stream: 0.into(),
            used: true.into(),
        });
        table.insert(id.clone(), (session.clone(), Instant::now()));
        drop(table);
        evicted.inspect(|(session, _)| self.close(session));
        Ok((session, id))
    }

    pub fn find(&self, scope: &Scope, headers: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        let table = self.table.lock();
        match headers.get(mirror::SESSION).and_then(|id| table.get(id)) {
            Some((session, _)) if session.client.scope == *scope => {
                session.used.store(true, Relaxed);
                Ok(session.clone())
            }
            _ => Err(Refusal::new(
                StatusCode::NOT_FOUND,
                "the session is unknown or has expired; send `initialize` to start another",
            )),
        }
    }

    pub fn end(&self, scope: &Scope, headers: &HeaderMap) -> Result<(), Refusal> {
        let session = self.find(scope, headers)?;
        self.table.lock().remove(&headers[mirror::SESSION]);
        self.close(&session);
        Ok(())
    }

    pub fn sweep(&self) {
        let now = Instant::now();
        let expired: Vec<_> = (self.table.lock())
            .extract_if(|_, (session, since)| {
                if session.used.swap(false, Relaxed) || session.is_busy() {
                    *since = now;
                }
                now - *since > self.idle
            })
            .collect();
        expired
            .iter()
            .for_each(|(_, (session, _))| self.close(session));
    }

    pub fn close_streams(&self) {
        self.table
            .lock()
            .values()
            .for_each(|(session, _)| session.client.mailbox.close());
    }

    fn close(&self, session: &Session) {
        session.client.calls.cancel_all();
        session.client.close();
        self.handler.ended(&session.client);
    }
}
