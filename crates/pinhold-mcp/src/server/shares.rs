//! Divides a limit among agents, so that none can take all of it.
//!
//! An agent may hold [`GREED`] times as many places as are still free. Alone it can reach four
//! fifths of the limit, and agents that keep competing end up with equal parts.

use std::collections::HashMap;
use std::sync::Arc;

const GREED: usize = 4;

/// Whether an agent that holds `own` of the `taken` places may have one more.
pub fn is_fair(own: usize, taken: usize, limit: usize) -> bool {
    own < limit.saturating_sub(taken).saturating_mul(GREED)
}

/// Who holds how many of a limit's places.
#[derive(Default)]
pub struct Shares {
    taken: usize,
    by_agent: HashMap<Arc<str>, usize>,
}

impl Shares {
    /// Takes a place, if that is fair.
    #[must_use]
    pub fn take(&mut self, agent: &Arc<str>, limit: usize) -> bool {
        let own = self.by_agent.entry(agent.clone()).or_default();
        let fair = is_fair(*own, self.taken, limit);
        *own += usize::from(fair);
        self.taken += usize::from(fair);
        self.forget_idle_agents();
        fair
    }

    /// Each OAuth subject can be an agent, so there is no end to their names.
    fn forget_idle_agents(&mut self) {
        if self.by_agent.len() > 2 * self.taken + 64 {
            self.by_agent.retain(|_, own| *own > 0);
        }
    }

    /// Gives back a place that [`take`](Self::take) gave.
    pub fn give_back(&mut self, agent: &str) {
        if let Some(own) = self.by_agent.get_mut(agent) {
            *own -= 1;
            self.taken -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grab(shares: &mut Shares, agent: &str) -> usize {
        std::iter::from_fn(|| shares.take(&agent.into(), 1000).then_some(())).count()
    }

    #[test]
    fn each_greedy_agent_leaves_room_for_the_next() {
        let mut shares = Shares::default();
        let got = ["a", "b", "c", "d", "e", "f", "g"].map(|agent| grab(&mut shares, agent));
        assert_eq!(got, [800, 160, 32, 7, 1, 0, 0]);
    }

    #[test]
    fn agents_that_hold_nothing_are_forgotten() {
        let mut shares = Shares::default();
        assert!(shares.take(&"stays".into(), 10));
        for number in 0..1000 {
            assert!(shares.take(&number.to_string().into(), 10));
            shares.give_back(&number.to_string());
        }
        assert!(shares.by_agent.len() < 100 && shares.by_agent["stays"] == 1);
    }

    #[test]
    fn rivals_end_up_equal_as_places_come_free() {
        let mut shares = Shares::default();
        for _ in 0..2000 {
            for agent in ["first", "second"] {
                grab(&mut shares, agent);
                shares.give_back(agent);
            }
        }
        let [first, second] = ["first", "second"].map(|agent| shares.by_agent[agent]);
        assert!(first.abs_diff(second) <= 2 * GREED, "{first} and {second}");
    }
}
