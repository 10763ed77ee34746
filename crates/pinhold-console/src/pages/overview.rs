//! The first page: whether anything needs a person, and how each server stands.

use std::time::Duration;

use askama::Template;
use jiff::Timestamp;
use pinhold_core::Mode;
use pinhold_store::{Activity, Block, EntryKind, Filter, Target};
use pinhold_telemetry::Metrics;
use serde::Serialize;

use super::Visit;
use super::chart::Chart;
use super::servers::block_link;
use crate::filters::{self, counted};
use crate::picture::Server;
use crate::problem::Problem;
use crate::reply::Reply;

/// Each range's name, its length and the length of one bar, in minutes.
const RANGES: [(&str, u64, u64); 4] = [
    ("1h", 60, 1),
    ("24h", 24 * 60, 30),
    ("7d", 7 * 24 * 60, 180),
    ("30d", 30 * 24 * 60, 720),
];

#[derive(Template, Serialize)]
#[template(path = "overview.html")]
struct Overview<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    tool_count: usize,
    pinned_count: usize,
    confined_count: usize,
    /// The calls in the range that the policy denied, or failed on.
    policy_blocks: i64,
    /// What sandboxes refused in the range.
    sandbox_denials: i64,
    open_alerts: usize,
    pending_approvals: usize,
    /// Why calls are being refused for want of evidence.
    evidence_failure: Option<String>,
    /// Those that need a look come first.
    servers: Vec<&'a Server>,
    blocks: &'a [Block],
    range: &'static str,
    activity: Vec<Activity>,
    /// Since the gateway started; empty unless it has agents.
    identity: Vec<Figure>,
}

#[derive(Serialize)]
struct Figure {
    name: &'static str,
    value: String,
    basis: String,
}

fn identity_figures(metrics: &Metrics) -> Vec<Figure> {
    let all = metrics.identity().figures();
    // Rounded down, so that 100% means all.
    let share = |name, part: u64, whole: u64, noun| Figure {
        name,
        value: (part * 100)
            .checked_div(whole)
            .map_or("–".into(), |it| format!("{it}%")),
        basis: format!("of {}", counted(whole, noun)),
    };
    let millis = |time: Duration| format!("{:.1} ms", time.as_secs_f64() * 1e3);
    vec![
        share(
            "Callers identified",
            all.accepted,
            all.accepted + all.rejected,
            "request",
        ),
        share("Calls signed", all.signed, all.cleared, "call"),
        share("Calls audited", all.audited, all.cleared, "call"),
        Figure {
            name: "Time to quorum",
            value: all.mean_time_to_quorum.map_or("–".into(), millis),
            basis: "on average".into(),
        },
    ]
}

pub async fn show(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let wanted = visit.request.param("range").unwrap_or("24h");
    let (range, length, step) = (RANGES.into_iter().find(|(name, ..)| *name == wanted))
        .ok_or_else(|| Problem::invalid("The parameter `range` is 1h, 24h, 7d or 30d."))?;
    let since = Timestamp::now() - Duration::from_mins(length - step);
    let activity = visit.store.activity(since, Duration::from_mins(step));
    let refusals = Filter {
        kinds: vec![EntryKind::Refusal],
        since: Some(since),
        ..Filter::default()
    };
    let refusals = visit.store.tally(&refusals).await?;
    let refused_by = |prefix| {
        let found = refusals.iter().filter(|it| it.reason.starts_with(prefix));
        found.map(|it| it.records).sum()
    };

    let mut servers: Vec<_> = visit.picture.servers.iter().collect();
    let rank = |state| ["bad", "warn"].map(|tone| filters::tone(state) != tone);
    servers.sort_by_key(|server| rank(server.state));
    let rules = visit.store.snapshot();
    let metrics = visit.console.metrics.as_ref();
    let metrics = metrics.filter(|_| visit.config.authenticates());
    let overview = Overview {
        identity: metrics.map(identity_figures).unwrap_or_default(),
        visit,
        tool_count: servers.iter().map(|server| server.tool_count).sum(),
        pinned_count: servers.iter().map(|server| server.pinned_count).sum(),
        confined_count: (servers.iter().filter(|server| server.confined))
            .map(|server| server.tool_count)
            .sum(),
        policy_blocks: refused_by("policy_"),
        sandbox_denials: refused_by("sandbox_"),
        open_alerts: visit.picture.open_alerts().count(),
        pending_approvals: visit.pending.len(),
        evidence_failure: visit.store.log().failure(),
        servers,
        blocks: rules.blocks(),
        range,
        activity: activity.await?,
    };
    visit.show("Overview", &overview)
}

impl Overview<'_> {
    fn in_state(&self, state: &str) -> usize {
        self.servers.iter().filter(|it| it.state == state).count()
    }

    fn newest_alert(&self) -> Option<Timestamp> {
        self.visit.picture.open_alerts().map(|it| it.since).max()
    }

    /// It claims that all is well only if every server has been checked.
    fn headline(&self) -> String {
        let troubled = ["unpinned", "refused", "unreachable"].map(|it| self.in_state(it));
        let needs = [
            (self.open_alerts, "alert", "to review"),
            (self.pending_approvals, "call", "waiting for approval"),
            (troubled.iter().sum(), "server", "in need of attention"),
        ];
        let needs = needs.into_iter().filter(|(count, ..)| *count > 0);
        let needs: Vec<_> = needs
            .map(|(count, noun, what)| format!("{} {what}", counted(count, noun)))
            .collect();
        if !needs.is_empty() {
            needs[..needs.len().min(2)].join(", ")
        } else if self.servers.is_empty() {
            "No servers yet".into()
        } else if self.in_state("verified") == self.servers.len() {
            "Every server matched its pins at its last check".into()
        } else {
            "Nothing is waiting for you".into()
        }
    }

    /// The policy's blocks as a share of all calls in the range, in per cent.
    fn block_rate(&self) -> String {
        let all: i64 = self.activity.iter().map(|it| it.calls + it.refusals).sum();
        let calls = (all - self.sandbox_denials).max(self.policy_blocks).max(1);
        format!("{:.1}", 100.0 * self.policy_blocks as f64 / calls as f64)
    }

    fn unenforced(&self) -> usize {
        let servers = self.servers.iter();
        servers.filter(|it| it.mode != Mode::Enforce).count()
    }

    fn charts(&self) -> [Chart; 3] {
        let chart = |look, count| Chart::new(look, self.range, &self.activity, count);
        [
            chart(("Calls", "info"), |it| it.calls),
            chart(("Refusals", "warn"), |it| it.refusals),
            chart(("Drift", "bad"), |it| it.drifts),
        ]
    }

    fn unblock_link(&self, target: &Target) -> String {
        block_link("/unblock", target)
    }
}
