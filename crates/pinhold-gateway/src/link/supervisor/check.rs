//! One check of a link: connects if need be, lists the server, and compares it with the pins.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use pinhold_core::State as Standing;
use pinhold_mcp::Payload;
use pinhold_mcp::upstream::{Connection, Fault, Options};
use tokio::time::timeout;

use super::{Open, Supervisor, WORTH_WAITING};
use crate::catalogue::{View, quarantine, signals};
use crate::link::{Ears, Live, Ready};
use crate::reach;
use crate::reach::lists::Shown;
use crate::world::{Slot, World};

const MOST_VIEWS: usize = 64;

impl Supervisor {
    /// Gives the comparison, and the ticket that it serves.
    pub(super) async fn check(
        &mut self,
        world: &Arc<World>,
        slot: &Arc<Slot>,
    ) -> Result<(Arc<Ready>, u64), Fault> {
        let pins = slot.digest();
        if let Some(open) = &self.open {
            // New pins may describe a newer build than the process that is still running.
            let outdated = open.pins != pins && slot.server.url.is_none();
            let live = open.live.clone();
            match self.compare(world, slot, &live, true).await {
                Ok(seen)
                    if !outdated
                        || seen
                            .view
                            .entries
                            .iter()
                            .all(|it| it.item.state == Standing::Pinned) =>
                {
                    self.open.iter_mut().for_each(|open| open.pins = pins);
                    return self.settle(slot, live, seen).await;
                }
                Ok(_) => self.open = None,
                // It may have restarted, or changed its era.
                Err(Fault::Status(_) | Fault::Refused { .. }) if !live.connection.is_stateful() => {
                }
                Err(_) if self.link.must_reopen.load(SeqCst) || live.connection.is_closed() => {
                    self.open = None
                }
                Err(fault) => return Err(fault),
            }
        }

        self.link.must_reopen.store(false, SeqCst);
        let live = self.connect(world, slot).await?;
        self.open = Some(Open {
            live: live.clone(),
            since: Instant::now(),
            pins,
        });
        let seen = self.compare(world, slot, &live, false).await?;
        self.renew_subscriptions(slot, live.clone()).await;
        self.settle(slot, live, seen).await
    }

    /// A slow server gets all its time to accept them, but calls do not wait that long.
    async fn renew_subscriptions(&self, slot: &Slot, live: Arc<Live>) {
        let uris: Vec<String> = self.link.subscribers.lock().keys().cloned().collect();
        if uris.is_empty() {
            return;
        }
        let patience = slot.server.start_timeout.get();
        let renewing = tokio::spawn(async move {
            for uri in uris {
                _ = timeout(patience, live.connection.subscribe(&uri, true)).await;
            }
        });
        _ = timeout(WORTH_WAITING, renewing).await;
    }

    async fn connect(&mut self, world: &World, slot: &Slot) -> Result<Arc<Live>, Fault> {
        let key = &self.link.key;
        let ears = Arc::new(Ears::new(&self.gateway, &self.link, &slot.name));
        let options = Options {
            era: key.way.era(),
            limits: reach::limits(&world.config),
            capabilities: Payload::json(&key.capabilities),
            listener: ears.clone(),
            listen: true,
            exclusive: self.gateway.role != crate::Role::Serve,
        };
        let (store, metrics) = (&self.gateway.store, &self.gateway.metrics);
        let witness = reach::denials::recorded(store, metrics, &slot.name);
        let target = self.upstream.route.target(
            &world.config,
            &slot.name,
            key.way,
            &world.policy,
            witness,
        )?;
        let patience = std::mem::replace(&mut self.patience, slot.server.start_timeout.get());
        let connection = Connection::open(target, options, patience).await?;
        if connection.era() == pinhold_mcp::Era::Handshake {
            self.upstream
                .issues_sessions
                .store(connection.is_stateful(), Relaxed);
        }
        Ok(Arc::new(Live { connection, ears }))
    }

    async fn compare(
        &self,
        world: &Arc<World>,
        slot: &Arc<Slot>,
        live: &Live,
        again: bool,
    ) -> Result<Seen, Fault> {
        let ticket = self.link.tickets.load(SeqCst);
        if again && self.link.must_reopen.load(SeqCst) {
            return Err(Fault::Unsent);
        }
        let patience = slot.server.start_timeout.get();
        let reading = timeout(
            patience,
            Shown::read(&live.connection, &world.config, again),
        );
        let shown = reading.await.map_err(|_| Fault::Timeout(patience))??;

        let latest = self
            .upstream
            .views
            .lock()
            .get(&self.link.key.viewpoint())
            .cloned();
        let unchanged = latest.filter(|view| {
            view.terms == slot.terms
                && view.world.is_none_or(|serial| serial == world.serial)
                && view.shown == Some(shown.imprint())
        });
        if let Some(view) = unchanged {
            return Ok(Seen {
                view,
                is_new: false,
                ticket,
            });
        }
        let (world, slot) = (world.clone(), slot.clone());
        let view = crate::catalogue::in_turn(move || View::of(&world, &slot, &shown)).await;
        Ok(Seen {
            view: Arc::new(view.map_err(|_| Fault::Unsent)?),
            is_new: true,
            ticket,
        })
    }

    /// Makes a comparison count. No call goes out on it until its drift is in the store.
    async fn settle(
        &self,
        slot: &Arc<Slot>,
        live: Arc<Live>,
        seen: Seen,
    ) -> Result<(Arc<Ready>, u64), Fault> {
        let Seen {
            view,
            is_new,
            ticket,
        } = seen;
        let items = view.entries.iter().map(|entry| &entry.item);
        let saved = quarantine::impose(&self.gateway, slot, items).await;
        let viewpoint = self.link.key.viewpoint();
        if is_new {
            if signals::report_view(&self.gateway, slot, &viewpoint, &view) {
                self.upstream
                    .metrics
                    .drift_alerted(self.link.state.borrow().checked.elapsed());
            }
            let mut views = self.upstream.views.lock();
            if views.len() >= MOST_VIEWS {
                views.clear();
            }
            views.insert(viewpoint, view.clone());
        }
        if let Err(error) = saved {
            self.link.required.fetch_max(self.link.draw(), SeqCst);
            return Err(Fault::Unreachable(format!(
                "its drift cannot be recorded: {error}"
            )));
        }
        let every = self.gateway.config().watch.interval.get() / 2;
        let mut recorded = self.upstream.recorded.lock();
        if is_new || recorded.is_none_or(|at| at.elapsed() > every) {
            *recorded = Some(Instant::now());
            signals::record_check(&self.gateway, slot, Ok(&view));
        }
        Ok((Arc::new(Ready { live, view }), ticket))
    }
}

struct Seen {
    view: Arc<View>,
    is_new: bool,
    ticket: u64,
}
