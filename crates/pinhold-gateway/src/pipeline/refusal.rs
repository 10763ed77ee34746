//! Why a request did not reach its server, or its reply did not reach the client.
//!
//! A model reads these. So none repeats a server's words or says how to lift the refusal.

use std::io::Write;

use pinhold_mcp::server::{Reply, Request};
use pinhold_mcp::upstream::Fault;
use pinhold_mcp::{Era, Payload, RpcError, bridge, code};
use pinhold_telemetry::Outcome;

const ASK_THE_USER: &str = "Do not work around this. Ask the user, who can run `pinhold explain`.";

pub enum Refusal {
    /// It has drifted, or imitates a pinned name.
    Poisoned,
    Unpinned,
    /// It is pinned, and the server does not list it.
    Removed,
    Blocked,
    /// Something that the model can act on: one word for why, and a sentence.
    Told(&'static str, String),
    /// A message other than a tool call carries a credential, or crosses zones.
    Crossing,
    /// The reply has a finding, under `scan.results = "refuse"`.
    Flagged,
    Invalid(RpcError),
    Busy(usize),
    Unavailable(Fault),
    /// A check or the evidence failed on our side. The cause has gone to standard error.
    OwnFault,
    /// Nobody is there to read it.
    Left,
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Refusal {
        Refusal::Unavailable(fault)
    }
}

impl Refusal {
    pub fn own_fault(cause: impl std::fmt::Display) -> Refusal {
        let cause = pinhold_secrets::mask(&cause.to_string()).into_owned();
        _ = writeln!(
            std::io::stderr(),
            "pinhold: refused a request: {}",
            pinhold_core::visible(&cause)
        );
        Refusal::OwnFault
    }

    pub fn unknown_state() -> Refusal {
        let message = "`requestState` is expired or unknown; start the request again";
        Refusal::Invalid(RpcError::invalid_params(message))
    }

    pub fn word(&self) -> &'static str {
        match self {
            Refusal::Poisoned => "tool_poisoned",
            Refusal::Unpinned => "tool_unpinned",
            Refusal::Removed => "tool_removed",
            Refusal::Blocked => "blocked",
            Refusal::Told(word, _) => word,
            Refusal::Crossing => "flow",
            Refusal::Flagged => "result_flagged",
            Refusal::Invalid(_) => "invalid_request",
            Refusal::Busy(_) => "too_many_calls",
            Refusal::Unavailable(_) => "server_unavailable",
            Refusal::OwnFault => "gateway_fault",
            Refusal::Left => "caller_left",
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Refusal::Unavailable(_) => Outcome::Failed,
            Refusal::Left => Outcome::Cancelled,
            Refusal::Told(word, _) if word.ends_with("pending") => Outcome::Pending,
            refusal => Outcome::Refused(refusal.word()),
        }
    }

    fn text(&self, server: &str) -> String {
        match self {
            Refusal::Poisoned => format!("pinhold withholds this: it is not what was reviewed. {ASK_THE_USER}"),
            Refusal::Unpinned => format!("pinhold knows nothing reviewed by this name. {ASK_THE_USER}"),
            Refusal::Removed => format!("The server `{server}` does not offer this at present."),
            Refusal::Blocked => format!("An operator has stopped this in pinhold. {ASK_THE_USER}"),
            Refusal::Told(_, text) => text.clone(),
            Refusal::Crossing => {
                format!("pinhold keeps a credential or private data from reaching `{server}`. {ASK_THE_USER}")
            }
            Refusal::Flagged => format!(
                "The server answered, but pinhold withholds the answer: it reads like instructions to you. {ASK_THE_USER}"
            ),
            Refusal::Invalid(_) | Refusal::Left => "The request was not sent.".into(),
            Refusal::Busy(most) => {
                format!("This agent has used its share of the {most} calls that `{server}` may have in flight (`limits.calls`). Try again shortly.")
            }
            Refusal::Unavailable(fault) => format!("pinhold got no answer from the server `{server}`: {fault}."),
            Refusal::OwnFault => {
                "pinhold could not check or record this, so it went no further. Ask the user to read pinhold's output.".into()
            }
        }
    }

    pub fn error(&self, era: Era, server: &str) -> RpcError {
        // MuleSoft's codes, which 2026-07-28 has since given other meanings.
        let shift = if era == Era::Modern { 1000 } else { 0 };
        let code = match self {
            Refusal::Invalid(error) => return error.clone(),
            Refusal::Poisoned => -32021 + shift,
            Refusal::Unpinned => -32022 + shift,
            Refusal::Removed => code::INVALID_PARAMS,
            Refusal::Blocked | Refusal::Told(..) | Refusal::Crossing | Refusal::Flagged => -31000,
            Refusal::Busy(_) | Refusal::Unavailable(_) | Refusal::OwnFault | Refusal::Left => {
                code::INTERNAL
            }
        };
        let data = Payload::object([("reason", Payload::string(self.word()))]);
        RpcError::with_data(code, self.text(server), data)
    }

    /// The reply to a tool call. Clients need not show protocol errors to the model, so what it
    /// can act on is a result. A call that asked for a task can have no such result.
    pub fn reply_to_call(&self, request: &Request, server: &str) -> Reply {
        let era = request.client().era();
        let for_the_model = matches!(
            self,
            Refusal::Told(..) | Refusal::Blocked | Refusal::Flagged
        );
        if !for_the_model || request.message.get("task").is_some() {
            return Err(self.error(era, server));
        }
        let members = [
            ("content", Payload::array([text_block(&self.text(server))])),
            ("isError", Payload::json("true")),
            (
                "_meta",
                Payload::object([("pinhold/reason", Payload::string(self.word()))]),
            ),
        ];
        Ok(bridge::result(era, "tools/call", members))
    }
}

pub fn text_block(text: &str) -> Payload {
    Payload::object([
        ("type", Payload::string("text")),
        ("text", Payload::string(text)),
    ])
}
