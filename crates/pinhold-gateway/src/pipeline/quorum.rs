//! Votes on a signed call: a gateway asks for them, and a guard counts those that it is brought.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use pinhold_config::{Config, Quorum, SpiffeId};
use pinhold_core::visible;
use pinhold_identity::{Error, Identity, now};
use pinhold_json::{Doc, Raw};
use pinhold_mcp::Payload;
use pinhold_system::http::{body, cause};
use tokio::sync::mpsc;

use super::proofs::Proofs;
use super::tool::Tool;
use super::{Passage, Refusal};
use crate::Gateway;

const LARGEST_ANSWER: usize = 64 * 1024;

/// The auditors that a gateway asks.
pub struct Panel(Vec<Arc<Member>>);

struct Member {
    id: SpiffeId,
    url: reqwest::Url,
    client: reqwest::Client,
    away: AtomicBool,
}

impl Passage {
    pub(super) fn quorum_for(&self, tool: &Tool) -> Option<&Quorum> {
        let quorum = self.world.config.quorum.as_ref();
        quorum.filter(|quorum| self.selects(&quorum.calls, tool))
    }
}

fn too_few(quorum: &Quorum, approvals: usize) -> Refusal {
    let text = format!(
        "This call was not run. It needs the approval of {} auditors, and has that of \
         {approvals}. Do not work around this; ask the user.",
        quorum.needed
    );
    Refusal::Told("quorum_not_reached", text)
}

impl Proofs {
    /// Counts each listed auditor once, and only for approving this very call.
    pub(super) fn count_votes(
        &mut self,
        quorum: &Quorum,
        votes: Option<Raw>,
    ) -> Result<(), Refusal> {
        let mut waiting: Vec<_> = quorum.auditors.iter().map(|it| &it.spiffe_id).collect();
        // The gateway may list more auditors than we do, but cannot make us verify without end.
        let tokens = votes
            .into_iter()
            .flat_map(Raw::items)
            .take(4 * waiting.len());
        for token in tokens.filter_map(Raw::as_str) {
            if let Ok(vote) = self.material.bundles.open_vote(&token, &self.call, now())
                && vote.statement.approve
                && let Some(place) = waiting.iter().position(|id| **id == vote.signer)
            {
                waiting.swap_remove(place);
                self.votes.push(vote.token);
                if self.votes.len() >= quorum.needed {
                    return Ok(());
                }
            }
        }
        Err(too_few(quorum, self.votes.len()))
    }
}

impl Panel {
    pub fn new(config: &Config, quorum: &Quorum) -> Result<Self, Error> {
        const SETTING: &str = "quorum.auditors.url";
        let (identity, mut members) = (Identity::of(config)?, Vec::new());
        for auditor in &quorum.auditors {
            let Some(url) = &auditor.url else { continue };
            let url = format!(
                "{}/vote",
                config.expand(SETTING, url)?.trim_end_matches('/')
            );
            let url = reqwest::Url::parse(&url)
                .ok()
                .filter(|it| it.scheme() == "https");
            let url = url.ok_or_else(|| Error::setting(SETTING, "must be an https address"))?;
            let tls = pinhold_identity::tls::client(identity.clone(), auditor.spiffe_id.clone())?;
            let client = pinhold_system::http::client(None)?.tls_backend_preconfigured(tls);
            members.push(Arc::new(Member {
                id: auditor.spiffe_id.clone(),
                url,
                client: client.build().map_err(|it| Error::setting(SETTING, it))?,
                away: false.into(),
            }));
        }
        Ok(Self(members))
    }

    /// Asks all at once, and returns as soon as the outcome is certain.
    pub(super) async fn ask(
        &self,
        gateway: &Gateway,
        quorum: &Quorum,
        proofs: &mut Proofs,
        arguments: Option<Raw<'_>>,
    ) -> Result<(), Refusal> {
        let (started, metrics) = (Instant::now(), gateway.metrics.identity());
        let members = [
            ("call", Some(Payload::string(&proofs.call.token))),
            ("arguments", arguments.map(|it| Payload::json(it.bytes()))),
            (
                "approval",
                proofs
                    .approval
                    .as_ref()
                    .map(|it| Payload::string(&it.token)),
            ),
        ];
        let members = members.into_iter().filter_map(|(key, it)| Some((key, it?)));
        let ballot = Payload::object(members).into_bytes();

        let (sender, mut answers) = mpsc::unbounded_channel();
        for member in &self.0 {
            let (member, ballot, sender) = (member.clone(), ballot.clone(), sender.clone());
            let deadline = quorum.deadline.get();
            // One that answers after the quorum is heard out, which keeps its connection open.
            tokio::spawn(async move {
                let token = member.fetch(ballot, deadline).await;
                member.note(token.as_ref().err());
                _ = sender.send((member, token));
            });
        }
        drop(sender);

        let mut outstanding = self.0.len();
        while proofs.votes.len() + outstanding >= quorum.needed
            && let Some((member, token)) = answers.recv().await
        {
            outstanding -= 1;
            let bundles = &proofs.material.bundles;
            let vote = token.map(|token| bundles.open_vote(&token, &proofs.call, now()));
            metrics.vote(match vote {
                Ok(Ok(vote)) if vote.signer != member.id => "invalid",
                Ok(Ok(vote)) if vote.statement.approve => {
                    proofs.votes.push(vote.token);
                    "approved"
                }
                Ok(Ok(_)) => "denied",
                Ok(Err(_)) => "invalid",
                Err(_) => "absent",
            });
            if proofs.votes.len() >= quorum.needed {
                metrics.quorum_reached(started.elapsed());
                return Ok(());
            }
        }
        Err(too_few(quorum, proofs.votes.len()))
    }
}

impl Member {
    async fn fetch(&self, ballot: Bytes, deadline: Duration) -> Result<String, String> {
        let request = self.client.post(self.url.clone()).timeout(deadline);
        let request = request
            .header(CONTENT_TYPE, "application/json")
            .body(ballot);
        let mut response = request.send().await.map_err(cause)?;
        let body = body(&mut response, LARGEST_ANSWER).await?;
        if !response.status().is_success() {
            let said = String::from_utf8_lossy(&body);
            return Err(format!("HTTP {}: {:.200}", response.status(), said.trim()));
        }
        let answer = Doc::parse(body.into(), 4).ok();
        let token = answer.and_then(|it| Some(it.root().get("vote")?.as_str()?.into_owned()));
        token.ok_or("its answer holds no vote".into())
    }

    /// While the others make a quorum, nothing else would show that this one is away.
    fn note(&self, failure: Option<&String>) {
        use std::io::Write;
        if let (false, Some(cause)) = (self.away.swap(failure.is_some(), Relaxed), failure) {
            let (id, cause) = (&self.id, visible(cause));
            _ = writeln!(std::io::stderr(), "pinhold: no vote from {id}: {cause}");
        }
    }
}
