//! pinhold's pin checks as a proxy-wasm filter for Envoy.
//!
//! [`Filter`] makes every decision, with `pinhold-core`'s comparison, and reaches the outside
//! only through [`Host`], so it also runs natively. The `plugin` module ties it to the proxy's callbacks.

// What only the plugin uses has no caller in a native build.
#![cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]

mod board;
mod events;
mod exchange;
mod filter;
#[cfg(target_arch = "wasm32")]
mod plugin;
mod reply;
mod request;
mod settings;

pub use board::Host;
pub use filter::Filter;
pub use reply::{Framing, Reply};
pub use request::{Asked, Refusal};
pub use settings::SettingsError;
