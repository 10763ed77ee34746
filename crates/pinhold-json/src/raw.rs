//! Reads a value in place. Stepping over a value costs the same whatever its size.

use std::{borrow::Cow, fmt};

use crate::{
    Cause, Doc, Error, Number, Value,
    doc::Node,
    number,
    text::{Piece, Pieces, unescape, utf8},
};

/// The type of a JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// A value, or an object's key, inside a [`Doc`].
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    pub(crate) doc: &'a Doc,
    pub(crate) index: u32,
}

impl<'a> Raw<'a> {
    #[inline]
    pub(crate) fn new(doc: &'a Doc, index: u32) -> Self {
        Self { doc, index }
    }

    #[inline]
    pub(crate) fn node(self) -> Node {
        self.doc.nodes[self.index as usize]
    }

    /// The value as it was written, with a string's quotes and escapes.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.doc.bytes()[self.node().range()]
    }

    /// [`bytes`](Self::bytes) as text.
    pub fn text(self) -> &'a str {
        // A value starts and ends at ASCII bytes of checked UTF-8, so this cannot fail.
        simdutf8::basic::from_utf8(self.bytes()).unwrap_or_default()
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.doc.bytes()[self.node().start as usize] {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            _ => Kind::Number,
        }
    }

    /// The member called `key`, if this is an object. Takes time linear in the number of keys.
    #[inline]
    pub fn get(self, key: &str) -> Option<Raw<'a>> {
        self.members()
            .find(|(name, _)| name.string_equals(key))
            .map(|(_, value)| value)
    }

    /// An object's keys (as strings) and values, in order. Empty for anything else.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Raw<'a>, Raw<'a>)> + Clone {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// An array's items. Empty for anything else.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Raw<'a>> + Clone {
        self.children(Kind::Array)
    }

    #[inline]
    fn children(self, kind: Kind) -> impl Iterator<Item = Raw<'a>> + Clone {
        let end = if self.kind() == kind {
            self.node().next
        } else {
            0
        };
        let mut index = self.index + 1;
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Raw::new(self.doc, index))?;
            index = child.node().next;
            Some(child)
        })
    }

    /// This value, and then every key and value inside it, in the order of the text.
    #[inline]
    pub fn descendants(self) -> impl Iterator<Item = Raw<'a>> + Clone {
        (self.index..self.node().next).map(move |index| Raw::new(self.doc, index))
    }

    /// Every key and string inside this value, or the value itself if it is a string.
    #[inline]
    pub fn strings(self) -> impl Iterator<Item = Raw<'a>> + Clone {
        self.descendants().filter(|raw| raw.kind() == Kind::String)
    }

    /// Whether this is a string that reads as `text`.
    #[inline]
    pub fn is_str(self, text: &str) -> bool {
        self.kind() == Kind::String && self.string_equals(text)
    }

    #[inline]
    fn string_equals(self, text: &str) -> bool {
        let node = self.node();
        let contents = node.contents(self.doc.bytes());
        if node.escaped {
            // No escape takes more than six bytes for one.
            contents.len() <= text.len() * 6 && unescape(contents) == text
        } else {
            contents == text.as_bytes()
        }
    }

    /// A string's text, borrowed unless it has escapes. A lone surrogate reads as U+FFFD.
    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let contents = self.contents()?;
        Some(if self.has_escapes() {
            unescape(contents)
        } else {
            utf8(contents)
        })
    }

    /// What stands between a string's quotes, escapes unresolved.
    #[inline]
    pub fn contents(self) -> Option<&'a [u8]> {
        (self.kind() == Kind::String).then(|| self.node().contents(self.doc.bytes()))
    }

    /// Whether this is a string written with at least one escape.
    #[inline]
    pub fn has_escapes(self) -> bool {
        self.node().escaped
    }

    /// A number written without a fraction or exponent, if it fits.
    pub fn as_i64(self) -> Option<i64> {
        self.number()?.parse().ok()
    }

    /// A number written without a sign, fraction or exponent, if it fits.
    pub fn as_u64(self) -> Option<u64> {
        self.number()?.parse().ok()
    }

    /// The float nearest to a number, or `None` beyond the range of floats.
    pub fn as_f64(self) -> Option<f64> {
        number::to_f64(self.number()?)
    }

    fn number(self) -> Option<&'a str> {
        (self.kind() == Kind::Number).then(|| self.text())
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Bool).then(|| self.bytes() == b"true")
    }

    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    /// Builds a tree. Refuses a lone surrogate, which a tree could not write back unchanged.
    pub fn to_value(self) -> Result<Value, Error> {
        match self.descendants().find(|raw| raw.has_lone_surrogate()) {
            None => Ok(self.to_value_lossy()),
            Some(string) => {
                let offset = string.node().start as usize;
                Err(Error::new(Cause::LoneSurrogate, self.doc.bytes(), offset))
            }
        }
    }

    /// Builds a tree for display, in which a lone surrogate reads as U+FFFD.
    pub fn to_value_lossy(self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => Value::Bool(self.bytes() == b"true"),
            Kind::Number => Value::Number(Number::from_checked(self.text())),
            Kind::String => Value::String(self.owned_string()),
            // Pins live as long as the gateway, and room to grow would double their size.
            Kind::Array => {
                let mut items = Vec::with_capacity(self.items().count());
                items.extend(self.items().map(Raw::to_value_lossy));
                Value::Array(items)
            }
            Kind::Object => {
                let mut members = Vec::with_capacity(self.members().count());
                let owned = |(key, it): (Raw, Raw)| (key.owned_string(), it.to_value_lossy());
                members.extend(self.members().map(owned));
                Value::Object(crate::Object::of_distinct(members))
            }
        }
    }

    pub(crate) fn owned_string(self) -> String {
        self.as_str().unwrap_or_default().into_owned()
    }

    /// A string's contents, split at its escapes.
    pub(crate) fn pieces(self) -> Pieces<'a> {
        Pieces(self.contents().unwrap_or_default())
    }

    fn has_lone_surrogate(self) -> bool {
        self.has_escapes()
            && self
                .pieces()
                .any(|piece| matches!(piece, Piece::LoneSurrogate(_)))
    }
}

impl fmt::Debug for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}
