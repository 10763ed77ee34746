//! What a sandbox refused, in the form that becomes evidence.

use std::sync::Arc;

use pinhold_core::visible;
use serde::{Deserialize, Serialize};

/// Hears of each denial.
pub type Witness = Arc<dyn Fn(&Denial) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The name is not among the server's `domains`.
    Domain,
    /// The name is, but it leads to a private address that is not.
    Address,
    /// pinhold listens there.
    Listener,
    Policy,
}

impl Cause {
    pub const ALL: [Self; 4] = [Self::Domain, Self::Address, Self::Listener, Self::Policy];

    /// The reason in evidence and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Domain => "sandbox_domain",
            Self::Address => "sandbox_address",
            Self::Listener => "sandbox_listener",
            Self::Policy => "sandbox_policy",
        }
    }
}

/// Its text is masked, and safe to show in a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub cause: Cause,
    /// What was asked for, such as `api.example.com:443` or `write /srv`.
    pub target: String,
    pub why: String,
    /// The entry of `domains` that would allow it, if one could.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allow: Option<String>,
    /// Set where the log can do without it: it repeats a recent one, or is part of a flood.
    #[serde(skip)]
    pub redundant: bool,
}

impl Denial {
    pub(crate) fn new(cause: Cause, target: &str, why: &str, allow: Option<String>) -> Self {
        let clean = |text: &str| visible(&pinhold_secrets::mask(text)).to_string();
        Self {
            cause,
            target: clean(target),
            why: clean(why),
            allow: allow.filter(|entry| clean(entry) == *entry),
            redundant: false,
        }
    }

    pub(crate) fn by_policy(target: &str, reason: &str) -> Self {
        let why = format!("the policy forbids `{target}`: {reason}");
        Self::new(Cause::Policy, target, &why, None)
    }
}
