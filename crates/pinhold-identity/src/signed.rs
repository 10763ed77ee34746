//! What agents, auditors and people sign. `docs/signed-calls.md` is the format's definition.

use pinhold_config::{Server, SpiffeId};
use pinhold_core::Digest;
use pinhold_json::Raw;
use serde::{Deserialize, Serialize};

pub use crate::jws::Statement;
use crate::{Bundles, Material, Rejection, Signed};

/// The members of a call's `_meta`, and of its evidence, that carry the signatures.
pub const CALL: &str = "pinhold/call";
pub const VOTES: &str = "pinhold/votes";
pub const APPROVAL: &str = "pinhold/approval";

/// For how many seconds pinhold's own signatures hold: enough to wait for a person.
pub const LIFETIME: u64 = 300;

/// An agent's "I make this call".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    /// The last pinhold on the way to the server, which runs the call once.
    pub aud: SpiffeId,
    pub server: String,
    pub tool: String,
    pub pin: Digest,
    pub args: Digest,
}

/// An auditor's verdict on one signed call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    /// The hash of the agent's whole signature.
    pub call: Digest,
    pub approve: bool,
}

/// A person's "that agent may make this call once". It does not name the agent's signature,
/// because a call that waited is retried with a new one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub sub: SpiffeId,
    #[serde(flatten)]
    pub call: Call,
}

impl Statement for Call {
    const TYPE: &str = "pinhold-call+jwt";
}

impl Statement for Vote {
    const TYPE: &str = "pinhold-vote+jwt";
}

impl Statement for Approval {
    const TYPE: &str = "pinhold-approval+jwt";
}

/// Whom calls to this server must be signed for: its guard, or else this pinhold.
pub fn audience<'a>(server: &'a Server, own: &'a Material) -> &'a SpiffeId {
    let guard = server.spiffe_id.as_ref().filter(|_| server.guarded);
    guard.unwrap_or(&own.svid.id)
}

/// The hash of the arguments' canonical form. No arguments, or null, count as `{}`.
pub fn hash_arguments(arguments: Option<Raw>) -> Digest {
    let mut canonical = Vec::new();
    match arguments.filter(|it| !it.is_null()) {
        Some(arguments) => arguments.write_canonical(&mut canonical),
        None => canonical.extend_from_slice(b"{}"),
    }
    Digest::of(&canonical)
}

impl Bundles {
    /// A vote, for or against, on exactly this call.
    pub fn open_vote(
        &self,
        token: &str,
        call: &Signed<Call>,
        at: u64,
    ) -> Result<Signed<Vote>, Rejection> {
        let vote = self.open::<Vote>(token, at)?;
        let fits = vote.statement.call == call.hash();
        fits.then_some(vote).ok_or(Rejection::OtherCall)
    }

    /// An approval of exactly this call, by this agent.
    pub fn open_approval(
        &self,
        token: &str,
        call: &Signed<Call>,
        at: u64,
    ) -> Result<Signed<Approval>, Rejection> {
        let approval = self.open::<Approval>(token, at)?;
        let Approval { sub, call: allowed } = &approval.statement;
        let fits = (sub, allowed) == (&call.signer, &call.statement);
        fits.then_some(approval).ok_or(Rejection::OtherCall)
    }
}
