//! Times as the database keeps them: milliseconds since 1970.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;

pub(crate) const MINUTE: i64 = 60_000;
pub(crate) const DAY: i64 = 24 * 60 * MINUTE;

pub(crate) fn now() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, millis)
}

pub(crate) fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

pub(crate) fn after(start: i64, duration: Duration) -> i64 {
    start.saturating_add(millis(duration))
}

pub(crate) fn stamp(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis.max(0)).unwrap_or(Timestamp::MAX)
}
