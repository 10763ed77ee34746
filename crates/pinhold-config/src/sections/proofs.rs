//! The signatures that a call must carry: its agent's, the auditors' and a person's.

use pinhold_core::Class;

use super::prelude::*;
use crate::{Config, SpiffeId};

/// Calls that must carry their agent's signature.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignedCalls {
    /// Which calls: classes, and patterns of the form `SERVER:TOOL`.
    pub calls: Selection,
}

/// Calls that need the votes of auditors, and their agent's signature.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Quorum {
    /// Which calls: classes, and patterns of the form `SERVER:TOOL`.
    pub calls: Selection,
    /// How many auditors must approve.
    pub needed: usize,
    /// How long a gateway waits for their votes.
    #[serde(default = "deadline")]
    pub deadline: Time,
    pub auditors: Vec<QuorumAuditor>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuorumAuditor {
    /// The auditor's SPIFFE id.
    pub spiffe_id: SpiffeId,
    /// Its `https` address. A guard, which only checks the votes that it is brought, has none.
    pub url: Option<Template>,
}

/// Calls that need a person's signature, and their agent's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignedApprovals {
    /// Which calls: classes, and patterns of the form `SERVER:TOOL`.
    pub calls: Selection,
    /// The SPIFFE ids of the people who may sign.
    pub approvers: Vec<SpiffeId>,
}

/// `pinhold auditor`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Auditor {
    /// What to allow, in words. The model in `[scan.model]` must then agree to each call too.
    pub judge: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Selection(Vec<Glob>);

fn deadline() -> Time {
    Time::seconds(5)
}

impl Selection {
    /// `class` is `None` for a tool that has no pin. Nobody has vouched for its class, so every
    /// class covers it.
    pub fn covers(&self, server: &str, tool: &str, class: Option<Class>) -> bool {
        self.0
            .iter()
            .any(|item| match item.as_str().parse::<Class>() {
                Ok(named) => class.is_none_or(|class| class == named),
                Err(_) => item.matches(&format!("{server}:{tool}")),
            })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A slip here would leave calls unprotected without a sign.
    fn check(&self, config: &Config) -> Result<(), Problem> {
        for item in self.0.iter().map(Glob::as_str) {
            config.needs_identity(&["calls"])?;
            let (cause, next) = match item.split_once(':') {
                Some((server, _))
                    if !Glob::new(server).is_exact() || config.servers.contains_key(server) =>
                {
                    continue;
                }
                Some(_) => (
                    "whose server is not configured",
                    "correct the name, or take this out until the server has been added",
                ),
                None if item.parse::<Class>().is_ok() => continue,
                None => (
                    "which names neither a class nor a server",
                    "use `read-only`, `internal-write`, `privileged` or `SERVER:TOOL`",
                ),
            };
            let cause = format!("has `{}`, {cause}", pinhold_core::visible(item));
            return Err(Problem::new(&["calls"], cause, next));
        }
        Ok(())
    }
}

impl Quorum {
    /// Whether this pinhold asks for the votes.
    pub fn asks(&self) -> bool {
        self.auditors.iter().any(|auditor| auditor.url.is_some())
    }

    fn check(&self, config: &Config) -> Result<(), Problem> {
        self.calls.check(config)?;
        some_time("deadline", self.deadline)?;
        if !(1..=self.auditors.len()).contains(&self.needed) {
            let next = format!(
                "choose from 1 to {}, the auditors listed",
                self.auditors.len()
            );
            return Err(Problem::new(&["needed"], "is out of range", next));
        }
        for (index, auditor) in self.auditors.iter().enumerate() {
            let (id, place) = (&auditor.spiffe_id, index.to_string());
            let problem = |cause, next| Err(Problem::new(&["auditors", &place], cause, next));
            if self.auditors[..index].iter().any(|it| it.spiffe_id == *id) {
                return problem("repeats a `spiffe_id`", "give each auditor its own");
            }
            if config.agent_with(id).is_some_and(|(_, it)| it.forwards) {
                return problem("is also a gateway", "give it an identity of its own");
            }
            if auditor.url.is_some() != self.asks() {
                return problem("has no `url`", "give one to all auditors, or to none");
            }
        }
        Ok(())
    }
}

impl Config {
    pub(crate) fn check_proofs(&self) -> Result<(), Problem> {
        (self.signed_calls.calls.check(self)).map_err(Problem::under("signed_calls"))?;
        let SignedApprovals { calls, approvers } = &self.signed_approvals;
        (calls.check(self)).map_err(Problem::under("signed_approvals"))?;
        let key = ["signed_approvals", "approvers"];
        if !calls.is_empty() && approvers.is_empty() {
            return Err(Problem::new(
                &key,
                "is empty",
                "list the people's SPIFFE ids",
            ));
        }
        if approvers.iter().any(|id| self.agent_with(id).is_some()) {
            let next = "give each person an identity of their own";
            return Err(Problem::new(&key, "has an agent's id", next));
        }
        if self.auditor.judge.is_some() && self.scan.model.is_none() {
            let next = "add `[scan.model]`";
            return Err(Problem::new(&["auditor", "judge"], "needs a model", next));
        }
        let quorum = self.quorum.as_ref();
        (quorum.map_or(Ok(()), |it| it.check(self))).map_err(Problem::under("quorum"))
    }

    pub(crate) fn tighten_proofs(&mut self, new: &Self) {
        only_add(&mut self.signed_calls.calls.0, &new.signed_calls.calls.0);
        let (running, wanted) = (&mut self.signed_approvals, &new.signed_approvals);
        only_add(&mut running.calls.0, &wanted.calls.0);
        only_remove(&mut running.approvers, &wanted.approvers);
        if let (Some(running), Some(wanted)) = (&mut self.quorum, &new.quorum) {
            only_add(&mut running.calls.0, &wanted.calls.0);
            only_remove(&mut running.auditors, &wanted.auditors);
            running.needed = running.needed.max(wanted.needed);
            running.deadline = wanted.deadline;
        }
    }
}
