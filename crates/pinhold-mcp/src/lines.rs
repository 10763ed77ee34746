//! Cuts a byte stream into lines of bounded length. A longer line is dropped as it streams past.

use bytes::{Buf, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::salvage::Finder;
pub use crate::salvage::Salvage;

const READ_SIZE: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Bytes),
    /// Reported once for each line, as soon as its id is known or it ends.
    TooLong(Salvage),
}

pub struct Lines {
    buffer: BytesMut,
    /// How much of `buffer` is known to hold no line end.
    searched: usize,
    limit: usize,
    /// A second byte that ends a line. Event streams allow a bare CR; stdio does not.
    other_end: u8,
    after_cr: bool,
    skipping: Option<Skipped>,
}

#[derive(Default)]
struct Skipped {
    finder: Finder,
    reported: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Lines {
        Lines {
            buffer: BytesMut::new(),
            searched: 0,
            limit,
            other_end: b'\n',
            after_cr: false,
            skipping: None,
        }
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub(crate) fn for_events(limit: usize) -> Lines {
        Lines {
            other_end: b'\r',
            ..Lines::new(limit)
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
    }

    pub(crate) fn is_skipping(&self) -> bool {
        self.skipping.is_some()
    }

    /// The next line of `input`, or `None` at its end. Safe to cancel.
    pub(crate) async fn read(&mut self, input: &mut (impl AsyncRead + Unpin)) -> Option<Line> {
        loop {
            if let Some(line) = self.pop() {
                return Some(line);
            }
            if self.buffer.capacity() - self.buffer.len() < READ_SIZE / 8 {
                self.buffer.reserve(READ_SIZE);
            }
            if input.read_buf(&mut self.buffer).await.unwrap_or(0) == 0 {
                self.searched = 0;
                let unended = self.buffer.split().freeze();
                return (!unended.is_empty()).then_some(Line::Whole(unended));
            }
        }
    }

    /// The next line among the bytes fed so far.
    pub fn pop(&mut self) -> Option<Line> {
        loop {
            if !self.buffer.is_empty() && std::mem::take(&mut self.after_cr) {
                self.buffer.advance(usize::from(self.buffer[0] == b'\n'));
            }
            let end = memchr::memchr2(b'\n', self.other_end, &self.buffer[self.searched..]);
            let length = end.map_or(self.buffer.len(), |end| self.searched + end);
            if end.is_none() && length <= self.limit && self.skipping.is_none() {
                self.searched = length;
                return None;
            }
            let line = self.buffer.split_to(length).freeze();
            self.searched = 0;
            if end.is_some() {
                self.after_cr = self.buffer.get_u8() == b'\r';
            }
            if length <= self.limit && self.skipping.is_none() {
                return Some(Line::Whole(line));
            }

            let skipped = self.skipping.get_or_insert_default();
            skipped.finder.feed(&line);
            let due = !skipped.reported && (end.is_some() || skipped.finder.found.is_complete());
            skipped.reported |= due;
            let report = due.then(|| Line::TooLong(skipped.finder.found.clone()));
            if end.is_some() {
                self.skipping = None;
            }
            if report.is_some() || end.is_none() {
                return report;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_costs_only_itself_however_the_bytes_arrive() {
        let long = format!(r#"{{"result":"{}","id":7}}"#, "x".repeat(500));
        let stream = format!("one\n{long}\ntwo\n");
        for step in [1, 3, 64, 1000] {
            let mut lines = Lines::new(32);
            let mut seen = Vec::new();
            for chunk in stream.as_bytes().chunks(step) {
                lines.feed(chunk);
                seen.extend(std::iter::from_fn(|| lines.pop()));
                assert!(lines.buffer.len() <= 32);
            }
            let salvage = Salvage {
                id: Some(b"7".into()),
                is_call: Some(false),
            };
            let whole = |text: &'static str| Line::Whole(text.into());
            assert_eq!(seen, [whole("one"), Line::TooLong(salvage), whole("two")]);
        }
    }

    #[test]
    fn a_line_that_never_ends_is_reported_once_its_id_is_known() {
        let mut lines = Lines::new(16);
        lines.feed(br#"{"id":4,"result":"xxxxxxxxxxxxxxxx"#);
        assert!(matches!(lines.pop(), Some(Line::TooLong(found)) if found.reply_to() == Some(4)));
        lines.feed(&[b'x'; 100]);
        assert_eq!(lines.pop(), None);
    }
}
