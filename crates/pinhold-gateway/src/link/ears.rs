//! Decides whom a server's notifications and questions are for. One whose caller cannot be told
//! is dropped or refused, never guessed at.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use pinhold_mcp::server::{Client, Outlet};
use pinhold_mcp::upstream::{Answerer, Event, Listener};
use pinhold_mcp::{LogLevel, Message, Payload, RpcError};
use tokio_util::sync::CancellationToken;

use super::Link;
use crate::Gateway;
use crate::audience::Lists;
use crate::pipeline::{Asked, Passage};

const MOST_OPEN_QUESTIONS: usize = 256;
const MOST_DEFERRED: usize = 8;
const STUCK_AFTER: Duration = Duration::from_secs(1);

pub struct Ears {
    gateway: Weak<Gateway>,
    link: Weak<Link>,
    server: Arc<str>,
    callers: Mutex<HashMap<u64, Caller>>,
    /// Questions for a 2026-07-28 client, which can be asked only in the course of a request.
    deferred: Mutex<Vec<(Message, Answerer)>>,
    /// By the JSON text of their ids, for the server to withdraw.
    open_questions: Mutex<HashMap<Vec<u8>, CancellationToken>>,
    /// The most talkative level that a handshake-era server has been set to.
    pub log_level: Mutex<Option<LogLevel>>,
}

struct Caller {
    outlet: Outlet,
    can_be_asked: bool,
    /// When the server last made progress, or got an answer.
    heard: Option<Instant>,
    being_asked: usize,
}

/// A request in flight, known to its [`Ears`] until this is dropped.
pub struct Waiting<'a>(&'a Ears, u64);

impl Ears {
    pub fn new(gateway: &Arc<Gateway>, link: &Arc<Link>, server: &Arc<str>) -> Ears {
        Ears {
            gateway: Arc::downgrade(gateway),
            link: Arc::downgrade(link),
            server: server.clone(),
            callers: Mutex::default(),
            deferred: Mutex::default(),
            open_questions: Mutex::default(),
            log_level: Mutex::default(),
        }
    }

    pub fn expect(&self, id: u64, outlet: &Outlet, can_be_asked: bool) -> Waiting<'_> {
        let caller = Caller {
            outlet: outlet.clone(),
            can_be_asked,
            heard: None,
            being_asked: 0,
        };
        self.callers.lock().insert(id, caller);
        Waiting(self, id)
    }

    pub fn is_busy(&self) -> bool {
        !self.callers.lock().is_empty()
    }

    /// How long all its requests have waited for answers from clients that have no session. Nothing
    /// shows whether such a client will ever come back.
    pub fn unanswered_for(&self) -> Option<Duration> {
        let callers = self.callers.lock();
        let waits = callers.values().map(|caller| {
            let sessionless = caller.outlet.client().session.is_none();
            let asked = caller
                .heard
                .filter(|_| sessionless && caller.being_asked > 0);
            asked.map(|asked| asked.elapsed())
        });
        waits.min().flatten()
    }

    pub fn cancel_all(&self) {
        (self.callers.lock().values()).for_each(|caller| caller.outlet.close());
    }

    pub fn take_deferred(&self) -> Vec<(Message, Answerer)> {
        std::mem::take(&mut self.deferred.lock())
    }

    /// The request that a message names, or else the oldest in flight if all are one party's.
    fn caller(&self, during: Option<u64>, to_ask: bool) -> Option<(u64, Outlet)> {
        let callers = self.callers.lock();
        if let Some(id) = during {
            return Some((id, callers.get(&id)?.outlet.clone()));
        }
        let candidates = callers
            .iter()
            .filter(|(_, caller)| caller.can_be_asked || !to_ask);
        let (&id, first) = candidates
            .clone()
            .min_by_key(|(id, caller)| (caller.being_asked, **id))?;
        let session = first.outlet.client().session;
        let one_party = (candidates.filter(|(other, _)| **other != id))
            .all(|(_, caller)| session.is_some() && caller.outlet.client().session == session);
        one_party.then(|| (id, first.outlet.clone()))
    }

    fn touch(&self, id: u64, asked: isize) {
        if let Some(caller) = self.callers.lock().get_mut(&id) {
            caller.heard = Some(Instant::now());
            caller.being_asked = caller.being_asked.saturating_add_signed(asked);
        }
    }

    async fn notified(
        &self,
        passage: Passage,
        link: &Arc<Link>,
        message: &Message,
        during: Option<u64>,
    ) {
        let method = &*message.method();
        let (doc, params) = (message.doc(), message.body());
        match method {
            "notifications/progress" => {
                if let Some((id, outlet)) = self.caller(during, false) {
                    self.touch(id, 0);
                    let clean = passage.is_clean(message).await;
                    let bare = ["message", "_meta"].map(|key| (key, None));
                    match clean {
                        true => outlet.progress(doc, params, Vec::new()),
                        false => outlet.progress(doc, None, bare.into()),
                    }
                }
            }
            "notifications/resources/updated" => {
                let uri = message.text("uri").unwrap_or_default();
                let concerned: Vec<_> = (link.subscribers.lock().iter())
                    .filter_map(|(watched, all)| Some((uri.strip_prefix(watched.as_str())?, all)))
                    .filter(|(rest, _)| rest.is_empty() || is_beneath(&uri, rest))
                    .flat_map(|(rest, all)| {
                        all.values()
                            .map(move |(to, known)| (to.clone(), format!("{known}{rest}")))
                    })
                    .collect();
                if !concerned.is_empty() && passage.is_clean(message).await {
                    for (audience, known_as) in concerned {
                        let edits = vec![("uri", Some(Payload::string(&known_as)))];
                        audience.tell(method, doc, params, edits);
                    }
                }
            }
            "notifications/cancelled" => {
                let open = self.open_questions.lock();
                message
                    .get("requestId")
                    .and_then(|id| open.get(id.bytes()))
                    .inspect(|it| it.cancel());
            }
            "notifications/tasks/status" => {
                let owner = passage
                    .gateway
                    .tasks
                    .owner(link, &message.text("taskId").unwrap_or_default());
                if let Some(owner) = owner
                    && passage.is_clean(message).await
                {
                    owner.notify(method, Some(&message.edited(&[])));
                }
            }
            _ if passage.slot.server.allows(method)
                || matches!(
                    method,
                    "notifications/message" | "notifications/elicitation/complete"
                ) =>
            {
                let outlet = self.caller(during, false).map(|(_, outlet)| outlet);
                let Some(client) = outlet
                    .as_ref()
                    .map(|outlet| outlet.client().clone())
                    .or(owner(link))
                else {
                    return;
                };
                let wanted = method != "notifications/message" || {
                    let least = outlet
                        .as_ref()
                        .map_or(client.log_level(), Outlet::log_level);
                    let least = least.or(crate::pipeline::default_log_level(&client));
                    least.is_some_and(|least| {
                        message.get("level").and_then(LogLevel::of) >= Some(least)
                    })
                };
                if wanted && passage.is_clean(message).await {
                    let params = params.map(|_| message.edited(&[]));
                    match outlet {
                        Some(outlet) => outlet.notify(method, params.as_ref()),
                        None => client.notify(method, params.as_ref()),
                    }
                }
            }
            _ => {}
        }
    }

    async fn asked(
        self: Arc<Self>,
        passage: Passage,
        link: Arc<Link>,
        question: Message,
        during: Option<u64>,
        answerer: Answerer,
    ) {
        let binds = link.key.session.is_none() && question.method() == "roots/list";
        if binds {
            passage.slot.upstream.asks_for_roots.store(true, Relaxed);
            if let Some(roots) = link.roots.get() {
                return answerer.answer(Ok(Payload::json(roots))).await;
            }
        }
        let caller = self.caller(during, true);
        let asked = match (&caller, owner(&link)) {
            (Some((_, outlet)), _) => Asked::Caller(outlet.clone()),
            (None, Some(owner)) if owner.is_reachable() => Asked::Session(owner),
            (None, Some(_)) if self.deferred.lock().len() < MOST_DEFERRED => {
                self.deferred.lock().push((question, answerer));
                return passage.gateway.spawn(self.refuse_deferred_if_stuck(link));
            }
            (None, _) => {
                let error =
                    RpcError::internal("pinhold cannot tell which client this request is for");
                return answerer.answer(Err(error)).await;
            }
        };
        let key = question
            .id()
            .map(|id| id.bytes().to_vec())
            .unwrap_or_default();
        let withdrawn = passage.gateway.stopped.child_token();
        let admitted = {
            let mut open = self.open_questions.lock();
            let room = open.len() < MOST_OPEN_QUESTIONS && !open.contains_key(&key);
            room && open.insert(key.clone(), withdrawn.clone()).is_none()
        };
        if !admitted {
            let error =
                RpcError::internal("this id is in use, or too many requests are unanswered");
            return answerer.answer(Err(error)).await;
        }
        let id = caller.map(|(id, _)| id);
        id.inspect(|&id| self.touch(id, 1));
        tokio::spawn(async move {
            let answer = withdrawn
                .run_until_cancelled(passage.put(&question, &asked))
                .await;
            id.inspect(|&id| self.touch(id, -1));
            self.open_questions.lock().remove(&key);
            let Some(answer) = answer else {
                return;
            };
            if let Some(roots) = answer.as_ref().ok().filter(|_| binds) {
                passage
                    .slot
                    .upstream
                    .bind(&link, roots.clone().into_bytes());
            }
            answerer.answer(answer).await;
        });
    }

    /// A server may not list until it has its answer, and no call can bring one before it has listed.
    async fn refuse_deferred_if_stuck(self: Arc<Self>, link: Arc<Link>) {
        tokio::time::sleep(STUCK_AFTER).await;
        if link.is_checking() {
            for (_, answerer) in self.take_deferred() {
                let error = RpcError::internal("this client can be asked only during a call");
                answerer.answer(Err(error)).await;
            }
        }
    }

    async fn handle(self: Arc<Self>, event: Event) -> Option<()> {
        let (gateway, link) = (self.gateway.upgrade()?, self.link.upgrade()?);
        let passage = || Passage::of(&gateway, &self.server, &link.key.agent);
        match event {
            Event::Closed => {
                self.open_questions
                    .lock()
                    .values()
                    .for_each(CancellationToken::cancel);
                link.wake.notify_one();
            }
            Event::Gap => link.require_check(),
            Event::Notification { message, during } => {
                match Lists::EACH
                    .iter()
                    .find(|(_, method, _)| message.method() == *method)
                {
                    Some(&(list, ..)) => {
                        // Many servers announce a change as they start, before any client has listed.
                        link.current().inspect(|_| link.tell_later(list));
                        link.require_check();
                    }
                    None => self.notified(passage()?, &link, &message, during).await,
                }
            }
            Event::Question {
                message,
                during,
                answerer,
            } => {
                self.clone()
                    .asked(passage()?, link.clone(), message, during, answerer)
                    .await;
            }
        }
        Some(())
    }
}

impl Listener for Ears {
    fn hear(self: Arc<Self>, event: Event) -> BoxFuture<'static, ()> {
        self.handle(event).map(drop).boxed()
    }
}

fn owner(link: &Link) -> Option<Arc<Client>> {
    link.owner.as_ref()?.upgrade()
}

/// Whether `rest`, the end of `uri`, makes it a part of the resource that comes before.
fn is_beneath(uri: &str, rest: &str) -> bool {
    rest.starts_with(['/', '#', '?']) || uri[..uri.len() - rest.len()].ends_with('/')
}

impl Waiting<'_> {
    /// The last sign of life. While a person is being asked, it is the server that waits.
    pub fn last_heard(&self) -> Option<Instant> {
        let callers = self.0.callers.lock();
        let caller = callers.get(&self.1)?;
        if caller.being_asked > 0 {
            Some(Instant::now())
        } else {
            caller.heard
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.callers.lock().remove(&self.1);
    }
}
