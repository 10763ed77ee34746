//! `pinhold.toml`: its settings, their defaults and its errors.
//!
//! A [`Config`] holds the file as written. Variables are expanded only when a value is used, so a
//! missing one stops that use alone, and no secret from the environment is ever part of a
//! `Config`, its `Debug` form or an error.
//!
//! To add a setting, add a field to its section, with a doc comment, from which the JSON Schema
//! and `docs/configuration.md` are made (see `tests/reference.rs`). A running gateway takes a
//! change to it only if the section's `tighten` says so.

mod config;
mod domain;
pub mod edit;
mod endpoint;
mod error;
mod glob;
mod parse;
mod reload;
mod sections;
mod spiffe;
mod template;
mod units;

pub use config::{Config, FILE_NAME};
pub use domain::{Domain, Host};
pub use endpoint::{Endpoint, Launch, Remote, Resolved};
pub use error::Error;
pub use glob::Glob;
pub use reload::Reload;
pub use sections::*;
pub use spiffe::SpiffeId;
pub use template::{Lender, START_DIR, Template};
pub use units::{ConfigPath, Size, Time};

/// The JSON Schema of `pinhold.toml`, for editors.
pub fn schema() -> serde_json::Value {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Config>()
        .to_value()
}
