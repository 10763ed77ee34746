//! Hosts in normal form, and the entries of a sandbox's `domains` that match them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 253;

/// A host, with one value for all its spellings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// In lower-case ASCII, with no dot at the end.
    Name(String),
    Address(IpAddr),
}

impl Host {
    /// Reads a host as it stands in a URL.
    pub fn parse(text: &str) -> Option<Self> {
        Some(match url::Host::parse(text).ok()? {
            url::Host::Ipv4(address) => Self::Address(address.into()),
            url::Host::Ipv6(address) => Self::Address(address.to_canonical()),
            url::Host::Domain(name) => {
                let name = name.strip_suffix('.').unwrap_or(&name);
                let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
                let is_label = |label: &str| !label.is_empty() && label.chars().all(allowed);
                let is_name = name.len() <= LONGEST_NAME && name.split('.').all(is_label);
                is_name.then(|| Self::Name(name.into()))?
            }
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// A name, `*.` and a name, `*`, an address or a network, and then perhaps `:` and a port.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Domain {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    One(Host),
    /// The names that end in this, which starts with a dot.
    Below(String),
    Network(IpAddr, u32),
}

impl Domain {
    /// Whether a server may ask for this host.
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        match (&self.hosts, host) {
            (Hosts::Any, _) => self.has(port),
            (Hosts::One(one), _) => one == host && self.has(port),
            (Hosts::Below(end), Host::Name(name)) => name.ends_with(end) && self.has(port),
            (Hosts::Network(..), Host::Address(address)) => self.names(*address, port),
            _ => false,
        }
    }

    /// Whether it stands for this address itself, whatever any name server says.
    pub fn names(&self, address: IpAddr, port: u16) -> bool {
        let is_named = match &self.hosts {
            Hosts::One(Host::Address(one)) => *one == address,
            Hosts::One(Host::Name(name)) => name == "localhost" && address.is_loopback(),
            Hosts::Network(base, length) => match (base, address) {
                (IpAddr::V4(a), IpAddr::V4(b)) => {
                    (a.to_bits() ^ b.to_bits()).leading_zeros() >= *length
                }
                (IpAddr::V6(a), IpAddr::V6(b)) => {
                    (a.to_bits() ^ b.to_bits()).leading_zeros() >= *length
                }
                _ => false,
            },
            Hosts::Any | Hosts::Below(_) => false,
        };
        is_named && self.has(port)
    }

    /// Whether it makes `other`, an entry for one host and port, needless: as a host to ask for or,
    /// `by_address`, as an address to be led to.
    pub fn includes(&self, other: &Self, by_address: bool) -> bool {
        match (&other.hosts, other.port) {
            (Hosts::One(Host::Address(address)), Some(port)) if by_address => {
                self.names(*address, port)
            }
            (Hosts::One(host), Some(port)) => self.covers(host, port),
            _ => self == other,
        }
    }

    fn has(&self, port: u16) -> bool {
        self.port.is_none_or(|only| only == port)
    }

    fn parse(text: &str) -> Option<Self> {
        // An IPv6 address takes a port only in brackets.
        let is_bare = text.matches(':').count() > 1 && !text.starts_with('[');
        let split = text.rsplit_once(':');
        let (hosts, port) = match split.filter(|(_, port)| !is_bare && !port.contains(']')) {
            Some((hosts, port)) => (hosts, Some(port.parse().ok().filter(|&port| port > 0)?)),
            None => (text, None),
        };
        let host = |text: &str| match is_bare {
            true => Host::parse(&format!("[{text}]")),
            false => Host::parse(text),
        };
        let hosts = if hosts == "*" {
            Hosts::Any
        } else if let Some(rest) = hosts.strip_prefix("*.") {
            let Host::Name(name) = host(rest)? else {
                return None;
            };
            Hosts::Below(format!(".{name}"))
        } else if let Some((base, length)) = hosts.split_once('/') {
            let (Host::Address(base), length) = (host(base)?, length.parse().ok()?) else {
                return None;
            };
            let bits = if base.is_ipv4() { 32 } else { 128 };
            (length <= bits).then_some(Hosts::Network(base, length))?
        } else {
            Hosts::One(host(hosts)?)
        };
        Some(Self { hosts, port })
    }
}

impl FromStr for Domain {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.trim()).ok_or(
            "is not a domain; write it with no scheme or path, as in \"api.example.com\", \
             \"*.example.org:443\" or \"10.0.0.0/8\"",
        )
    }
}

impl TryFrom<String> for Domain {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Domain> for String {
    fn from(domain: Domain) -> Self {
        domain.to_string()
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::One(host) => host.fmt(f),
            Hosts::Below(end) => write!(f, "*{end}"),
            Hosts::Network(base, length) => write!(f, "{}/{length}", Host::Address(*base)),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(entry: &str, host: &str, port: u16) -> bool {
        let domain: Domain = entry.parse().unwrap();
        assert_eq!(domain.to_string().parse().as_ref(), Ok(&domain));
        domain.covers(&Host::parse(host).unwrap(), port)
    }

    #[test]
    fn entries_cover_what_they_say_and_no_more() {
        assert!(covers(" API.example.com. ", "api.EXAMPLE.com.", 8080));
        assert!(covers("bücher.example", "xn--bcher-kva.example", 443));
        assert!(covers("*.example.org:443", "a.b.example.org", 443));
        assert!(covers("10.0.0.0/8:5432", "10.9.9.9", 5432));
        assert!(covers("fd00::/8", "[fd00::1]", 1) && covers("[::1]:80", "[::1]", 80));
        assert!(!covers("example.com", "api.example.com", 443));
        assert!(!covers("10.0.0.0/8", "11.0.0.1", 443));
        assert!(!covers("*.example.org:443", "a.example.org", 80));
        for host in ["example.org", "badexample.org", "a.example.org.example"] {
            assert!(!covers("*.example.org", host, 443), "{host}");
        }
    }

    #[test]
    fn what_is_no_domain_is_refused() {
        let wrong = [
            "",
            "https://example.com",
            "example.com/a",
            "a*.example.com",
            "a:0",
            "10.0.0.0/33",
        ];
        for text in wrong {
            assert!(text.parse::<Domain>().is_err(), "{text}");
        }
    }
}
