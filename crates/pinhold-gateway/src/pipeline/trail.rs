//! Counts and traces a tool call when it is dropped, which covers one that is cancelled.

use std::time::Instant;

use pinhold_json::Raw;
use pinhold_mcp::server::Request;
use pinhold_secrets::mask;
use pinhold_telemetry::{Outcome, ServerMetrics, Span};

use super::Passage;

pub struct Trail<'a> {
    metrics: &'a ServerMetrics,
    started: Instant,
    pub outcome: Outcome,
    pub span: Span,
}

impl<'a> Trail<'a> {
    pub fn start(passage: &'a Passage, request: &Request, name: &str) -> Trail<'a> {
        let otlp = &passage.gateway.otlp;
        let mut span = Span::default();
        if otlp.is_on() {
            let header = || {
                request
                    .headers
                    .as_ref()?
                    .get("traceparent")?
                    .to_str()
                    .ok()
                    .map(Into::into)
            };
            let parent = request
                .message
                .meta("traceparent")
                .and_then(Raw::as_str)
                .or_else(header);
            span = otlp.span("tools/call", Some(&mask(name)), parent.as_deref());
            span.set("pinhold.server", &passage.slot.name);
            span.set("pinhold.agent", &passage.agent);
        }
        Trail {
            metrics: &passage.slot.upstream.metrics,
            started: Instant::now(),
            outcome: Outcome::Cancelled,
            span,
        }
    }
}

impl Drop for Trail<'_> {
    fn drop(&mut self) {
        self.metrics.call(self.outcome, self.started.elapsed());
    }
}
