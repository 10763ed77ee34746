//! pinhold's checks on a call: schema, Rego policy, rate and self-protection.
//!
//! Each check is synchronous, reads the arguments in place, and does its costly
//! set-up on first use. The gateway's pipeline decides what a finding leads to.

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
pub use rego::{Call, Flow, Policy, PolicyError, Sources, Verdict};
pub use schema::{ArgumentCheck, BadArguments, SchemaError};

/// Shortens text that others wrote to `most` characters.
fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
