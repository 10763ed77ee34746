//! What a mock offers and remembers. The lock is never held across a handler or a write.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::outlet::Subscriber;
use super::{Eras, Reply, Request};
use crate::{Era, Message, http};

pub type Shared = Arc<Mutex<State>>;
type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;
type Gate = Arc<dyn Fn(&http::Request) -> Option<http::Response> + Send + Sync>;

/// A message that a mock received.
#[derive(Clone, Debug)]
pub struct Received {
    pub message: Message,
    /// The HTTP headers; none over stdio.
    pub headers: http::Headers,
    /// The session or process that it came on; empty for a modern HTTP request.
    pub peer: String,
}

impl Deref for Received {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

/// A process of a stdio mock.
#[derive(Clone, Debug)]
pub struct Spawned {
    pub pid: u32,
    pub folder: PathBuf,
    pub env: BTreeMap<String, String>,
    pub running: bool,
}

/// A session or process whose opening was answered.
pub struct Peer {
    pub era: Era,
    /// What a legacy client declared.
    pub capabilities: Value,
}

pub struct State {
    pub eras: Eras,
    /// Definitions as JSON text, by the key of their list's result.
    pub lists: HashMap<&'static str, Vec<String>>,
    pub instructions: Option<String>,
    pub info: Value,
    pub capabilities: Value,
    pub page_size: usize,

    pub handlers: Vec<(String, Handler)>,
    pub gate: Option<Gate>,
    pub banner: (String, String),
    pub linger: bool,
    pub down: bool,

    pub received: Vec<Received>,
    pub http_requests: Vec<http::Request>,
    pub processes: Vec<Spawned>,

    pub peers: HashMap<String, Peer>,
    pub subscribers: Vec<Subscriber>,
    /// Notifications that nobody has listened for yet.
    pub undelivered: Vec<(String, Value)>,
    /// Clients' replies to our questions, by id.
    pub answers: HashMap<String, Value>,
    /// The peer and id of each request that was cancelled by notification.
    pub cancelled: HashSet<(String, String)>,
    counter: u64,
}

impl State {
    pub fn new(eras: Eras) -> Self {
        Self {
            eras,
            lists: HashMap::new(),
            instructions: None,
            info: json!({"name": "mock", "version": "1.0.0"}),
            capabilities: json!({"tools": {"listChanged": true}, "logging": {}, "completions": {}}),
            page_size: usize::MAX,
            handlers: Vec::new(),
            gate: None,
            banner: Default::default(),
            linger: false,
            down: false,
            received: Vec::new(),
            http_requests: Vec::new(),
            processes: Vec::new(),
            peers: HashMap::new(),
            subscribers: Vec::new(),
            undelivered: Vec::new(),
            answers: HashMap::new(),
            cancelled: HashSet::new(),
            counter: 0,
        }
    }

    pub fn speaks(&self, era: Era) -> bool {
        self.eras == Eras::Both || self.eras == Eras::Only(era)
    }

    pub fn fresh_id(&mut self, kind: &str) -> String {
        self.counter += 1;
        format!("{kind}-{}", self.counter)
    }

    pub fn set_list(&mut self, key: &'static str, items: Vec<String>) {
        self.lists.insert(key, items);
        let (name, capability) = match key {
            "tools" | "prompts" => (key, json!({"listChanged": true})),
            _ => ("resources", json!({"listChanged": true, "subscribe": true})),
        };
        if self.capabilities[name].is_null() {
            self.capabilities[name] = capability;
        }
    }

    /// Records a message, and notes what it means for requests in flight.
    pub fn record(&mut self, received: &Received) {
        if let ("", Some(id)) = (received.method(), received.id().as_str()) {
            self.answers.insert(id.into(), received.json.clone());
        }
        if received.method() == "notifications/cancelled" {
            let id = &received.params()["requestId"];
            self.cancelled
                .insert((received.peer.clone(), id.to_string()));
            self.subscribers
                .retain(|s| !s.is_subscription(&received.peer, id));
        }
        self.received.push(received.clone());
    }
}
