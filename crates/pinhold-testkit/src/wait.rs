//! Waiting on conditions, so that no test depends on the machine's speed.

use std::thread;
use std::time::{Duration, Instant};

/// How long anything in the kit waits before it fails the test.
pub const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `probe` yields a value. `what` completes "timed out waiting for …".
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(value) => value,
        None => panic!("timed out waiting for {what}"),
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

pub(crate) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || start.elapsed() > DEADLINE {
            return value;
        }
        thread::sleep(Duration::from_millis(2) + start.elapsed().min(Duration::from_secs(1)) / 5);
    }
}
