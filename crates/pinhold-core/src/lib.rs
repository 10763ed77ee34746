//! pinhold's definitions, hashes, diffs and verdicts, free of I/O.
//!
//! Nothing here reads a file, a clock or a socket, so the gateway, the command line and a
//! WebAssembly filter all reach the same verdict from the same input.

pub mod classify;
mod digest;
mod terms;
mod visible;

pub use digest::{Digest, DigestError};
pub use terms::{Class, Decision, Field, Kind, Mode, Severity, SignalClass, UnknownTerm};
pub use visible::{Visible, is_hidden, visible, visible_lines};
