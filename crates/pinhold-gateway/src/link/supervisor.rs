//! The task behind a link: decides when it is opened and checked, with back-off, and tells
//! waiting callers how that went.

mod check;

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use pinhold_core::Digest;
use pinhold_mcp::upstream::Fault;
use tokio::time::{sleep, sleep_until};

use super::{Link, Live, Upstream};
use crate::audience::Lists;
use crate::catalogue::signals;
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
}
