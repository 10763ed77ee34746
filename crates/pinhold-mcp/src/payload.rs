//! JSON on its way out, as a few pieces of bytes. Large pieces are shared with the message that
//! they came from and go to the socket without a copy.

use std::sync::LazyLock;

use bytes::Bytes;
use pinhold_json::{Doc, Raw};

/// Below this size, copying a piece is cheaper than tracking it.
pub(crate) const SHARE_FROM: usize = 4096;

/// Stands in for a document where edits have no object to start from.
pub static NOTHING: LazyLock<Doc> =
    LazyLock::new(|| Doc::parse(Bytes::from_static(b"{}"), 1).expect("an empty object is JSON"));

/// A member's new value, or `None` to remove it.
pub type Edit<'a> = (&'a str, Option<Payload>);

#[derive(Clone, Debug, Default)]
pub struct Payload {
    pub(crate) pieces: Vec<Bytes>,
    pub(crate) tail: Vec<u8>,
}

impl Payload {
    /// Text that is JSON already.
    pub fn json(text: impl AsRef<[u8]>) -> Payload {
        Payload {
            pieces: Vec::new(),
            tail: text.as_ref().to_vec(),
        }
    }

    pub fn string(text: &str) -> Payload {
        let mut out = Payload::with_capacity(text.len() + 2);
        out.push_string(text);
        out
    }

    pub fn number(number: impl itoa::Integer) -> Payload {
        Payload::json(itoa::Buffer::new().format(number))
    }

    /// A value of `doc`, unchanged.
    pub fn of(doc: &Doc, value: Raw) -> Payload {
        let mut out = Payload::default();
        out.push_raw(doc, value);
        out
    }

    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Payload)>) -> Payload {
        let mut out = Payload::with_capacity(64);
        out.push("{");
        for (key, value) in members {
            out.push_key(key).append(&value);
        }
        out.push("}");
        out
    }

    pub fn array(items: impl IntoIterator<Item = Payload>) -> Payload {
        let mut out = Payload::json("[");
        for item in items {
            out.separate().append(&item);
        }
        out.push("]");
        out
    }

    /// An object of `doc` with some members replaced in place, removed, or added at the end.
    pub fn edited(doc: &Doc, object: Option<Raw>, edits: &[Edit]) -> Payload {
        let mut out = Payload::with_capacity(256);
        out.push_edited(doc, object, edits);
        out
    }

    pub fn with_capacity(capacity: usize) -> Payload {
        Payload {
            pieces: Vec::new(),
            tail: Vec::with_capacity(capacity),
        }
    }

    pub fn len(&self) -> usize {
        self.pieces.iter().map(Bytes::len).sum::<usize>() + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && self.tail.is_empty()
    }

    pub fn push(&mut self, json: impl AsRef<[u8]>) -> &mut Self {
        self.tail.extend_from_slice(json.as_ref());
        self
    }

    pub fn push_string(&mut self, text: &str) -> &mut Self {
        pinhold_json::write_string(&mut self.tail, text);
        self
    }

    pub fn push_shared(&mut self, json: &Bytes) -> &mut Self {
        if json.len() < SHARE_FROM {
            return self.push(json);
        }
        if !self.tail.is_empty() {
            self.pieces.push(std::mem::take(&mut self.tail).into());
        }
        self.pieces.push(json.clone());
        self
    }

    pub fn push_raw(&mut self, doc: &Doc, value: Raw) -> &mut Self {
        if value.bytes().len() < SHARE_FROM {
            self.push(value.bytes())
        } else {
            self.push_shared(&doc.slice(value))
        }
    }

    pub fn append(&mut self, other: &Payload) -> &mut Self {
        for piece in &other.pieces {
            self.push_shared(piece);
        }
        self.push(&other.tail)
    }

    /// Writes the comma before an item or member, unless it is the first.
    pub fn separate(&mut self) -> &mut Self {
        match self.tail.last() {
            Some(b'{' | b'[') => self,
            _ => self.push(","),
        }
    }

    pub fn push_key(&mut self, key: &str) -> &mut Self {
        self.separate().push_string(key).push(":")
    }

    pub(crate) fn push_edited(&mut self, doc: &Doc, object: Option<Raw>, edits: &[Edit]) {
        if let (Some(object), []) = (object, edits) {
            self.push_raw(doc, object);
            return;
        }
        debug_assert!(edits.len() <= 32);
        let mut applied = 0u32;
        self.push("{");
        for (key, value) in object.into_iter().flat_map(Raw::members) {
            let Some(at) = edits.iter().position(|(name, _)| key.is_str(name)) else {
                self.separate()
                    .push(key.bytes())
                    .push(":")
                    .push_raw(doc, value);
                continue;
            };
            applied |= 1 << at;
            if let Some(new) = &edits[at].1 {
                self.separate().push(key.bytes()).push(":").append(new);
            }
        }
        for (at, (key, new)) in edits.iter().enumerate() {
            if let (Some(new), 0) = (new, applied & (1 << at)) {
                self.push_key(key).append(new);
            }
        }
        self.push("}");
    }

    /// Starts a request or notification. The caller adds any `params` and closes the object.
    pub(crate) fn call(id: Option<u64>, method: &str) -> Payload {
        let mut out = Payload::with_capacity(512);
        out.push(r#"{"jsonrpc":"2.0","#);
        if let Some(id) = id {
            out.push(r#""id":"#)
                .push(itoa::Buffer::new().format(id))
                .push(",");
        }
        out.push(r#""method":"#).push_string(method);
        out
    }

    pub(crate) fn request(id: Option<u64>, method: &str, params: Option<&Payload>) -> Payload {
        let mut out = Payload::call(id, method);
        if let Some(params) = params {
            out.push(r#","params":"#).append(params);
        }
        out.push("}");
        out
    }

    pub(crate) fn notification(method: &str, params: Option<&Payload>) -> Payload {
        Payload::request(None, method, params)
    }

    /// The reply to the request whose id has this JSON text.
    pub(crate) fn reply(id: &[u8], reply: &Result<Payload, crate::RpcError>) -> Payload {
        let (key, body) = match reply {
            Ok(result) => (r#","result":"#, result),
            Err(error) => (r#","error":"#, &error.body),
        };
        let mut out = Payload::with_capacity(40 + id.len() + body.tail.len());
        out.push(r#"{"jsonrpc":"2.0","id":"#)
            .push(id)
            .push(key)
            .append(body)
            .push("}");
        out
    }

    pub fn into_bytes(self) -> Bytes {
        if self.pieces.is_empty() {
            return self.tail.into();
        }
        let mut whole = Vec::with_capacity(self.len());
        self.pieces
            .iter()
            .for_each(|piece| whole.extend_from_slice(piece));
        whole.extend_from_slice(&self.tail);
        whole.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doc(text: String) -> Doc {
        Doc::parse(text.into(), 8).unwrap()
    }

    #[test]
    fn an_edit_keeps_order_and_number_text() {
        let doc = doc(r#"{"z":1.50,"n\u0061me":"a","gone":[],"big":9007199254740993}"#.into());
        let edits = [
            ("new", Some(Payload::number(1))),
            ("gone", None),
            ("name", Some(Payload::string("b\""))),
        ];
        assert_eq!(
            Payload::edited(&doc, Some(doc.root()), &edits).into_bytes(),
            r#"{"z":1.50,"n\u0061me":"b\"","big":9007199254740993,"new":1}"#
        );
    }

    #[test]
    fn a_member_after_a_shared_piece_gets_its_comma() {
        let large = "x".repeat(SHARE_FROM);
        let doc = doc(format!(r#"{{"a":"{large}"}}"#));
        let edited = Payload::edited(&doc, Some(doc.root()), &[("b", Some(Payload::json("2")))]);
        assert_eq!(edited.into_bytes(), format!(r#"{{"a":"{large}","b":2}}"#));
    }
}
