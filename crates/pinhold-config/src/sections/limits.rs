//! `[limits]`: bounds on what peers can make pinhold hold.

use super::prelude::*;
use crate::Size;

/// Bounds, set above what real servers need.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest message, in either direction.
    pub message: Size,
    /// How deeply a message's JSON may nest.
    pub nesting: usize,
    /// Tools per server.
    pub tools: usize,
    /// Pages per list.
    pub pages: usize,
    /// Calls in flight per server.
    pub calls: usize,
    /// Open client sessions.
    pub sessions: usize,
    /// Processes per stdio server.
    pub processes: usize,
    /// How long an unused session or spare process is kept.
    pub idle: Time,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message: Size::mebibytes(32),
            nesting: 128,
            tools: 10_000,
            pages: 1_000,
            calls: 1_024,
            sessions: 20_000,
            processes: 32,
            idle: Time::minutes(30),
        }
    }
}

impl Limits {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        above_zero("message", self.message.get())?;
        above_zero("nesting", self.nesting)?;
        above_zero("tools", self.tools)?;
        above_zero("pages", self.pages)?;
        above_zero("calls", self.calls)?;
        above_zero("sessions", self.sessions)?;
        above_zero("processes", self.processes)?;
        some_time("idle", self.idle)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.message = self.message.min(new.message);
        self.nesting = self.nesting.min(new.nesting);
        self.tools = self.tools.min(new.tools);
        self.pages = self.pages.min(new.pages);
        self.calls = self.calls.min(new.calls);
        self.sessions = self.sessions.min(new.sessions);
        self.processes = self.processes.min(new.processes);
        self.idle = self.idle.min(new.idle);
    }
}
