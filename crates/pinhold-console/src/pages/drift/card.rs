//! One alert with all that a reviewer needs: the diff, the findings and the way to settle it.

use std::collections::BTreeSet;

use askama::Template;
use pinhold_core::diff::{Change, diff};
use pinhold_core::review::{Inputs, Review};
use pinhold_core::{
    Class, Decision, Digest, Finding, Kind, Mode, Pin, PinnedNames, Settings, Severity, SignalClass,
};
use pinhold_json::Value;
use pinhold_scan::Scanner;
use serde::Serialize;

use crate::filters;
use crate::pages::Visit;
use crate::pages::comparison::{Findings, Place};
use crate::picture::{Alert, Server};
use crate::problem::Problem;
use crate::request::link;

/// A larger definition is left to the command line, so that one cannot swamp the page.
const MAX_SHOWN_BYTES: usize = 64 * 1024;
const MAX_LISTED_FINDINGS: usize = 20;

#[derive(Template, Serialize)]
#[template(path = "alert.html")]
pub struct Card<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    #[serde(skip)]
    server: &'a Server,
    #[serde(skip)]
    pin: Option<&'a Pin>,
    #[serde(flatten)]
    pub alert: &'a Alert,
    /// Absent if it is too large to show.
    pub live: Option<Value>,
    /// Every difference from the pin, even in volatile text, since accepting pins all of it.
    changes: Vec<Change>,
    findings: Vec<Finding>,
    /// What settles it at the command line.
    pub command: String,
}

impl<'a> Card<'a> {
    pub fn new(visit: &'a Visit<'a>, alert: &'a Alert, scanner: &Scanner) -> Result<Self, Problem> {
        let server = visit.picture.server(&alert.server)?;
        let item = alert.kind.zip(alert.name.as_deref());
        let pin = item.and_then(|(kind, name)| server.pins.as_ref()?.get(kind, name));
        let live = match &alert.live {
            Some(text) if text.len() > MAX_SHOWN_BYTES => None,
            Some(text) => Value::parse(text.as_bytes()).ok(),
            None => (pin.filter(|_| alert.class == SignalClass::PromptInjection))
                .map(|pin| Value::clone(&pin.first().definition)),
        };
        let compare = |(pin, live): (&Pin, _)| diff(&pin.closest(live).definition, live);
        let scan = |live| pinhold_core::findings(scanner, live, server.context());
        Ok(Self {
            visit,
            server,
            pin,
            alert,
            changes: pin.zip(live.as_ref()).map(compare).unwrap_or_default(),
            findings: live.as_ref().map(scan).unwrap_or_default(),
            command: command(visit, alert),
            live,
        })
    }

    /// Whether a key is all that it takes to accept this here.
    pub fn is_acceptable(&self) -> bool {
        use SignalClass::{DescriptorDrift, ToolShadowing, UnpinnedTool};
        let is_local = self
            .server
            .pins
            .as_ref()
            .is_some_and(|it| it.asset.is_none());
        is_local
            && self.live.is_some()
            && matches!(
                self.alert.class,
                DescriptorDrift | UnpinnedTool | ToolShadowing
            )
    }

    fn can_sign(&self) -> bool {
        self.visit.is_admin() && self.visit.console.signer.is_some() && self.is_acceptable()
    }

    /// Whether accepting takes a second yes, as it does in `pinhold pin`.
    pub fn is_suspect(&self) -> bool {
        !self.findings.is_empty() || self.alert.class == SignalClass::ToolShadowing
    }

    /// The class that accepting a tool would sign.
    fn class(&self) -> Option<Class> {
        let name = self.alert.name.as_ref();
        let name = name.filter(|_| self.alert.kind == Some(Kind::Tool))?;
        let inputs = Inputs {
            current: self.server.pins.as_ref()?,
            listings: &[],
            settings: &Settings::default(),
            names: &PinnedNames::new([]),
            quarantined: &BTreeSet::new(),
        };
        let (context, live) = (self.server.context(), self.live.as_ref()?);
        Review::of_one_within(context, inputs, Kind::Tool, name, live).map(|it| it.class)
    }

    fn places(&self) -> Vec<Place> {
        let Some(live) = &self.live else {
            return Vec::new();
        };
        let found = &self.findings;
        match self.changes.is_empty() {
            true => Findings { live, found }.members(),
            false => Findings { live, found }.changed(&self.changes),
        }
    }

    fn listed_findings(&self) -> &[Finding] {
        &self.findings[..self.findings.len().min(MAX_LISTED_FINDINGS)]
    }

    /// Whether the finding's text is in one of the places that are shown.
    fn is_on_show(&self, finding: &Finding) -> bool {
        let covers = |change: &Change| finding.pointer.starts_with(&change.pointer);
        self.changes.is_empty() || self.changes.iter().any(covers)
    }

    fn action(&self, verb: &str) -> String {
        let alert = self.alert;
        let hash = alert.runtime_hash.map(|it| it.to_string());
        let params = [
            ("server", &*alert.server),
            ("kind", alert.kind.map_or("", Kind::as_str)),
            ("name", alert.name.as_deref().unwrap_or_default()),
            ("runtime_hash", hash.as_deref().unwrap_or_default()),
        ];
        link(&format!("/drift/{verb}"), params)
    }

    /// Another live definition makes another element, so no tick or focus carries over to it.
    fn element_id(&self) -> String {
        let subject = self.action(self.alert.class.as_str());
        format!("alert-{}", Digest::of(subject.as_bytes()).short())
    }

    fn tone(&self) -> &'static str {
        match self.alert.kept_by {
            Some(_) => "plain",
            None => filters::tone(self.alert.severity.as_str()),
        }
    }

    fn what_happened(&self) -> String {
        let noun = self.alert.kind.map_or("server", Kind::noun);
        match self.alert.class {
            SignalClass::DescriptorDrift if self.alert.kind == Some(Kind::Instructions) => {
                "The server's instructions changed after they were pinned.".into()
            }
            SignalClass::DescriptorDrift => format!("This {noun} changed after it was pinned."),
            SignalClass::UnpinnedTool => format!("Nobody has reviewed this {noun}."),
            SignalClass::ToolShadowing => "This new tool's name imitates a pinned one.".into(),
            SignalClass::RemovedTool => format!("The server no longer lists this {noun}."),
            SignalClass::PromptInjection => "The scanner objects to this text.".into(),
            SignalClass::MalformedDefinition => format!("Clients would reject this {noun}."),
            SignalClass::EndpointDrift => "The server is not configured as it was pinned.".into(),
            SignalClass::PinUnavailable => "The server has no pins that can be used.".into(),
            SignalClass::PinStale => {
                "Its pins could not be renewed; the last good ones hold.".into()
            }
            SignalClass::VersionChanged => "The server reports another version.".into(),
        }
    }

    fn consequence(&self) -> &'static str {
        let alert = self.alert;
        match alert.decision {
            _ if alert.severity == Severity::Info => "",
            _ if self.server.mode != Mode::Enforce => {
                "It is let through, as pins are not enforced."
            }
            _ if alert.reverted => {
                "The server no longer shows the change; the block stays until it is released."
            }
            Decision::Blocked => "Nothing reaches it.",
            Decision::Stripped
                if matches!(alert.kind, Some(Kind::Identity | Kind::Instructions)) =>
            {
                "Agents still get the pinned text."
            }
            Decision::Stripped => "Agents can neither see nor use it.",
            Decision::Allowed | Decision::Annotated
                if self.pin.is_none() && alert.kind.is_some() =>
            {
                "It is let through."
            }
            Decision::Allowed | Decision::Annotated => "",
        }
    }
}

/// `pinhold pin` shows the change again and asks, so it cannot sign what came later unseen. A name
/// goes on the command line only if it is plain, as the server chose it.
fn command(visit: &Visit<'_>, alert: &Alert) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./".contains(c);
    match (alert.class, alert.kind, &alert.name) {
        (SignalClass::PinUnavailable | SignalClass::PinStale, ..) => visit.command(&["verify"]),
        (_, Some(Kind::Tool), Some(name)) if !name.is_empty() && name.chars().all(is_plain) => {
            visit.command(&["pin", &format!("{}:{name}", alert.server)])
        }
        _ => visit.command(&["pin", &alert.server]),
    }
}
