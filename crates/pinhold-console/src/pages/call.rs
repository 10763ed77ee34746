//! A held call as an approver reads it.
//!
//! The arguments are shown whole or not at all, and nothing can be approved beside the latter.

use askama::Template;
use pinhold_json::Value;
use pinhold_store::{Approval, Cause, Request, State};
use serde::Serialize;

use crate::filters;

#[derive(Template, Serialize)]
#[template(path = "call.html")]
pub struct Call {
    #[serde(flatten)]
    pub request: Request,
    /// As JSON text, so that no number is rounded. They are kept only while the call waits.
    arguments: Option<String>,
    /// Whether a credential in them is masked.
    masked: bool,
    /// They are too long for a list, and were left out.
    pub abridged: bool,
    /// Whether the call is the page's whole subject.
    #[serde(skip)]
    pub alone: bool,
}

struct Argument {
    name: String,
    text: String,
    is_string: bool,
}

impl Call {
    /// Only a logged-in approver is shown credentials.
    pub fn new(approval: Approval, with_credentials: bool) -> Self {
        let masked = !with_credentials && approval.arguments != approval.masked_arguments;
        Self {
            request: approval.request,
            arguments: if masked {
                approval.masked_arguments
            } else {
                approval.arguments
            },
            masked,
            abridged: false,
            alone: true,
        }
    }

    /// The same as one of many.
    pub fn in_list(mut self, max_bytes: usize) -> Self {
        self.abridged = self.arguments.take_if(|it| it.len() > max_bytes).is_some();
        self.alone = false;
        self
    }

    pub fn is_pending(&self) -> bool {
        self.request.state == State::Pending
    }

    pub fn carries_credential(&self) -> bool {
        let mut reasons = self.request.reasons.iter();
        reasons.any(|reason| reason.cause == Cause::Credential)
    }

    /// `None` unless the arguments are an object that can be read without loss.
    fn members(&self) -> Option<Vec<Argument>> {
        let value = Value::parse(self.arguments.as_ref()?.as_bytes()).ok()?;
        let members = value.as_object()?.iter().map(|(name, value)| Argument {
            name: name.clone(),
            text: value.as_str().map_or_else(|| value.pretty(), str::to_owned),
            is_string: value.as_str().is_some(),
        });
        Some(members.collect())
    }

    fn outcome(&self) -> &'static str {
        match self.request.state {
            State::Pending => "",
            State::Approved => "Approved. It runs once, when the agent sends this very call.",
            State::Used => "Approved, and the call has been sent.",
            State::Granted => "Approved with a standing permission.",
            State::Rejected => "Rejected. The call was not sent.",
            State::Expired => "The time ran out. The call was not sent.",
            State::Withdrawn => "Withdrawn. The call was not sent.",
        }
    }
}
