//! The one strict pass over a text, which also records where each value starts and ends.
//!
//! It does not recurse: while an array or object is open, its node's `next` links to its parent.

use crate::{Cause, doc::Node, error::Fault, keys, string_end::string_end};

/// The parent of the root.
const NONE: u32 = u32::MAX;

/// Checks `text`, which is shorter than 4 GiB, and returns its nodes.
pub(crate) fn index(text: &[u8], max_depth: usize) -> Result<Vec<Node>, Fault> {
    let mut parser = Parser {
        text,
        at: 0,
        nodes: Vec::with_capacity((text.len() / 4).clamp(4, 60)),
        open: NONE,
        depth: 0,
        max_depth,
    };
    let parsed = parser.document();
    // Text in another encoding breaks the grammar too, but the encoding is the cause to name.
    if simdutf8::basic::from_utf8(text).is_err() {
        let valid = std::str::from_utf8(text)
            .err()
            .map_or(0, |error| error.valid_up_to());
        return Err((Cause::InvalidUtf8, valid));
    }
    parsed.map(|()| parser.nodes)
}

struct Parser<'a> {
    text: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
    /// The node of the innermost open array or object.
    open: u32,
    depth: usize,
    max_depth: usize,
}

impl Parser<'_> {
    fn document(&mut self) -> Result<(), Fault> {
        loop {
            match self.peek() {
                Some(b'"') => self.string()?,
                Some(b'{') => {
                    self.enter()?;
                    if self.peek() != Some(b'}') {
                        self.key()?;
                        continue;
                    }
                }
                Some(b'[') => {
                    self.enter()?;
                    if self.peek() != Some(b']') {
                        continue;
                    }
                }
                Some(b'-' | b'0'..=b'9') => self.number()?,
                Some(b't') => self.word(b"true")?,
                Some(b'f') => self.word(b"false")?,
                Some(b'n') => self.word(b"null")?,
                _ => return Err(self.expected("a value")),
            }
            if !self.advance_to_next_value()? {
                return match self.peek() {
                    None => Ok(()),
                    Some(_) => Err((Cause::TrailingText, self.at)),
                };
            }
        }
    }

    /// Closes whatever ends here. Returns false once the root is complete.
    #[inline(always)]
    fn advance_to_next_value(&mut self) -> Result<bool, Fault> {
        while let Some(open) = self.nodes.get(self.open as usize) {
            let in_object = self.text[open.start as usize] == b'{';
            match self.peek() {
                Some(b',') => {
                    self.at += 1;
                    if in_object {
                        self.key()?;
                    }
                    return Ok(true);
                }
                Some(b'}') if in_object => {
                    let object = self.leave();
                    if let Some(key) = keys::duplicate(self.text, &self.nodes, object) {
                        return Err((Cause::DuplicateKey, key.start as usize));
                    }
                }
                Some(b']') if !in_object => {
                    self.leave();
                }
                _ if in_object => return Err(self.expected("`,` or `}`")),
                _ => return Err(self.expected("`,` or `]`")),
            }
        }
        Ok(false)
    }

    /// Skips white space and returns the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\n' | b'\r') {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn enter(&mut self) -> Result<(), Fault> {
        if self.depth == self.max_depth {
            return Err((Cause::TooDeep(self.max_depth), self.at));
        }
        let parent = std::mem::replace(&mut self.open, self.nodes.len() as u32);
        self.nodes.push(Node {
            start: self.at as u32,
            end: 0,
            next: parent,
            escaped: false,
        });
        self.depth += 1;
        self.at += 1;
        Ok(())
    }

    /// Returns the node that was closed.
    #[inline(always)]
    fn leave(&mut self) -> u32 {
        self.depth -= 1;
        self.at += 1;
        let (closed, next) = (self.open, self.nodes.len() as u32);
        let node = &mut self.nodes[closed as usize];
        node.end = self.at as u32;
        self.open = std::mem::replace(&mut node.next, next);
        closed
    }

    #[inline(always)]
    fn key(&mut self) -> Result<(), Fault> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        self.string()?;
        if self.peek() != Some(b':') {
            return Err(self.expected("`:`"));
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn string(&mut self) -> Result<(), Fault> {
        let (end, escaped) = string_end(self.text, self.at + 1)?;
        self.leaf(end, escaped);
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self) -> Result<(), Fault> {
        let length = crate::number::length(&self.text[self.at..]);
        self.leaf(
            self.at + length.ok_or((Cause::InvalidNumber, self.at))?,
            false,
        );
        Ok(())
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8]) -> Result<(), Fault> {
        if !self.text[self.at..].starts_with(word) {
            return Err(self.expected("a value"));
        }
        self.leaf(self.at + word.len(), false);
        Ok(())
    }

    #[inline(always)]
    fn leaf(&mut self, end: usize, escaped: bool) {
        let next = self.nodes.len() as u32 + 1;
        self.nodes.push(Node {
            start: self.at as u32,
            end: end as u32,
            next,
            escaped,
        });
        self.at = end;
    }

    #[cold]
    fn expected(&self, what: &'static str) -> Fault {
        if self.at < self.text.len() {
            (Cause::Expected(what), self.at)
        } else {
            (Cause::UnexpectedEnd, self.at)
        }
    }
}
