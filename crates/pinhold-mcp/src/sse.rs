//! Reads server-sent events (HTML Living Standard, section 9.2), with a bound on each event.

use std::time::Duration;

use bytes::{Buf, Bytes};

use crate::lines::{Line, Lines, Salvage};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const LONGEST_ID: usize = 1024;

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Message(Bytes),
    /// Where to post, in the HTTP+SSE transport of 2024-11-05.
    Endpoint(Bytes),
    TooLarge(Salvage),
}

pub struct Events {
    lines: Lines,
    limit: usize,
    name: Bytes,
    data: Data,
    /// Where a broken stream can be resumed.
    pub last_id: Option<Bytes>,
    pub retry: Option<Duration>,
}

#[derive(Default)]
enum Data {
    #[default]
    None,
    One(Bytes),
    Joined(Vec<u8>),
    Dropped,
}

impl Events {
    pub fn new(limit: usize) -> Events {
        Events {
            lines: Lines::for_events(limit.saturating_add("data: ".len())),
            limit,
            name: Bytes::new(),
            data: Data::None,
            last_id: None,
            retry: None,
        }
    }

    /// The reader for the stream's next connection, where the id and the pause still hold.
    pub fn reconnected(self) -> Events {
        Events {
            last_id: self.last_id,
            retry: self.retry,
            ..Events::new(self.limit)
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes);
    }

    /// Whether a line past the limit is streaming by.
    pub(crate) fn is_skipping(&self) -> bool {
        self.lines.is_skipping()
    }

    /// The next event among the bytes fed so far.
    pub fn pop(&mut self) -> Option<Event> {
        loop {
            let event = match self.lines.pop()? {
                Line::TooLong(salvage) => {
                    self.data = Data::Dropped;
                    Some(Event::TooLarge(salvage))
                }
                Line::Whole(line) if line.is_empty() => self.dispatch(),
                Line::Whole(line) => self.field(line),
            };
            if event.is_some() {
                return event;
            }
        }
    }

    fn dispatch(&mut self) -> Option<Event> {
        let name = std::mem::take(&mut self.name);
        let data = match std::mem::take(&mut self.data) {
            Data::One(data) if !data.is_empty() => data,
            Data::Joined(data) => data.into(),
            _ => return None,
        };
        match &name[..] {
            b"" | b"message" => Some(Event::Message(data)),
            b"endpoint" => Some(Event::Endpoint(data)),
            _ => None,
        }
    }

    fn field(&mut self, mut value: Bytes) -> Option<Event> {
        let name = value.split_to(memchr::memchr(b':', &value).unwrap_or(value.len()));
        value.advance(usize::from(!value.is_empty()));
        value.advance(usize::from(value.starts_with(b" ")));
        match name.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&name) {
            b"data" => return self.add_data(value),
            b"event" => self.name = value,
            b"id" if value.len() <= LONGEST_ID => {
                self.last_id = (!value.is_empty()).then(|| Bytes::copy_from_slice(&value));
            }
            b"retry" => {
                let millis = std::str::from_utf8(&value).ok()?.parse().ok()?;
                self.retry = Some(Duration::from_millis(millis));
            }
            _ => {}
        }
        None
    }

    fn add_data(&mut self, value: Bytes) -> Option<Event> {
        let mut joined = match std::mem::replace(&mut self.data, Data::Dropped) {
            Data::None => {
                self.data = Data::One(value);
                return None;
            }
            Data::One(first) => first.to_vec(),
            Data::Joined(joined) => joined,
            Data::Dropped => return None,
        };
        joined.push(b'\n');
        joined.extend_from_slice(&value);
        if joined.len() > self.limit {
            return Some(Event::TooLarge(Salvage::of(&joined)));
        }
        self.data = Data::Joined(joined);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_ending_and_chunking_gives_the_same_events() {
        let stream = "\u{feff}event: endpoint\ndata: /post\n\n: hi\nid: 9\nretry: 50\ndata:\n\n\
                      data: {\ndata:}\n\nevent: other\ndata: x\n\ndata:1\n\n";
        for ending in ["\n", "\r\n", "\r"] {
            for step in 1..20 {
                let mut events = Events::new(100);
                let mut seen = Vec::new();
                for chunk in stream.replace('\n', ending).as_bytes().chunks(step) {
                    events.feed(chunk);
                    seen.extend(std::iter::from_fn(|| events.pop()));
                }
                let expected = [
                    Event::Endpoint("/post".into()),
                    Event::Message("{\n}".into()),
                    Event::Message("1".into()),
                ];
                assert_eq!(seen, expected, "{ending:?} in steps of {step}");
                assert_eq!(events.last_id, Some("9".into()));
                assert_eq!(events.retry, Some(Duration::from_millis(50)));
            }
        }
    }

    #[test]
    fn many_short_lines_cannot_pass_the_limit() {
        let mut events = Events::new(20);
        events.feed(format!("{}\ndata: ok\n\n", "data: 123456\n".repeat(9)).as_bytes());
        assert!(matches!(events.pop(), Some(Event::TooLarge(_))));
        assert_eq!(events.pop(), Some(Event::Message("ok".into())));
    }
}
