//! What became of a held call, and what its agent is told.
//!
//! The agent learns that a person must decide. It never learns how that is done, nor why a call
//! was held, which would let it search for a form that is not.

use super::{Claim, Request};

/// What became of a held call. Only the first two let it run.
#[derive(Debug)]
pub enum Outcome {
    Approved(Claim),
    /// Standing grants and allowed credentials cover every reason. With a grant's id, if one did.
    Granted(Option<String>),
    /// Nobody has decided yet. An identical call joins the same request.
    Pending(Request),
    Rejected(Request),
    Expired(Request),
    /// The tool drifted or was blocked during the wait; the request's `note` says which.
    Withdrawn(Request),
    Blocked,
    /// The agent has `max_open` other requests waiting.
    TooMany,
}

impl Outcome {
    /// One word for the evidence log and for a refusal's `reason`.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Approved(_) => "approved",
            Self::Granted(_) => "granted",
            Self::Pending(_) => "approval_pending",
            Self::Rejected(_) => "approval_rejected",
            Self::Expired(_) => "approval_expired",
            Self::Withdrawn(_) => "approval_withdrawn",
            Self::Blocked => "blocked",
            Self::TooMany => "too_many_requests",
        }
    }

    /// The request's id, or nothing if there is none.
    pub fn request_id(&self) -> &str {
        match self {
            Self::Approved(claim) => &claim.request().id,
            Self::Pending(request)
            | Self::Rejected(request)
            | Self::Expired(request)
            | Self::Withdrawn(request) => &request.id,
            Self::Granted(grant) => grant.as_deref().unwrap_or_default(),
            Self::Blocked | Self::TooMany => "",
        }
    }

    /// What to tell the agent.
    pub fn message(&self) -> String {
        let id = self.request_id();
        match self {
            Self::Approved(_) | Self::Granted(_) => "This call is approved.".into(),
            Self::Pending(_) => format!(
                "Approval pending: retry unchanged. This call has not run, because it needs a \
                 person's approval (pinhold request {id}). Tell the user, and once they have \
                 approved it, repeat the call with exactly the same arguments."
            ),
            Self::Rejected(request) => {
                let note = request.note.as_ref();
                format!(
                    "A person rejected this call (pinhold request {id}), and it has not run.{} Do \
                     not repeat it or work around it; ask the user how to go on.",
                    note.map_or(String::new(), |note| format!(" They said: {note:?}.")),
                )
            }
            Self::Expired(_) => format!(
                "The request for approval expired (pinhold request {id}), and this call has not \
                 run. Ask the user whether to try again."
            ),
            Self::Withdrawn(request) => format!(
                "This call has not run: {} while it waited for approval (pinhold request {id}). \
                 Ask the user, who can run `pinhold explain`.",
                match request.note.as_deref() {
                    Some("drift") => "the tool changed",
                    _ => "it was blocked",
                }
            ),
            Self::Blocked => "An operator has blocked this call, and it has not run. Ask the \
                              user, who can run `pinhold explain`."
                .into(),
            Self::TooMany => "This call has not run: it needs approval, and too many others are \
                              waiting for that. Ask the user to decide those first."
                .into(),
        }
    }
}
