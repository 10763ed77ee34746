//! One JSON-RPC message, kept as the text that crossed the wire beside its parsed form.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// A generation of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// 2025-11-25, with a handshake and sessions.
    Legacy,
    /// 2026-07-28, where each request stands alone.
    Modern,
}

impl Era {
    pub const ALL: [Self; 2] = [Self::Legacy, Self::Modern];

    pub fn version(self) -> &'static str {
        match self {
            Self::Legacy => "2025-11-25",
            Self::Modern => "2026-07-28",
        }
    }
}

/// A message as it was sent.
#[derive(Clone)]
pub struct Message {
    /// The exact text.
    pub raw: String,
    /// The parsed text. Where `serde_json` cannot hold it (a lone surrogate, `1e400`, deep
    /// nesting) only the routing fields are here; where it is not JSON, this is null.
    pub json: Value,
}

#[derive(Deserialize, Serialize)]
struct Routing {
    id: Option<Value>,
    method: Option<String>,
    params: Option<RoutingParams>,
}

#[derive(Deserialize, Serialize)]
struct RoutingParams {
    name: Option<String>,
    _meta: Option<Value>,
}

impl Message {
    pub fn parse(raw: impl Into<String>) -> Self {
        let raw = raw.into();
        let json = serde_json::from_str(&raw)
            .or_else(|_| serde_json::from_str(&raw).map(|routing: Routing| json!(routing)))
            .unwrap_or_default();
        Self { raw, json }
    }

    /// The id; null for a notification.
    pub fn id(&self) -> &Value {
        &self.json["id"]
    }

    /// The method; empty for a reply.
    pub fn method(&self) -> &str {
        self.json["method"].as_str().unwrap_or_default()
    }

    pub fn params(&self) -> &Value {
        &self.json["params"]
    }

    /// The name of the tool or prompt, or the resource's URI; empty if there is none.
    pub fn name(&self) -> &str {
        let key = match self.method() {
            "resources/read" => "uri",
            method if method.starts_with("tasks/") => "taskId",
            _ => "name",
        };
        self.params()[key].as_str().unwrap_or_default()
    }

    pub fn arguments(&self) -> &Value {
        &self.params()["arguments"]
    }

    /// The era that a request or notification is written in.
    pub fn era(&self) -> Era {
        match self.params()["_meta"][VERSION_KEY] {
            Value::Null => Era::Legacy,
            _ => Era::Modern,
        }
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.raw[..self.raw.floor_char_boundary(2000)])
    }
}

pub(crate) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}
