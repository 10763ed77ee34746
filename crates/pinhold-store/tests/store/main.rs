//! The store through its public API. Two `Store`s on one home stand for two processes.

mod approvals;
mod evidence;
mod state;
mod support;
mod tampering;
