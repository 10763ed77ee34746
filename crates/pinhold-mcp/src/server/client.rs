//! Who is asking.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::calls::Calls;
use super::mailbox::Mailbox;
use crate::message::minted;
use crate::{Capabilities, Era, LogLevel, Message, Payload, RpcError};

/// The agent behind a request, and the endpoint that it came to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    pub agent: Arc<str>,
    /// `None` for the merged endpoint.
    pub server: Option<Arc<str>>,
}

/// One client or, without a session, all those that cannot be told apart.
pub struct Client {
    pub scope: Scope,
    pub version: &'static str,
    pub capabilities: Capabilities,
    /// Set when the requests are known to come from one party: an HTTP session or a stdio peer.
    pub session: Option<u64>,
    /// What is sent outside any request. Only the handshake era has a place for it.
    pub(super) mailbox: Arc<Mailbox>,
    /// How many streams are reading the mailbox.
    pub(super) open_streams: AtomicUsize,
    pub(super) calls: Arc<Calls>,
    pub(super) shared_name: OnceLock<String>,
    log_level: Mutex<Option<LogLevel>>,
    questions: Mutex<HashMap<u64, oneshot::Sender<Message>>>,
    state: OnceLock<Box<dyn Any + Send + Sync>>,
}

static NEXT: AtomicU64 = AtomicU64::new(1);

pub(super) fn mint() -> u64 {
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Makes this process's ids differ from other replicas', so that an answer which reaches the wrong
/// one fits no question there. They stay exact in JavaScript.
pub(super) fn mint_apart() {
    let offset = u64::from_le_bytes(pinhold_system::random_bytes()) >> 14;
    NEXT.fetch_add(offset, Ordering::Relaxed);
}

impl Client {
    pub(super) fn new(
        scope: Scope,
        version: &'static str,
        capabilities: Capabilities,
        session: Option<u64>,
    ) -> Arc<Client> {
        Arc::new(Client {
            scope,
            version,
            capabilities,
            session,
            mailbox: Arc::default(),
            open_streams: 0.into(),
            calls: Arc::default(),
            shared_name: OnceLock::new(),
            log_level: Mutex::default(),
            questions: Mutex::default(),
            state: OnceLock::new(),
        })
    }

    pub fn era(&self) -> Era {
        match self.version {
            crate::MODERN_VERSION => Era::Modern,
            _ => Era::Handshake,
        }
    }

    /// The handler's own data about this client. It must always ask for the same type.
    pub fn state<T: Any + Default + Send + Sync>(&self) -> &T {
        let state = self.state.get_or_init(|| Box::new(T::default()));
        state
            .downcast_ref()
            .expect("a handler keeps one type of state")
    }

    /// What every replica calls its session, if that can move between them.
    pub fn shared_name(&self) -> Option<&str> {
        self.shared_name.get().map(String::as_str)
    }

    /// Whether messages can reach it outside a request.
    pub fn is_reachable(&self) -> bool {
        self.session.is_some() && self.era() == Era::Handshake
    }

    /// Sends a notification that belongs to no request, if the client is reachable.
    pub fn notify(&self, method: &str, params: Option<&Payload>) {
        if self.is_reachable() {
            self.mailbox.post(Payload::notification(method, params));
        }
    }

    /// The level of its last `logging/setLevel`.
    pub fn log_level(&self) -> Option<LogLevel> {
        *self.log_level.lock()
    }

    pub(super) fn set_log_level(&self, level: LogLevel) {
        if self.session.is_some() {
            *self.log_level.lock() = Some(level);
        }
    }

    /// Puts a question that belongs to no request, and waits for the reply.
    pub async fn ask(&self, method: &str, params: Option<&Payload>) -> Result<Message, RpcError> {
        // A client need not open a stream of its own, and the server may hold up its calls.
        let detour = (self.open_streams.load(Ordering::Relaxed) == 0)
            .then(|| self.calls.any())
            .flatten();
        let mailbox = detour
            .as_ref()
            .map_or(&*self.mailbox, |outlet| &outlet.0.mailbox);
        self.ask_through(mailbox, method, params).await
    }

    pub(super) async fn ask_through(
        &self,
        mailbox: &Mailbox,
        method: &str,
        params: Option<&Payload>,
    ) -> Result<Message, RpcError> {
        let (sender, reply) = oneshot::channel();
        let open = OpenQuestion {
            client: self,
            mailbox,
            id: mint(),
        };
        self.questions.lock().insert(open.id, sender);
        let request = Payload::request(Some(open.id), method, params);
        let gone = || RpcError::internal("the client cannot be reached");
        if !(self.is_reachable() && (mailbox.post(request.clone()) || self.mailbox.post(request))) {
            return Err(gone());
        }
        reply.await.map_err(|_| gone())
    }

    pub(super) fn answered(&self, reply: Message) {
        let id = reply.id().and_then(minted);
        if let Some(sender) = id.and_then(|id| self.questions.lock().remove(&id)) {
            _ = sender.send(reply);
        }
    }

    pub(super) fn close(&self) {
        self.mailbox.close();
        self.questions.lock().clear();
    }
}

/// Withdraws a question that nobody waits for any more.
struct OpenQuestion<'a> {
    client: &'a Client,
    mailbox: &'a Mailbox,
    id: u64,
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if self.client.questions.lock().remove(&self.id).is_some() {
            let params = Payload::object([("requestId", Payload::number(self.id))]);
            let withdrawal = Payload::notification("notifications/cancelled", Some(&params));
            _ = self.mailbox.post(withdrawal.clone()) || self.client.mailbox.post(withdrawal);
        }
    }
}
