//! Writes a tree as JSON, with its key order and number text.

use std::fmt;

use crate::{
    Value,
    text::{into_string, utf8, write_string},
};

impl Value {
    /// Appends the value without white space.
    pub fn write(&self, out: &mut Vec<u8>) {
        self.write_at(out, None);
    }

    /// The value with two spaces of indentation per level, and no final newline.
    pub fn pretty(&self) -> String {
        let mut out = Vec::new();
        self.write_at(&mut out, Some(0));
        into_string(out)
    }

    /// `level` is the depth of indentation, or `None` for one line.
    fn write_at(&self, out: &mut Vec<u8>, level: Option<usize>) {
        let inner = level.map(|level| level + 1);
        let write_child = |out: &mut Vec<u8>, key: Option<&str>, value: &Value, last: bool| {
            new_line(out, inner);
            if let Some(key) = key {
                write_string(out, key);
                out.extend_from_slice(if level.is_some() { b": " } else { b":" });
            }
            value.write_at(out, inner);
            if last {
                new_line(out, level);
            }
        };
        match self {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Bool(true) => out.extend_from_slice(b"true"),
            Value::Bool(false) => out.extend_from_slice(b"false"),
            Value::Number(number) => out.extend_from_slice(number.as_str().as_bytes()),
            Value::String(text) => write_string(out, text),
            Value::Array(items) => write_list(out, *b"[]", (1..).zip(items), |out, (n, item)| {
                write_child(out, None, item, n == items.len());
            }),
            Value::Object(object) => {
                write_list(out, *b"{}", (1..).zip(object), |out, (n, (key, value))| {
                    write_child(out, Some(key), value, n == object.len());
                });
            }
        }
    }
}

fn new_line(out: &mut Vec<u8>, level: Option<usize>) {
    if let Some(level) = level {
        out.push(b'\n');
        out.resize(out.len() + 2 * level, b' ');
    }
}

/// Appends `items` between `brackets`, separated by commas.
pub(crate) fn write_list<T>(
    out: &mut Vec<u8>,
    brackets: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(brackets[0]);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write_item(out, item);
    }
    out.push(brackets[1]);
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = Vec::new();
        self.write(&mut out);
        f.write_str(&utf8(&out))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
