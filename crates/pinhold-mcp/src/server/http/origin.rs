//! The `Host` and `Origin` checks that keep web pages away from a local gateway (DNS rebinding).

use http::HeaderMap;
use http::header::{HOST, ORIGIN};

/// Who may reach the listener, besides this machine by its loopback names.
pub struct Origins<'a> {
    /// Names as in a `Host` header. One without a port stands for every port.
    pub hosts: &'a [String],
    /// Whole origins, such as `https://app.example.com`.
    pub origins: &'a [String],
}

impl Origins<'_> {
    /// On refusal, says which setting would let the request in.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let host = headers
            .get(HOST)
            .and_then(|host| host.to_str().ok())
            .unwrap_or_default();
        let listed = |known: &String| {
            known.eq_ignore_ascii_case(host) || known.eq_ignore_ascii_case(without_port(host))
        };
        if !is_loopback(host) && !self.hosts.iter().any(listed) {
            return Err(
                "this Host is not allowed; the operator can add it to `serve.allowed_hosts`\n",
            );
        }
        for origin in headers.get_all(ORIGIN) {
            let origin = origin.to_str().unwrap_or_default();
            let local = origin
                .split_once("://")
                .is_some_and(|(_, host)| is_loopback(host));
            let listed = |known: &String| known.trim_end_matches('/').eq_ignore_ascii_case(origin);
            if !local && !self.origins.iter().any(listed) {
                return Err(
                    "this Origin is not allowed; the operator can add it to `serve.allowed_origins`\n",
                );
            }
        }
        Ok(())
    }
}

fn without_port(host: &str) -> &str {
    match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    }
}

fn is_loopback(host: &str) -> bool {
    let name = without_port(host);
    matches!(name, "127.0.0.1" | "[::1]")
        || name.eq_ignore_ascii_case("localhost")
        || name
            .parse()
            .is_ok_and(|address: std::net::Ipv4Addr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(host: &str, origin: Option<&str>) -> bool {
        let mut headers = HeaderMap::from_iter([(HOST, host.parse().unwrap())]);
        headers.extend(origin.map(|origin| (ORIGIN, origin.parse().unwrap())));
        let hosts = &["mcp.example".into()];
        Origins {
            hosts,
            origins: &["https://app.example/".into()],
        }
        .check(&headers)
        .is_ok()
    }

    #[test]
    fn only_loopback_and_listed_names_pass() {
        for host in [
            "127.0.0.1:7400",
            "LOCALHOST",
            "[::1]:1",
            "[::1]",
            "mcp.example:443",
        ] {
            assert!(allows(host, None), "{host}");
        }
        for host in [
            "other.example",
            "localhost.other.example",
            "127.0.0.1.other.example:80",
            "",
        ] {
            assert!(!allows(host, None), "{host}");
        }
        for origin in ["http://localhost:6274", "https://app.example"] {
            assert!(allows("localhost", Some(origin)), "{origin}");
        }
        for origin in [
            "null",
            "http://app.example",
            "http://localhost:80@other.example",
        ] {
            assert!(!allows("localhost", Some(origin)), "{origin}");
        }
    }
}
