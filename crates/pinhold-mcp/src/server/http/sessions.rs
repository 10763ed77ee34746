//! Handshake-era sessions: ids of our own, bound to their agent and endpoint, bounded in number.
//!
//! Among replicas the table is only a cache, since an id then describes its session.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use http::{HeaderMap, HeaderValue, StatusCode};
use parking_lot::Mutex;

use super::Refusal;
use super::passport::Passports;
use crate::mirror;
use crate::server::client::mint;
use crate::server::front::random_name;
use crate::server::{Client, Handler, Scope, Shares};

pub(super) struct Session {
    pub client: Arc<Client>,
    /// Counts the GET streams opened so far. Only the latest is fed.
    pub latest_stream: AtomicU64,
    /// Set by each request and cleared by each sweep, so that a request need not read the clock.
    used: AtomicBool,
}

pub(super) struct Sessions {
    pub passports: Option<Passports>,
    table: Mutex<Table>,
    handler: Arc<dyn Handler>,
}

#[derive(Default)]
struct Table {
    open: HashMap<HeaderValue, (Arc<Session>, Instant)>,
    shares: Shares,
    /// The shared names of sessions that their clients ended here, which must not come back.
    ended: HashSet<String>,
}

impl Table {
    fn remove(&mut self, id: &HeaderValue) -> Option<Arc<Session>> {
        let (session, _) = self.open.remove(id)?;
        self.shares.give_back(&session.client.scope.agent);
        Some(session)
    }

    fn quietest(&self, agent: &str) -> Option<HeaderValue> {
        (self.open.iter())
            .filter(|(_, (other, _))| &*other.client.scope.agent == agent && !other.is_busy())
            .min_by_key(|(_, (other, since))| (other.used.load(Relaxed), *since))
            .map(|(id, _)| id.clone())
    }
}

impl Session {
    fn is_busy(&self) -> bool {
        self.client.open_streams.load(Relaxed) > 0 || !self.client.calls.is_empty()
    }
}

impl Sessions {
    pub fn new(handler: Arc<dyn Handler>) -> Sessions {
        Sessions {
            passports: None,
            table: Mutex::default(),
            handler,
        }
    }

    pub fn open(&self, client: Arc<Client>) -> Result<(Arc<Session>, HeaderValue), Refusal> {
        let (name, declared) = (random_name(), &client.capabilities.json);
        let passport = (self.passports.as_ref())
            .and_then(|all| all.issue(&client.scope, &name, client.version, declared));
        if passport.is_some() {
            _ = client.shared_name.set(name.clone());
        }
        let id = HeaderValue::try_from(passport.unwrap_or(name)).expect("an id is plain ASCII");
        Ok((self.insert(id.clone(), client)?, id))
    }

    /// Gives the session that is there already, if another request was quicker to revive it.
    fn insert(&self, id: HeaderValue, client: Arc<Client>) -> Result<Arc<Session>, Refusal> {
        let (capacity, _) = self.handler.session_limits();
        let (mut table, agent) = (self.table.lock(), &client.scope.agent);
        if let Some((session, _)) = table.open.get(&id) {
            return Ok(session.clone());
        }
        let (mut evicted, mut placed) = (Vec::new(), table.shares.take(agent, capacity));
        // Most clients never say goodbye. An agent's own quietest sessions make room.
        while !placed && let Some(quietest) = table.quietest(agent) {
            evicted.extend(table.remove(&quietest));
            placed = table.shares.take(agent, capacity);
        }
        let session = placed.then(|| {
            let session = Arc::new(Session {
                client,
                latest_stream: 0.into(),
                used: true.into(),
            });
            table.open.insert(id, (session.clone(), Instant::now()));
            session
        });
        drop(table);
        evicted.iter().for_each(|session| self.close(session));
        session.ok_or_else(|| {
            let message = format!(
                "this agent's share of {capacity} sessions is in use (`limits.sessions`); end one, or try again later"
            );
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })
    }

    pub fn find(&self, scope: &Scope, headers: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        let unknown = || {
            let message =
                "the session is unknown or has expired; send `initialize` to start another";
            Refusal::new(StatusCode::NOT_FOUND, message)
        };
        let id = headers.get(mirror::SESSION).ok_or_else(unknown)?;
        if let Some((session, _)) = self.table.lock().open.get(id)
            && session.client.scope == *scope
        {
            session.used.store(true, Relaxed);
            return Ok(session.clone());
        }
        let client = self.revive(scope, id).ok_or_else(unknown)?;
        // A copy, since the header shares the whole of its connection's buffer.
        let id = HeaderValue::from_bytes(id.as_bytes()).map_err(|_| unknown())?;
        let session = self.insert(id, client.clone())?;
        if Arc::ptr_eq(&session.client, &client) {
            self.handler.resumed(&client);
        }
        Ok(session)
    }

    fn revive(&self, scope: &Scope, id: &HeaderValue) -> Option<Arc<Client>> {
        let passport = self.passports.as_ref()?.read(scope, id.to_str().ok()?)?;
        if self.table.lock().ended.contains(&passport.name) {
            return None;
        }
        let (version, capabilities) = (passport.version, passport.capabilities);
        let client = Client::new(scope.clone(), version, capabilities, Some(mint()));
        _ = client.shared_name.set(passport.name);
        Some(client)
    }

    pub fn end(&self, scope: &Scope, headers: &HeaderMap) -> Result<(), Refusal> {
        let session = self.find(scope, headers)?;
        let mut table = self.table.lock();
        table.remove(&headers[mirror::SESSION]);
        if table.ended.len() >= self.handler.session_limits().0 {
            table.ended.clear();
        }
        let name = session.client.shared_name();
        table.ended.extend(name.map(str::to_owned));
        drop(table);
        self.handler.withdrew(&session.client, None);
        self.close(&session);
        Ok(())
    }

    pub fn sweep(&self) {
        let (_, idle) = self.handler.session_limits();
        let (now, mut table) = (Instant::now(), self.table.lock());
        let Table { open, shares, .. } = &mut *table;
        let expired: Vec<_> = open
            .extract_if(|_, (session, since)| {
                if session.used.swap(false, Relaxed) || session.is_busy() {
                    *since = now;
                }
                now - *since > idle
            })
            .map(|(_, (session, _))| session)
            .inspect(|session| shares.give_back(&session.client.scope.agent))
            .collect();
        drop(table);
        expired.iter().for_each(|session| self.close(session));
    }

    pub fn close_streams(&self) {
        for (session, _) in self.table.lock().open.values() {
            session.client.mailbox.close();
        }
    }

    fn close(&self, session: &Session) {
        session.client.calls.cancel_all();
        session.client.close();
        self.handler.ended(&session.client);
    }
}
