//! Policy in Rego: the rules `hide`, `allow`, `deny`, `ask` and `waive` of package `pinhold`.
//!
//! Whatever goes wrong in a policy denies the call. Policies get no built-in of our
//! own and read normalised facts from `input`, so `opa` evaluates the same files alike.

mod address;
mod ceiling;
mod input;
pub(crate) mod load;

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, Value};

use crate::cut;
pub use ceiling::Access;
pub use input::{Call, Flow};
pub use load::{PolicyError, Sources};

/// What a policy makes of a call. Reasons are the policy's own words, and may quote arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No objection: the tool's class decides.
    Allow,
    Deny(String),
    /// A person must approve, whatever the class.
    Ask(String),
    /// A privileged call may run unapproved. This lifts neither a flow check nor the self-guard.
    Waive(String),
    /// The policy failed or ran out of time, which denies. The cause is for the operator's eyes.
    Failed(String),
}

/// A loaded policy. The default one has no rules and costs nothing.
#[derive(Default)]
pub struct Policy(Option<Box<Loaded>>);

struct Loaded {
    template: Engine,
    /// Evaluation needs an engine to itself, so each thread borrows one.
    idle: Mutex<Vec<Engine>>,
    /// Those of [`RULES`] that the policy defines.
    defined: Vec<&'static str>,
    timeout: Duration,
}

const RULES: [&str; 8] = [
    "hide",
    "allow",
    "deny",
    "ask",
    "waive",
    "sandbox_allow",
    "sandbox_deny",
    "sandbox_hide",
];

impl Policy {
    /// Compiles `sources`. One decision may take up to `timeout`.
    pub fn new(sources: &Sources, timeout: Duration) -> Result<Self, PolicyError> {
        let (template, defined) = sources.compile()?;
        Ok(Self(Some(Box::new(Loaded {
            template,
            idle: Mutex::default(),
            defined,
            timeout,
        }))))
    }

    /// Whether there are rules at all, so that a caller can skip gathering a [`Call`].
    pub fn is_configured(&self) -> bool {
        self.0.is_some()
    }

    /// Whether lists can differ between agents, so that [`Self::shows`] is worth asking.
    pub fn hides_tools(&self) -> bool {
        self.0
            .as_ref()
            .is_some_and(|loaded| loaded.defined.contains(&"hide"))
    }

    /// Decides a call. Denying wins over asking, and asking over waiving.
    pub fn decide(&self, call: &Call<'_>) -> Verdict {
        let Some(loaded) = &self.0 else {
            return Verdict::Allow;
        };
        let verdict = loaded.evaluate(call.input(), |rules| rules.verdict());
        verdict.unwrap_or_else(Verdict::Failed)
    }

    /// Whether the agent's list holds the tool; leave out the call's arguments and flow.
    /// [`Self::decide`] denies calls to a hidden tool by itself.
    pub fn shows(&self, call: &Call<'_>) -> bool {
        match &self.0 {
            Some(loaded) if self.hides_tools() => {
                loaded.evaluate(call.input(), |rules| rules.reasons("hide")) == Ok(None)
            }
            _ => true,
        }
    }
}

impl Loaded {
    fn evaluate<T>(
        &self,
        input: serde_json::Value,
        ask: impl FnOnce(&mut Rules<'_>) -> Result<T, String>,
    ) -> Result<T, String> {
        let idle = self.idle.lock().pop();
        let mut engine = idle.unwrap_or_else(|| self.template.clone());
        let input = Value::from(input);
        if input == Value::Undefined {
            return Err("the arguments cannot be given to the policy".into());
        }
        engine.set_input(input);
        let answer = ask(&mut Rules {
            engine: &mut engine,
            policy: self,
            started: Instant::now(),
        })?;
        // An engine that failed part-way is not used again, and none keeps a call's arguments.
        engine.set_input(Value::Null);
        self.idle.lock().push(engine);
        Ok(answer)
    }
}

/// One evaluation, with one time limit for all its rules.
struct Rules<'a> {
    engine: &'a mut Engine,
    policy: &'a Loaded,
    started: Instant,
}

impl Rules<'_> {
    fn verdict(&mut self) -> Result<Verdict, String> {
        for rule in ["hide", "deny"] {
            if let Some(reason) = self.reasons(rule)? {
                return Ok(Verdict::Deny(reason));
            }
        }
        if self.policy.defined.contains(&"allow") && self.reasons("allow")?.is_none() {
            return Ok(Verdict::Deny("no rule allows this call".into()));
        }
        if let Some(reason) = self.reasons("ask")? {
            return Ok(Verdict::Ask(reason));
        }
        Ok(self
            .reasons("waive")?
            .map_or(Verdict::Allow, Verdict::Waive))
    }

    /// `Some` if the rule holds: it is `true`, a reason, or a set of reasons.
    fn reasons(&mut self, rule: &str) -> Result<Option<String>, String> {
        if !self.policy.defined.contains(&rule) {
            return Ok(None);
        }
        let wrong = || format!("`{rule}` must be true, false, a string or a set of strings");
        // Text such as "false" or "deny" must never let a call through.
        let permits = matches!(rule, "allow" | "waive" | "sandbox_allow");
        let reasons: Vec<String> = match &self.value(rule)? {
            Value::Undefined | Value::Bool(false) => Vec::new(),
            Value::Bool(true) => vec![format!("the policy's `{rule}` rule applies")],
            Value::String(_) if permits => {
                return Err(format!("`{rule}` must be true, false or a set of reasons"));
            }
            Value::String(reason) => vec![reason.to_string()],
            Value::Set(reasons) => (reasons.iter())
                .map(|reason| reason.as_string().map(ToString::to_string))
                .collect::<Result<_, _>>()
                .map_err(|_| wrong())?,
            _ => return Err(wrong()),
        };
        Ok((!reasons.is_empty()).then(|| cut(&reasons.join("; "), 1000)))
    }

    fn value(&mut self, rule: &str) -> Result<Value, String> {
        let timeout = self.policy.timeout;
        self.engine
            .set_execution_timer_config(ExecutionTimerConfig {
                limit: timeout.saturating_sub(self.started.elapsed()),
                check_interval: NonZeroU32::MIN.saturating_add(15),
            });
        let value = self.engine.eval_rule(format!("data.pinhold.{rule}"));
        // The engine's own timer is not consulted inside a built-in function.
        if self.started.elapsed() >= timeout {
            return Err(format!(
                "`{rule}` took longer than policy.timeout ({timeout:?})"
            ));
        }
        value.map_err(|error| {
            format!(
                "`{rule}` failed: {}",
                cut(format!("{error:#}").trim(), 1000)
            )
        })
    }
}
