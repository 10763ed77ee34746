//! Who is calling, and who has signed a call.
//!
//! - [`Callers`] turns a bearer token or a client certificate into an agent's name.
//! - [`Identity`] is this process's own SPIFFE identity and the authorities that it trusts, kept
//!   fresh from files or the Workload API. [`Authority`] issues identities where nothing else does.
//! - [`signed`] has the three signatures on a call: the agent's, a vote and a person's approval.

mod authority;
mod bundle;
mod callers;
mod error;
mod identity;
mod issuer;
mod jws;
pub mod jwt;
pub mod signed;
mod svid;
pub mod tls;
mod watched;
mod workload;

pub use authority::Authority;
pub use bundle::Bundles;
pub use callers::{Callers, Peer};
pub use error::{Error, Rejection};
pub use identity::{Identity, Material};
pub use jws::Signed;
pub use svid::Svid;

/// How far two machines' clocks may differ, in seconds.
pub const CLOCK_SKEW: u64 = 30;

/// Seconds since 1970, which is how tokens and certificates tell the time.
pub fn now() -> u64 {
    rustls::pki_types::UnixTime::now().as_secs()
}

fn warn(cause: impl std::fmt::Display) {
    use std::io::Write;
    let cause = cause.to_string();
    _ = writeln!(
        std::io::stderr(),
        "pinhold: {}",
        pinhold_core::visible(&cause)
    );
}
