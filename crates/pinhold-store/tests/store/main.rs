//! The store through its public API. Two `Store`s on one home stand for two processes.
//!
//! With `PINHOLD_TEST_POSTGRES` set to a database's address, the same tests run on that, each in a
//! schema of its own; `tests/real/store` does so. Those on `Home::local` are about SQLite's files.

mod approvals;
mod evidence;
mod state;
mod support;
mod tampering;
