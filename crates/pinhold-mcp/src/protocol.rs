//! Names and values that the specification fixes.

use bytes::Bytes;
use pinhold_json::{Kind, Raw};

pub const MODERN_VERSION: &str = "2026-07-28";

/// Newest first.
pub(crate) const HANDSHAKE_VERSIONS: [&str; 4] =
    ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// Reserved keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS_TOKEN: &str = "progressToken";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Era {
    /// 2024-11-05 to 2025-11-25: `initialize`, sessions, requests in both directions.
    Handshake,
    /// 2026-07-28: every request stands alone.
    Modern,
}

impl Era {
    pub fn other(self) -> Era {
        match self {
            Era::Handshake => Era::Modern,
            Era::Modern => Era::Handshake,
        }
    }
}

/// Bounds on one message, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub message: usize,
    pub nesting: usize,
}

/// What a client declared that it can do.
#[derive(Clone, Debug)]
pub struct Capabilities {
    /// The object as the client sent it.
    pub json: Bytes,
    pub roots: bool,
    pub sampling: bool,
    pub elicitation: bool,
    /// Whether it runs a server's questions as tasks (2025-11-25).
    pub tasks: bool,
}

impl Capabilities {
    pub fn of(declared: Option<Raw>) -> Capabilities {
        let declared = declared.filter(|raw| raw.kind() == Kind::Object);
        let has = |name| {
            let value = declared.and_then(|raw| raw.get(name));
            value.is_some_and(|value| value.kind() != Kind::Null)
        };
        Capabilities {
            json: Bytes::copy_from_slice(declared.map_or(b"{}", Raw::bytes)),
            roots: has("roots"),
            sampling: has("sampling"),
            elicitation: has("elicitation"),
            tasks: has("tasks"),
        }
    }

    /// Whether a server may put this question to the client.
    pub fn answers(&self, method: &str) -> bool {
        match method {
            "roots/list" => self.roots,
            "sampling/createMessage" => self.sampling,
            "elicitation/create" => self.elicitation,
            "tasks/get" | "tasks/result" | "tasks/list" | "tasks/cancel" => self.tasks,
            _ => false,
        }
    }
}

/// A syslog severity. Lower is more talkative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogLevel(usize);

impl LogLevel {
    pub const DEBUG: LogLevel = LogLevel(0);

    const NAMES: [&str; 8] = [
        "debug",
        "info",
        "notice",
        "warning",
        "error",
        "critical",
        "alert",
        "emergency",
    ];

    pub fn of(name: Raw) -> Option<LogLevel> {
        let position = Self::NAMES.iter().position(|known| name.is_str(known));
        position.map(LogLevel)
    }

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self.0]
    }
}
