//! The auditor's side: judges a call that a gateway proposes, by the same checks that a gateway
//! applies but with its own pins and policy, and signs its verdict. It contacts no server.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::{Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use pinhold_core::Kind;
use pinhold_identity::signed::{self, Call, Vote};
use pinhold_identity::{Material, Signed, now};
use pinhold_json::{Doc, Raw};
use pinhold_mcp::Payload;
use pinhold_mcp::server::http::{Response, plain};
use pinhold_store::{Cause, Entry as Evidence, EntryKind};

use super::tool::Tool;
use super::{Passage, Refusal};
use crate::catalogue::{Entry, View};
use crate::{Gateway, door};

const UPLOAD_TIME: Duration = Duration::from_secs(60);

/// A second opinion on a call that passed every other check. It is given the call as JSON, with
/// credentials masked.
pub type Judge = Box<dyn Fn(String) -> BoxFuture<'static, Result<bool, String>> + Send + Sync>;

/// Answers `POST /vote`.
pub async fn vote(
    gateway: &Arc<Gateway>,
    caller: &Arc<str>,
    request: http::Request<Incoming>,
) -> Response {
    if request.method() != Method::POST || request.uri().path() != "/vote" {
        return plain(StatusCode::NOT_FOUND, "this is an auditor: POST to /vote\n");
    }
    match answer(gateway, caller, request.into_body()).await {
        Ok(token) => {
            let answer = Payload::object([("vote", Payload::string(&token))]).into_bytes();
            door::json(&String::from_utf8_lossy(&answer))
        }
        Err(cause) => plain(StatusCode::BAD_REQUEST, &format!("{cause}\n")),
    }
}

async fn answer(
    gateway: &Arc<Gateway>,
    caller: &Arc<str>,
    body: Incoming,
) -> Result<String, String> {
    let world = gateway.world.load_full();
    let limits = &world.config.limits;
    let reading = Limited::new(body, limits.message.get()).collect();
    let body = tokio::time::timeout(UPLOAD_TIME, reading).await;
    let body = body.ok().and_then(Result::ok);
    let body = body.ok_or("the body is cut off, or over `limits.message`")?;
    let ballot = Doc::parse(body.to_bytes(), limits.nesting).map_err(|it| it.to_string())?;
    let ballot = ballot.root();

    let own = world.credentials.own.as_ref();
    let material = own.ok_or("this auditor has no identity")?.current();
    let material = material.map_err(|it| it.to_string())?;
    let token = ballot.get("call").and_then(Raw::as_str).unwrap_or_default();
    let call = material.bundles.open::<Call>(&token, now());
    let call = call.map_err(|why| format!("the call's signature is refused: {why}"))?;
    let (hash, asked) = (call.hash(), call.statement.clone());

    let mut passage = Passage::of(gateway, &asked.server, caller);
    let verdict = match &mut passage {
        Some(passage) => passage.audit(material.clone(), call, ballot).await,
        None => Err(Refusal::Unpinned),
    };
    let (kind, decision, reason) = match &verdict {
        Ok(()) => (EntryKind::Call, "approved", ""),
        Err(refusal) => (EntryKind::Refusal, "denied", refusal.word()),
    };
    let evidence = Evidence {
        agent: passage.as_ref().map_or(caller, |passage| &passage.agent),
        server: &asked.server,
        tool: &asked.tool,
        pin_hash: Some(asked.pin),
        reason,
        arguments: Some(ballot.get("arguments").map_or(b"{}", Raw::bytes)),
        ..Evidence::new(kind, decision)
    };
    let recorded = gateway.store.log().admit(&evidence).await;
    let vote = Vote {
        call: hash,
        approve: verdict.is_ok() && recorded.map_err(Refusal::own_fault).is_ok(),
    };
    let vote = material.svid.sign(vote, now(), signed::LIFETIME);
    Ok(vote.map_err(|it| it.to_string())?.token)
}

impl Passage {
    async fn audit(
        &mut self,
        material: Arc<Material>,
        call: Signed<Call>,
        ballot: Raw<'_>,
    ) -> Result<(), Refusal> {
        let mut proofs = self.take_over(material, call)?;
        let (asked, arguments) = (&proofs.call.statement, ballot.get("arguments"));
        let pinned = self.usable(View::unchecked(&self.slot), Kind::Tool, &asked.tool, false)?;
        let variant;
        let entry = if pinned.hash() == Some(asked.pin) {
            pinned
        } else {
            variant = self.variant(pinned, asked)?;
            &variant
        };
        let tool = Tool::of(entry);
        self.check_binding(asked, &tool, arguments)?;
        self.check_arguments(None, entry, arguments)?;

        // Holding a privileged call for a person is the gateway's part. For anything else that
        // would hold a call here, the gateway's word that somebody agreed is not enough.
        let reasons = self.judge(arguments, arguments, &tool).await?.reasons;
        if reasons
            .iter()
            .any(|reason| reason.cause != Cause::Privileged)
            || self.selects(&self.world.config.signed_approvals.calls, &tool)
        {
            let token = ballot.get("approval").and_then(Raw::as_str);
            self.check_approval(&mut proofs, token.as_deref())?;
        }

        let Some(judge) = self.gateway.judge.get() else {
            return Ok(());
        };
        let definition = entry.served.as_ref().map(ToString::to_string);
        let arguments = self.world.flow.mask(arguments.map_or("{}", Raw::text));
        let case = Payload::object([
            ("agent", Payload::string(&self.agent)),
            ("server", Payload::string(&self.slot.name)),
            (
                "tool",
                Payload::json(definition.as_deref().unwrap_or("null")),
            ),
            ("arguments", Payload::json(arguments)),
        ]);
        let case = String::from_utf8_lossy(&case.into_bytes()).into_owned();
        match judge(case).await.map_err(Refusal::own_fault)? {
            true => Ok(()),
            false => Err(Refusal::Told("judge_denied", String::new())),
        }
    }

    /// Another approved form of a pinned tool.
    fn variant(&self, pinned: &Entry, asked: &Call) -> Result<Entry, Refusal> {
        let pin = self.slot.pins().get(Kind::Tool, &asked.tool);
        let variant = pin.and_then(|pin| pin.variants().find(|it| it.hash == asked.pin));
        let (variant, mut item) = (variant.ok_or(Refusal::Poisoned)?, pinned.item.clone());
        (item.serve, item.pin_hash) = (Some(variant.definition.clone()), Some(variant.hash));
        Ok(Entry::new(&self.slot, item))
    }
}
