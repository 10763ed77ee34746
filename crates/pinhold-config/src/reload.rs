//! What a running gateway takes from a changed file.
//!
//! It starts from the running settings and takes only what a section's `tighten` names as
//! harmless, so a setting that nobody has thought about is held back.

use std::sync::Arc;

use pinhold_core::visible;
use serde_json::Value;

use crate::sections::stricter;
use crate::{Config, Error, Server, parse};

/// The outcome of [`Config::tighten`].
#[derive(Clone, Debug)]
pub struct Reload {
    /// The running settings, with every change that is not weaker.
    pub config: Config,
    /// The keys that were not taken, such as `servers.crm.mode`: each is weaker, or redirects
    /// something that pinhold trusts. Empty exactly when the new file was taken whole.
    pub held_back: Vec<String>,
}

impl Config {
    /// Reads this configuration's file again, as it now stands.
    ///
    /// A file that is saved in place is empty for a moment. Taking that for a tightening would
    /// remove every agent and allowance until a restart.
    pub fn reread(&self) -> Result<Self, Error> {
        let (text, path) = (pinhold_system::read_text(self.path())?, self.path());
        if text.is_empty() && !self.servers.is_empty() {
            return Err(Error::Emptied { path: path.into() });
        }
        let mut new = Self::parse(&text, path)?;
        new.origin.lender = self.origin.lender.clone();
        Ok(new)
    }

    /// Merges `new` into these settings, taking only what is not weaker. Servers come and go and
    /// may change their endpoints, since signed pins decide whether those are contacted.
    pub fn tighten(&self, new: &Self) -> Reload {
        let mut config = self.clone();
        config.mode = stricter(self.mode, new.mode);
        config.enforce.tighten(&new.enforce);
        config.shadowing.tighten(&new.shadowing);
        config.watch.tighten(&new.watch);
        config.approvals.tighten(&new.approvals);
        config.limits.tighten(&new.limits);
        config.serve.tighten(&new.serve);
        config.scan.tighten(&new.scan);
        config.policy.tighten(&new.policy);
        config.flow.tighten(&new.flow);
        config.evidence.tighten(&new.evidence);
        config.trust.tighten(&new.trust);
        config.console.tighten(&new.console);
        config.telemetry.tighten(&new.telemetry);
        config.tighten_agents(new);
        config.tighten_proofs(new);

        config.origin.retired.append(&mut config.servers);
        for (name, wanted) in &new.servers {
            let before = config.origin.retired.remove(name);
            let mut server = before.map_or_else(|| Server::baseline(wanted), Arc::unwrap_or_clone);
            server.tighten(wanted, self.mode, config.mode);
            config.servers.insert(name.clone(), Arc::new(server));
        }

        let tree = |config: &Self| serde_json::to_value(config).unwrap_or_default();
        let mut held_back = Vec::new();
        differences(&tree(&config), &tree(new), &mut Vec::new(), &mut held_back);
        Reload { config, held_back }
    }
}

fn differences(taken: &Value, wanted: &Value, key: &mut Vec<String>, out: &mut Vec<String>) {
    if let (Value::Object(taken), Value::Object(wanted)) = (taken, wanted) {
        let added = wanted.keys().filter(|name| !taken.contains_key(*name));
        for name in taken.keys().chain(added) {
            let [taken, wanted] =
                [taken, wanted].map(|side| side.get(name).unwrap_or(&Value::Null));
            key.push(name.clone());
            differences(taken, wanted, key, out);
            key.pop();
        }
    } else if taken != wanted {
        out.push(visible(&parse::dotted(key)).to_string());
    }
}
