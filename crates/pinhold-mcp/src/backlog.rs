//! Bytes that wait for a socket or a pipe.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::payload::{Payload, SHARE_FROM};

#[derive(Default)]
pub(crate) struct Backlog {
    pieces: VecDeque<Bytes>,
    tail: Vec<u8>,
    len: usize,
}

impl From<Payload> for Backlog {
    fn from(payload: Payload) -> Backlog {
        let len = payload.len();
        Backlog {
            pieces: payload.pieces.into(),
            tail: payload.tail,
            len,
        }
    }
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, text: &[u8]) {
        self.len += text.len();
        self.tail.extend_from_slice(text);
    }

    /// Adds a message as one line. In checked JSON a line break can only be white space.
    pub fn push_line(&mut self, message: Payload) {
        for piece in message.pieces {
            if piece.len() < SHARE_FROM || memchr::memchr2(b'\n', b'\r', &piece).is_some() {
                self.push_flat(&piece);
                continue;
            }
            self.seal();
            self.len += piece.len();
            self.pieces.push_back(piece);
        }
        self.push_flat(&message.tail);
        self.push(b"\n");
    }

    fn push_flat(&mut self, text: &[u8]) {
        let mut start = 0;
        for at in memchr::memchr2_iter(b'\n', b'\r', text) {
            self.push(&text[start..at]);
            start = at + 1;
        }
        self.push(&text[start..]);
    }

    fn seal(&mut self) {
        if !self.tail.is_empty() {
            self.pieces.push_back(std::mem::take(&mut self.tail).into());
        }
    }

    pub fn pop(&mut self) -> Option<Bytes> {
        let piece = match self.pieces.pop_front() {
            Some(piece) => piece,
            None if self.tail.is_empty() => return None,
            None => std::mem::take(&mut self.tail).into(),
        };
        self.len -= piece.len();
        Some(piece)
    }
}

impl bytes::Buf for Backlog {
    fn remaining(&self) -> usize {
        self.len
    }

    fn chunk(&self) -> &[u8] {
        self.pieces.front().map_or(&self.tail, |piece| piece)
    }

    fn advance(&mut self, mut count: usize) {
        self.len -= count;
        if self.len == 0 {
            self.pieces.clear();
            self.tail.clear();
            self.tail.shrink_to(1 << 16);
            return;
        }
        self.seal();
        while let Some(front) = self.pieces.front_mut() {
            if count < front.len() {
                return front.advance(count);
            }
            count -= front.len();
            self.pieces.pop_front();
        }
    }
}

impl hyper::body::Body for Backlog {
    type Data = Bytes;
    type Error = std::convert::Infallible;

    fn poll_frame(
        mut self: std::pin::Pin<&mut Self>,
        _: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Option<Result<hyper::body::Frame<Bytes>, Self::Error>>> {
        std::task::Poll::Ready(self.pop().map(|piece| Ok(hyper::body::Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.len == 0
    }

    fn size_hint(&self) -> hyper::body::SizeHint {
        hyper::body::SizeHint::with_exact(self.len as u64)
    }
}

#[cfg(test)]
mod tests {
    use bytes::Buf;

    use super::*;

    #[test]
    fn pretty_json_leaves_as_one_line_however_it_is_written_out() {
        let large = "x".repeat(SHARE_FROM);
        let text = format!("{{\r\n\"a\": [\n\"{large}\"\n],\n\"b\":\"{large}\"}}");
        let doc = pinhold_json::Doc::parse(text.into(), 8).unwrap();
        let message = Payload::edited(&doc, Some(doc.root()), &[("c", None)]);
        for step in [1, 7, usize::MAX] {
            let mut backlog = Backlog::default();
            backlog.push_line(message.clone());
            let mut written = Vec::new();
            while backlog.has_remaining() {
                let count = backlog.chunk().len().min(step);
                written.extend_from_slice(&backlog.chunk()[..count]);
                backlog.advance(count);
            }
            assert_eq!(
                written,
                format!("{{\"a\":[\"{large}\"],\"b\":\"{large}\"}}\n").as_bytes()
            );
        }
    }
}
