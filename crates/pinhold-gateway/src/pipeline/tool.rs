//! A tool call, from its name to its reply. Whatever becomes of it leaves evidence.

use std::sync::Arc;

use pinhold_core::{Class, Digest, Item, Kind, State};
use pinhold_flow::Crossing;
use pinhold_json::{Doc, Raw, Value};
use pinhold_mcp::server::{Reply, Request};
use pinhold_mcp::{Era, Payload, RpcError};
use pinhold_secrets::mask;
use pinhold_store::{Cause, Entry as Evidence, EntryKind};
use pinhold_telemetry::Outcome;
use serde_json::json;

use super::proofs::{Carried, Sealed};
use super::trail::Trail;
use super::{Cleared, Line, Passage, Refusal, unambiguous};
use crate::Gateway;
use crate::catalogue::{Entry, View};
use crate::methods::Warnings;

/// The tool that a call was judged as.
pub struct Tool {
    pub name: String,
    pub class: Class,
    pub hash: Option<Digest>,
}

pub async fn call(gateway: Arc<Gateway>, request: Request) -> Reply {
    let name = request.message.text("name");
    let name = name.ok_or_else(|| RpcError::invalid_params("`name` must be the name of a tool"))?;
    let (client, world) = (request.client(), gateway.world.load_full());
    let Some(slot) = world.owner(&client.scope, &name).cloned() else {
        let evidence = Evidence::new(EntryKind::Refusal, "blocked");
        let (agent, reason) = (&*client.scope.agent, Refusal::Unpinned.word());
        gateway.store.log().record(&Evidence {
            agent,
            tool: &mask(&name),
            reason,
            ..evidence
        });
        return Refusal::Unpinned.reply_to_call(&request, "");
    };
    let mut passage = Passage {
        agent: client.scope.agent.clone(),
        gateway,
        world,
        slot,
    };
    let carried = passage.unpack(&request.message);
    let mut trail = Trail::start(&passage, &request, &name);

    let mut tool = None;
    let outcome = match carried {
        Ok(carried) => passage.call(&request, &name, carried, &mut tool).await,
        Err(refusal) => Err(refusal),
    };
    let refusal = match outcome {
        Ok(reply) => {
            trail.outcome = Outcome::Answered;
            return reply;
        }
        Err(refusal) => refusal,
    };
    trail.outcome = refusal.outcome();
    trail.span.fail(refusal.word());
    let (kind, decision) = match refusal {
        Refusal::Unavailable(_) => (EntryKind::Notice, "failed"),
        _ => (EntryKind::Refusal, "blocked"),
    };
    // A policy's reason may quote the arguments.
    let detail = match &refusal {
        Refusal::Told("policy_denied", why) => {
            Some(passage.world.flow.mask(&json!({"why": why}).to_string()))
        }
        _ => None,
    };
    let detail = detail.and_then(|detail| serde_json::from_str(&detail).ok());
    let evidence = Evidence {
        detail: detail.as_ref(),
        ..passage.evidence(kind, decision, refusal.word())
    };
    passage
        .gateway
        .store
        .log()
        .record(&about(evidence, &request, &mask(&name), tool.as_ref()));
    refusal.reply_to_call(&request, &passage.slot.name)
}

impl Passage {
    async fn call(
        &self,
        request: &Request,
        name: &str,
        mut carried: Option<Box<Carried>>,
        judged: &mut Option<Tool>,
    ) -> Result<Reply, Refusal> {
        let (client, arguments) = (request.client(), request.message.get("arguments"));
        let merged = client.scope.server.is_none();
        self.admit(None)?;
        unambiguous(request.message.body())?;
        if arguments.is_some_and(|it| !it.is_null() && it.kind() != pinhold_json::Kind::Object) {
            return Err(Refusal::Invalid(RpcError::invalid_params(
                "`arguments` must be an object",
            )));
        }
        let line = self
            .line(client)
            .await
            .map_err(|fault| self.despite(fault, name, merged))?;
        let view = line.ready.view.clone();
        let listed = view.find(Kind::Tool, name, merged);
        Warnings::default()
            .add(&self.slot, &view, listed)
            .send(request);

        let stranger;
        let entry = match self.usable(&view, Kind::Tool, name, merged) {
            Err(Refusal::Unpinned | Refusal::Removed) if !self.slot.enforces() && !merged => {
                stranger = self.unlisted(name)?;
                &stranger
            }
            found => {
                *judged = listed.map(Tool::of);
                found?
            }
        };
        let tool = &*judged.get_or_insert_with(|| Tool::of(entry));
        self.check_arguments(Some(request), entry, arguments)?;
        let (params, mut proofs) = match carried.as_deref_mut() {
            Some(Carried { bare, proofs }) => (Some(bare.root()), proofs.as_mut()),
            None => (request.message.body(), None),
        };
        self.check_proofs(proofs.as_deref_mut(), &request.message, tool)?;

        let mut governed = self.govern(params, tool).await?;
        if let Some(proofs) = &proofs {
            proofs.amend(&mut governed.reasons);
        }
        let held = !governed.reasons.is_empty();
        if governed
            .reasons
            .iter()
            .any(|reason| reason.cause == Cause::Credential)
        {
            Box::pin(self.refuse_credentials_beside_arguments(params)).await?;
        }
        let (mut approval, grant) = match held {
            true => Box::pin(self.approve(request, tool, governed.reasons)).await?,
            false => (None, None),
        };
        let signed = proofs.is_some();
        if let Some(proofs) = proofs {
            Box::pin(self.complete(proofs, tool, arguments, &mut approval)).await?;
        }
        let line = if held { self.line(client).await? } else { line };
        let mut line = self.lease(request, line).await?;
        let weighty = held || tool.class == Class::Privileged;
        if weighty {
            line = Box::pin(self.check_again(line)).await?;
        }
        let judged = entry.served.is_some().then_some((Kind::Tool, tool.hash));
        if weighty || signed || !Arc::ptr_eq(&view, &line.ready.view) {
            self.still_usable(&line.ready.view, judged, &tool.name)?;
        }

        let _place = self.take_place()?;
        let sealed = match carried.is_some() || self.slot.server.sign_for.is_some() {
            true => Box::pin(self.seal(carried, tool, arguments)).await?,
            false => Sealed::default(),
        };
        let would_stop = governed
            .would_stop
            .or_else(|| self.enforce_would_stop(entry));
        let mut evidence = self.evidence(
            EntryKind::Call,
            "allowed",
            would_stop.unwrap_or(governed.ground),
        );
        evidence.would_stop = would_stop.is_some();
        evidence.detail = sealed.detail.as_ref();
        let approved = approval.as_ref().map(|claim| &claim.request().id);
        evidence.request = approved.or(grant.as_ref()).map_or("", |id| id);
        let (log, evidence) = (
            self.gateway.store.log(),
            about(evidence, request, name, Some(tool)),
        );
        let recorded = match weighty {
            true => Box::pin(log.admit_durably(&evidence)).await,
            false => log.admit(&evidence).await,
        };
        recorded.map_err(Refusal::own_fault)?;
        // The store may have kept the call waiting for seconds, past a quarantine or a block.
        self.still_usable(&line.ready.view, judged, &tool.name)?;
        if held && request.outlet.has_left() {
            return Err(Refusal::Left);
        }

        (self.gateway.metrics.identity()).cleared(sealed.detail.is_some(), sealed.is_audited());
        let edits = merged
            .then(|| ("name", Some(Payload::string(&tool.name))))
            .into_iter()
            .collect();
        let name = Some(&*tool.name);
        self.relay(Cleared {
            request,
            line,
            name,
            edits,
            judged,
            approval,
            sealed,
        })
        .await
    }

    /// An approver sees the arguments and nothing else, so a credential elsewhere cannot be approved.
    async fn refuse_credentials_beside_arguments(
        &self,
        params: Option<Raw<'_>>,
    ) -> Result<(), Refusal> {
        let members = params.into_iter().flat_map(Raw::members);
        let mut rest = Payload::json("{");
        for (key, value) in members.filter(|(key, _)| !key.is_str("arguments")) {
            rest.separate()
                .push(key.bytes())
                .push(":")
                .push(value.bytes());
        }
        rest.push("}");
        let rest =
            Doc::parse(rest.into_bytes(), pinhold_json::MAX_DEPTH).map_err(Refusal::own_fault)?;
        let crossings = self.crossings(Some(rest.root()), None).await?;
        let carried = crossings
            .iter()
            .any(|it| matches!(it, Crossing::Credential { .. }));
        if carried {
            Err(Refusal::Crossing)
        } else {
            Ok(())
        }
    }

    /// What the pins alone say of a call whose server cannot be reached.
    fn despite(&self, fault: Refusal, name: &str, merged: bool) -> Refusal {
        let pinned = View::unchecked(&self.slot);
        let may_be_added = !self.slot.enforces() || self.world.settings.allow_added_tools;
        match self.usable(pinned, Kind::Tool, name, merged) {
            Err(Refusal::Unpinned) if may_be_added => fault,
            refusal => refusal.err().unwrap_or(fault),
        }
    }

    /// Outside `enforce`, even a tool that the server does not list is the server's to refuse.
    fn unlisted(&self, name: &str) -> Result<Entry, Refusal> {
        self.admit(Some(name))?;
        if !self.slot.server.offers(name) {
            return Err(Refusal::Unpinned);
        }
        let definition = Value::object([("name", Value::from(name))]);
        let pin = self.slot.pins().get(Kind::Tool, name);
        let item = Item {
            kind: Kind::Tool,
            name: name.to_owned(),
            state: State::Unpinned,
            serve: None,
            live: None,
            pin_hash: None,
            runtime_hash: Some(pinhold_core::hash(&definition)),
            class: pin.map_or_else(
                || pinhold_core::classify::propose(&definition).class,
                |pin| pin.class,
            ),
            approved: 0,
            changes: Vec::new(),
            findings: Vec::new(),
        };
        Ok(Entry::new(&self.slot, item))
    }

    pub(super) fn check_arguments(
        &self,
        request: Option<&Request>,
        entry: &Entry,
        arguments: Option<Raw>,
    ) -> Result<(), Refusal> {
        let (schema, params) = entry.checks();
        let modern = request.filter(|request| request.client().era() == Era::Modern);
        if let Some(headers) = modern.and_then(|request| request.headers.as_ref()) {
            params.check(headers, arguments).map_err(Refusal::Invalid)?;
        }
        if entry.class() == Class::ReadOnly && !self.world.policy.is_configured() {
            return Ok(());
        }
        let declared = |key: Raw| {
            let properties = entry.schema().and_then(|schema| schema.get("properties"));
            properties
                .zip(key.as_str())
                .is_some_and(|(properties, key)| properties.get(&key).is_some())
        };
        if let Some((one, other)) = arguments.and_then(Raw::case_twins)
            && !(declared(one) && declared(other))
        {
            let text =
                "Two arguments have names that differ only by case. Send one, and call again.";
            return Err(Refusal::Told("invalid_arguments", text.into()));
        }
        match entry.class() {
            Class::ReadOnly => Ok(()),
            _ => schema
                .check(arguments)
                .map_err(|bad| Refusal::Told("invalid_arguments", bad.to_string())),
        }
    }

    /// A silent change must be seen before a privileged call runs, however recent the last poll.
    async fn check_again(&self, mut line: Line) -> Result<Line, Refusal> {
        let link = line.link().clone();
        // The pins may have been replaced during the wait.
        let now =
            Passage::of(&self.gateway, &self.slot.name, &self.agent).ok_or(Refusal::Unpinned)?;
        now.admit(None)?;
        link.require_check();
        line.ready = link.ready(&now.slot, &now.world.config.watch).await?;
        Ok(line)
    }

    /// Whether a newer comparison still has the very definition that was judged.
    pub(super) fn still_usable(
        &self,
        view: &View,
        judged: Option<(Kind, Option<Digest>)>,
        name: &str,
    ) -> Result<(), Refusal> {
        match judged {
            Some((kind, hash)) if self.usable(view, kind, name, false)?.hash() != hash => {
                Err(Refusal::Poisoned)
            }
            _ => Ok(()),
        }
    }

    fn enforce_would_stop(&self, entry: &Entry) -> Option<&'static str> {
        if self.slot.enforces() {
            return None;
        }
        match entry.item.state {
            State::Drifted | State::Shadowing => Some(Refusal::Poisoned.word()),
            State::Pinned | State::Added => None,
            _ => Some(Refusal::Unpinned.word()),
        }
    }
}

impl Tool {
    pub(super) fn of(entry: &Entry) -> Tool {
        Tool {
            name: entry.item.name.clone(),
            class: entry.class(),
            hash: entry.hash().or(entry.item.pin_hash),
        }
    }
}

fn about<'a>(
    evidence: Evidence<'a>,
    request: &'a Request,
    name: &'a str,
    tool: Option<&'a Tool>,
) -> Evidence<'a> {
    Evidence {
        tool: tool.map_or(name, |tool| &tool.name),
        class: tool.map(|tool| tool.class),
        pin_hash: tool.and_then(|tool| tool.hash),
        arguments: Some(request.message.get("arguments").map_or(b"{}", Raw::bytes)),
        ..evidence
    }
}
