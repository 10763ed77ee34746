//! pinhold's checks on a call: schema, Rego policy, rate and self-protection.
//!
//! Each check is synchronous, reads the arguments in place, and does its costly
//! set-up on first use. The gateway's pipeline decides what a finding leads to.

pub mod cases;
mod configured;
mod guard;
mod path;
mod rate;
mod rego;
mod role;
mod schema;

pub use guard::{Guarded, SelfGuard};
pub use path::Folders;
pub use rate::{RateLimited, RateLimiter};
pub use rego::{Access, Call, Flow, Policy, PolicyError, Sources, Verdict};
pub use schema::{ArgumentCheck, BadArguments, SchemaError};

/// The starter rules and their cases, by file name.
pub const STARTER: [(&str, &str); 5] = [
    (
        "agent_tools.rego",
        include_str!("../starter/agent_tools.rego"),
    ),
    (
        "allowed_domains.rego",
        include_str!("../starter/allowed_domains.rego"),
    ),
    (
        "allowed_paths.rego",
        include_str!("../starter/allowed_paths.rego"),
    ),
    (
        "plain_selects.rego",
        include_str!("../starter/plain_selects.rego"),
    ),
    (
        "starter.cases.toml",
        include_str!("../starter/starter.cases.toml"),
    ),
];

/// Shortens text that others wrote to `most` characters.
fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
