//! `[flow]`: what may travel from one server to another.

use super::prelude::*;

/// Credential marks and zones.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    /// Credential marks kept per server.
    pub max_marks: usize,
    /// How long after reading from a private server an agent's calls to public ones are held.
    pub zone_expiry: Time,
}

/// Whose data a server holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    Private,
    Public,
}

impl Default for Flow {
    fn default() -> Self {
        Self {
            max_marks: 10_000,
            zone_expiry: Time::hours(1),
        }
    }
}

impl Flow {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        above_zero("max_marks", self.max_marks)?;
        some_time("zone_expiry", self.zone_expiry)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.max_marks = self.max_marks.max(new.max_marks);
        self.zone_expiry = self.zone_expiry.max(new.zone_expiry);
    }
}
