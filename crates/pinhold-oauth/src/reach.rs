//! Which addresses a server's metadata may send pinhold to. This decides and never connects.
//!
//! Public HTTPS addresses are open. A private one is open only under a host name that the user
//! wrote, and loopback only to a server that is on loopback itself. Trust never follows from what
//! a name resolves to, since a server's owner controls that.

use pinhold_system::is_public;
use url::{Host, Url};

use crate::Error;

pub(crate) struct Reach {
    /// The server's address, and the issuer's if the configuration gives one.
    named: Vec<Url>,
}

/// What remains to be checked before connecting.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Route {
    Loopback,
    Open,
    /// Every address that the host resolves to must be public.
    IfPublic,
}

impl Reach {
    pub(crate) fn new(server: &Url, issuer: Option<&Url>) -> Self {
        let named = [server].into_iter().chain(issuer).cloned().collect();
        Self { named }
    }

    pub(crate) fn route(&self, url: &Url) -> Result<Route, Error> {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(refusal(url, "which is not a web address"));
        }
        if is_loopback(url) {
            return match self.named.iter().any(is_loopback) {
                true => Ok(Route::Loopback),
                false => Err(private(url)),
            };
        }
        if self
            .named
            .iter()
            .any(|named| named.origin() == url.origin())
        {
            return Ok(Route::Open);
        }
        match url.host() {
            _ if url.scheme() != "https" => Err(refusal(url, "which is not encrypted")),
            host if self.named.iter().any(|named| named.host() == host) => Ok(Route::Open),
            Some(Host::Ipv4(address)) if is_public(address.into()) => Ok(Route::Open),
            Some(Host::Ipv6(address)) if is_public(address.into()) => Ok(Route::Open),
            Some(Host::Domain(_)) => Ok(Route::IfPublic),
            _ => Err(private(url)),
        }
    }
}

pub(crate) fn private(url: &Url) -> Error {
    refusal(url, "which is a private address")
}

fn refusal(url: &Url, why: &'static str) -> Error {
    Error::OutOfReach {
        origin: origin(url),
        why,
    }
}

/// The part of a URL that is safe to show: a path or query can hold a secret.
pub(crate) fn origin(url: &Url) -> String {
    match url.origin() {
        origin if origin.is_tuple() => origin.ascii_serialization(),
        _ => format!("a `{}:` address", url.scheme()),
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(server: &str, issuer: Option<&str>, url: &str) -> Option<Route> {
        let parse = |text: &str| Url::parse(text).unwrap();
        let reach = Reach::new(&parse(server), issuer.map(parse).as_ref());
        reach.route(&parse(url)).ok()
    }

    #[test]
    fn a_public_server_cannot_point_inwards() {
        for url in [
            "https://127.0.0.1/",
            "http://localhost:7401/",
            "https://LOCALHOST./",
            "https://2130706433/",
            "https://0x7f.1/",
            "https://0.0.0.0/",
            "https://[::1]/",
            "https://[::ffff:10.0.0.1]/",
            "https://[64:ff9b::a00:1]/",
            "https://[2002:c0a8:1::]/",
            "https://[fd00::1]/",
            "https://[fe80::1]/",
            "https://10.1.2.3/",
            "https://172.16.0.1/",
            "https://192.168.1.1/",
            "https://169.254.0.9/",
            "https://100.64.0.1/",
            "http://login.example/",
            "http://mcp.example/",
            "file:///etc/passwd",
            "javascript:alert(1)",
        ] {
            assert_eq!(route("https://mcp.example/mcp", None, url), None, "{url}");
        }
    }

    #[test]
    fn other_names_must_resolve_to_public_addresses() {
        let route = |url| route("https://mcp.example/mcp", None, url);
        assert_eq!(route("https://login.example/"), Some(Route::IfPublic));
        assert_eq!(route("https://203.0.113.7/"), Some(Route::Open));
        assert_eq!(route("https://mcp.example:8443/"), Some(Route::Open));
    }

    #[test]
    fn what_the_user_named_may_be_private() {
        let (server, issuer) = ("http://10.0.0.5/mcp", "https://10.0.0.6/realm");
        assert_eq!(
            route(server, None, "http://10.0.0.5/token"),
            Some(Route::Open)
        );
        assert_eq!(route(server, None, "http://10.0.0.5:81/token"), None);
        assert_eq!(route(server, None, issuer), None);
        assert_eq!(
            route(server, Some(issuer), "https://10.0.0.6/token"),
            Some(Route::Open)
        );
        assert_eq!(route(server, Some(issuer), "https://10.0.0.7/token"), None);
    }

    #[test]
    fn a_local_server_opens_loopback_and_no_more() {
        let route = |url| route("http://localhost:3000/mcp", None, url);
        assert_eq!(route("http://127.0.0.1:3900/"), Some(Route::Loopback));
        assert_eq!(route("https://192.168.1.1/"), None);
    }
}
