//! Rate limits, policy, flow and class: whether a call may run, and whether a person must agree.

use pinhold_config::Zone;
use pinhold_core::Class;
use pinhold_flow::Crossing;
use pinhold_json::Raw;
use pinhold_policy::{Call, Flow, Folders, Verdict};
use pinhold_store::Reason;
use pinhold_telemetry::PolicyDecision;

use super::tool::Tool;
use super::{Passage, Refusal};

#[derive(Default)]
pub struct Governed {
    /// Why a person must approve. With none, the call goes ahead.
    pub reasons: Vec<Reason>,
    /// For the evidence: on what ground a call that is not ordinary may run.
    pub ground: &'static str,
    /// What would have stopped it, had `enforce.calls` been on.
    pub would_stop: Option<&'static str>,
}

impl Passage {
    pub(super) async fn govern(
        &self,
        params: Option<Raw<'_>>,
        tool: &Tool,
    ) -> Result<Governed, Refusal> {
        let arguments = params.and_then(|params| params.get("arguments"));
        let verdict = self.judge(params, arguments, tool).await;
        if self.world.config.enforce.calls {
            return verdict;
        }
        let would_stop = match verdict {
            Ok(governed) => (!governed.reasons.is_empty()).then_some("approval_needed"),
            Err(refusal) => Some(refusal.word()),
        };
        Ok(Governed {
            would_stop,
            ..Governed::default()
        })
    }

    /// `outgoing` is all that the server would get, `arguments` included.
    pub(super) async fn judge(
        &self,
        outgoing: Option<Raw<'_>>,
        arguments: Option<Raw<'_>>,
        tool: &Tool,
    ) -> Result<Governed, Refusal> {
        let world = &self.world;
        let admitted = world.rates.admit(&self.agent, &self.slot.name, &tool.name);
        admitted.map_err(|limited| Refusal::Told("rate_limited", limited.to_string()))?;

        let (mut reasons, mut flow) = (Vec::new(), Flow::default());
        for crossing in self.crossings(outgoing, Some(&tool.name)).await? {
            reasons.push(match crossing {
                Crossing::Credential { mark, kind, origin } => {
                    let reason = Reason::credential(
                        &mark,
                        &kind,
                        origin.as_deref().unwrap_or("an unknown source"),
                    );
                    flow.credentials_from.extend(origin);
                    reason
                }
                Crossing::Zone { server } => Reason::zone(&server),
            });
        }
        let own = world.guard.check(self.folders(), tool.class, arguments);
        reasons.extend(own.map(|own| Reason::own_files(&own.to_string())));

        let mut needs_approval = tool.class == Class::Privileged;
        if world.policy.is_configured() {
            match self.ask_policy(tool, arguments, flow) {
                Verdict::Allow => {}
                Verdict::Waive(_) => needs_approval = false,
                Verdict::Ask(why) => reasons.push(Reason::policy(&pinhold_secrets::mask(&why))),
                Verdict::Deny(why) => {
                    return Err(Refusal::Told(
                        "policy_denied",
                        format!("pinhold's policy does not allow this call: {why}"),
                    ));
                }
                Verdict::Failed(cause) => {
                    Refusal::own_fault(cause);
                    let text = "pinhold's policy could not decide on this call, which denies it. Ask the user.";
                    return Err(Refusal::Told("policy_failed", text.into()));
                }
            }
        }
        reasons.extend(needs_approval.then(Reason::privileged));
        let ground = match (reasons.is_empty(), tool.class) {
            (false, _) => "approved",
            (true, Class::Privileged) => "waived",
            (true, _) => "",
        };
        Ok(Governed {
            reasons,
            ground,
            would_stop: None,
        })
    }

    fn ask_policy(&self, tool: &Tool, arguments: Option<Raw>, mut flow: Flow) -> Verdict {
        let snapshot = self.gateway.store.snapshot();
        flow.private_reads = snapshot
            .zone_marks(&self.agent)
            .map(|mark| mark.server.clone())
            .collect();
        let call = Call {
            arguments,
            ..self.policy_call(&tool.name, tool.class, &flow)
        };
        let verdict = self.world.policy.decide(&call);
        self.slot.upstream.metrics.policy(match verdict {
            Verdict::Allow => PolicyDecision::Allow,
            Verdict::Deny(_) => PolicyDecision::Deny,
            Verdict::Ask(_) => PolicyDecision::Ask,
            Verdict::Waive(_) => PolicyDecision::Waive,
            Verdict::Failed(_) => PolicyDecision::Error,
        });
        verdict
    }

    /// Whether the policy lets this agent see the tool.
    pub fn policy_shows(&self, tool: &str, class: Class) -> bool {
        let hides = self.world.policy.hides_tools() && self.world.config.enforce.calls;
        !hides
            || self
                .world
                .policy
                .shows(&self.policy_call(tool, class, &Flow::default()))
    }

    fn policy_call<'a>(&'a self, tool: &'a str, class: Class, flow: &'a Flow) -> Call<'a> {
        let zone = self.slot.server.zone.map(|zone| match zone {
            Zone::Private => "private",
            Zone::Public => "public",
        });
        let (agent, server, folders) = (&*self.agent, &*self.slot.name, self.folders());
        Call {
            agent,
            server,
            tool,
            class,
            zone,
            arguments: None,
            flow,
            folders,
        }
    }

    fn folders(&self) -> &Folders {
        self.slot
            .folders
            .get_or_init(|| Folders::of(&self.world.config, &self.slot.name))
    }
}
