//! Judges a client's message before any of it reaches the server.

use pinhold_core::{Decision, Kind, Signal, SignalClass};
use pinhold_json::{DEFAULT_DEPTH, Doc, Raw, Value, same_when_folded};

use crate::Filter;
use crate::filter::Loaded;

const MODERN_VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// What is remembered of a request for its reply.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    /// The id, as JSON.
    pub(crate) id: Option<String>,
    pub(crate) is_first_page: bool,
    pub(crate) is_list: bool,
}

/// The proxy's own answer.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal {
    pub status: u32,
    pub body: String,
}

impl Filter {
    /// Takes a request's whole body.
    pub fn request(&self, body: Vec<u8>) -> Result<Asked, Refusal> {
        let doc = Doc::parse(body.into(), DEFAULT_DEPTH);
        let message = doc
            .as_ref()
            .map(Doc::root)
            .ok()
            .filter(|root| is_unambiguous(*root, "params"));
        let Some(message) = message else {
            return self.refuse_unreadable().map_or(Ok(Asked::default()), Err);
        };
        let params = member(message, "params");
        let param = |name| member(params?, name);
        let method = member(message, "method")
            .and_then(Raw::as_str)
            .unwrap_or_default();
        let asked = Asked {
            id: member(message, "id").map(|id| id.text().to_owned()),
            is_first_page: method.ends_with("/list") && param("cursor").is_none_or(Raw::is_null),
            is_list: method.ends_with("/list"),
        };
        let refuse = |code, reason, text| Refusal {
            status: 200,
            body: error(asked.id.as_deref(), code, reason, text),
        };
        let Some(loaded) = self.loaded() else {
            let text = "pinhold has no pins for this server. Ask the user.";
            return match self.passes_without_pins() {
                true => Ok(asked),
                false => Err(refuse(-32603, "pin_unavailable", text)),
            };
        };
        let kind = match &*method {
            "tools/call" => Kind::Tool,
            "prompts/get" => Kind::Prompt,
            _ => return Ok(asked),
        };
        let name = param("name").and_then(Raw::as_str).unwrap_or_default();
        let Some(signal) = self.objection(&loaded, kind, &name) else {
            return Ok(asked);
        };
        self.report(&signal);
        // MuleSoft's codes, which 2026-07-28 has since given other meanings.
        let is_modern = param("_meta")
            .and_then(|meta| meta.get(MODERN_VERSION_KEY))
            .is_some();
        let shift = if is_modern { 1000 } else { 0 };
        match signal.class {
            _ if !self.enforces() => Ok(asked),
            SignalClass::UnpinnedTool => {
                let text = "pinhold knows nothing reviewed by this name. Ask the user.";
                Err(refuse(-32022 + shift, "tool_unpinned", text))
            }
            _ => {
                let text = "pinhold withholds this: it is not what was reviewed. Ask the user.";
                Err(refuse(-32021 + shift, "tool_poisoned", text))
            }
        }
    }

    /// The answer to a body that cannot be judged, unless the mode lets everything pass.
    pub fn refuse_unreadable(&self) -> Option<Refusal> {
        let text =
            "pinhold takes one JSON-RPC message in strict JSON, with no batch or repeated key.";
        self.enforces().then(|| Refusal {
            status: 400,
            body: error(None, -32600, "invalid_request", text),
        })
    }

    fn objection(&self, loaded: &Loaded, kind: Kind, name: &str) -> Option<Signal> {
        let pins = &loaded.pins;
        let pin = pins.get(kind, name);
        let is_tool = kind == Kind::Tool;
        let mut shadowed = None;
        let class = match pin {
            Some(pin) if self.board.is_quarantined(&pins.server, pin) => {
                SignalClass::DescriptorDrift
            }
            Some(_) => return None,
            None => {
                let distance = self.comparison.max_edit_distance;
                shadowed = loaded.names.shadowed_by(name, distance).filter(|_| is_tool);
                match shadowed {
                    Some(_) => SignalClass::ToolShadowing,
                    None if is_tool && self.board.is_added(name) => return None,
                    None => SignalClass::UnpinnedTool,
                }
            }
        };
        Some(Signal {
            enforced: Decision::Blocked,
            kind: Some(kind),
            name: Some(name.chars().take(128).collect()),
            pin_hash: pin.map(|pin| pin.first().hash),
            shadowed,
            ..Signal::new(class, pins)
        })
    }
}

/// A member as Go's decoder finds it, which ignores case.
pub(crate) fn member<'a>(object: Raw<'a>, name: &str) -> Option<Raw<'a>> {
    let is_named = |key: Raw<'_>| key.as_str().is_some_and(|key| same_when_folded(&key, name));
    object
        .members()
        .find(|(key, _)| is_named(*key))
        .map(|(_, value)| value)
}

/// Whether it is one message, in which every reader finds the same envelope and the same `body`.
pub(crate) fn is_unambiguous(message: Raw<'_>, body: &str) -> bool {
    message.kind() == pinhold_json::Kind::Object
        && message.case_twins().is_none()
        && member(message, body).and_then(Raw::case_twins).is_none()
}

pub(crate) fn error(id: Option<&str>, code: i64, reason: &str, text: &str) -> String {
    let data = Value::object([("reason", Value::from(reason))]);
    let error = Value::object([
        ("code", code.into()),
        ("message", text.into()),
        ("data", data),
    ]);
    format!(
        r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#,
        id.unwrap_or("null")
    )
}
