//! `[evidence]`: the log of decisions.

use super::prelude::*;

/// The evidence log.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evidence {
    /// How long records are kept.
    pub retention: Time,
    /// The most records to keep. With a cap, a flood of calls can push older evidence out.
    pub max_records: Option<u64>,
    /// How often a gateway that writes records prints a signed checkpoint.
    pub checkpoint_interval: Time,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            retention: Time::days(90),
            max_records: None,
            checkpoint_interval: Time::minutes(10),
        }
    }
}

impl Evidence {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        some_time("retention", self.retention)?;
        above_zero("max_records", usize::from(self.max_records != Some(0)))?;
        some_time("checkpoint_interval", self.checkpoint_interval)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.retention = self.retention.max(new.retention);
        self.max_records = (self.max_records.zip(new.max_records)).map(|(old, new)| old.max(new));
        self.checkpoint_interval = self.checkpoint_interval.min(new.checkpoint_interval);
    }
}
