//! Holds a call for a person, and keeps its client waiting meanwhile.

use std::time::Duration;

use pinhold_json::Value;
use pinhold_mcp::server::{Outlet, Question, Request};
use pinhold_mcp::{NOTHING, Payload};
use pinhold_store::{Claim, Outcome, Reason};

use super::tool::Tool;
use super::{Passage, Refusal};

/// Some clients put their time-out back on each sign of progress.
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

const YES_OR_NO: &str = concat!(
    r#"{"type":"object","required":["approve"],"#,
    r#""properties":{"approve":{"type":"boolean","title":"Run this call","default":false}}}"#
);

impl Passage {
    /// Gives the approval to spend, or else the id of any standing grant that covers the call.
    pub(super) async fn approve(
        &self,
        request: &Request,
        tool: &Tool,
        reasons: Vec<Reason>,
    ) -> Result<(Option<Claim>, Option<String>), Refusal> {
        let (outlet, notifier) = (&request.outlet, &self.gateway.notifier);
        let (hash, arguments) = (
            tool.hash.ok_or(Refusal::Unpinned)?,
            request.message.get("arguments"),
        );
        let mask = |json: &str| self.world.flow.mask(json);
        let ask = pinhold_notify::ask(
            &self.agent,
            &self.slot.name,
            &tool.name,
            hash,
            tool.class,
            arguments,
            reasons,
            mask,
        );

        outlet.open_stream();
        let in_client = request.client().capabilities.elicitation
            && self
                .world
                .config
                .approvals_of(&self.slot.server)
                .elicitation;
        let held = async {
            match in_client {
                true => {
                    notifier
                        .hold_asking(ask, |prompt| ask_in_client(outlet, prompt))
                        .await
                }
                false => notifier.hold(ask).await,
            }
        };
        let outcome = tokio::select! {
            outcome = held => outcome.map_err(Refusal::own_fault)?,
            never = show_waiting(outlet) => match never {},
            () = self.gateway.draining.cancelled() => {
                let text = "pinhold is restarting, and the call was not run. Retry it unchanged.";
                return Err(Refusal::Told("approval_pending", text.into()));
            }
        };
        if matches!(outcome, Outcome::Approved(_) | Outcome::Granted(_)) {
            let left = self.gateway.has_left_elsewhere(request).await;
            if left.map_err(Refusal::own_fault)? {
                return Err(Refusal::Left);
            }
        }
        match outcome {
            Outcome::Approved(claim) => Ok((Some(claim), None)),
            Outcome::Granted(grant) => Ok((None, grant)),
            other => Err(Refusal::Told(other.word(), other.message())),
        }
    }
}

async fn show_waiting(outlet: &Outlet) -> std::convert::Infallible {
    loop {
        let message = (
            "message",
            Some(Payload::string("Waiting for a person's approval")),
        );
        outlet.progress(&NOTHING, None, vec![message]);
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}

/// `None` where the person closed the prompt, which leaves the request to the other channels.
async fn ask_in_client(outlet: &Outlet, prompt: String) -> Option<bool> {
    const KEY: &str = "pinhold_approval";
    let params = [
        ("message", Payload::string(&prompt)),
        ("requestedSchema", Payload::json(YES_OR_NO)),
    ];
    let (key, method) = (KEY.into(), "elicitation/create".into());
    let answers = outlet
        .ask(&[Question {
            key,
            method,
            params: Some(Payload::object(params)),
        }])
        .await;
    let answers = Value::parse(&answers.ok()?.into_bytes()).ok()?;
    let answer = answers.get(KEY)?;
    match answer.get("action")?.as_str()? {
        "accept" => answer.pointer("/content/approve")?.as_bool(),
        "decline" => Some(false),
        _ => None,
    }
}
