//! pinhold's definitions, hashes, diffs and verdicts, free of I/O.
//!
//! Nothing here reads a file, a clock or a socket, so the gateway, the command line and a
//! WebAssembly filter all reach the same verdict from the same input.
//!
//! A [`Listing`] is what a server showed, and [`Pins`] are what a person approved. [`compare`]
//! judges the one by the other, and a [`review::Review`] makes new pins from both.

pub mod classify;
mod compare;
mod definition;
pub mod diff;
mod digest;
mod listing;
mod manifest;
mod pins;
pub mod review;
mod shadow;
mod signal;
mod terms;
mod visible;
mod volatile;

pub use compare::{Comparison, Item, Settings, State, compare, findings, unaccepted_findings};
pub use definition::{hash, malformed, name_of, page_definition, without_nulls};
pub use digest::{Digest, DigestError};
pub use listing::Listing;
pub use manifest::{Manifest, ManifestError};
pub use pinhold_scan::{Finding, Severity};
pub use pins::{Asset, Difference, FORMAT, FormatError, Pin, PinChange, Pins, Variant};
pub use shadow::{PinnedNames, Shadowed};
pub use signal::Signal;
pub use terms::{Class, Decision, Era, Field, Kind, Mode, SignalClass, UnknownTerm};
pub use visible::{Piece, Visible, escape_hidden, is_hidden, visible, visible_lines};
pub use volatile::{Leeway, Volatile};
