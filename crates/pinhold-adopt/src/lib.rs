//! Puts the servers in client apps' settings behind pinhold, and takes them out again.
//!
//! A client's file is changed only inside the entries that are adopted. Whatever may be private
//! in an entry stays in that file, in the entry's `env`; `pinhold.toml` gets a variable for it.

mod client;
mod document;
mod entry;
mod error;
mod lend;
pub mod package;
mod placeholder;
mod plan;
mod private;
mod record;
mod rewrite;
mod translate;

pub use client::{Client, ClientFile};
pub use entry::Entry;
pub use error::{Error, Unsupported};
pub use lend::{Bypasses, bypasses, entries_of, lender};
pub use plan::{Adoption, Plan};
pub use rewrite::{Undone, adopt, repoint, undo};
