//! One module for each command, each with its `Args` and its `run`.

pub mod add;
pub mod approvals;
pub mod audit;
pub mod block;
pub mod classify;
pub mod dashboard;
pub mod demo;
pub mod drill;
pub mod explain;
pub mod export;
pub mod generate;
pub mod init;
pub mod intake;
pub mod log;
pub mod login;
pub mod pin;
pub mod policy;
pub mod release;
pub mod scan;
pub mod serve;
pub mod sign;
pub mod status;
pub mod stdio;
pub mod trust;
pub mod unblock;
pub mod verify;
