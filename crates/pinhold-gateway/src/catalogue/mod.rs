//! What clients are offered: the outcome of comparing a server with its pins.

pub mod backlog;
pub mod names;
pub mod quarantine;
pub mod signals;
mod view;

pub use view::{Entry, Form, View};
