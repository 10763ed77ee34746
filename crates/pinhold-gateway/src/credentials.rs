//! What a world knows of identities: its own, its callers' and its auditors'.

use std::sync::Arc;

use pinhold_config::Config;
use pinhold_identity::{Callers, Error, Identity};

use crate::pipeline::Panel;
use crate::world::World;
use crate::{LOCAL_AGENT, Role};

/// The space in the store where a person's signature waits for its call, by request id.
pub const SIGNED_APPROVALS: &str = "signed approvals";

pub struct Credentials {
    pub own: Option<Arc<Identity>>,
    /// Set where callers must authenticate.
    pub callers: Option<Callers>,
    /// Set where this gateway asks for votes.
    pub panel: Option<Panel>,
}

impl Credentials {
    pub fn new(config: &Config, role: &Role, before: Option<&World>) -> Result<Self, Error> {
        let own = config.identity.as_ref().map(|_| Identity::of(config));
        let asks_callers = config.authenticates() && !matches!(role, Role::Stdio { .. });
        let known = before.and_then(|world| world.credentials.callers.as_ref());
        let quorum = config.quorum.as_ref().filter(|quorum| quorum.asks());
        Ok(Self {
            own: own.transpose()?,
            callers: (asks_callers.then(|| Callers::new(config, known))).transpose()?,
            panel: quorum.map(|it| Panel::new(config, it)).transpose()?,
        })
    }
}

impl World {
    /// Whether this agent may have anything to do with this server. No caller that authenticates
    /// can be `local`, which is then the gateway's own watch.
    pub fn reaches(&self, agent: &str, server: &str) -> bool {
        match self.config.agent(agent) {
            Some(agent) => agent.reaches(server),
            None => self.credentials.callers.is_none() || agent == LOCAL_AGENT,
        }
    }
}
