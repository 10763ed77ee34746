//! The signatures on a call: its agent's, a person's and the auditors'.
//!
//! They are checked whatever `mode` and `enforce.calls` say. None goes further than this gateway
//! unless it was verified and the server is a guard.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pinhold_config::{Selection, SpiffeId};
use pinhold_core::Kind;
use pinhold_identity::signed::{self, APPROVAL, Approval, CALL, Call, VOTES};
use pinhold_identity::{CLOCK_SKEW, Material, Rejection, Signed, now};
use pinhold_json::{Doc, Raw};
use pinhold_mcp::{Edit, Message, Payload};
use pinhold_store::{Cause, Claim, Reason};
use serde_json::json;

use super::tool::Tool;
use super::{Passage, Refusal};
use crate::SIGNED_APPROVALS;

const OURS: [&str; 3] = [CALL, VOTES, APPROVAL];
const NONCES: &str = "nonces";

/// What a call carried in its `_meta`, if anything of ours.
pub struct Carried {
    /// The `params` without it, which is what a server will get.
    pub bare: Doc,
    pub proofs: Option<Proofs>,
}

/// Signatures that were verified.
pub struct Proofs {
    pub(super) material: Arc<Material>,
    pub(super) call: Signed<Call>,
    /// Whether a gateway brought the call, and not its agent.
    forwarded: bool,
    pub(super) approval: Option<Signed<Approval>>,
    /// Whether a person has yet to sign.
    awaits_approval: bool,
    pub(super) votes: Vec<String>,
}

/// What signatures add to a call that is about to run.
#[derive(Default)]
pub struct Sealed {
    pub meta_edits: Vec<Edit<'static>>,
    /// For the evidence. Set exactly when the call is signed, by its agent or by us.
    pub detail: Option<serde_json::Value>,
}

fn refuse(word: &'static str, what: &str, why: Rejection) -> Refusal {
    let text = format!("This call was not run. It needs {what}, and {why}. Ask the user.");
    Refusal::Told(word, text)
}

pub(super) fn bad_signature(why: Rejection) -> Refusal {
    let word = match why {
        Rejection::Missing => "signature_missing",
        Rejection::Replayed => "signature_replayed",
        _ => "signature_invalid",
    };
    refuse(word, "its agent's signature", why)
}

pub(super) fn bad_approval(why: Rejection) -> Refusal {
    refuse("approval_unsigned", "a person's signature", why)
}

impl Passage {
    /// Verifies who signed the call. From here on, the passage is that agent's.
    pub(super) fn unpack(&mut self, message: &Message) -> Result<Option<Box<Carried>>, Refusal> {
        let meta = message.get("_meta");
        if !meta.is_some_and(|meta| OURS.iter().any(|key| meta.get(key).is_some())) {
            return Ok(None);
        }
        let meta = Payload::edited(message.doc(), meta, &OURS.map(|key| (key, None)));
        let bare = message.edited(&[("_meta", Some(meta))]).into_bytes();
        let bare = Doc::parse(bare, usize::MAX).map_err(Refusal::own_fault)?;
        let proofs = match (self.world.credentials.own.clone(), message.meta(CALL)) {
            (Some(own), Some(token)) => {
                let material = own.current().map_err(Refusal::own_fault)?;
                let token = token.as_str().unwrap_or_default();
                let call = material
                    .bundles
                    .open(&token, now())
                    .map_err(bad_signature)?;
                Some(self.take_over(material, call)?)
            }
            _ => None,
        };
        Ok(Some(Box::new(Carried { bare, proofs })))
    }

    /// A gateway is never a signer, or one that was taken over could invent calls.
    pub(super) fn take_over(
        &mut self,
        material: Arc<Material>,
        call: Signed<Call>,
    ) -> Result<Proofs, Refusal> {
        let config = &self.world.config;
        let forwarded = config.agent(&self.agent).is_some_and(|it| it.forwards);
        let signer = config.agent_with(&call.signer).filter(|(name, signer)| {
            !signer.forwards
                && signer.reaches(&self.slot.name)
                && (forwarded || **name == *self.agent)
        });
        let (name, _) = signer.ok_or_else(|| bad_signature(Rejection::Unknown))?;
        self.agent = name.as_str().into();
        Ok(Proofs {
            material,
            call,
            forwarded,
            approval: None,
            awaits_approval: false,
            votes: Vec::new(),
        })
    }

    pub(super) fn selects(&self, calls: &Selection, tool: &Tool) -> bool {
        let class = || {
            self.slot
                .pins()
                .get(Kind::Tool, &tool.name)
                .map(|pin| pin.class)
        };
        !calls.is_empty() && calls.covers(&self.slot.name, &tool.name, class())
    }

    /// Checks all that a call must have brought with it.
    pub(super) fn check_proofs(
        &self,
        proofs: Option<&mut Proofs>,
        message: &Message,
        tool: &Tool,
    ) -> Result<(), Refusal> {
        let config = &self.world.config;
        let quorum = self.quorum_for(tool);
        let countersigned = self.selects(&config.signed_approvals.calls, tool);
        let Some(proofs) = proofs else {
            let needed = self.selects(&config.signed_calls.calls, tool);
            return match needed || countersigned || quorum.is_some() {
                true => Err(bad_signature(Rejection::Missing)),
                false => Ok(()),
            };
        };
        let audience = signed::audience(&self.slot.server, &proofs.material);
        if proofs.call.statement.aud != *audience {
            return Err(bad_signature(Rejection::WrongAudience));
        }
        self.check_binding(&proofs.call.statement, tool, message.get("arguments"))?;
        // We run a signed call's rounds ourselves, so these could only be unsigned additions.
        if (message
            .get("requestState")
            .or(message.get("inputResponses")))
        .is_some()
        {
            return Err(Refusal::unknown_state());
        }
        if countersigned {
            match message.meta(APPROVAL) {
                None if !proofs.forwarded => proofs.awaits_approval = true,
                token => self.check_approval(proofs, token.and_then(Raw::as_str).as_deref())?,
            }
        }
        match quorum.filter(|quorum| !quorum.asks()) {
            Some(quorum) => proofs.count_votes(quorum, message.meta(VOTES)),
            None => Ok(()),
        }
    }

    pub(super) fn check_binding(
        &self,
        call: &Call,
        tool: &Tool,
        arguments: Option<Raw>,
    ) -> Result<(), Refusal> {
        match *call == self.statement(call.aud.clone(), tool, arguments)? {
            true => Ok(()),
            false => Err(bad_signature(Rejection::OtherCall)),
        }
    }

    fn statement(
        &self,
        aud: SpiffeId,
        tool: &Tool,
        arguments: Option<Raw>,
    ) -> Result<Call, Refusal> {
        Ok(Call {
            aud,
            server: self.slot.name.to_string(),
            tool: tool.name.clone(),
            pin: tool.hash.ok_or(Refusal::Unpinned)?,
            args: signed::hash_arguments(arguments),
        })
    }

    pub(super) fn check_approval(
        &self,
        proofs: &mut Proofs,
        token: Option<&str>,
    ) -> Result<(), Refusal> {
        let token = token.ok_or_else(|| bad_approval(Rejection::Missing))?;
        let approval = (proofs.material.bundles).open_approval(token, &proofs.call, now());
        let approval = approval.map_err(bad_approval)?;
        if !(self.world.config.signed_approvals.approvers).contains(&approval.signer) {
            return Err(bad_approval(Rejection::Unknown));
        }
        proofs.approval = Some(approval);
        Ok(())
    }

    /// Gathers what this gateway is to add: the signature of whoever approved, and the votes.
    pub(super) async fn complete(
        &self,
        proofs: &mut Proofs,
        tool: &Tool,
        arguments: Option<Raw<'_>>,
        claim: &mut Option<Claim>,
    ) -> Result<(), Refusal> {
        if proofs.awaits_approval {
            let id = claim.as_ref().map_or("", |claim| &claim.request().id);
            let token = self.gateway.store.get(SIGNED_APPROVALS, id).await;
            let token = token.map_err(Refusal::own_fault)?;
            // Handed back, an approval that is of no use would meet every retry until it expired.
            (self.check_approval(proofs, token.as_deref()))
                .inspect_err(|_| claim.take().map_or((), Claim::spend))?;
        }
        if let Some((quorum, panel)) = self
            .quorum_for(tool)
            .zip(self.world.credentials.panel.as_ref())
        {
            panel.ask(&self.gateway, quorum, proofs, arguments).await?;
        }
        Ok(())
    }

    /// The last step before a call runs: uses its signatures up or passes them to the guard, and
    /// signs it if the settings say so.
    pub(super) async fn seal(
        &self,
        carried: Option<Box<Carried>>,
        tool: &Tool,
        arguments: Option<Raw<'_>>,
    ) -> Result<Sealed, Refusal> {
        let (server, mut sealed) = (&self.slot.server, Sealed::default());
        let proofs = carried.and_then(|carried| carried.proofs);
        let mut onward = json!({});
        if let Some(proofs) = &proofs {
            let mut all = json!({ CALL: proofs.call.token });
            if !proofs.votes.is_empty() {
                all[VOTES] = json!(proofs.votes);
            }
            if let Some(approval) = &proofs.approval {
                all[APPROVAL] = json!(approval.token);
            }
            if server.guarded {
                onward = all.clone();
            } else {
                self.spend(&proofs.call, bad_signature).await?;
                if let Some(approval) = &proofs.approval {
                    self.spend(approval, bad_approval).await?;
                }
            }
            sealed.detail = Some(all);
        }
        if let Some((audience, own)) = server
            .sign_for
            .as_ref()
            .zip(self.world.credentials.own.as_ref())
        {
            let call = self.statement(audience.clone(), tool, arguments)?;
            let call = own
                .current()
                .and_then(|own| own.svid.sign(call, now(), signed::LIFETIME));
            onward[CALL] = call.map_err(Refusal::own_fault)?.token.into();
            sealed.detail.get_or_insert_with(|| onward.clone());
        }
        let edit = |key| (key, onward.get(key).map(|it| Payload::json(it.to_string())));
        sealed.meta_edits = OURS.map(edit).into();
        Ok(sealed)
    }

    /// A nonce is on disk before its call runs, and stays there until its signature has expired.
    async fn spend<T>(
        &self,
        signed: &Signed<T>,
        refuse: fn(Rejection) -> Refusal,
    ) -> Result<(), Refusal> {
        let (gateway, began) = (&self.gateway, now());
        let key = format!("{} {}", signed.signer, signed.nonce);
        let lifetime = Duration::from_secs(signed.expires.saturating_sub(began) + 2 * CLOCK_SKEW);
        let fresh = gateway.store.use_once(NONCES, &key, lifetime).await;
        if gateway.nonces_swept.swap(began / 60, Relaxed) != began / 60 {
            let store = gateway.store.clone();
            gateway.spawn(async move { _ = store.sweep(NONCES).await });
        }
        match (fresh.map_err(Refusal::own_fault)?, now() < signed.expires) {
            (false, _) => Err(refuse(Rejection::Replayed)),
            (true, false) => Err(refuse(Rejection::Expired)),
            (true, true) => Ok(()),
        }
    }
}

impl Proofs {
    /// A person's signature stands for the approval that a privileged tool needs, and one that is
    /// still missing is a reason to hold the call.
    pub(super) fn amend(&self, reasons: &mut Vec<Reason>) {
        if self.approval.is_some() {
            reasons.retain(|reason| reason.cause != Cause::Privileged);
        } else if self.awaits_approval {
            reasons.push(Reason::policy("a person must sign this call"));
        }
    }
}

impl Sealed {
    pub fn is_audited(&self) -> bool {
        self.detail
            .as_ref()
            .is_some_and(|it| it.get(VOTES).is_some())
    }
}
