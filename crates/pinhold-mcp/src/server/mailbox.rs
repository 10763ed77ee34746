//! Messages that wait for one client stream. A client that stops reading loses what does not fit,
//! and holds nobody else up.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;

use crate::Payload;

const CAPACITY: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Mailbox(Mutex<State>);

#[derive(Default)]
struct State {
    messages: VecDeque<Payload>,
    bytes: usize,
    closed: bool,
    reader: Option<Waker>,
}

impl Mailbox {
    /// Whether the message was taken.
    pub fn post(&self, message: Payload) -> bool {
        let mut state = self.0.lock();
        if state.closed || state.bytes > CAPACITY {
            return false;
        }
        state.bytes += weight(&message);
        state.messages.push_back(message);
        drop(state);
        self.wake();
        true
    }

    pub fn wake(&self) {
        let reader = self.0.lock().reader.take();
        if let Some(reader) = reader {
            reader.wake();
        }
    }

    pub fn close(&self) {
        self.0.lock().closed = true;
        self.wake();
    }

    /// The next message, or `None` once it is closed and empty.
    pub fn poll_next(&self, cx: &mut Context<'_>) -> Poll<Option<Payload>> {
        let mut state = self.0.lock();
        if let Some(message) = state.messages.pop_front() {
            state.bytes -= weight(&message);
            return Poll::Ready(Some(message));
        }
        if state.closed {
            return Poll::Ready(None);
        }
        if !state
            .reader
            .as_ref()
            .is_some_and(|reader| reader.will_wake(cx.waker()))
        {
            state.reader = Some(cx.waker().clone());
        }
        Poll::Pending
    }
}

fn weight(message: &Payload) -> usize {
    message.len().max(512)
}
