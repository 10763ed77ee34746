//! The approver's side. A request is decided once, and the decision is on disk before it counts.

use std::time::Duration;

use serde_json::json;

use super::{Cause, Request, State, standing, table};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::time;
use crate::tx::Tx;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Let one identical call run.
    Approve,
    /// Let this agent call this tool, at this pin hash and with any arguments, for a time. The
    /// grant answers only the reasons for which this request was held.
    Grant(Duration),
    /// Approve, and let the request's credentials go to its server for good.
    AllowCredential,
    /// Refuse it, with words for the agent if any.
    Reject(Option<String>),
}

impl Store {
    /// Decides a pending request, and returns it as it then stands.
    pub async fn decide(&self, id: &str, verdict: Verdict, by: &str) -> Result<Request> {
        let (id, by) = (id.to_owned(), by.to_owned());
        self.write_durably(move |tx| decide(tx, &id, verdict, by))
            .await
    }
}

fn decide(tx: &mut Tx, id: &str, verdict: Verdict, by: String) -> Result<Request> {
    let mut request = table::get(tx, id)?;
    if request.state != State::Pending {
        return Err(Error::Decided {
            id: request.id,
            state: request.state,
        });
    }
    let timeout = request.expires.as_millisecond() - request.created.as_millisecond();
    request.expires = time::stamp(tx.now.saturating_add(timeout));
    request.decided_at = Some(tx.time());
    let mut detail = json!({ "by": by });

    // A standing decision that answers every reason leaves no approval behind, which would let
    // one more call run after that decision was revoked.
    let standing_if = |all_answered| match all_answered {
        true => State::Granted,
        false => State::Approved,
    };
    let mut causes = request.reasons.iter().map(|reason| reason.cause);
    request.state = match verdict {
        Verdict::Approve => State::Approved,
        Verdict::Grant(duration) => {
            if let Some(grant) = standing::grant(tx, &request, duration, &by)? {
                detail["until"] = json!(grant.expires);
            }
            standing_if(causes.all(|cause| cause != Cause::OwnFiles))
        }
        Verdict::AllowCredential => {
            detail["allowed_credentials"] = json!(standing::allow(tx, &request, &by)?);
            standing_if(causes.all(|cause| cause == Cause::Credential))
        }
        Verdict::Reject(note) => {
            if let Some(note) = &note {
                detail["note"] = json!(note);
            }
            request.note = note;
            State::Rejected
        }
    };
    request.decided_by = Some(by);
    table::settle(tx, &request, request.state.as_str(), &detail)?;
    Ok(request)
}
