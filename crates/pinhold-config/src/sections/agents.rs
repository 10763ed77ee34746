//! `[agents.NAME]`: who may call, and what each may reach.

use super::prelude::*;
use crate::{Config, SpiffeId};

/// A caller. Once there is one, `serve` refuses all who do not authenticate.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// The bearer token that it sends, of 16 characters or more.
    pub token: Option<Template>,
    /// The `sub` of its OAuth tokens. With `*`, each subject is an agent of its own, `NAME/SUBJECT`.
    pub subject: Option<Glob>,
    /// Its SPIFFE id, for mutual TLS, JWT identities and signed calls.
    pub spiffe_id: Option<SpiffeId>,
    /// The servers that it may reach; all if left out.
    pub servers: Option<Vec<Glob>>,
    /// It is a gateway, which brings calls that other agents signed and can sign none itself.
    pub forwards: bool,
}

impl Agent {
    pub fn reaches(&self, server: &str) -> bool {
        let listed = |servers: &Vec<Glob>| servers.iter().any(|glob| glob.matches(server));
        self.servers.as_ref().is_none_or(listed)
    }

    /// A changed credential ends the old one at once, though the new one must wait.
    fn tighten(&mut self, new: &Self) {
        self.token.take_if(|it| Some(&*it) != new.token.as_ref());
        self.subject
            .take_if(|it| Some(&*it) != new.subject.as_ref());
        // Either side of `forwards` can do something that the other cannot.
        let same_part = self.forwards == new.forwards;
        self.spiffe_id
            .take_if(|it| !same_part || Some(&*it) != new.spiffe_id.as_ref());
        self.forwards &= new.forwards;
        narrow(&mut self.servers, &new.servers);
    }
}

impl Config {
    /// Whether callers over HTTP must say who they are. Removing the last agent from a running
    /// gateway does not end that.
    pub fn authenticates(&self) -> bool {
        !self.agents.is_empty() || self.origin.had_agents
    }

    /// The settings of an agent, by the name that it has in the evidence.
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.get(name.split('/').next()?)
    }

    /// The name and settings of the agent with this id.
    pub fn agent_with(&self, id: &SpiffeId) -> Option<(&String, &Agent)> {
        (self.agents.iter()).find(|(_, agent)| agent.spiffe_id.as_ref() == Some(id))
    }

    pub(crate) fn tighten_agents(&mut self, new: &Self) {
        self.origin.had_agents = self.authenticates();
        self.agents.retain(|name, agent| {
            let wanted = new.agents.get(name);
            wanted.inspect(|wanted| agent.tighten(wanted)).is_some()
        });
    }

    pub(crate) fn check_agents(&self) -> Result<(), Problem> {
        let mut earlier: Vec<(&String, &Agent)> = Vec::new();
        for (name, agent) in &self.agents {
            let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
            if !(1..=64).contains(&name.len()) || !name.chars().all(allowed) || name == "local" {
                let next = "use up to 64 letters, digits, `_`, `-` and dots, other than `local`";
                return Err(Problem::new(&[name], "is not a usable name", next));
            }
            if agent.token.is_none() && agent.subject.is_none() && agent.spiffe_id.is_none() {
                let next = "add `token`, `subject` or `spiffe_id`";
                return Err(Problem::new(&[name], "has no way to authenticate", next));
            }
            if agent.subject.is_some() && self.serve.oauth.is_none() {
                let next = "add `[serve.oauth]` with `issuer` and `resource`";
                return Err(Problem::new(&[name, "subject"], "needs an issuer", next));
            }
            if agent.spiffe_id.is_some() {
                self.needs_identity(&[name, "spiffe_id"])?;
            }
            for (other_name, other) in &earlier {
                let key = if agent.subject.is_some() && agent.subject == other.subject {
                    "subject"
                } else if agent.spiffe_id.is_some() && agent.spiffe_id == other.spiffe_id {
                    "spiffe_id"
                } else {
                    continue;
                };
                let cause = format!("is also that of `{other_name}`");
                return Err(Problem::new(&[name, key], cause, "keep one of the two"));
            }
            earlier.push((name, agent));
        }
        Ok(())
    }
}
