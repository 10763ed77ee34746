//! pinhold's state: quarantine, approvals, flow marks and evidence.
//!
//! Every process that uses one configuration opens the same [`Store`]. Each change is one
//! transaction, which also writes its own evidence, so a crash leaves both or neither. An ordinary
//! call reads only the in-memory [`Snapshot`] and adds to a batch of the [`Log`].

mod approvals;
mod blocks;
mod error;
mod evidence;
mod keys;
mod marks;
mod options;
mod outbox;
mod quarantine;
mod records;
mod schema;
mod seen;
mod servers;
mod signals;
mod snapshot;
mod sql;
mod store;
mod time;
mod tx;

pub use approvals::{
    Action, Allowance, Approval, Ask, Cause, Claim, Grant, Limits, Outcome, Reason, Request, State,
    Verdict,
};
pub use blocks::{Block, Target};
pub use error::Error;
pub use evidence::{
    Activity, CHECKPOINT_PREFIX, Chain, Checkpoint, Cursor, Entry, EntryKind, Event, Filter, Log,
    Page, Problem, Record, Retention, Tally, Verification,
};
pub use marks::{Mark, MarkHash, NewMark, ZoneMark};
pub use options::{Options, Shared};
pub use outbox::{Delivery, Message, Outgoing};
pub use quarantine::Quarantine;
pub use seen::Seen;
pub use servers::{ItemState, ServerCheck};
pub use signals::Signal;
pub use snapshot::{Revision, Snapshot};
pub use store::Store;
