//! Traces and logs over OTLP/HTTP.
//!
//! They go to the configured endpoint and nowhere else: no `OTEL_*` variable is read. With no
//! endpoint, each method here is one branch.

mod context;
mod sender;
mod wire;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pinhold_config::Config;
use reqwest::Url;
use tokio::sync::{mpsc, oneshot};

use context::Context;
use sender::{Item, Sender};
use wire::Message;

const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
const SPAN_KIND_SERVER: u64 = 2;
const STATUS_ERROR: u64 = 2;

/// Why the `[telemetry]` table cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error("telemetry.otlp_endpoint is not a web address; write it as in http://localhost:4318")]
    Endpoint,
    #[error("telemetry.otlp_headers: {0:?} is not a valid HTTP header; check its name and value")]
    Header(String),
    #[error(transparent)]
    Tls(#[from] pinhold_system::Error),
    #[error("cannot make the HTTP client for telemetry: {0}")]
    Client(#[from] reqwest::Error),
}

/// The severity of a log record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Critical,
}

/// Sends spans and log records in the background. The default one is off. Clones share the queue.
#[derive(Clone, Default)]
pub struct Exporter(Option<Arc<Active>>);

struct Active {
    queue: mpsc::Sender<Item>,
    sample_ratio: f64,
}

impl Exporter {
    /// Starts exporting on the current Tokio runtime, if `config` names an endpoint.
    pub fn from_config(config: &Config) -> Result<Self, Error> {
        let settings = &config.telemetry;
        let Some(endpoint) = &settings.otlp_endpoint else {
            return Ok(Self::default());
        };
        let endpoint = Url::parse(&config.expand("telemetry.otlp_endpoint", endpoint)?)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or(Error::Endpoint)?;
        let mut headers = Vec::new();
        for (name, value) in &settings.otlp_headers {
            headers.push((
                name.clone(),
                config.expand("telemetry.otlp_headers", value)?,
            ));
        }
        let headers = pinhold_system::http::headers(headers).map_err(Error::Header)?;
        let base = endpoint.path().trim_end_matches('/');
        // Vendors often hand out the address of one signal.
        let base = base.strip_suffix("/v1/traces").unwrap_or(base);
        let url = |signal| {
            let mut url = endpoint.clone();
            url.set_path(&format!("{base}/v1/{signal}"));
            url
        };
        let sender = Sender {
            client: pinhold_system::http::client(None)?.build()?,
            headers,
            traces: url("traces"),
            logs: url("logs"),
            service: settings.service_name.clone(),
        };
        let (queue, receiver) = mpsc::channel(sender::QUEUE);
        tokio::spawn(sender.run(receiver));
        Ok(Self(Some(Arc::new(Active {
            queue,
            sample_ratio: settings.sample_ratio,
        }))))
    }

    /// Whether anything is exported. Ask before looking for a `traceparent`.
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Starts the span of an MCP request, such as `tools/call` of `get_user`, under the caller's
    /// `traceparent` if that is well formed. The span ends when it is dropped.
    pub fn span(&self, method: &str, tool: Option<&str>, traceparent: Option<&str>) -> Span {
        Span(
            self.0
                .as_ref()
                .and_then(|active| Open::start(active, method, tool, traceparent)),
        )
    }

    /// Sends a log record, such as a signal.
    pub fn log(&self, level: Level, event: &'static str, attributes: &[(&'static str, &str)]) {
        if let Some(active) = &self.0 {
            active.log(level, event, attributes);
        }
    }

    /// Sends what is queued, waiting a few seconds at most. Call it before exiting.
    pub async fn flush(&self) {
        let Some(active) = &self.0 else { return };
        let (done, sent) = oneshot::channel();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, async {
            let _ = active.queue.send(Item::Flush(done)).await;
            sent.await
        })
        .await;
    }
}

impl Active {
    fn log(&self, level: Level, event: &str, attributes: &[(&str, &str)]) {
        let (number, name) = match level {
            Level::Info => (9, "INFO"),
            Level::Warning => (13, "WARN"),
            Level::Critical => (17, "ERROR"),
        };
        let now = now();
        let mut record = Message::default();
        record.fixed64(1, now).fixed64(11, now);
        record.number(2, number).text(3, name).text(12, event);
        record.nested(5, |body| {
            body.text(1, event);
        });
        for (key, value) in attributes {
            record.attribute(6, key, value);
        }

        let _ = self.queue.try_send(Item::Log(record.0));
    }
}

/// One request's span. The default one records nothing.
#[derive(Default)]
pub struct Span(Option<Box<Open>>);

struct Open {
    exporter: Arc<Active>,
    context: Context,
    record: Message,
}

impl Open {
    fn start(
        exporter: &Arc<Active>,
        method: &str,
        tool: Option<&str>,
        traceparent: Option<&str>,
    ) -> Option<Box<Self>> {
        let mut random = [[0; 8]; 3];
        getrandom::fill(random.as_flattened_mut()).ok()?;
        let [high, low, span] = random.map(u64::from_le_bytes);
        let parent = traceparent.and_then(Context::parse);
        let drawn = (low >> 11) as f64 / (1_u64 << 53) as f64;
        let context = Context {
            trace: parent.map_or(u128::from(high) << 64 | u128::from(low), |it| it.trace),
            span: span.max(1),
            sampled: parent.map_or(drawn < exporter.sample_ratio, |it| it.sampled),
        };
        let mut record = Message::default();
        if context.sampled {
            record.bytes(1, &context.trace.to_be_bytes());
            record.bytes(2, &context.span.to_be_bytes());
            if let Some(parent) = parent {
                record.bytes(4, &parent.span.to_be_bytes());
            }
            record.number(6, SPAN_KIND_SERVER).fixed64(7, now());
            // The names of OpenTelemetry's semantic conventions for MCP.
            record.attribute(9, "mcp.method.name", method);
            match tool {
                Some(tool) => record.text(5, &format!("{method} {tool}")).attribute(
                    9,
                    "gen_ai.tool.name",
                    tool,
                ),
                None => record.text(5, method),
            };
        }
        Some(Box::new(Self {
            exporter: Arc::clone(exporter),
            context,
            record,
        }))
    }
}

impl Span {
    /// Adds an attribute, such as `pinhold.server`. Never pass arguments or results.
    pub fn set(&mut self, key: &'static str, value: &str) {
        if let Some(record) = self.record() {
            record.attribute(9, key, value);
        }
    }

    /// Marks the request as refused or failed, for a reason such as `tool_poisoned`.
    pub fn fail(&mut self, reason: &'static str) {
        if let Some(record) = self.record() {
            record.attribute(9, "error.type", reason);
            record.nested(15, |status| {
                status.text(2, reason).number(3, STATUS_ERROR);
            });
        }
    }

    fn record(&mut self) -> Option<&mut Message> {
        let open = self.0.as_mut()?;
        open.context.sampled.then_some(&mut open.record)
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(mut open) = self.0.take().filter(|open| open.context.sampled) {
            open.record.fixed64(8, now());
            let _ = open.exporter.queue.try_send(Item::Span(open.record.0));
        }
    }
}

/// Nanoseconds since the Unix epoch.
fn now() -> u64 {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "0123456789abcdef0123456789abcdef";

    fn exporter(sample_ratio: f64, room: usize) -> (Exporter, mpsc::Receiver<Item>) {
        let (queue, sent) = mpsc::channel(room);
        let active = Active {
            queue,
            sample_ratio,
        };
        (Exporter(Some(Arc::new(active))), sent)
    }

    #[test]
    fn the_callers_sampling_decision_wins_over_the_ratio() {
        for (ratio, flags, spans) in [(0.0, "01", 1), (1.0, "00", 0)] {
            let (exporter, sent) = exporter(ratio, 8);
            let parent = format!("00-{TRACE}-00000000000000a1-{flags}");
            let span = exporter.span("tools/call", Some("get_user"), Some(&parent));
            let child = span.0.as_ref().unwrap().context;
            assert!(format!("{:032x}", child.trace) == TRACE && child.span != 0xa1);
            drop(span);
            assert_eq!(sent.len(), spans);
        }
    }

    #[test]
    fn without_a_parent_the_ratio_decides() {
        for (ratio, spans) in [(0.0, 0), (1.0, 1)] {
            let (exporter, sent) = exporter(ratio, 8);
            drop(exporter.span("tools/call", None, Some("malformed")));
            assert_eq!(sent.len(), spans);
        }
    }

    #[test]
    fn a_full_queue_drops_records_and_does_not_wait() {
        let (exporter, sent) = exporter(1.0, 2);
        for _ in 0..10 {
            exporter.log(Level::Info, "pinhold.signal", &[]);
        }
        assert_eq!(sent.len(), 2);
    }
}
