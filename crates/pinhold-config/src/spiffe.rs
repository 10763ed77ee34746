//! SPIFFE ids, which have one spelling each, so that comparing the text compares the identity.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SCHEME: &str = "spiffe://";
const LONGEST: usize = 2048;

/// A workload's name, such as `spiffe://example.org/agent/reports`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct SpiffeId(String);

impl SpiffeId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn trust_domain(&self) -> &str {
        self.0[SCHEME.len()..].split('/').next().unwrap_or_default()
    }

    pub fn is_trust_domain(name: &str) -> bool {
        let allowed = |byte| is_plain(byte) && !byte.is_ascii_uppercase();
        (1..=255).contains(&name.len()) && name.bytes().all(allowed)
    }
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_')
}

impl TryFrom<String> for SpiffeId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_segment = |it: &str| !matches!(it, "" | "." | "..") && it.bytes().all(is_plain);
        let parts = text.strip_prefix(SCHEME).and_then(|it| it.split_once('/'));
        let valid = parts.is_some_and(|(domain, path)| {
            Self::is_trust_domain(domain) && path.split('/').all(is_segment)
        });
        if valid && text.len() <= LONGEST {
            return Ok(Self(text));
        }
        Err(
            "is not a SPIFFE id; write a lowercase trust domain and a path of letters, digits, \
             `.`, `-` and `_`, as in spiffe://example.org/agent/reports",
        )
    }
}

impl std::str::FromStr for SpiffeId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for SpiffeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_one_spelling_is_an_id() {
        let id: SpiffeId = "spiffe://example.org/ns/A_1".parse().unwrap();
        assert_eq!(id.trust_domain(), "example.org");
        for rest in [
            "a", "a/", "A/b", "a/b/", "a//b", "a/../b", "a:1/b", "u@a/b", "a/%62", "/b",
        ] {
            assert!(
                format!("spiffe://{rest}").parse::<SpiffeId>().is_err(),
                "{rest}"
            );
        }
    }
}
