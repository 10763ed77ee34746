//! `mode`, `[enforce]`, `[shadowing]` and `[watch]`: how servers are held to their pins.

use pinhold_core::Mode;

use super::prelude::*;

/// Stands in for [`Mode`] in the schema.
pub(crate) struct ModeName;

impl JsonSchema for ModeName {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Mode".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "enum": Mode::ALL })
    }
}

pub(crate) fn stricter(a: Mode, b: Mode) -> Mode {
    std::cmp::max_by_key(a, b, |mode| match mode {
        Mode::Observe => 0,
        Mode::Warn => 1,
        Mode::Enforce => 2,
    })
}

/// What is let through.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Enforce {
    /// Serve tools that have no pin, unless they shadow another or have a finding.
    pub allow_added_tools: bool,
    /// If false, a pinned tool that is gone is a warning and fails `audit`.
    pub allow_removed_tools: bool,
    /// If false, approvals, policy and flow are only recorded.
    pub calls: bool,
}

impl Default for Enforce {
    fn default() -> Self {
        Self {
            allow_added_tools: false,
            allow_removed_tools: true,
            calls: true,
        }
    }
}

impl Enforce {
    pub(crate) fn tighten(&mut self, new: &Self) {
        self.allow_added_tools &= new.allow_added_tools;
        self.allow_removed_tools &= new.allow_removed_tools;
        self.calls |= new.calls;
    }
}

/// Names that imitate a pinned one.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Shadowing {
    /// An unpinned name within this many edits of a pinned one shadows it.
    pub max_edit_distance: usize,
}

impl Default for Shadowing {
    fn default() -> Self {
        Self {
            max_edit_distance: 2,
        }
    }
}

impl Shadowing {
    pub(crate) fn tighten(&mut self, new: &Self) {
        self.max_edit_distance = self.max_edit_distance.max(new.max_edit_distance);
    }
}

/// Comparing live servers with their pins.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Watch {
    /// How often each server is listed.
    pub interval: Time,
    /// A server that could not be listed for this long is not called.
    pub max_age: Time,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            interval: Time::seconds(30),
            max_age: Time::minutes(5),
        }
    }
}

impl Watch {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        some_time("interval", self.interval)?;
        some_time("max_age", self.max_age)
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        self.interval = self.interval.min(new.interval);
        self.max_age = self.max_age.min(new.max_age);
    }
}
