//! One server's links: finds or makes the right one for a client, within `limits.processes`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use pinhold_core::Signal;
use pinhold_mcp::server::{Client, Shares, is_fair};
use pinhold_mcp::upstream::Fault;
use pinhold_mcp::{Era, Payload};
use pinhold_telemetry::ServerMetrics;

use super::profile::{Key, Profile};
use super::{Link, Ready, supervisor};
use crate::catalogue::View;
use crate::catalogue::backlog::Backlog;
use crate::catalogue::signals::Standing;
use crate::methods::ClientState;
use crate::reach::{Route, Way, first_spoken, pinned_era};
use crate::world::{Slot, World, next_serial};
use crate::{Gateway, Role};

/// How long a question may go unanswered before its connection can be given to another call.
const ANSWER_TIME: Duration = Duration::from_secs(30);

/// What lasts for as long as a server is reached in the same way.
pub struct Upstream {
    pub name: Arc<str>,
    pub metrics: ServerMetrics,
    pub in_flight: Mutex<Shares>,
    pub backlog: Mutex<Backlog>,
    pub standing: Mutex<Standing>,
    /// For each pinned item that a client was not shown, whether no client is.
    pub absences: tokio::sync::Mutex<HashMap<Signal, bool>>,
    /// Drift that the store could not take yet.
    pub unsaved: Mutex<Vec<pinhold_store::Quarantine>>,
    pub(super) route: Route,
    /// The latest comparison from each point of view, for links to share.
    pub(super) views: Mutex<HashMap<String, Arc<View>>>,
    pub(super) issues_sessions: AtomicBool,
    /// Whether it has asked a shared link for roots.
    pub asks_for_roots: AtomicBool,
    pub(super) links: Mutex<HashMap<Key, Arc<Link>>>,
    /// When a good check was last written to the store, unless one has failed since.
    pub(super) recorded: Mutex<Option<Instant>>,
    serial: u64,
    /// The way that last worked for a client of each era.
    spoken: Mutex<HashMap<Era, Way>>,
    retired: AtomicBool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Only the comparison, which any link of the same point of view can give.
    Listing,
    Calling,
}

/// A client's link to one server.
pub struct Access {
    pub link: Arc<Link>,
    /// The client's capabilities, for each 2026-07-28 request.
    pub declared: Payload,
    upstream: u64,
    may_ask: bool,
}

impl Upstream {
    pub fn new(name: &str, metrics: ServerMetrics) -> Upstream {
        Upstream {
            name: name.into(),
            metrics,
            in_flight: Mutex::default(),
            backlog: Mutex::default(),
            standing: Mutex::default(),
            absences: tokio::sync::Mutex::default(),
            unsaved: Mutex::default(),
            route: Route::default(),
            views: Mutex::default(),
            issues_sessions: true.into(),
            asks_for_roots: false.into(),
            links: Mutex::default(),
            recorded: Mutex::default(),
            serial: next_serial(),
            spoken: Mutex::default(),
            retired: false.into(),
        }
    }

    /// Whether it does, or has not been seen yet.
    pub(super) fn issues_sessions(&self) -> bool {
        self.issues_sessions.load(Relaxed)
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        self.links.lock().values().cloned().collect()
    }

    pub fn recheck(&self) {
        self.links().iter().for_each(|link| link.require_check());
    }

    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
        self.links().iter().for_each(|link| link.retire());
    }

    /// The link that this client has been using, if it is still good.
    pub fn known(&self, client: &Client) -> Option<Arc<Access>> {
        let known = client
            .state::<ClientState>()
            .links
            .lock()
            .get(&self.name)
            .cloned();
        known.filter(|access| {
            access.upstream == self.serial
                && !access.link.is_retired()
                && access.link.roots.get().is_none()
        })
    }

    /// Sets a shared link aside for the clients with these roots, with whatever state it has.
    pub(super) fn bind(&self, link: &Arc<Link>, roots: Bytes) {
        let mut links = self.links.lock();
        if link.roots.set(roots.clone()).is_ok() {
            links.retain(|_, other| !Arc::ptr_eq(other, link));
            let key = Key {
                roots: Some(roots),
                lane: 0,
                ..link.key.clone()
            };
            links
                .insert(key, link.clone())
                .inspect(|earlier| earlier.retire());
        }
    }
}

impl Gateway {
    /// The client's link to a server, opened and checked.
    pub(crate) async fn reach(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        client: &Arc<Client>,
        need: Need,
    ) -> Result<(Arc<Access>, Arc<Ready>), Fault> {
        if let Some(access) = slot.upstream.known(client)
            && let Some(ready) = access.link.ready_now(slot, &world.config.watch)
        {
            return Ok((access, ready));
        }
        match Box::pin(self.search(world, slot, Some(client), need)).await {
            // A reload has changed how the server is reached.
            Err(fault) if slot.upstream.retired.load(Relaxed) => {
                let world = self.world.load_full();
                let slot = world.slots.get(&slot.name).ok_or(fault)?;
                Box::pin(self.search(&world, slot, Some(client), need)).await
            }
            // The link was retired, or its server died, just as we came to it.
            Err(Fault::Unsent) => Box::pin(self.search(world, slot, Some(client), need)).await,
            outcome => outcome,
        }
    }

    /// Speaks to the server in the client's own era where it can, since that needs no bridging.
    async fn search(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        client: Option<&Arc<Client>>,
        need: Need,
    ) -> Result<(Arc<Access>, Arc<Ready>), Fault> {
        let upstream = &slot.upstream;
        let wanted = client.map_or(Era::Handshake, |client| client.era());
        let speaks = |era| slot.pins().capabilities.contains_key(&pinned_era(era));
        let first = if !speaks(wanted) && speaks(wanted.other()) {
            wanted.other()
        } else {
            wanted
        };
        let mut ways = Way::allowed(&slot.server, first);
        let spoken = upstream.spoken.lock().get(&wanted).copied();
        ways.sort_by_key(|&way| Some(way) != spoken);

        let known = &client.and_then(|client| upstream.known(client));
        let attempt = |way, patience| async move {
            let access = match known.clone().filter(|known| known.link.key.way == way) {
                Some(known) => known,
                None => self.access(world, slot, way, client, need, patience)?,
            };
            let ready = access.link.ready(slot, &world.config.watch).await?;
            upstream.spoken.lock().insert(wanted, way);
            Ok((access, ready))
        };
        first_spoken(
            &slot.server,
            &ways,
            spoken.is_some() || speaks(first),
            attempt,
        )
        .await
    }

    fn access(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        way: Way,
        client: Option<&Arc<Client>>,
        need: Need,
        patience: Duration,
    ) -> Result<Arc<Access>, Fault> {
        let alone = self.role != Role::Serve;
        let mut profile = Profile::new(slot, way, client.map(|client| &**client), alone);
        // Many sessions only ever list, and need no session of their own at the server for that.
        let borrowed = need == Need::Listing && !alone && slot.server.url.is_some();
        let borrowed = borrowed && profile.key.session.take().is_some();
        let access = Arc::new(Access {
            link: self.link(world, slot, profile.key, client, patience)?,
            declared: Payload::json(profile.declared),
            upstream: slot.upstream.serial,
            may_ask: profile.may_ask,
        });
        if let Some(client) = client.filter(|_| !borrowed) {
            client
                .state::<ClientState>()
                .links
                .lock()
                .insert(slot.name.clone(), access.clone());
        }
        Ok(access)
    }

    pub(super) fn link(
        self: &Arc<Self>,
        world: &World,
        slot: &Slot,
        key: Key,
        client: Option<&Arc<Client>>,
        patience: Duration,
    ) -> Result<Arc<Link>, Fault> {
        let mut links = slot.upstream.links.lock();
        if slot.upstream.retired.load(Relaxed) || slot.barred().is_some() {
            return Err(Fault::Unreachable(
                "its settings have just changed; try again".into(),
            ));
        }
        if let Some(link) = links.get(&key).filter(|link| !link.is_retired()) {
            return Ok(link.clone());
        }
        let (most, setting) = match slot.server.url {
            Some(_) => (world.config.limits.sessions, "sessions"),
            None => (world.config.limits.processes, "processes"),
        };
        let own = links.keys().filter(|other| other.agent == key.agent);
        let fits = |own| is_fair(own, links.len(), most);
        if !fits(links.len()) && !fits(own.count()) {
            // An agent that is over its share makes room among its own.
            let among = (links.len() < most).then_some(&*key.agent);
            let patience = ANSWER_TIME.min(world.config.limits.idle.get());
            let room = make_room(&mut links, slot, among)
                .or_else(|| give_up_waiting(&mut links, among, patience));
            room.ok_or_else(|| {
                Fault::Unreachable(format!(
                    "this agent's share of its {most} {setting} is in use (`limits.{setting}`)"
                ))
            })?;
        }
        let owner = client.filter(|_| key.session.is_some()).map(Arc::downgrade);
        let link = Arc::new(Link::new(key.clone(), owner));
        links.insert(key, link.clone());
        self.workers.spawn(supervisor::run(
            self.clone(),
            slot.upstream.clone(),
            link.clone(),
            patience,
        ));
        Ok(link)
    }
}

/// Retires the link that has been idle longest. One that holds a session's state is spared.
fn make_room(links: &mut HashMap<Key, Arc<Link>>, slot: &Slot, agent: Option<&str>) -> Option<()> {
    let holds_state = |link: &Link| link.key.session.is_some() && slot.server.per_session;
    let worth = |link: &Link| match link.is_retired() {
        true => Some((true, Duration::MAX)),
        false if holds_state(link) => None,
        false => Some((link.current().is_none(), link.idle_for()?)),
    };
    let (_, key) = links
        .iter()
        .filter(|(key, _)| agent.is_none_or(|agent| agent == &*key.agent))
        .filter_map(|(key, link)| Some((worth(link)?, key)))
        .max_by_key(|it| it.0)?;
    links.remove(&key.clone()).map(|link| link.retire())
}

/// Cancels the call that has waited longest for an answer, beyond `patience`, and retires its link.
fn give_up_waiting(
    links: &mut HashMap<Key, Arc<Link>>,
    agent: Option<&str>,
    patience: Duration,
) -> Option<()> {
    let (_, key, ready) = links
        .iter()
        .filter(|(key, _)| key.session.is_none() && agent.is_none_or(|agent| agent == &*key.agent))
        .filter_map(|(key, link)| {
            let ready = link.current()?;
            Some((ready.live.ears.unanswered_for()?, key, ready))
        })
        .max_by_key(|it| it.0)
        .filter(|it| it.0 > patience)?;
    ready.live.ears.cancel_all();
    links.remove(&key.clone()).map(|link| link.retire())
}

impl Access {
    /// The same client's access to one particular link, with no spare to turn to.
    pub fn through(&self, link: Arc<Link>) -> Access {
        Access {
            link,
            declared: self.declared.clone(),
            upstream: self.upstream,
            may_ask: false,
        }
    }

    pub fn needs_lease(&self, ready: &Ready) -> bool {
        self.may_ask && self.link.key.session.is_none() && ready.live.connection.is_stateful()
    }
}

/// Keeps one link to the server in use, so that it is watched while no client is there.
pub async fn watch(gateway: Arc<Gateway>, upstream: Arc<Upstream>) {
    loop {
        let world = gateway.world.load_full();
        let slot = world.slots.get(&upstream.name);
        let Some(slot) = slot.filter(|slot| Arc::ptr_eq(&slot.upstream, &upstream)) else {
            return;
        };
        // The link's own task reports a failure.
        _ = gateway.search(&world, slot, None, Need::Listing).await;
        let pause = world
            .config
            .watch
            .interval
            .get()
            .min(world.config.limits.idle.get())
            / 2;
        drop(world);
        tokio::time::sleep(pause).await;
    }
}
