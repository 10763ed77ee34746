//! `[identity]`: this process's SPIFFE identity, and the settings that rest on it.

use super::prelude::*;
use crate::Config;

/// This pinhold's SPIFFE identity: from `workload_api`, or from files, which are read again when
/// they change.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    /// The Workload API's address, as in `unix:///run/spire/agent.sock`.
    pub workload_api: Option<Template>,
    /// A folder with `svid.pem`, `svid_key.pem` and `svid_bundle.pem`, and for JWT identities
    /// `jwt_svid.token` and `jwt_bundle.json`.
    pub folder: Option<ConfigPath>,
}

impl Config {
    pub(crate) fn needs_identity(&self, key: &[&str]) -> Result<(), Problem> {
        let next = "add `[identity]` with `folder` or `workload_api`";
        let missing = || Problem::new(key, "needs a SPIFFE identity", next);
        self.identity.as_ref().map(drop).ok_or_else(missing)
    }

    pub(crate) fn check_identity(&self) -> Result<(), Problem> {
        if let Some(identity) = &self.identity
            && identity.folder.is_some() == identity.workload_api.is_some()
        {
            let next = "give either `folder` or `workload_api`";
            return Err(Problem::new(&["identity"], "needs one source", next));
        }
        if self.serve.mutual_tls {
            self.needs_identity(&["serve", "mutual_tls"])?;
        }
        for (key, on) in [
            ("mutual_tls", self.serve.mutual_tls),
            ("oauth", self.serve.oauth.is_some()),
        ] {
            if on && self.agents.is_empty() {
                let next = "name the callers, each in a table `[agents.NAME]`";
                return Err(Problem::new(&["serve", key], "admits nobody", next));
            }
        }
        for (name, server) in &self.servers {
            for (key, set) in [
                ("spiffe_id", server.spiffe_id.is_some()),
                ("jwt_audience", server.jwt_audience.is_some()),
                ("sign_for", server.sign_for.is_some()),
                ("guarded", server.guarded),
            ] {
                let key = ["servers", name, key];
                if set && server.url.is_none() {
                    return Err(Problem::new(
                        &key,
                        "is for servers with a `url`",
                        "remove it",
                    ));
                } else if set {
                    self.needs_identity(&key)?;
                }
            }
            if server.guarded && (server.spiffe_id.is_none() || server.sign_for.is_some()) {
                let (key, next) = (["servers", name, "guarded"], "set that, and no `sign_for`");
                return Err(Problem::new(&key, "needs the guard's `spiffe_id`", next));
            }
        }
        self.check_agents().map_err(Problem::under("agents"))?;
        self.check_proofs()
    }
}
