//! Sends a cleared request, sees it through its rounds, and hands back the inspected reply.

use std::time::Duration;

use pinhold_core::Kind;
use pinhold_mcp::bridge::{self, Crossing};
use pinhold_mcp::server::{Question, Reply};
use pinhold_mcp::upstream::{Fault, Outgoing};
use pinhold_mcp::{Edit, Era, Message, Payload, Shape};
use tokio::time::{Instant, timeout, timeout_at};

use super::inspect::warning;
use super::{Asked, Cleared, Passage, Refusal, default_log_level};

/// Clients that run the rounds themselves stop at ten.
const MOST_ROUNDS: usize = 32;
/// A round with no question asks only to be tried again.
const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);
const SET_LEVEL_TIME: Duration = Duration::from_secs(5);

/// One of a server's `limits.calls` places.
pub struct Place<'a>(&'a Passage);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let Passage { slot, agent, .. } = self.0;
        slot.upstream.in_flight.lock().give_back(agent);
    }
}

/// Whether a server may put questions to the caller of this method.
pub fn can_ask(method: &str) -> bool {
    matches!(
        method,
        "tools/call" | "prompts/get" | "resources/read" | "tasks/result"
    )
}

impl Passage {
    pub(super) fn take_place(&self) -> Result<Place<'_>, Refusal> {
        let most = self.world.config.limits.calls;
        match self.slot.upstream.in_flight.lock().take(&self.agent, most) {
            true => Ok(Place(self)),
            false => Err(Refusal::Busy(most)),
        }
    }

    pub(super) async fn relay(&self, mut cleared: Cleared<'_>) -> Result<Reply, Refusal> {
        let (request, client) = (cleared.request, cleared.request.client());
        // One approval or signature covers all rounds, so the client cannot be left to run them.
        let our_rounds = cleared.approval.is_some()
            || cleared.sealed.detail.is_some()
            || client.era() == Era::Handshake;
        if cleared.line.ready.live.connection.era() == Era::Handshake {
            if request.message.get("requestState").is_some() {
                return Err(Refusal::unknown_state());
            }
            self.prepare_old_server(&cleared).await;
        }

        let mut round = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let reply = match self.exchange(&mut cleared, &round).await {
                Err(fault) if fault.is_unsent() => {
                    Box::pin(self.reopen_and_exchange(&mut cleared, &round)).await?
                }
                reply => reply?,
            };
            let modern = cleared.line.ready.live.connection.era() == Era::Modern;
            let asks =
                (modern && reply.shape() == Shape::Result).then(|| bridge::input_required(&reply));
            match asks.flatten() {
                Some(_) if our_rounds => {
                    round = Box::pin(self.next_round(&cleared, &reply)).await?
                }
                _ => return self.finish(&cleared, &reply).await,
            }
        }
        Err(Fault::Malformed(format!(
            "it still asks for input after {MOST_ROUNDS} rounds"
        ))
        .into())
    }

    async fn prepare_old_server(&self, cleared: &Cleared<'_>) {
        let (live, outlet) = (&cleared.line.ready.live, &cleared.request.outlet);
        if let Some(level) = outlet.log_level()
            && live.ears.log_level.lock().is_none_or(|set| level < set)
        {
            *live.ears.log_level.lock() = Some(level);
            if crate::reach::lists::offers(live.connection.opening(), "logging") {
                let set = Outgoing::own(
                    "logging/setLevel",
                    [("level", Payload::string(level.as_str()))],
                );
                _ = Box::pin(timeout(
                    SET_LEVEL_TIME,
                    live.connection.request(live.connection.mint(), set),
                ))
                .await;
            }
        }
        if outlet.client().era() == Era::Modern && can_ask(&cleared.request.message.method()) {
            for (question, answerer) in live.ears.take_deferred() {
                let asked = Asked::Caller(outlet.clone());
                Box::pin(async { answerer.answer(self.put(&question, &asked).await).await }).await;
            }
        }
    }

    /// One request and its reply. The time-out counts silence, so progress extends it.
    async fn exchange(
        &self,
        cleared: &mut Cleared<'_>,
        round: &[Edit<'static>],
    ) -> Result<Message, Fault> {
        let approval = cleared.approval.take();
        let Cleared {
            request,
            line,
            name,
            ..
        } = &*cleared;
        let (connection, client, method) = (
            &line.ready.live.connection,
            request.client(),
            request.message.method(),
        );
        let name = *name;
        let tool = name.filter(|_| method == "tools/call");
        let mut outgoing = Outgoing {
            method: &method,
            original: Some(&request.message),
            edits: cleared.edits.iter().chain(round).cloned().collect(),
            name,
            meta_edits: cleared.sealed.meta_edits.clone(),
            capabilities: Some(&line.access.declared),
            ..Outgoing::default()
        };
        if connection.era() == Era::Modern {
            let entry = tool.and_then(|tool| line.ready.view.find(Kind::Tool, tool, false));
            let headers =
                entry.map(|entry| entry.checks().1.headers(request.message.get("arguments")));
            outgoing.param_headers = headers.unwrap_or_default();
            outgoing.log_level = request.outlet.log_level().or(default_log_level(client));
        }
        if connection.era() != client.era() {
            let other_eras = if client.era() == Era::Modern {
                "inputResponses"
            } else {
                "task"
            };
            outgoing.edits.push((other_eras, None));
        }

        let patience = self.slot.server.timeout_of(tool.unwrap_or_default());
        let id = connection.mint();
        let waiting = line
            .ready
            .live
            .ears
            .expect(id, &request.outlet, can_ask(&method));
        if let Some(approval) = approval {
            approval.spend();
        }
        request.outlet.commit();
        line.lease
            .as_ref()
            .inspect(|lease| lease.set_unanswered(true));
        let mut reply = std::pin::pin!(connection.request(id, outgoing));
        let mut heard = Instant::now();
        loop {
            if let Ok(reply) = timeout_at(heard + patience, &mut reply).await {
                line.lease
                    .as_ref()
                    .inspect(|lease| lease.set_unanswered(false));
                return reply;
            }
            let later = waiting
                .last_heard()
                .map(Instant::from)
                .filter(|&at| at > heard);
            heard = later.ok_or(Fault::Silent(patience))?;
        }
    }

    /// The server never saw the request, so it goes out once more, on a new and checked connection.
    async fn reopen_and_exchange(
        &self,
        cleared: &mut Cleared<'_>,
        round: &[Edit<'static>],
    ) -> Result<Message, Refusal> {
        let client = cleared.request.client();
        cleared.line.lease = None;
        cleared.line = self
            .lease(cleared.request, self.line(client).await?)
            .await?;
        self.still_usable(
            &cleared.line.ready.view,
            cleared.judged,
            cleared.name.unwrap_or_default(),
        )?;
        if cleared.request.outlet.has_left() {
            return Err(Refusal::Left);
        }
        Ok(self.exchange(cleared, round).await?)
    }

    /// Asks the caller what a 2026-07-28 server wants to know, and gives the edits for the retry.
    async fn next_round(
        &self,
        cleared: &Cleared<'_>,
        reply: &Message,
    ) -> Result<Vec<Edit<'static>>, Refusal> {
        let (doc, outlet) = (reply.doc(), &cleared.request.outlet);
        let questions = self
            .questions(outlet.client(), doc, reply.get("inputRequests"))
            .await?;
        let mut answers = None;
        if questions.is_empty() {
            tokio::time::sleep(EMPTY_ROUND_PAUSE).await;
        } else {
            let given = self
                .checked_answers(outlet.ask(&questions).await.map_err(Refusal::Invalid)?)
                .await?;
            answers = Some(Payload::of(&given, given.root()));
        }
        // A person may have taken minutes, in which the tool can have drifted or been blocked.
        let link = cleared.line.link();
        let view = link
            .current()
            .map_or(cleared.line.ready.view.clone(), |ready| ready.view.clone());
        self.still_usable(&view, cleared.judged, cleared.name.unwrap_or_default())?;
        let state = reply
            .get("requestState")
            .map(|state| Payload::of(doc, state));
        Ok(vec![("inputResponses", answers), ("requestState", state)])
    }

    async fn finish(&self, cleared: &Cleared<'_>, reply: &Message) -> Result<Reply, Refusal> {
        let Cleared {
            request,
            line,
            name,
            ..
        } = cleared;
        let (method, client) = (request.message.method(), request.client());
        let (from, to) = (line.ready.live.connection.era(), client.era());
        let tool = name.filter(|_| method == "tools/call").unwrap_or_default();

        let mut edits = Vec::new();
        if self.inspect(reply.body(), tool).await? {
            edits.push(warning(reply.doc(), reply.body()));
        }
        let crossing = Crossing {
            from,
            to,
            method: &method,
            identity: &line.ready.view.identity,
        };
        if reply.shape() == Shape::Error {
            return Ok(Err(crossing.error(reply, edits)));
        }
        // Questions also come inside the state of a task.
        if let Some(requests) = (to == Era::Modern)
            .then(|| reply.get("inputRequests"))
            .flatten()
        {
            let questions = Box::pin(self.questions(client, reply.doc(), Some(requests))).await?;
            if !edits.is_empty() || client.scope.server.is_none() {
                edits = vec![("inputRequests", Some(Question::all(&questions)))];
            }
        }
        crate::methods::note_result(self, request, line.link(), reply, *name).await?;
        Ok(Ok(crossing.result(reply, edits, Vec::new())))
    }
}
