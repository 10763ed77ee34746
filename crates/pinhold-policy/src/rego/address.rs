//! URLs and host names in normal form. An address that URL parsers read in different
//! ways has no host, so that it matches no list of allowed ones.

use serde_json::{Value, json};
use url::{Host, Url};

/// Whether `text` starts as a URL does. Browsers also take `https:host` and `https:\\host`.
pub(super) fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.trim_matches(|c| c <= ' ').split_once(':') else {
        return false;
    };
    let scheme = scheme.replace(['\t', '\r', '\n'], "").to_ascii_lowercase();
    let is_scheme = scheme.len() > 1
        && (scheme.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    matches!(&*scheme, "http" | "https" | "ws" | "wss" | "ftp")
        || is_scheme && rest.starts_with("//")
}

pub(super) fn facts(text: &str, argument: &str) -> Value {
    let written = text.trim();
    let url = parse(written);
    let url = url.as_ref();
    let host = url.filter(|_| !is_ambiguous(written)).and_then(host_of);
    json!({
        "argument": argument,
        "text": text,
        "scheme": url.filter(|_| has_scheme(written)).map(Url::scheme),
        "host": host.as_ref().map(|(name, _)| name),
        "is_ip": host.as_ref().is_some_and(|(_, is_ip)| *is_ip),
        "port": url.and_then(|url| match has_scheme(written) {
            true => url.port_or_known_default(),
            false => url.port(),
        }),
        "path": url.map(Url::path),
    })
}

/// `example.com:8080` is a host and a port, though it would parse as a scheme and a path.
fn has_scheme(text: &str) -> bool {
    let is_port = |rest: &str| {
        let port = rest.split(['/', '?', '#']).next().unwrap_or_default();
        port.parse::<u16>().is_ok()
    };
    let is_ipv6 = || text.parse::<std::net::Ipv6Addr>().is_ok();
    is_url(text)
        || Url::parse(text).is_ok()
            && !is_ipv6()
            && !text.split_once(':').is_some_and(|(_, rest)| is_port(rest))
}

fn parse(text: &str) -> Option<Url> {
    if has_scheme(text) {
        Url::parse(text).ok()
    } else if text.parse::<std::net::Ipv6Addr>().is_ok() {
        Url::parse(&format!("any://[{text}]")).ok()
    } else {
        Url::parse(&format!(
            "any://{}",
            text.strip_prefix("//").unwrap_or(text)
        ))
        .ok()
    }
}

/// `https://good.example\@evil.example` is the first host to a browser and the second to Python.
fn is_ambiguous(text: &str) -> bool {
    let after_scheme = match text.split_once(':') {
        Some((_, rest)) if has_scheme(text) => rest,
        _ => text,
    };
    let mut parts = after_scheme.trim_start_matches('/').split(['/', '?', '#']);
    let authority = parts.next().unwrap_or_default();
    authority.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control())
        || authority.matches('@').count() > 1
}

fn host_of(url: &Url) -> Option<(String, bool)> {
    // Only web schemes get their hosts folded and their numbers read, so parse it again.
    Some(match Host::parse(url.host_str()?).ok()? {
        Host::Domain(name) => (name.trim_end_matches('.').to_owned(), false),
        Host::Ipv4(address) => (address.to_string(), true),
        Host::Ipv6(address) => (address.to_canonical().to_string(), true),
    })
}
