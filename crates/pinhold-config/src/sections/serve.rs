//! `[serve]`: the HTTP listeners.

use super::prelude::*;

/// Where `pinhold serve` listens, and whom it answers.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Serve {
    /// The gateway's address and port.
    pub listen: String,
    /// The address and port of the console, metrics and approval routes.
    pub admin_listen: String,
    /// `Host` values to accept besides the loopback names.
    pub allowed_hosts: Vec<String>,
    /// `Origin` values to accept, such as `https://app.example.com`.
    pub allowed_origins: Vec<String>,
    /// Speak TLS, and know callers by their SPIFFE certificates.
    pub mutual_tls: bool,
    /// Allow plain HTTP off loopback, because a proxy in front ends TLS.
    pub tls_ends_at_proxy: bool,
    pub tls: Option<ServeTls>,
    pub oauth: Option<ResourceServer>,
}

/// The gateway's certificate. The files are read again when they change.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServeTls {
    /// A PEM file with the certificate, and then any intermediates.
    pub certificate: ConfigPath,
    /// A PEM file with its key.
    pub key: ConfigPath,
}

/// The OAuth or OpenID issuer whose JWT access tokens callers may send.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResourceServer {
    /// The issuer's address.
    pub issuer: Template,
    /// The gateway's address as callers know it, as in `https://mcp.example.com/mcp`.
    pub resource: Template,
    /// The `aud` that tokens must have, if it is not `resource`.
    pub audience: Option<Template>,
    /// Scopes that every token must have.
    #[serde(default)]
    pub scopes: Vec<String>,
}

impl Default for Serve {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7400".into(),
            admin_listen: "127.0.0.1:7401".into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            mutual_tls: false,
            tls_ends_at_proxy: false,
            tls: None,
            oauth: None,
        }
    }
}

impl Serve {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        for (key, address) in [
            ("listen", &self.listen),
            ("admin_listen", &self.admin_listen),
        ] {
            let valid = address.rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
            });
            if !valid {
                let next = "write both, as in \"127.0.0.1:7400\"";
                return Err(Problem::new(&[key], "is not a host and port", next));
            }
        }
        Ok(())
    }

    pub(crate) fn tighten(&mut self, new: &Self) {
        if let (Some(running), Some(new)) = (&mut self.oauth, &new.oauth) {
            only_add(&mut running.scopes, &new.scopes);
        }
        only_remove(&mut self.allowed_hosts, &new.allowed_hosts);
        only_remove(&mut self.allowed_origins, &new.allowed_origins);
    }
}
