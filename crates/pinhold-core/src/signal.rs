//! What a comparison reports, and the evidence line for it.

use serde_json::json;

use crate::visible::escape_hidden;
use crate::{Decision, Digest, Field, Kind, Mode, Pins, Severity, Shadowed, SignalClass};

/// One way in which a server differs from its pins. It holds no text of the server's but names
/// and pointers. Equal signals are the same event, so comparing them reports each change once.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Signal {
    pub class: SignalClass,
    pub severity: Severity,
    /// What `enforce` does about it.
    pub enforced: Decision,
    pub server: String,
    /// The registry's id and version for the pins, or else the server's name and their serial.
    pub asset_id: String,
    pub asset_version: Option<String>,
    /// Who signed the pins.
    pub approvers: Vec<String>,
    /// The item concerned; neither is set when the signal is about the whole server.
    pub kind: Option<Kind>,
    pub name: Option<String>,
    pub pin_hash: Option<Digest>,
    pub runtime_hash: Option<Digest>,
    /// For drift, the fields that changed, the most telling first.
    pub fields: Vec<Field>,
    /// For drift, where the first few changes are.
    pub pointers: Vec<String>,
    /// The scanner rules that matched.
    pub patterns: Vec<String>,
    pub shadowed: Option<Shadowed>,
    /// Our own words on the cause.
    pub detail: Option<String>,
}

impl Signal {
    /// A signal about a whole server. With no pins, give [`Pins::empty`].
    pub fn new(class: SignalClass, pins: &Pins) -> Self {
        let blocks = matches!(
            class,
            SignalClass::EndpointDrift | SignalClass::PinUnavailable
        );
        let (asset_id, asset_version) = match &pins.asset {
            Some(asset) => (asset.id.clone(), Some(asset.version.clone())),
            None => {
                let serial = (pins.serial > 0).then(|| pins.serial.to_string());
                (pins.server.clone(), serial)
            }
        };
        Self {
            class,
            severity: class.severity(),
            enforced: if blocks {
                Decision::Blocked
            } else {
                Decision::Allowed
            },
            server: pins.server.clone(),
            asset_id,
            asset_version,
            approvers: pins.signed_by.clone(),
            kind: None,
            name: None,
            pin_hash: None,
            runtime_hash: None,
            fields: Vec::new(),
            pointers: Vec::new(),
            patterns: Vec::new(),
            shadowed: None,
            detail: None,
        }
    }

    #[must_use]
    pub fn with_detail(mut self, detail: impl ToString) -> Self {
        self.detail = Some(detail.to_string());
        self
    }

    /// What is done about it in `mode`.
    pub fn decision(&self, mode: Mode) -> Decision {
        match mode {
            Mode::Observe => Decision::Allowed,
            Mode::Warn => Decision::Annotated,
            Mode::Enforce => self.enforced,
        }
    }

    /// Whether it fails an audit.
    pub fn counts(&self) -> bool {
        self.severity >= Severity::Warning
    }

    /// The evidence record. Its first eleven members are those of MuleSoft's policy.
    pub fn to_json(&self, mode: Mode) -> serde_json::Value {
        json!({
            "class": self.class,
            "severity": self.severity,
            "decision": self.decision(mode),
            "asset_id": self.asset_id,
            "asset_version": self.asset_version,
            "tool_name": self.name,
            "pin_hash": self.pin_hash,
            "runtime_hash": self.runtime_hash,
            "field": self.fields.first(),
            "patterns": self.patterns,
            "shadowed_target": self.shadowed.as_ref().map(|target| &target.name),
            "shadowed_server": self.shadowed.as_ref().map(|target| &target.server),
            "server": self.server,
            "approvers": self.approvers,
            "kind": self.kind,
            "fields": self.fields,
            "pointers": self.pointers,
            "mode": mode,
            "enforce_decision": self.enforced,
            "detail": self.detail,
        })
    }

    /// The line for standard error, without its line feed. It is safe to show in a terminal.
    pub fn line(&self, mode: Mode) -> String {
        let record = escape_hidden(&self.to_json(mode).to_string());
        format!("mcp-poisoning-evt {record}")
    }
}
