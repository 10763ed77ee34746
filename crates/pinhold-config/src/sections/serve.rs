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
}

impl Default for Serve {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7400".into(),
            admin_listen: "127.0.0.1:7401".into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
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
        only_remove(&mut self.allowed_hosts, &new.allowed_hosts);
        only_remove(&mut self.allowed_origins, &new.allowed_origins);
    }
}
