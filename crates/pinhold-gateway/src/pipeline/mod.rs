//! The one way from a client to a server, and back.
//!
//! ```text
//! pinned, unchanged? ▶ arguments ▶ signatures ▶ policy ▶ flow ▶ approval ▶ quorum ▶ evidence ▶ server
//!                                                                             inspect result ◀──┘
//! ```
//!
//! Only [`call`] and [`pass`] can build a [`Cleared`], and only a `Cleared` can be relayed.

mod approval;
mod auditor;
mod govern;
mod inspect;
mod proofs;
mod questions;
mod quorum;
mod refusal;
mod relay;
mod tool;
mod trail;

use std::sync::Arc;

use pinhold_core::{Kind, SignalClass, State};
use pinhold_json::Raw;
use pinhold_mcp::server::{Client, Reply, Request};
use pinhold_mcp::{Edit, Era, LogLevel, RpcError};
use pinhold_store::{Claim, Entry as Evidence, EntryKind};

pub use auditor::{Judge, vote};
pub use inspect::warning;
pub use questions::Asked;
pub use quorum::Panel;
pub use refusal::Refusal;
pub use tool::call;

use crate::Gateway;
use crate::catalogue::{Entry, View, quarantine};
use crate::link::{Access, Lease, Link, Need, Ready};
use crate::world::{Slot, World};

/// One agent's dealings with one server, under the terms in force when they began.
#[derive(Clone)]
pub struct Passage {
    pub gateway: Arc<Gateway>,
    pub world: Arc<World>,
    pub slot: Arc<Slot>,
    pub agent: Arc<str>,
}

/// A checked connection that a request may go out on.
pub struct Line {
    pub access: Arc<Access>,
    pub ready: Arc<Ready>,
    lease: Option<Lease>,
}

/// A request that has passed every check.
struct Cleared<'a> {
    request: &'a Request,
    line: Line,
    /// The server's own name for what is asked for.
    name: Option<&'a str>,
    edits: Vec<Edit<'a>>,
    /// The tool or prompt, and the hash that it was judged under.
    judged: Option<(Kind, Option<pinhold_core::Digest>)>,
    approval: Option<Claim>,
    sealed: proofs::Sealed,
}

/// What a request other than a tool call asks for.
#[derive(Default)]
pub struct Subject<'a> {
    /// The server's own name for the prompt, resource or task.
    pub name: Option<&'a str>,
    pub edits: Vec<Edit<'a>>,
    /// Whether `name` is a prompt's, which must be one that is served.
    pub is_prompt: bool,
}

impl Line {
    /// A line to the link that some earlier request went out on.
    pub fn to(access: &Access, link: Arc<Link>, ready: Arc<Ready>) -> Line {
        Line {
            access: Arc::new(access.through(link)),
            ready,
            lease: None,
        }
    }

    pub fn link(&self) -> &Arc<Link> {
        self.lease.as_ref().map_or(&self.access.link, Lease::link)
    }
}

impl Passage {
    pub fn new(
        gateway: &Arc<Gateway>,
        world: &Arc<World>,
        slot: &Arc<Slot>,
        client: &Client,
    ) -> Passage {
        let (gateway, world, slot) = (gateway.clone(), world.clone(), slot.clone());
        Passage {
            gateway,
            world,
            slot,
            agent: client.scope.agent.clone(),
        }
    }

    pub fn of(gateway: &Arc<Gateway>, server: &str, agent: &Arc<str>) -> Option<Passage> {
        let world = gateway.world.load_full();
        let slot = world.slots.get(server);
        let slot = slot.filter(|_| world.reaches(agent, server))?.clone();
        Some(Passage {
            gateway: gateway.clone(),
            world,
            slot,
            agent: agent.clone(),
        })
    }

    /// Refuses what no state of the server could allow, before it is started or contacted.
    pub fn admit(&self, tool: Option<&str>) -> Result<(), Refusal> {
        match self.slot.barred() {
            Some(SignalClass::EndpointDrift) => return Err(Refusal::Poisoned),
            Some(_) => return Err(Refusal::Unpinned),
            None => {}
        }
        let snapshot = self.gateway.store.snapshot();
        snapshot
            .block(&self.agent, &self.slot.name, tool)
            .map_or(Ok(()), |_| Err(Refusal::Blocked))
    }

    /// The client's connection, without the lease that a call may need on it.
    pub async fn line(&self, client: &Arc<Client>) -> Result<Line, Refusal> {
        let (access, ready) = self
            .gateway
            .reach(&self.world, &self.slot, client, Need::Calling)
            .await?;
        Ok(Line {
            access,
            ready,
            lease: None,
        })
    }

    /// Takes the lease that a request needs if the server could ask its caller something.
    async fn lease(&self, request: &Request, mut line: Line) -> Result<Line, Refusal> {
        if line.access.needs_lease(&line.ready) {
            let Passage {
                gateway,
                world,
                slot,
                ..
            } = self;
            let leasing = async {
                let roots = self.roots(&request.outlet).await?;
                let lease = gateway
                    .lease(world, slot, request.client(), &line.access, roots)
                    .await?;
                Ok::<_, Refusal>((
                    lease.link().ready(slot, &world.config.watch).await?,
                    Some(lease),
                ))
            };
            (line.ready, line.lease) = Box::pin(leasing).await?;
        }
        Ok(line)
    }

    /// The tool or prompt that a client's name stands for, if it may be used.
    pub fn usable<'v>(
        &self,
        view: &'v View,
        kind: Kind,
        name: &str,
        merged: bool,
    ) -> Result<&'v Entry, Refusal> {
        let entry = view.find(kind, name, merged).ok_or(Refusal::Unpinned)?;
        let own_name = &*entry.item.name;
        self.admit((kind == Kind::Tool).then_some(own_name))?;
        if quarantine::holds(&self.gateway.store.snapshot(), &self.slot, kind, own_name) {
            return Err(Refusal::Poisoned);
        }
        match (entry.item.state, &entry.served) {
            (_, Some(_)) => Ok(entry),
            (State::Drifted | State::Shadowing, None) => Err(Refusal::Poisoned),
            (State::Removed, None) => Err(Refusal::Removed),
            (_, None) => Err(Refusal::Unpinned),
        }
    }

    /// Relays a request that is not a tool call. A credential in it cannot be approved.
    pub async fn pass(
        &self,
        request: &Request,
        line: Line,
        subject: Subject<'_>,
    ) -> Result<Reply, Refusal> {
        let method = request.message.method();
        if method == "tools/call" {
            return Err(Refusal::Unpinned);
        }
        self.admit(None)?;
        unambiguous(request.message.body())?;
        self.refuse_crossings(request.message.body()).await?;
        let line = if relay::can_ask(&method) {
            self.lease(request, line).await?
        } else {
            line
        };
        let prompt = subject
            .name
            .filter(|_| subject.is_prompt)
            .map(|name| self.usable(&line.ready.view, Kind::Prompt, name, false));
        let judged = prompt
            .transpose()?
            .map(|entry| (Kind::Prompt, entry.hash()));
        let (Subject { name, edits, .. }, _place) = (subject, self.take_place()?);
        self.relay(Cleared {
            request,
            line,
            name,
            edits,
            judged,
            approval: None,
            sealed: proofs::Sealed::default(),
        })
        .await
    }

    /// Checks a message for a server that is not a tool call.
    pub async fn refuse_crossings(&self, outgoing: Option<Raw<'_>>) -> Result<(), Refusal> {
        let crossings = self.crossings(outgoing, None).await?;
        match (crossings.is_empty(), self.world.config.enforce.calls) {
            (true, _) => Ok(()),
            (false, true) => Err(Refusal::Crossing),
            (false, false) => {
                let evidence =
                    self.evidence(EntryKind::Notice, "allowed", Refusal::Crossing.word());
                self.gateway.store.log().record(&Evidence {
                    would_stop: true,
                    ..evidence
                });
                Ok(())
            }
        }
    }

    async fn crossings(
        &self,
        outgoing: Option<Raw<'_>>,
        tool: Option<&str>,
    ) -> Result<Vec<pinhold_flow::Crossing>, Refusal> {
        let (flow, server) = (&self.world.flow, &self.slot.name);
        let Some(raw) = outgoing.filter(|&raw| !flow.is_clear(server, raw)) else {
            return Ok(Vec::new());
        };
        let needs_no_marks = || {
            let pin = tool.and_then(|tool| self.slot.pins().get(Kind::Tool, tool));
            let reviewed = pin.into_iter().flat_map(|pin| pin.variants());
            let reviewed: String = reviewed.map(|it| it.definition.to_string()).collect();
            flow.needs_no_marks(server, raw, &reviewed)
        };
        match Box::pin(flow.crossings(server, &self.agent, raw)).await {
            // This read may be the first to find the database away.
            Err(pinhold_flow::Error::Store(_))
                if self.gateway.store.is_shared() && needs_no_marks() =>
            {
                Ok(Vec::new())
            }
            found => found.map_err(Refusal::own_fault),
        }
    }

    fn evidence<'a>(&'a self, kind: EntryKind, decision: &'a str, reason: &'a str) -> Evidence<'a> {
        Evidence {
            agent: &self.agent,
            server: &self.slot.name,
            reason,
            ..Evidence::new(kind, decision)
        }
    }

    /// Records the refusal of a request that is not a tool call, and words it for the client.
    pub fn refuse(&self, request: &Request, refusal: &Refusal) -> RpcError {
        let detail = serde_json::json!({ "method": request.message.method() });
        let evidence = self.evidence(EntryKind::Refusal, "blocked", refusal.word());
        self.gateway
            .store
            .log()
            .record(&evidence.with_detail(&detail));
        refusal.error(request.client().era(), &self.slot.name)
    }
}

/// Go's JSON decoder matches keys without regard to case, so beside `name` a `Name` would give
/// such a server another value than the one that was judged. Alone, it would not be judged at all.
fn unambiguous(params: Option<Raw>) -> Result<(), Refusal> {
    const JUDGED: [&str; 7] = [
        "name",
        "arguments",
        "uri",
        "ref",
        "taskId",
        "_meta",
        "requestState",
    ];
    let is_judged = |key: &str| JUDGED.contains(&key);
    let imitates = |key: &str| {
        JUDGED
            .iter()
            .any(|judged| pinhold_json::same_when_folded(judged, key))
    };
    let mut keys = params
        .into_iter()
        .flat_map(Raw::members)
        .filter_map(|(key, _)| key.as_str());
    match keys.any(|key| !is_judged(&key) && imitates(&key)) {
        true => Err(Refusal::Invalid(RpcError::invalid_params(
            "a key of `params` differs from a standard one only by case; spell it as the protocol does",
        ))),
        false => Ok(()),
    }
}

/// What a client that set no level gets: everything in the handshake era, and nothing since.
pub fn default_log_level(client: &Client) -> Option<LogLevel> {
    (client.era() == Era::Handshake).then_some(LogLevel::DEBUG)
}
