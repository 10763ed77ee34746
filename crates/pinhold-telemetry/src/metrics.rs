//! Prometheus metrics.
//!
//! Labels are bounded by construction: each is a configured server's name or a `&'static str`,
//! so nothing that a client or a server sends can make a new series.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, SystemTime};

use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use crate::IdentityMetrics;

/// The media type of [`Metrics::render`].
pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const CALL_SECONDS: [f64; 14] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0, 300.0,
];
const ALERT_SECONDS: [f64; 9] = [0.1, 0.5, 1.0, 5.0, 15.0, 30.0, 60.0, 300.0, 1800.0];
const HUMAN_SECONDS: [f64; 10] = [
    5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0, 259_200.0, 604_800.0,
];

/// How a call ended, as its caller saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The server answered, be it with an error of its own.
    Answered,
    /// The server could not be reached, timed out or broke the protocol.
    Failed,
    /// The caller cancelled or left.
    Cancelled,
    /// Held for approval, and answered "pending".
    Pending,
    /// Stopped by pinhold, with the reason, such as `tool_poisoned`.
    Refused(&'static str),
}

/// What the configured policy said about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyDecision {
    Allow,
    Deny,
    Ask,
    Waive,
    /// The policy failed or timed out, which denies the call.
    Error,
}

/// A server's live tools at its last check. Each tool is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ToolCounts {
    /// Pinned, and matching the pin.
    pub verified: u32,
    /// Changed since it was pinned, or still in quarantine.
    pub drifted: u32,
    pub unpinned: u32,
    pub shadowing: u32,
}

/// All of a process's metrics. Clones share them.
#[derive(Clone)]
pub struct Metrics(Arc<Families>);

/// One server's metrics, looked up once so that an ordinary call costs no hashing.
pub struct ServerMetrics {
    name: Arc<str>,
    all: Arc<Families>,
    /// In the order of [`Outcome`].
    calls: [Counter; 5],
    /// In the order of [`PolicyDecision`].
    policy: [Counter; 5],
    latency: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        Self(Arc::new(Families::new()))
    }

    /// The handle for a server named in the configuration. Keep it for as long as the server.
    pub fn server(&self, name: &str) -> ServerMetrics {
        let name: Arc<str> = name.into();
        let counter = |family: &Family<Labels, Counter>, key, value| {
            family.get_or_create_owned(&Labels::with(&name, key, value))
        };
        ServerMetrics {
            calls: ["answered", "failed", "cancelled", "pending", "refused"]
                .map(|outcome| counter(&self.0.calls, "outcome", outcome)),
            policy: ["allow", "deny", "ask", "waive", "error"]
                .map(|decision| counter(&self.0.policy, "decision", decision)),
            latency: self.0.latency.get_or_create_owned(&Labels::of(&name)),
            all: Arc::clone(&self.0),
            name,
        }
    }

    pub fn identity(&self) -> &IdentityMetrics {
        &self.0.identity
    }

    /// Sets how many requests wait for a person.
    pub fn pending_approvals(&self, count: usize) {
        self.0.pending.set(count.try_into().unwrap_or(i64::MAX));
    }

    /// Everything, in the Prometheus text format.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &self.0.registry);
        text
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self::new()
    }
}

impl ServerMetrics {
    /// Counts a finished call. Only answered calls add to the latency histogram.
    pub fn call(&self, outcome: Outcome, took: Duration) {
        let [answered, failed, cancelled, pending, refused] = &self.calls;
        let counter = match outcome {
            Outcome::Answered => {
                self.latency.observe(took.as_secs_f64());
                answered
            }
            Outcome::Failed => failed,
            Outcome::Cancelled => cancelled,
            Outcome::Pending => pending,
            Outcome::Refused(reason) => {
                self.count(&self.all.refusals, "reason", reason);
                refused
            }
        };
        counter.inc();
    }

    pub fn policy(&self, decision: PolicyDecision) {
        self.policy[decision as usize].inc();
    }

    /// Counts a signal by its class, such as `descriptor_drift`.
    pub fn signal(&self, class: &'static str) {
        self.count(&self.all.signals, "class", class);
    }

    /// Counts something that the server's sandbox refused, such as `sandbox_domain`.
    pub fn denied(&self, reason: &'static str) {
        self.count(&self.all.denials, "reason", reason);
    }

    pub fn confined(&self, is_confined: bool) {
        let gauge = self.all.confined.get_or_create(&Labels::of(&self.name));
        gauge.set(is_confined.into());
        // The one denial that any server can meet starts at zero, so that the metric is there.
        let labels = Labels::with(&self.name, "reason", "sandbox_policy");
        drop(self.all.denials.get_or_create(&labels));
    }

    /// Records a comparison of the server with its pins.
    pub fn checked(&self, tools: ToolCounts) {
        let counts = [
            tools.verified,
            tools.drifted,
            tools.unpinned,
            tools.shadowing,
        ];
        for (state, count) in TOOL_STATES.into_iter().zip(counts) {
            let labels = Labels::with(&self.name, "state", state);
            self.all.tools.get_or_create(&labels).set(count.into());
        }
        let live: f64 = counts.into_iter().map(f64::from).sum();
        let share = if live == 0.0 {
            1.0
        } else {
            f64::from(tools.verified) / live
        };
        let labels = Labels::of(&self.name);
        self.all.verified_share.get_or_create(&labels).set(share);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.all
            .last_check
            .get_or_create(&labels)
            .set(now.as_secs_f64());
        self.all.up.get_or_create(&labels).set(1);
    }

    /// Records that the server could not be compared: it is unreachable, or has no good pins.
    pub fn check_failed(&self) {
        self.all.up.get_or_create(&Labels::of(&self.name)).set(0);
    }

    /// Records an alert for drift. `unnoticed` runs from the last check that found the tool
    /// unchanged, or from the server's own notification: the longest it can have gone unseen.
    pub fn drift_alerted(&self, unnoticed: Duration) {
        self.observe(&self.all.drift_alert, unnoticed);
    }

    /// Records the end of a quarantine, by new pins or a release, `open` after it began.
    pub fn drift_resolved(&self, open: Duration) {
        self.observe(&self.all.drift_resolution, open);
    }

    /// Drops the gauges of a server that left the configuration, so that no alert fires for it.
    pub fn retire(&self) {
        for state in TOOL_STATES {
            self.all
                .tools
                .remove(&Labels::with(&self.name, "state", state));
        }
        let labels = Labels::of(&self.name);
        self.all.verified_share.remove(&labels);
        self.all.last_check.remove(&labels);
        self.all.up.remove(&labels);
        self.all.confined.remove(&labels);
    }

    fn count(&self, family: &Family<Labels, Counter>, key: &'static str, value: &'static str) {
        family
            .get_or_create(&Labels::with(&self.name, key, value))
            .inc();
    }

    fn observe(&self, family: &Histograms, value: Duration) {
        family
            .get_or_create(&Labels::of(&self.name))
            .observe(value.as_secs_f64());
    }
}

const TOOL_STATES: [&str; 4] = ["verified", "drifted", "unpinned", "shadowing"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Labels {
    server: Arc<str>,
    detail: Option<(&'static str, &'static str)>,
}

impl Labels {
    fn of(server: &Arc<str>) -> Self {
        Self {
            server: Arc::clone(server),
            detail: None,
        }
    }

    fn with(server: &Arc<str>, key: &'static str, value: &'static str) -> Self {
        Self {
            server: Arc::clone(server),
            detail: Some((key, value)),
        }
    }
}

impl EncodeLabelSet for Labels {
    fn encode(
        &self,
        encoder: &mut prometheus_client::encoding::LabelSetEncoder,
    ) -> std::fmt::Result {
        let server = ("server", &*self.server);
        match self.detail {
            Some(detail) => [server, detail].encode(encoder),
            None => [server].encode(encoder),
        }
    }
}

type Histograms = Family<Labels, Histogram, fn() -> Histogram>;
type FloatGauges = Family<Labels, Gauge<f64, AtomicU64>>;

struct Families {
    calls: Family<Labels, Counter>,
    refusals: Family<Labels, Counter>,
    policy: Family<Labels, Counter>,
    signals: Family<Labels, Counter>,
    latency: Histograms,
    drift_alert: Histograms,
    drift_resolution: Histograms,
    tools: Family<Labels, Gauge>,
    verified_share: FloatGauges,
    last_check: FloatGauges,
    up: Family<Labels, Gauge>,
    confined: Family<Labels, Gauge>,
    denials: Family<Labels, Counter>,
    pending: Gauge,
    identity: IdentityMetrics,
    registry: Registry,
}

impl Families {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("pinhold");
        let all = &mut registry;
        let build = Family::<[(&str, &str); 1], Gauge>::default();
        add(all, "build_info", "The running version", build)
            .get_or_create(&[("version", env!("CARGO_PKG_VERSION"))])
            .set(1);
        Self {
            calls: add(all, "calls", "Tool calls by outcome", Family::default()),
            refusals: add(
                all,
                "refusals",
                "Refused tool calls by reason",
                Family::default(),
            ),
            policy: add(
                all,
                "policy_decisions",
                "Decisions of the configured policy",
                Family::default(),
            ),
            signals: add(all, "signals", "Signals by class", Family::default()),
            latency: add(
                all,
                "call_duration_seconds",
                "Time from a call's arrival to its server's answer",
                Histograms::new_with_constructor(|| Histogram::new(CALL_SECONDS)),
            ),
            drift_alert: add(
                all,
                "drift_alert_seconds",
                "Longest time that a changed tool can have gone unseen before its alert",
                Histograms::new_with_constructor(|| Histogram::new(ALERT_SECONDS)),
            ),
            drift_resolution: add(
                all,
                "drift_resolution_seconds",
                "Time from a quarantine to its release or to new pins",
                Histograms::new_with_constructor(|| Histogram::new(HUMAN_SECONDS)),
            ),
            tools: add(all, "tools", "Live tools by state", Family::default()),
            verified_share: add(
                all,
                "verified_tools_ratio",
                "Share of live tools that are pinned and match their pins",
                Family::default(),
            ),
            last_check: add(
                all,
                "last_check_timestamp_seconds",
                "When the server was last compared with its pins",
                Family::default(),
            ),
            up: add(
                all,
                "server_up",
                "Whether the last comparison with the pins could be made",
                Family::default(),
            ),
            confined: add(
                all,
                "server_confined",
                "Whether the server runs in a sandbox",
                Family::default(),
            ),
            denials: add(
                all,
                "sandbox_denials",
                "What sandboxes refused, by reason",
                Family::default(),
            ),
            pending: add(
                all,
                "pending_approvals",
                "Requests that wait for a person",
                Gauge::default(),
            ),
            identity: IdentityMetrics::new(all),
            registry,
        }
    }
}

pub(crate) fn add<M: Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has(metrics: &Metrics, line: &str) -> bool {
        metrics.render().lines().any(|found| found == line)
    }

    #[test]
    fn calls_are_counted_by_outcome_and_reason() {
        let metrics = Metrics::new();
        let crm = metrics.server("crm");
        crm.call(Outcome::Answered, Duration::from_millis(2));
        crm.call(Outcome::Refused("tool_poisoned"), Duration::ZERO);
        crm.policy(PolicyDecision::Waive);
        for line in [
            r#"pinhold_calls_total{server="crm",outcome="answered"} 1"#,
            r#"pinhold_calls_total{server="crm",outcome="refused"} 1"#,
            r#"pinhold_calls_total{server="crm",outcome="failed"} 0"#,
            r#"pinhold_refusals_total{server="crm",reason="tool_poisoned"} 1"#,
            r#"pinhold_policy_decisions_total{server="crm",decision="waive"} 1"#,
            r#"pinhold_call_duration_seconds_count{server="crm"} 1"#,
        ] {
            assert!(has(&metrics, line), "{line} in {}", metrics.render());
        }
    }

    #[test]
    fn a_retired_server_leaves_no_gauge_to_alert_on() {
        let metrics = Metrics::new();
        let crm = metrics.server("crm");
        crm.checked(ToolCounts {
            verified: 3,
            drifted: 1,
            ..ToolCounts::default()
        });
        let share = r#"pinhold_verified_tools_ratio{server="crm"} 0.75"#;
        let drifted = r#"pinhold_tools{server="crm",state="drifted"} 1"#;
        assert!(has(&metrics, share) && has(&metrics, drifted));
        crm.retire();
        assert!(!has(&metrics, share) && !has(&metrics, drifted));
    }

    #[test]
    fn a_server_name_cannot_break_out_of_its_label() {
        let metrics = Metrics::new();
        metrics.server("a\"} 1\nforged").check_failed();
        assert!(has(
            &metrics,
            r#"pinhold_server_up{server="a\"} 1\nforged"} 0"#
        ));
    }
}
