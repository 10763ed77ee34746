//! The task behind a link: opens it, compares it with the pins, and opens it again with back-off.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use pinhold_core::{Digest, State as Standing};
use pinhold_mcp::Payload;
use pinhold_mcp::upstream::{Connection, Fault, Options};
use tokio::time::{sleep, sleep_until, timeout};

use super::{Ears, Link, Live, Ready, Upstream};
use crate::audience::Lists;
use crate::catalogue::{View, quarantine, signals};
use crate::reach::lists::Shown;
use crate::world::{Slot, World};
use crate::{Gateway, reach};

const FIRST_BACK_OFF: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A caller waits out a back-off this short, and is refused at once during a longer one. A remote
/// server is tried again after this long, since that starts no process.
const WORTH_WAITING: Duration = Duration::from_secs(1);
/// A connection that has lasted this long starts the back-off afresh.
const STEADY: Duration = Duration::from_secs(10);
/// The least time between checks that a server's own notifications bring about.
const BETWEEN_ANNOUNCED: Duration = Duration::from_millis(50);
const MOST_VIEWS: usize = 64;

struct Supervisor {
    gateway: Arc<Gateway>,
    upstream: Arc<Upstream>,
    link: Arc<Link>,
    patience: Duration,
    open: Option<Open>,
    back_off: Duration,
    failed: Option<Instant>,
    next_poll: Instant,
}

struct Open {
    live: Arc<Live>,
    since: Instant,
    /// The pins that were in force when it was opened.
    pins: Option<Digest>,
}

pub async fn run(
    gateway: Arc<Gateway>,
    upstream: Arc<Upstream>,
    link: Arc<Link>,
    patience: Duration,
) {
    let (stopped, retired) = (gateway.stopped.child_token(), link.retired.clone());
    let (back_off, next_poll) = (Duration::ZERO, Instant::now());
    let mut this = Supervisor {
        gateway,
        upstream,
        link,
        patience,
        open: None,
        back_off,
        failed: None,
        next_poll,
    };
    stopped
        .run_until_cancelled(retired.run_until_cancelled(this.supervise()))
        .await;

    let Supervisor {
        upstream,
        link,
        open,
        ..
    } = this;
    link.retire();
    upstream
        .links
        .lock()
        .retain(|_, other| !Arc::ptr_eq(other, &link));
    link.state.send_modify(|state| state.ready = None);
    if let Some(Open { live, .. }) = open {
        while Arc::strong_count(&live) > 1 && !stopped.is_cancelled() {
            stopped
                .run_until_cancelled(sleep(Duration::from_millis(50)))
                .await;
        }
        live.connection.close().await;
    }
}

impl Supervisor {
    async fn supervise(&mut self) -> Option<()> {
        loop {
            let world = self.gateway.world.load_full();
            let slot = world.slots.get(&self.upstream.name)?.clone();
            Arc::ptr_eq(&slot.upstream, &self.upstream).then_some(())?;
            let ticket = self.link.tickets.load(SeqCst);
            self.note_closing(&slot);
            if self.is_due(&world, &slot, ticket)? {
                self.attempt(&world, &slot).await;
            } else if self.link.state.borrow().attempted < ticket {
                self.link
                    .state
                    .send_modify(|state| state.attempted = ticket);
            }
            drop((world, slot));

            let retry = self
                .failed
                .map(|failed| failed + self.back_off)
                .filter(|at| *at > Instant::now());
            let next = retry.map_or(self.next_poll, |retry| retry.min(self.next_poll));
            tokio::select! {
                () = self.link.wake.notified() => {}
                () = sleep_until(next.into()) => {}
            }
        }
    }

    fn note_closing(&mut self, slot: &Slot) {
        if let Some(closed) = self.open.take_if(|open| open.live.connection.is_closed()) {
            let fault = closed.live.connection.cause_of_end();
            if let Some(fault) = fault.as_ref().filter(|_| slot.server.is_confined()) {
                reach::denials::note_end(&self.gateway.store, &slot.name, fault);
            }
            let session_expired = fault.is_none() && slot.server.url.is_some();
            match session_expired || closed.since.elapsed() > STEADY {
                true => (self.back_off, self.failed) = (Duration::ZERO, None),
                false => self.back_off(),
            }
            self.link
                .state
                .send_modify(|state| (state.ready, state.fault) = (None, fault));
        }
    }

    fn back_off(&mut self) {
        self.back_off = (self.back_off * 2).clamp(FIRST_BACK_OFF, LONGEST_BACK_OFF);
        self.failed = Some(Instant::now());
    }

    /// Whether to open or check now, or `None` if the link is no longer needed.
    fn is_due(&mut self, world: &World, slot: &Slot, ticket: u64) -> Option<bool> {
        let (link, watch, now) = (&self.link, &world.config.watch, Instant::now());
        let poll = now >= self.next_poll;
        if link.used.swap(false, SeqCst) || link.idle_for().is_none() {
            link.state.send_modify(|state| state.last_used = now);
        }
        let state = link.state.borrow().clone();
        let idle = now - state.last_used;
        if idle > world.config.limits.idle.get()
            && link.owner.as_ref().is_none_or(|it| it.strong_count() == 0)
        {
            return None;
        }
        let in_use = idle < watch.interval.get();
        if poll {
            // Early by up to a fifth, so that gateways which started together drift apart.
            let jitter = f64::from(pinhold_system::random_bytes::<1>()[0]) / 2560.0;
            self.next_poll = now + watch.interval.get().mul_f64(0.8 + jitter);
            link.state.send_modify(|state| state.paused |= !in_use);
        }

        let asked = ticket > state.attempted;
        if self.open.is_some() {
            let unusable = state
                .usable(slot, watch, link.required.load(SeqCst))
                .is_none();
            return Some((poll && in_use) || (asked && unusable));
        }
        let wait = self.wait(slot, asked);
        // A client that was offered nothing has no reason to call, so nothing else would retry.
        let awaited = state.verified == 0 && self.gateway.role != crate::Role::Serve;
        let wrong_way = matches!(state.fault, Some(Fault::WrongEra(_)));
        Some(if asked {
            wait <= WORTH_WAITING
        } else {
            (in_use || awaited) && !wrong_way && wait.is_zero()
        })
    }

    /// What is left of the back-off.
    fn wait(&self, slot: &Slot, asked: bool) -> Duration {
        let hurried = asked && slot.server.url.is_some();
        let back_off = if hurried {
            self.back_off.min(WORTH_WAITING)
        } else {
            self.back_off
        };
        self.failed.map_or(Duration::ZERO, |failed| {
            back_off.saturating_sub(failed.elapsed())
        })
    }

    async fn attempt(&mut self, world: &Arc<World>, slot: &Arc<Slot>) {
        let link = self.link.clone();
        let before = link.state.borrow().clone();
        let pause = match &self.open {
            None => self.wait(slot, true),
            Some(_) if link.untold.load(SeqCst) != 0 => {
                BETWEEN_ANNOUNCED.saturating_sub(before.checked.elapsed())
            }
            Some(_) => Duration::ZERO,
        };
        if !pause.is_zero() {
            sleep(pause).await;
        }

        let outcome = self.check(world, slot).await;
        let drawn = link.tickets.load(SeqCst);
        match outcome {
            Ok((ready, ticket)) => {
                let mut untold = Lists(link.untold.swap(0, SeqCst));
                if let Some(seen) = &before.ready {
                    untold = untold | ready.view.changed_since(&seen.view);
                } else if before.attempted > 0 && before.fault.is_some() {
                    untold = untold | Lists::of(slot.pins());
                }
                link.state.send_modify(|state| {
                    (state.ready, state.fault, state.paused) = (Some(ready), None, false);
                    (state.attempted, state.verified, state.checked) =
                        (ticket, ticket, Instant::now());
                });
                self.gateway
                    .audiences
                    .lists_changed(&slot.name, link.key.session, untold);
            }
            Err(fault) => {
                let too_old = before.checked.elapsed() > world.config.watch.max_age.get();
                if too_old
                    || self
                        .open
                        .as_ref()
                        .is_none_or(|open| open.live.connection.is_closed())
                {
                    self.open = None;
                    self.back_off();
                }
                self.complain(slot, &fault, before.fault.as_ref());
                link.state.send_modify(|state| {
                    state.ready.take_if(|_| self.open.is_none());
                    (state.fault, state.attempted, state.paused) = (Some(fault), drawn, false);
                });
            }
        }
    }

    fn complain(&self, slot: &Slot, fault: &Fault, earlier: Option<&Fault>) {
        let other_ways = matches!(fault, Fault::WrongEra(_))
            && reach::Way::allowed(&slot.server, pinhold_mcp::Era::Modern).len() > 1;
        if other_ways
            && self
                .upstream
                .links()
                .iter()
                .any(|link| link.current().is_some())
        {
            return;
        }
        let cause = reach::describe(fault);
        if !other_ways && earlier.is_none_or(|earlier| reach::describe(earlier) != cause) {
            _ = writeln!(
                std::io::stderr(),
                "pinhold: cannot check `{}`: {cause}",
                slot.name
            );
        }
        *self.upstream.recorded.lock() = None;
        signals::record_check(&self.gateway, slot, Err(cause));
    }

    /// Gives the comparison, and the ticket that it serves.
    async fn check(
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
        let uris: Vec<String> = self.link.subscribers.lock().keys().cloned().collect();
        for uri in uris {
            _ = timeout(WORTH_WAITING, live.connection.subscribe(&uri, true)).await;
        }
        self.settle(slot, live, seen).await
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
                && view.shown.as_ref() == Some(&shown)
        });
        if let Some(view) = unchanged {
            return Ok(Seen {
                view,
                is_new: false,
                ticket,
            });
        }
        let (world, slot) = (world.clone(), slot.clone());
        let view = crate::catalogue::in_turn(move || View::of(&world, &slot, shown)).await;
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
