//! Which connections a server may make.
//!
//! The name is judged before it is looked up, since a look-up itself carries data out. Whoever
//! owns a name chooses its addresses, so a private one must be listed in its own right.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use pinhold_config::{Config, Domain, Host, Sandbox};
use pinhold_policy::{Access, Policy};

use super::local;
use crate::{Cause, Denial};

pub struct Rules {
    server: String,
    domains: Vec<Domain>,
    policy: Arc<Policy>,
    /// Where the configuration has pinhold listen, whether or not it does just now.
    own_ports: Vec<u16>,
}

pub enum Refusal {
    Denied(Denial),
    Unresolved(io::Error),
}

impl Rules {
    pub fn new(config: &Config, server: &str, sandbox: &Sandbox, policy: Arc<Policy>) -> Self {
        Self {
            server: server.into(),
            domains: sandbox.domains.clone(),
            policy,
            own_ports: [&config.serve.listen, &config.serve.admin_listen]
                .iter()
                .filter_map(|address| address.rsplit(':').next()?.parse().ok())
                .collect(),
        }
    }

    /// The addresses to connect to. It blocks.
    pub fn judge(&self, host: &Host, port: u16) -> Result<Vec<SocketAddr>, Refusal> {
        self.judge_name(host, port).map_err(Refusal::Denied)?;
        let found: Vec<IpAddr> = match host {
            Host::Address(address) => vec![*address],
            Host::Name(name) => (&**name, port)
                .to_socket_addrs()
                .map_err(Refusal::Unresolved)?
                .map(|found| found.ip().to_canonical())
                .collect(),
        };
        let (mut passed, mut first_denial) = (Vec::new(), None);
        for address in found.into_iter().map(|ip| SocketAddr::new(ip, port)) {
            match self.judge_address(host, address, local::is_this_machine(address)) {
                Ok(()) => passed.push(address),
                Err(denial) => _ = first_denial.get_or_insert(denial),
            }
        }
        match first_denial.filter(|_| passed.is_empty()) {
            Some(denial) => Err(Refusal::Denied(denial)),
            None => Ok(passed),
        }
    }

    fn judge_name(&self, host: &Host, port: u16) -> Result<(), Denial> {
        self.ask_policy(host, port, None)?;
        if self.domains.iter().any(|it| it.covers(host, port)) {
            return Ok(());
        }
        let target = format!("{host}:{port}");
        let why = format!("{target} is not among its `domains`");
        Err(Denial::new(
            Cause::Domain,
            &target,
            &why,
            Some(target.clone()),
        ))
    }

    fn judge_address(&self, host: &Host, to: SocketAddr, is_local: bool) -> Result<(), Denial> {
        let (address, port) = (to.ip(), to.port());
        let target = format!("{host}:{port}");
        if is_local && (self.own_ports.contains(&port) || local::pinhold_may_listen_on(port)) {
            let why = format!("{target} is pinhold's own, and closed to every server");
            return Err(Denial::new(Cause::Listener, &target, &why, None));
        }
        let is_open = !is_local && pinhold_system::is_public(address);
        if !is_open && !self.domains.iter().any(|it| it.names(address, port)) {
            let why =
                format!("{target} leads to the private address {address}, which is not listed");
            return Err(Denial::new(
                Cause::Address,
                &target,
                &why,
                Some(to.to_string()),
            ));
        }
        self.ask_policy(host, port, Some(address))
    }

    fn ask_policy(&self, host: &Host, port: u16, address: Option<IpAddr>) -> Result<(), Denial> {
        let access = Access::Connect {
            host,
            port,
            address,
        };
        let admitted = self.policy.admits(&self.server, &access);
        admitted.map_err(|why| Denial::by_policy(&format!("{host}:{port}"), &why))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Judges without looking anything up or connecting.
    fn cause(domains: &[&str], host: &str, address: &str, is_local: bool) -> Option<Cause> {
        let rules = Rules {
            server: "notes".into(),
            domains: domains.iter().map(|it| it.parse().unwrap()).collect(),
            policy: Arc::default(),
            own_ports: vec![1, 2],
        };
        let (host, address) = (
            Host::parse(host).unwrap(),
            address.parse::<SocketAddr>().unwrap(),
        );
        let judged = rules
            .judge_name(&host, address.port())
            .and_then(|()| rules.judge_address(&host, address, is_local));
        judged.err().map(|denial| denial.cause)
    }

    #[test]
    fn a_listed_name_opens_only_its_public_addresses() {
        let of = |domains, address| cause(domains, "api.example.com", address, false);
        assert_eq!(of(&["*.example.com"], "203.0.113.7:443"), None);
        assert_eq!(of(&["example.com"], "203.0.113.7:443"), Some(Cause::Domain));
        for private in ["10.1.2.3:443", "169.254.7.7:443", "[fd00::1]:443"] {
            assert_eq!(of(&["*.example.com", "*"], private), Some(Cause::Address));
        }
        assert_eq!(of(&["*.example.com", "10.0.0.0/8"], "10.1.2.3:443"), None);
    }

    #[test]
    fn this_machine_is_private_even_at_a_public_address() {
        let found = cause(&["*"], "api.example.com", "203.0.113.7:3", true);
        assert!(matches!(found, Some(Cause::Address | Cause::Listener)));
    }

    #[test]
    fn no_entry_opens_a_configured_listener() {
        let found = cause(
            &["localhost:1", "127.0.0.1"],
            "localhost",
            "127.0.0.1:1",
            true,
        );
        assert_eq!(found, Some(Cause::Listener));
    }
}
