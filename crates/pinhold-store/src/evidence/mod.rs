//! The evidence log.
//!
//! Records are stored in batches, one row each. Every gateway has its own hash chain of batches,
//! and changes to the state share one more, written in the transaction that makes the change.
//! Batches are numbered without gaps across all chains, each hash is keyed and covers its batch's
//! number, and a sealed *extent* says which numbers exist. So whoever lacks the state key cannot
//! edit, move or remove a batch unnoticed. Checkpoints that are kept elsewhere catch even the
//! holder of that key, and a return to an older copy of the database.

mod append;
mod batch;
mod checkpoint;
mod entry;
mod filter;
mod queue;
mod retention;
mod search;
mod spool;
mod verify;
mod writer;

pub(crate) use append::seed;
pub use checkpoint::{CHECKPOINT_PREFIX, Chain, Checkpoint};
pub use entry::{Entry, EntryKind, Event, Record};
pub use filter::Filter;
pub use queue::Log;
pub use retention::Retention;
pub use search::{Activity, Cursor, Page, Tally};
pub use verify::{Problem, Verification};
