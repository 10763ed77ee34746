//! However a stream is cut into chunks, the same events and lines come out, within their limit.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pinhold_mcp::{
    lines::{Line, Lines},
    sse::{Event, Events},
};

const LIMIT: usize = 100;

fuzz_target!(|data: &[u8]| {
    if let [step, stream @ ..] = data {
        let step = usize::from(*step) + 1;
        assert_eq!(events(stream, step), events(stream, usize::MAX));
        assert_eq!(lines(stream, step), lines(stream, usize::MAX));
    }
});

/// What is too large is left out: its report comes as early as the chunks allow.
fn events(stream: &[u8], step: usize) -> Vec<Event> {
    let (mut events, mut seen) = (Events::new(LIMIT), Vec::new());
    for chunk in stream.chunks(step) {
        events.feed(chunk);
        while let Some(event) = events.pop() {
            if let Event::Message(data) | Event::Endpoint(data) = &event {
                // The space after `data:` is optional, and the line's limit allows for it.
                assert!(data.len() <= LIMIT + 1);
                seen.push(event);
            }
        }
    }
    seen
}

fn lines(stream: &[u8], step: usize) -> Vec<Line> {
    let (mut lines, mut seen) = (Lines::new(LIMIT), Vec::new());
    for chunk in stream.chunks(step) {
        lines.feed(chunk);
        seen.extend(std::iter::from_fn(|| lines.pop()));
    }
    assert!(
        seen.iter()
            .all(|line| !matches!(line, Line::Whole(line) if line.len() > LIMIT))
    );
    seen
}
