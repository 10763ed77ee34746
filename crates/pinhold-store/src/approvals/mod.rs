//! Held calls, and people's decisions on them.
//!
//! A request is bound to one agent, server, tool, pin hash and set of arguments. Its approval lets
//! one call run: taking it is a transaction, so of racing calls in any processes one wins. The
//! arguments are stored encrypted while the request waits, and erased when it stops waiting.

mod decide;
mod hold;
mod outcome;
mod standing;
mod table;
mod token;

use std::fmt;

use jiff::Timestamp;
use pinhold_core::{Class, Digest};
use serde::{Deserialize, Serialize};

pub use decide::Verdict;
pub use hold::{Claim, Limits};
pub use outcome::Outcome;
pub use standing::{Allowance, Grant};
pub(crate) use standing::{allowances, grants};
pub(crate) use table::{expire, invalidate, withdraw};
pub use token::Action;

use crate::marks::MarkHash;

/// How the reason for holding a credential starts. What follows describes the credential.
const CARRYING: &str = "the arguments carry a";

/// A call that needs a person's approval.
#[derive(Clone, Debug)]
pub struct Ask {
    pub agent: String,
    pub server: String,
    pub tool: String,
    /// The pinned definition's hash, or the live one's for a tool that a setting lets in.
    pub pin_hash: Digest,
    pub class: Class,
    /// The arguments in canonical form, which is what an approval is bound to.
    pub arguments: String,
    /// The same with credentials masked: all that is logged or sent off the machine.
    pub masked_arguments: String,
    /// Why it is held. Never empty.
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Cause,
    /// For the approver. It may quote others' text, and never a credential.
    pub text: String,
    /// Which credential, private server or policy reason: a grant covers only the same one.
    pub subject: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Privileged,
    Policy,
    Credential,
    Zone,
    /// The arguments name pinhold's own files. No grant covers this.
    OwnFiles,
}

/// A held call, without its exact arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub state: State,
    pub agent: String,
    pub server: String,
    pub tool: String,
    pub pin_hash: Digest,
    pub class: Class,
    pub reasons: Vec<Reason>,
    pub created: Timestamp,
    /// When a pending, approved or rejected request stops being so.
    pub expires: Timestamp,
    pub decided_at: Option<Timestamp>,
    pub decided_by: Option<String>,
    /// The approver's words on rejecting, or why it was withdrawn.
    pub note: Option<String>,
}

/// A request with its arguments, which are kept only while it is pending.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Approval {
    #[serde(flatten)]
    pub request: Request,
    /// Exactly what will be sent, as JSON text. Show it only to an approver.
    pub arguments: Option<String>,
    /// The same with credentials masked.
    pub masked_arguments: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    /// Waits for one identical call.
    Approved,
    Rejected,
    /// A call took the approval.
    Used,
    /// Answered with a grant or an allowed credential, under which its calls run.
    Granted,
    Expired,
    /// Ended by drift or a block.
    Withdrawn,
}

impl Reason {
    pub fn privileged() -> Self {
        Self::new(Cause::Privileged, "the tool is privileged".into(), "")
    }

    pub fn policy(text: &str) -> Self {
        Self::new(Cause::Policy, format!("the policy says: {text}"), text)
    }

    /// `kind` names the sort of credential, and `origin` the server that it came from.
    pub fn credential(hash: &MarkHash, kind: &str, origin: &str) -> Self {
        let text = format!("{CARRYING} credential ({kind}) from {origin}");
        Self::new(Cause::Credential, text, &hex::encode(hash))
    }

    /// The agent has read from the private server `origin`.
    pub fn zone(origin: &str) -> Self {
        let text = format!("the agent has read from {origin}, which is private");
        Self::new(Cause::Zone, text, origin)
    }

    /// `what` says which, such as "pinhold's configuration".
    pub fn own_files(what: &str) -> Self {
        Self::new(Cause::OwnFiles, format!("the arguments name {what}"), "")
    }

    fn new(cause: Cause, text: String, subject: &str) -> Self {
        Self {
            cause,
            text,
            subject: subject.to_owned(),
        }
    }

    pub(crate) fn credential_id(&self) -> Option<&str> {
        (self.cause == Cause::Credential).then_some(&self.subject)
    }
}

impl Cause {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Privileged => "privileged",
            Self::Policy => "policy",
            Self::Credential => "credential",
            Self::Zone => "zone",
            Self::OwnFiles => "own_files",
        }
    }
}

impl State {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Rejected => "rejected",
            Self::Used => "used",
            Self::Granted => "granted",
            Self::Expired => "expired",
            Self::Withdrawn => "withdrawn",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
