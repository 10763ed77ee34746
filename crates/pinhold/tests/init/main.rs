//! `pinhold add`, `init` and `generate`, run as a user would.

mod add;
mod clients;
mod generate;
mod packages;
mod plan;
mod running;
mod support;
mod undo;
