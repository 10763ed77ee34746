//! `[evidence]`: the log of decisions.

use super::prelude::*;

/// The evidence log.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    /// How long records are kept.
    pub retention: Time,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            retention: Time::days(90),
        }
    }
}

impl Evidence {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        some_time("retention", self.retention)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.retention = self.retention.max(new.retention);
    }
}
