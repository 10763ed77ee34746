//! The names under which the console answers.
//!
//! A web page can point its own name at this machine (DNS rebinding), so a name must be one that
//! the operator gave. An address cannot be rebound, and passes.

use std::net::{IpAddr, SocketAddr};

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use pinhold_system::is_loopback;
use url::Url;

use crate::problem::Problem;
use crate::request::Request;

/// How a request that passed the checks arrived.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// From this machine, and not through a proxy that says so.
    pub local: bool,
    /// Over HTTPS, as far as the console can know.
    pub secure: bool,
}

pub fn check(
    request: &Request,
    peer: SocketAddr,
    public_url: Option<&Url>,
    allowed: &[String],
) -> Result<Arrival, Problem> {
    let authority = request.header(HOST).unwrap_or_default();
    let parsed = authority.parse::<Authority>().ok();
    let host = parsed.as_ref().map_or("", Authority::host);
    let names = allowed.iter().map(String::as_str);
    let known = names
        .chain(public_url.and_then(Url::host_str))
        .any(|name| name.eq_ignore_ascii_case(host) || name.eq_ignore_ascii_case(authority));
    if !(known || is_loopback(host) || address(host).is_some()) {
        return Err(Problem::forbidden(
            "The console does not answer under this name. Set `approvals.public_url` to its \
             address, or add the name to `serve.allowed_hosts`.",
        ));
    }
    let forwarding = ["forwarded", "x-forwarded-for", "x-forwarded-proto", "via"];
    let proxied = forwarding.iter().any(|name| request.has_header(name));
    let local = peer.ip().to_canonical().is_loopback() && is_loopback(host) && !proxied;
    let secure = !local && public_url.is_some_and(|url| url.scheme() == "https");
    Ok(Arrival { local, secure })
}

/// Whether a browser says that another site's page sent this request. Another port is another site.
pub fn is_cross_origin(request: &Request, public_url: Option<&Url>) -> bool {
    request.header(ORIGIN).is_some_and(|origin| {
        let authority = origin.split_once("://").map(|(_, authority)| authority);
        let public = public_url.map(|url| url.origin().ascii_serialization());
        authority != request.header(HOST) && public.as_deref() != Some(origin)
    })
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}
