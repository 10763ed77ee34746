//! A bar chart of counts over time, drawn as SVG.

use askama::Template;
use jiff::Timestamp;
use pinhold_store::Activity;

use crate::filters;

/// The least height of a bar that stands for anything, so that one drift among many is seen.
const LEAST_PERCENT: i64 = 3;
/// The least count that fills the chart's height, so that a single event does not.
const LEAST_SCALE: i64 = 4;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    title: &'static str,
    tone: &'static str,
    range: &'static str,
    total: i64,
    peak: i64,
    slots: usize,
    bars: Vec<Bar>,
}

struct Bar {
    slot: usize,
    percent: i64,
    count: i64,
    start: Timestamp,
}

impl Chart {
    pub fn new(
        (title, tone): (&'static str, &'static str),
        range: &'static str,
        activity: &[Activity],
        count: fn(&Activity) -> i64,
    ) -> Self {
        let peak = activity.iter().map(count).max().unwrap_or_default();
        let busy = activity.iter().enumerate().filter(|(_, it)| count(it) > 0);
        let bars = busy.map(|(slot, stretch)| Bar {
            slot,
            percent: (count(stretch).saturating_mul(100) / peak.max(LEAST_SCALE))
                .max(LEAST_PERCENT),
            count: count(stretch),
            start: stretch.start,
        });
        Self {
            title,
            tone,
            range,
            total: activity.iter().map(count).sum(),
            peak,
            slots: activity.len(),
            bars: bars.collect(),
        }
    }
}
