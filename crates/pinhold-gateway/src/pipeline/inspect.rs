//! Looks at everything that a server sends before a client does: credentials are marked, and text
//! that reads like instructions gets a warning.

use pinhold_config::ScanResults;
use pinhold_flow::WARNING;
use pinhold_json::{Doc, Kind, Raw};
use pinhold_mcp::{Edit, Message, Payload};
use pinhold_store::{Entry as Evidence, EntryKind};

use super::refusal::text_block;
use super::{Passage, Refusal};

impl Passage {
    /// Says whether the body needs a warning. It must not be passed on before this returns.
    pub async fn inspect(&self, body: Option<Raw<'_>>, tool: &str) -> Result<bool, Refusal> {
        let Some(body) = body else {
            return Ok(false);
        };
        let (flow, server) = (&self.world.flow, &self.slot.name);
        let seen = flow.inspect(server, body);
        if seen.needs_marks() {
            match Box::pin(flow.mark(server, Some(&self.agent), &seen)).await {
                Err(error @ pinhold_flow::Error::TooMany(_)) => {
                    return Err(Refusal::Told(
                        "too_many_credentials",
                        format!("pinhold withholds the answer: {error}."),
                    ));
                }
                marked => marked.map_err(Refusal::own_fault)?,
            }
        }
        if seen.findings.is_empty() {
            return Ok(false);
        }
        let refuse = self.world.config.scan.results == ScanResults::Refuse;
        let rules: std::collections::BTreeSet<_> =
            seen.findings.iter().map(|it| &it.rule).collect();
        let detail = serde_json::json!({ "rules": rules });
        let evidence = self.evidence(
            EntryKind::Notice,
            if refuse { "blocked" } else { "annotated" },
            "prompt_injection",
        );
        self.gateway
            .store
            .log()
            .record(&Evidence { tool, ..evidence }.with_detail(&detail));
        if refuse {
            Err(Refusal::Flagged)
        } else {
            Ok(true)
        }
    }

    /// For a notification, which has no place for a warning and can simply be left out.
    pub async fn is_clean(&self, notification: &Message) -> bool {
        self.admit(None).is_ok() && matches!(self.inspect(notification.body(), "").await, Ok(false))
    }
}

/// The edit that puts the warning where a model will read it, in whatever shape `body` has.
/// Blocks are added last, since programs read the first.
pub fn warning(doc: &Doc, body: Option<Raw>) -> Edit<'static> {
    let member = |key, kind| {
        body.and_then(|body| body.get(key))
            .filter(|value| value.kind() == kind)
    };
    let appended = |key, block: Payload| {
        let blocks = member(key, Kind::Array)?
            .items()
            .map(|block| Payload::of(doc, block));
        Some((key, Some(Payload::array(blocks.chain([block])))))
    };
    let prefixed = |key| {
        let text = member(key, Kind::String)?.as_str()?;
        Some((key, Some(Payload::string(&format!("{WARNING}\n\n{text}")))))
    };
    let first_uri = member("contents", Kind::Array).and_then(|all| all.items().next()?.get("uri"));
    let as_resource = Payload::object([
        (
            "uri",
            first_uri.map_or(Payload::string("pinhold:warning"), |uri| {
                Payload::of(doc, uri)
            }),
        ),
        ("mimeType", Payload::string("text/plain")),
        ("text", Payload::string(WARNING)),
    ]);
    let as_message = Payload::object([
        ("role", Payload::string("user")),
        ("content", text_block(WARNING)),
    ]);
    (appended("content", text_block(WARNING)))
        .or_else(|| appended("contents", as_resource))
        .or_else(|| appended("messages", as_message))
        .or_else(|| {
            ["message", "statusMessage", "description"]
                .into_iter()
                .find_map(prefixed)
        })
        .unwrap_or_else(|| match member("structuredContent", Kind::Object) {
            Some(_) => ("content", Some(Payload::array([text_block(WARNING)]))),
            None => ("description", Some(Payload::string(WARNING))),
        })
}
