//! Random secrets, and the values that are derived from them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

/// 256 random bits, fit for a URL or a cookie.
pub fn generate() -> String {
    hex::encode(pinhold_system::random_bytes::<32>())
}

/// A value for one purpose that only a holder of `secret` can make, and that does not reveal it.
pub fn derive(purpose: &str, secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!(
        "pinhold console {purpose}\0{secret}"
    )))
}

/// Compares hashes, so that the time taken says nothing about where two secrets differ.
pub fn same(given: Option<&str>, expected: &str) -> bool {
    given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(expected))
}
