//! OAuth from pinhold to remote MCP servers.
//!
//! [`Login`] gets a person's consent once, and [`TokenSource`] then keeps a gateway supplied
//! with tokens. Tokens are stored under the server's name and address, so a changed address
//! never receives them, and a refresh token goes only to the endpoint that issued it.

mod account;
mod challenge;
mod discovery;
mod error;
mod grant;
mod http;
mod login;
mod reach;
mod source;
mod stored;

pub use account::Account;
pub use error::Error;
pub use login::{LoggedIn, Login};
pub use source::{Bearer, TokenSource};
