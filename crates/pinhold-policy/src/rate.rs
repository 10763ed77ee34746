//! Rate limits. In no span of `per` does an agent make more than `calls` calls to one tool.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pinhold_config::RateLimit;

/// A call past a limit, worded for the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "This tool is limited to {calls} calls in {} s. Call it again in {} s.",
    .per.as_secs_f64(),
    .retry_after.as_secs_f64().ceil()
)]
pub struct RateLimited {
    pub calls: u32,
    pub per: Duration,
    pub retry_after: Duration,
}

/// Counts the calls of one gateway process. Keep it across reloads while the limits are equal.
#[derive(Default)]
pub struct RateLimiter {
    limits: Vec<RateLimit>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// By agent, server and tool; oldest first.
    calls: HashMap<[String; 3], VecDeque<Instant>>,
    sweep_at: usize,
}

impl RateLimiter {
    pub fn new(limits: Vec<RateLimit>) -> Self {
        Self {
            limits,
            recent: Mutex::default(),
        }
    }

    pub fn limits(&self) -> &[RateLimit] {
        &self.limits
    }

    /// Counts a call, unless a limit refuses it. With no limit that applies, this is free.
    pub fn admit(&self, agent: &str, server: &str, tool: &str) -> Result<(), RateLimited> {
        self.admit_at([agent, server, tool], Instant::now)
    }

    fn admit_at(&self, names: [&str; 3], now: impl Fn() -> Instant) -> Result<(), RateLimited> {
        let applying = self.limits.iter().filter(|limit| applies(limit, names));
        let Some(longest) = applying.clone().map(|limit| limit.per.get()).max() else {
            return Ok(());
        };
        let mut recent = self.recent.lock();
        let now = now();
        self.sweep(&mut recent, now);
        let calls = recent.calls.entry(names.map(str::to_owned)).or_default();
        while calls.pop_front_if(|at| now - *at >= longest).is_some() {}
        let refusals = applying.filter_map(|limit| refusal(limit, calls, now));
        if let Some(refusal) = refusals.max_by_key(|refusal| refusal.retry_after) {
            return Err(refusal);
        }
        calls.push_back(now);
        Ok(())
    }

    /// Forgets idle agents each time the table has doubled.
    fn sweep(&self, recent: &mut Recent, now: Instant) {
        if recent.calls.len() > recent.sweep_at {
            let longest = self.limits.iter().map(|limit| limit.per.get()).max();
            let is_live = |at: &Instant| Some(now - *at) < longest;
            recent
                .calls
                .retain(|_, calls| calls.back().is_some_and(is_live));
            recent.sweep_at = recent.calls.len() * 2;
        }
    }
}

fn applies(limit: &RateLimit, [agent, server, tool]: [&str; 3]) -> bool {
    limit.agent.matches(agent) && limit.server.matches(server) && limit.tool.matches(tool)
}

fn refusal(limit: &RateLimit, calls: &VecDeque<Instant>, now: Instant) -> Option<RateLimited> {
    let first_counted = calls.len().checked_sub(limit.calls as usize)?;
    let age = calls
        .get(first_counted)
        .map_or(Duration::ZERO, |at| now - *at);
    let per = limit.per.get();
    (age < per).then(|| RateLimited {
        calls: limit.calls,
        per,
        retry_after: per - age,
    })
}

#[cfg(test)]
mod tests {
    use pinhold_config::{Glob, Time};

    use super::*;

    fn limit(tool: &str, calls: u32, seconds: u64) -> RateLimit {
        RateLimit {
            agent: Glob::default(),
            server: Glob::default(),
            tool: Glob::new(tool),
            calls,
            per: Time::seconds(seconds),
        }
    }

    /// Returns the seconds to wait, or 0 for an admitted call.
    fn caller(limits: Vec<RateLimit>) -> impl Fn(&str, &str, u64) -> u64 {
        let (limiter, start) = (RateLimiter::new(limits), Instant::now());
        move |agent, tool, second| {
            let now = || start + Duration::from_secs(second);
            let refusal = limiter.admit_at([agent, "mail", tool], now).err();
            refusal.map_or(0, |refusal| refusal.retry_after.as_secs())
        }
    }

    #[test]
    fn the_window_slides_and_refused_calls_do_not_count() {
        let call = caller(vec![limit("send_*", 2, 60)]);
        let waits = [0, 50, 55, 59, 60, 61, 110].map(|second| call("a", "send_mail", second));
        assert_eq!(waits, [0, 0, 5, 1, 0, 49, 0]);
    }

    #[test]
    fn agents_and_tools_are_counted_apart() {
        let call = caller(vec![limit("send_*", 1, 60)]);
        assert_eq!(call("a", "send_mail", 0), 0);
        assert_eq!(call("b", "send_mail", 1), 0);
        assert_eq!(call("a", "send_sms", 1), 0);
        assert_eq!([call("a", "read", 1), call("a", "read", 1)], [0, 0]);
        assert_eq!(call("a", "send_mail", 2), 58);
    }

    #[test]
    fn every_limit_that_applies_holds() {
        let call = caller(vec![limit("*", 1, 10), limit("*", 2, 100)]);
        let waits = [0, 5, 10, 15, 100].map(|second| call("a", "x", second));
        assert_eq!(waits, [0, 5, 0, 85, 0]);
    }
}
