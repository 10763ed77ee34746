//! pinhold's console: the dashboard, its JSON API, `/metrics`, and the pages behind approval links.
//!
//! It knows only the store and the pins, never a gateway, so it shows the same whether the calls
//! go through `serve` or through many `stdio` processes. [`start`] runs it; [`login_link`] lets a
//! person in.

mod assets;
mod auth;
mod filters;
mod hosts;
mod markup;
mod pages;
mod picture;
mod problem;
mod reply;
mod request;
mod router;
mod server;

pub use auth::{LINK_LIFETIME, Role, api_token, end_all_logins, login_link};
pub use server::{CurrentConfig, Error, Options, Running, running_at, start};
