//! What this machine remembers of earlier pins: their serials, and what is in quarantine.

use std::collections::BTreeSet;

use pinhold_config::Config;
use pinhold_core::{Kind, Pins};
use pinhold_store::{Options, Seen};

pub struct State {
    options: Options,
    seen: Seen,
}

impl State {
    /// Creates nothing, so that commands which only check write nothing.
    pub fn open(config: &Config) -> anyhow::Result<Self> {
        let options = Options::of(config)?;
        let seen = Seen::load(&options)?;
        Ok(Self { options, seen })
    }

    /// The highest serial seen for `server`, or 0.
    pub fn serial(&self, server: &str) -> u64 {
        self.seen.serial(server)
    }

    /// Refuses older pins from now on.
    pub fn saw(&mut self, server: &str, serial: u64) -> anyhow::Result<()> {
        let highest = Seen::raise_serial(&self.options, server, serial)?;
        self.seen.serials.insert(server.to_owned(), highest);
        Ok(())
    }

    /// The items of `pins` that are in quarantine, and have not been approved since.
    pub fn quarantined(&self, pins: &Pins) -> BTreeSet<(Kind, String)> {
        let held = self.seen.quarantines.iter().filter(|it| {
            let pin = pins
                .get(it.kind, &it.name)
                .filter(|_| it.server == pins.server);
            pin.is_some_and(|pin| !pin.approved_since(it.approved))
        });
        held.map(|it| (it.kind, it.name.clone())).collect()
    }
}
