//! Keeps one server's credentials from reaching another, and finds injected text in results.
//!
//! Each direction has a quick step that needs no database, and a slower one for when the quick
//! step saw something:
//!
//! | Message | Always | Only if needed, before it is passed on |
//! |---|---|---|
//! | From a server | [`Flow::inspect`] | [`Flow::mark`] |
//! | To a server | [`Flow::is_clear`] | [`Flow::crossings`] |
//!
//! A credential is kept only as a keyed hash, with the server that it first came from.

mod configured;
mod encodings;
mod fingerprint;
mod flow;
mod inbound;
mod index;
mod offline;
mod outbound;
mod passages;
mod radix;
mod runs;

pub use flow::{Error, Flow};
pub use inbound::{Inspection, WARNING};
pub use outbound::Crossing;
