//! One module for each section of the file.
//!
//! A section has its defaults, `check` for values of the right type that cannot work, and
//! `tighten`, which takes from a new file whatever is not weaker than the running settings.

mod agents;
mod approvals;
mod console;
mod evidence;
mod flow;
mod identity;
mod limits;
mod oauth;
mod policy;
mod proofs;
mod sandbox;
mod scan;
mod serve;
mod server;
mod signals;
mod source;
mod store;
mod telemetry;
mod trust;

pub use agents::*;
pub use approvals::*;
pub use console::*;
pub use evidence::*;
pub use flow::*;
pub use identity::*;
pub use limits::*;
pub use oauth::*;
pub use policy::*;
pub use proofs::*;
pub use sandbox::*;
pub use scan::*;
pub use serve::*;
pub use server::*;
pub use signals::*;
pub use source::*;
pub use store::*;
pub use telemetry::*;
pub use trust::*;

/// What every section needs.
mod prelude {
    pub(super) use std::collections::BTreeMap;

    pub(super) use schemars::JsonSchema;
    pub(super) use serde::{Deserialize, Serialize};

    pub(super) use crate::error::Problem;
    pub(super) use crate::{ConfigPath, Glob, Template, Time};

    pub(super) fn above_zero(key: &str, count: usize) -> Result<(), Problem> {
        match count {
            0 => Err(Problem::new(&[key], "is 0", "raise it, or leave it out")),
            _ => Ok(()),
        }
    }

    pub(super) fn some_time(key: &str, time: Time) -> Result<(), Problem> {
        above_zero(key, usize::from(!time.get().is_zero()))
    }

    /// Checks an address now, unless it depends on a variable.
    pub(super) fn web_address(key: &str, url: Option<&Template>) -> Result<(), Problem> {
        match url.and_then(Template::constant) {
            Some(url) => crate::endpoint::web_url(&url).map(drop).map_err(|cause| {
                Problem::new(
                    &[key],
                    cause,
                    "write all of it, as in \"https://example.com/mcp\"",
                )
            }),
            None => Ok(()),
        }
    }

    /// Takes `new` if it adds to `running`, and otherwise just the additions.
    pub(super) fn only_add<T: Clone + PartialEq>(running: &mut Vec<T>, new: &[T]) {
        running.retain(|item| !new.contains(item));
        running.extend_from_slice(new);
    }

    /// Takes from `new` the patterns that match nothing more. `None` matches everything.
    pub(super) fn narrow(running: &mut Option<Vec<Glob>>, new: &Option<Vec<Glob>>) {
        match (&mut *running, new) {
            (None, wanted) => running.clone_from(wanted),
            (Some(had), Some(wanted)) => {
                let covered = |glob: &&Glob| {
                    had.contains(glob)
                        || glob.is_exact() && had.iter().any(|old| old.matches(glob.as_str()))
                };
                *had = wanted.iter().filter(covered).cloned().collect();
            }
            (Some(_), None) => {}
        }
    }

    /// Takes from `new` the removals but none of the additions.
    pub(super) fn only_remove<T: Clone + PartialEq>(running: &mut Vec<T>, new: &[T]) {
        *running = new
            .iter()
            .filter(|item| running.contains(item))
            .cloned()
            .collect();
    }
}
