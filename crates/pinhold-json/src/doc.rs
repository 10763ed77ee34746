//! A checked text with its index. Holding a [`Doc`] is the proof that the check passed.

use std::{fmt, ops::Range};

use bytes::Bytes;

use crate::{Cause, Error, Raw, parse};

/// The nesting that [`Value::parse`](crate::Value::parse) allows.
pub const DEFAULT_DEPTH: usize = 128;

/// The most nesting that any caller can allow, so that a recursive walk fits a thread's stack.
pub const MAX_DEPTH: usize = 512;

/// Bytes that are one JSON value (RFC 8259) in UTF-8, with no key repeated in an object.
///
/// An escape for half of a surrogate pair passes, because servers produce one by cutting text.
#[derive(Clone)]
pub struct Doc {
    bytes: Bytes,
    /// Every key and value, in the order in which they start.
    pub(crate) nodes: Vec<Node>,
}

/// One key or value of a [`Doc`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub start: u32,
    pub end: u32,
    /// The index of the first node that is neither this one nor inside it.
    pub next: u32,
    /// Whether this is a string with a backslash in it.
    pub escaped: bool,
}

impl Node {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// What stands between a string's quotes.
    #[inline]
    pub fn contents(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize + 1..self.end as usize - 1]
    }
}

/// The place of a value in its [`Doc`], for keeping beside the document without borrowing it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    index: u32,
    start: u32,
    end: u32,
}

impl Span {
    /// The value's bytes within [`Doc::bytes`].
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Doc {
    /// Checks `bytes`, in time and memory linear in their length.
    ///
    /// `max_depth` counts open arrays and objects, and is capped at [`MAX_DEPTH`].
    pub fn parse(bytes: Bytes, max_depth: usize) -> Result<Self, Error> {
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::new(Cause::TooLarge, &bytes, 0));
        }
        match parse::index(&bytes, max_depth.min(MAX_DEPTH)) {
            Ok(nodes) => Ok(Self { bytes, nodes }),
            Err((cause, offset)) => Err(Error::new(cause, &bytes, offset)),
        }
    }

    #[inline]
    pub fn root(&self) -> Raw<'_> {
        Raw::new(self, 0)
    }

    /// The text as it was given, with any white space around the value.
    #[inline]
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// The bytes of `raw`, a value of this document, sharing its buffer.
    pub fn slice(&self, raw: Raw<'_>) -> Bytes {
        self.bytes.slice(self.span(raw).range())
    }

    /// The place of `raw`, a value of this document.
    #[inline]
    pub fn span(&self, raw: Raw<'_>) -> Span {
        debug_assert!(std::ptr::eq(self, raw.doc), "a value of another document");
        let Node { start, end, .. } = raw.node();
        Span {
            index: raw.index,
            start,
            end,
        }
    }

    /// The value at `span`, which must come from this document or a clone of it.
    #[inline]
    pub fn at(&self, span: Span) -> Raw<'_> {
        let raw = Raw::new(self, span.index);
        debug_assert_eq!(self.span(raw), span, "a span of another document");
        raw
    }
}

impl fmt::Debug for Doc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root().fmt(f)
    }
}
