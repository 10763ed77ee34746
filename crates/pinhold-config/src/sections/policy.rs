//! `[policy]`: Rego rules and rate limits.

use super::prelude::*;

/// Rules over calls.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Rego files, or folders of them.
    pub files: Vec<ConfigPath>,
    /// Values that the rules read as `data`.
    pub data: BTreeMap<String, serde_json::Value>,
    /// A decision that takes longer is a denial.
    pub timeout: Time,
    /// Caps on how often tools are called.
    pub rate_limits: Vec<RateLimit>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    /// The agents that it covers.
    #[serde(default)]
    pub agent: Glob,
    /// The servers that it covers.
    #[serde(default)]
    pub server: Glob,
    /// The tools that it covers.
    #[serde(default)]
    pub tool: Glob,
    /// How many calls are allowed in each period.
    pub calls: u32,
    /// The period.
    #[serde(default = "minute")]
    pub per: Time,
}

fn minute() -> Time {
    Time::minutes(1)
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            data: BTreeMap::new(),
            timeout: Time::millis(500),
            rate_limits: Vec::new(),
        }
    }
}

impl Policy {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        for (index, limit) in self.rate_limits.iter().enumerate() {
            some_time("per", limit.per)
                .map_err(Problem::under(&index.to_string()))
                .map_err(Problem::under("rate_limits"))?;
        }
        some_time("timeout", self.timeout)
    }

    /// Any change to the rules or their data could waive an approval, so it waits for a restart.
    pub(crate) fn tighten(&mut self, new: &Self) {
        self.timeout = new.timeout;
        only_add(&mut self.rate_limits, &new.rate_limits);
    }
}
