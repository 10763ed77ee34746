//! Session ids that describe their session, so that any replica with the key can take it up.
//!
//! An id is `1.BODY.MAC`. The MAC also covers the agent and the endpoint, so an id is of no use to
//! anyone else. It grants nothing: each request is still authenticated.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use hmac::{Hmac, KeyInit, Mac};
use pinhold_json::{Doc, MAX_DEPTH};
use sha2::Sha256;

use crate::Capabilities;
use crate::protocol::HANDSHAKE_VERSIONS;
use crate::server::Scope;

const FORMAT: &str = "1.";
/// Keeps the id within the 4 KiB that proxies allow for a reply's headers.
const LARGEST_CAPABILITIES: usize = 2048;

pub(super) struct Passports(Hmac<Sha256>);

/// What a session's `initialize` settled.
pub(super) struct Passport {
    pub name: String,
    pub version: &'static str,
    pub capabilities: Capabilities,
}

impl Passports {
    pub fn new(key: [u8; 32]) -> Passports {
        Passports(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length"))
    }

    /// `None` if the capabilities are too large to travel with each request.
    pub fn issue(
        &self,
        scope: &Scope,
        name: &str,
        version: &str,
        capabilities: &[u8],
    ) -> Option<String> {
        (capabilities.len() <= LARGEST_CAPABILITIES).then(|| {
            let body = [name.as_bytes(), version.as_bytes(), capabilities].join(&b' ');
            let signed = format!("{FORMAT}{}", BASE64.encode(body));
            let mac = self.mac(scope, &signed).finalize().into_bytes();
            format!("{signed}.{}", BASE64.encode(mac))
        })
    }

    pub fn read(&self, scope: &Scope, id: &str) -> Option<Passport> {
        let (signed, mac) = id.rsplit_once('.')?;
        let mac = BASE64.decode(mac).ok()?;
        self.mac(scope, signed).verify_slice(&mac).ok()?;
        let body = String::from_utf8(BASE64.decode(signed.strip_prefix(FORMAT)?).ok()?).ok()?;
        let (name, rest) = body.split_once(' ')?;
        let (version, declared) = rest.split_once(' ')?;
        let declared = Doc::parse(declared.to_owned().into(), MAX_DEPTH).ok()?;
        Some(Passport {
            name: name.to_owned(),
            version: HANDSHAKE_VERSIONS.into_iter().find(|it| *it == version)?,
            capabilities: Capabilities::of(Some(declared.root())),
        })
    }

    fn mac(&self, scope: &Scope, signed: &str) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        for part in [&scope.agent, scope.server.as_deref().unwrap_or(""), signed] {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        mac
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_good_only_unaltered_and_for_its_key_agent_and_endpoint() {
        let scope = |agent: &str, server: Option<&str>| Scope {
            agent: agent.into(),
            server: server.map(Into::into),
        };
        let (ours, own) = (Passports::new([1; 32]), scope("ada", Some("crm")));
        let declared = br#"{"roots": {}}"#;
        let id = ours.issue(&own, "n", "2025-06-18", declared).unwrap();

        let read = Passports::new([1; 32]).read(&own, &id).unwrap();
        assert_eq!((&*read.name, read.version), ("n", "2025-06-18"));
        assert!(read.capabilities.roots && !read.capabilities.sampling);

        assert!(Passports::new([2; 32]).read(&own, &id).is_none());
        let others = [("bob", Some("crm")), ("ada", None), ("adac", Some("rm"))];
        for (agent, server) in others {
            assert!(ours.read(&scope(agent, server), &id).is_none());
        }
        for at in 0..id.len() {
            let other = if id[at..].starts_with('A') { "B" } else { "A" };
            let altered = format!("{}{other}{}", &id[..at], &id[at + 1..]);
            assert!(ours.read(&own, &altered).is_none(), "{altered}");
        }
    }
}
