//! The canonical form that is hashed and signed: RFC 8785, except that nothing is lost.
//!
//! A number that the RFC would round keeps its exact value, and a lone surrogate, which the RFC
//! refuses, stays an escape. Two different values therefore never share a form.

use crate::{
    Kind, Raw, Value, number,
    text::{Piece, utf8, write_escaped, write_string, write_unit},
    write::write_list,
};

impl Raw<'_> {
    /// Appends the canonical form: RFC 8785, with numbers that it would round kept exact.
    pub fn write_canonical(self, out: &mut Vec<u8>) {
        match self.kind() {
            Kind::Number => number::write_canonical(out, self.text()),
            Kind::String if self.has_escapes() => self.write_canonical_string(out),
            Kind::Null | Kind::Bool | Kind::String => out.extend_from_slice(self.bytes()),
            Kind::Array => write_list(out, *b"[]", self.items(), |out, item| {
                item.write_canonical(out);
            }),
            Kind::Object => {
                let mut members: Vec<_> = self.members().collect();
                members.sort_by_cached_key(|(key, _)| key.utf16());
                write_list(out, *b"{}", members, |out, (key, value)| {
                    key.write_canonical(out);
                    out.push(b':');
                    value.write_canonical(out);
                });
            }
        }
    }

    fn write_canonical_string(self, out: &mut Vec<u8>) {
        out.push(b'"');
        for piece in self.pieces() {
            match piece {
                Piece::Plain(bytes) => out.extend_from_slice(bytes),
                Piece::Escape(c) => write_escaped(out, c.encode_utf8(&mut [0; 4]).as_bytes()),
                Piece::LoneSurrogate(unit) => write_unit(out, unit),
            }
        }
        out.push(b'"');
    }

    /// Keys sort by their UTF-16 code units (section 3.2.3).
    fn utf16(self) -> Vec<u16> {
        let mut units = Vec::with_capacity(self.bytes().len());
        for piece in self.pieces() {
            match piece {
                Piece::Plain(bytes) => units.extend(utf8(bytes).encode_utf16()),
                Piece::Escape(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
                Piece::LoneSurrogate(unit) => units.push(unit),
            }
        }
        units
    }
}

impl Value {
    /// Appends the canonical form: RFC 8785, with numbers that it would round kept exact.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        match self {
            Value::Number(value) => number::write_canonical(out, value.as_str()),
            Value::Null | Value::Bool(_) | Value::String(_) => self.write(out),
            Value::Array(items) => write_list(out, *b"[]", items, |out, item| {
                item.write_canonical(out);
            }),
            Value::Object(object) => {
                let mut members: Vec<_> = object.iter().collect();
                members.sort_unstable_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
                write_list(out, *b"{}", members, |out, (key, value)| {
                    write_string(out, key);
                    out.push(b':');
                    value.write_canonical(out);
                });
            }
        }
    }
}
