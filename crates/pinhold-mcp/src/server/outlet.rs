//! The way back to the caller while its request is being handled.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use pinhold_json::{Doc, Raw};
use tokio::sync::oneshot;

use super::Client;
use super::mailbox::Mailbox;
use crate::{Era, LogLevel, Message, Payload, RpcError, Shape, meta};

#[derive(Clone)]
pub struct Outlet(pub(super) Arc<Shared>);

pub(super) struct Shared {
    client: Arc<Client>,
    pub mailbox: Mailbox,
    flags: AtomicU8,
    pub round: Mutex<Round>,
}

/// What can differ between the rounds of one 2026-07-28 request.
#[derive(Default)]
pub(super) struct Round {
    progress_token: Option<Payload>,
    progress: Option<f64>,
    log_level: Option<LogLevel>,
    pub header: Option<(HeaderName, HeaderValue)>,
    /// `inputRequests` that wait to go out, and where the retry is to be handed in.
    pub asking: Vec<(Payload, oneshot::Sender<Message>)>,
}

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Flag {
    Committed = 1,
    Cancelled = 2,
    Streaming = 4,
    Asking = 8,
    /// Cancelled by an id that another request has too, so the caller may still be waiting.
    Ambiguous = 16,
    /// The caller has hung up, or closed its input. Work that has not started must not.
    Abandoned = 32,
}

/// A server's request to a client, under the key that its answer will have.
pub struct Question {
    pub key: String,
    pub method: String,
    pub params: Option<Payload>,
}

impl Question {
    /// As an `inputRequests` object.
    pub fn all(questions: &[Question]) -> Payload {
        Payload::object(questions.iter().map(|question| {
            let method = ("method", Payload::string(&question.method));
            let params = question.params.clone().map(|params| ("params", params));
            (
                question.key.as_str(),
                Payload::object([method].into_iter().chain(params)),
            )
        }))
    }
}

impl Outlet {
    pub(super) fn new(client: Arc<Client>, meta: Option<Raw>) -> Outlet {
        let round = Mutex::new(Round::of(meta));
        Outlet(Arc::new(Shared {
            client,
            mailbox: Mailbox::default(),
            flags: 0.into(),
            round,
        }))
    }

    pub fn client(&self) -> &Arc<Client> {
        &self.0.client
    }

    /// Says that the work has gone to a server. In the handshake era a lost connection is not a
    /// cancellation, so from here on only `notifications/cancelled` drops the request.
    pub fn commit(&self) {
        self.set(Flag::Committed);
    }

    /// Starts the response at once, for a request that will wait.
    pub fn open_stream(&self) {
        self.set(Flag::Streaming);
        if self.has(Flag::Abandoned) {
            self.close();
        }
        self.0.mailbox.wake();
    }

    /// Whether the caller has cancelled, or shown that it is leaving.
    pub fn has_left(&self) -> bool {
        self.has(Flag::Cancelled) || self.has(Flag::Abandoned)
    }

    /// Adds a header to an HTTP response that has not started yet.
    pub fn set_header(&self, name: HeaderName, value: HeaderValue) {
        self.0.round.lock().header = Some((name, value));
    }

    pub fn notify(&self, method: &str, params: Option<&Payload>) {
        self.0.mailbox.post(Payload::notification(method, params));
    }

    /// The least severe log message that the caller asked for, if it asked.
    pub fn log_level(&self) -> Option<LogLevel> {
        match self.client().era() {
            Era::Handshake => self.client().log_level(),
            Era::Modern => self.0.round.lock().log_level,
        }
    }

    /// Passes on progress under the caller's own token. The value must rise, also where it
    /// follows progress of ours, so one that does not is raised by the least amount.
    pub fn progress(&self, doc: &Doc, params: Option<Raw>, mut edits: Vec<crate::Edit>) {
        let mut round = self.0.round.lock();
        let Some(token) = round.progress_token.clone() else {
            return;
        };
        edits.push((meta::PROGRESS_TOKEN, Some(token)));
        let sent = params.and_then(|params| params.get("progress")?.as_f64());
        let sent = sent.filter(|sent| sent.abs() < f64::MAX / 2.0);
        round.progress = match (sent, round.progress) {
            (Some(sent), last) if last.is_none_or(|last| sent > last) => Some(sent),
            (_, last) => {
                let raised = last.map_or(0.0, |last| (last + 1e-6).next_up());
                edits.push(("progress", Some(Payload::json(raised.to_string()))));
                Some(raised)
            }
        };
        drop(round);
        self.notify(
            "notifications/progress",
            Some(&Payload::edited(doc, params, &edits)),
        );
    }

    /// Puts questions to the caller, in the way of its era. The answers come back as a checked
    /// `inputResponses` object, which a 2026-07-28 client may leave incomplete.
    pub async fn ask(&self, questions: &[Question]) -> Result<Payload, RpcError> {
        match self.client().era() {
            Era::Handshake => self.ask_in_turn(questions).await,
            Era::Modern => self.ask_by_result(questions).await,
        }
    }

    async fn ask_in_turn(&self, questions: &[Question]) -> Result<Payload, RpcError> {
        let mut answers = Vec::new();
        for Question {
            key,
            method,
            params,
        } in questions
        {
            let reply = self
                .client()
                .ask_through(&self.0.mailbox, method, params.as_ref())
                .await?;
            if reply.shape() == Shape::Error {
                let code = reply.error_code().unwrap_or(crate::code::INTERNAL);
                return Err(RpcError {
                    code,
                    body: reply.edited(&[]),
                });
            }
            answers.push((key.as_str(), reply.edited(&[])));
        }
        Ok(Payload::object(answers))
    }

    async fn ask_by_result(&self, questions: &[Question]) -> Result<Payload, RpcError> {
        let (sender, retry) = oneshot::channel();
        self.0
            .round
            .lock()
            .asking
            .push((Question::all(questions), sender));
        self.set(Flag::Asking);
        self.0.mailbox.wake();
        let gone = || RpcError::internal("the client did not answer");
        if self.has(Flag::Cancelled) {
            return Err(gone());
        }
        let retry = retry.await.map_err(|_| gone())?;
        Ok(Payload::edited(
            retry.doc(),
            retry.get("inputResponses"),
            &[],
        ))
    }

    /// Ends the request: nothing more reaches the caller through this outlet.
    pub fn close(&self) {
        self.set(Flag::Cancelled);
        if self.has(Flag::Asking) {
            self.0.round.lock().asking.clear();
        }
        self.0.mailbox.close();
    }

    pub(super) fn start_round(&self, meta: Option<Raw>) {
        let mut round = self.0.round.lock();
        *round = Round {
            asking: std::mem::take(&mut round.asking),
            ..Round::of(meta)
        };
    }

    pub(super) fn set(&self, flag: Flag) {
        self.0.flags.fetch_or(flag as u8, Ordering::SeqCst);
    }

    pub(super) fn has(&self, flag: Flag) -> bool {
        self.0.flags.load(Ordering::SeqCst) & flag as u8 != 0
    }
}

impl Round {
    fn of(meta: Option<Raw>) -> Round {
        let get = |key| meta?.get(key).filter(|value| value.bytes() != b"null");
        Round {
            progress_token: get(meta::PROGRESS_TOKEN).map(|token| Payload::json(token.bytes())),
            log_level: get(meta::LOG_LEVEL).and_then(LogLevel::of),
            ..Round::default()
        }
    }
}
