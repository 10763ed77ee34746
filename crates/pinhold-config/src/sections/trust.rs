//! `[trust]`: whose signatures make pins good.

use super::prelude::*;

/// Trusted keys.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Trust {
    /// The folder of trusted public keys.
    pub dir: ConfigPath,
    /// How many distinct keys must have signed.
    pub threshold: usize,
}

impl Default for Trust {
    fn default() -> Self {
        Self {
            dir: ConfigPath::new("trust"),
            threshold: 1,
        }
    }
}

impl Trust {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        above_zero("threshold", self.threshold)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.threshold = self.threshold.max(new.threshold);
    }
}
