//! pinhold's catalogue, watcher and call pipeline.
//!
//! - `world` is what is in force now: the configuration and each server's verified pins.
//! - `link` keeps connections to a server open and compared with those pins.
//! - `catalogue` turns a comparison into what is served, and reports its signals.
//! - `door` ends TLS and finds out who is calling.
//! - `methods` answers clients, and `pipeline` is the only way from a client to a server.

mod alerts;
mod audience;
mod catalogue;
mod changes;
mod credentials;
mod departures;
mod door;
mod front;
mod gateway;
mod link;
mod methods;
mod pipeline;
mod reach;
mod reload;
mod sources;
mod world;

pub use credentials::SIGNED_APPROVALS;
pub use gateway::{Error, Gateway, LOCAL_AGENT, Role};
pub use pipeline::Judge;
pub use reach::survey::{SurveyError, survey};
