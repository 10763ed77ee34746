//! Which clients may share a connection, and what a server is told that its client can do.

use std::sync::Arc;

use bytes::Bytes;
use pinhold_core::Digest;
use pinhold_json::Value;
use pinhold_mcp::Era;
use pinhold_mcp::server::Client;

use crate::reach::Way;
use crate::reach::survey::EVERY_CAPABILITY;
use crate::world::Slot;

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Clients with equal keys share a link.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub agent: Arc<str>,
    pub way: Way,
    /// What the connection declares. In 2026-07-28 that matters only to our own checks.
    pub capabilities: Bytes,
    /// Set where the link serves one session alone.
    pub session: Option<u64>,
    /// Set where the link serves those sessionless clients that have these roots.
    pub roots: Option<Bytes>,
    /// Tells apart the spare links that take over while one is leased to another party.
    pub lane: usize,
}

impl Key {
    /// Names the links to which an honest server shows the same lists.
    pub fn viewpoint(&self) -> String {
        let capabilities = Digest::of(&self.capabilities);
        format!(
            "{} {}",
            crate::reach::pinned_era(self.way.era()),
            capabilities.short()
        )
    }
}

/// What one client needs of a link that goes one way.
pub struct Profile {
    pub key: Key,
    /// The client's capabilities, as far as they reach this server.
    pub declared: Bytes,
    /// Whether the server may put questions that do not say which call they belong to.
    pub may_ask: bool,
}

impl Profile {
    /// `client` is `None` for the gateway's own watch. With `alone`, a session has its own link.
    pub fn new(slot: &Slot, way: Way, client: Option<&Client>, alone: bool) -> Profile {
        let json = client.map_or(&b"{}"[..], |client| &client.capabilities.json);
        let bridged = client.is_some_and(|client| client.era() != way.era());
        let declared = passed_on(slot, json, bridged);
        let has = |name| declared.get(name).is_some_and(|value| !value.is_null());
        let (is_process, handshake) = (slot.server.url.is_none(), way.era() == Era::Handshake);

        // A server keeps the roots that it is given, and the state of a session that it issued.
        let keeps_state = slot.server.per_session
            || has("roots")
            || has("tasks")
            || (!is_process && slot.upstream.issues_sessions());
        let own = (is_process || handshake) && (alone || keeps_state);
        let session = client.and_then(|client| client.session).filter(|_| own);
        let may_ask = handshake && (has("roots") || has("sampling") || has("elicitation"));

        let declared = canonical(&declared);
        let capabilities = match handshake {
            true => declared.clone(),
            false => canonical(&passed_on(slot, EVERY_CAPABILITY.as_bytes(), true)),
        };
        let agent = client.map_or(crate::LOCAL_AGENT.into(), |client| {
            client.scope.agent.clone()
        });
        Profile {
            key: Key {
                agent,
                way,
                capabilities,
                session,
                roots: None,
                lane: 0,
            },
            declared,
            may_ask,
        }
    }
}

/// The two eras' tasks are incompatible, so they are not offered across a bridge.
fn passed_on(slot: &Slot, capabilities: &[u8], bridged: bool) -> Value {
    let mut capabilities = Value::parse(capabilities).unwrap_or(Value::Null);
    let Some(members) = capabilities.as_object_mut() else {
        return Value::Object(pinhold_json::Object::new());
    };
    if !slot.server.sampling {
        members.shift_remove("sampling");
    }
    if bridged {
        members.shift_remove("tasks");
        let extensions = members.get_mut("extensions").and_then(Value::as_object_mut);
        extensions.map(|extensions| extensions.shift_remove(TASKS_EXTENSION));
    }
    capabilities
}

fn canonical(value: &Value) -> Bytes {
    let mut bytes = Vec::new();
    value.write_canonical(&mut bytes);
    bytes.into()
}
