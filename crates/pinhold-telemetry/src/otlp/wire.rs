//! The few messages of OTLP that pinhold sends, in protobuf's encoding.
//!
//! Field numbers are those of `opentelemetry/proto/{common,resource,trace,logs}/v1`.

/// Longer attribute values are cut, since a tool's name is the caller's text.
const MAX_VALUE_BYTES: usize = 1024;

/// A protobuf message under construction.
#[derive(Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    pub fn number(&mut self, field: u8, value: u64) -> &mut Self {
        self.varint(u64::from(field) << 3).varint(value)
    }

    pub fn fixed64(&mut self, field: u8, value: u64) -> &mut Self {
        self.varint(u64::from(field) << 3 | 1);
        self.0.extend_from_slice(&value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, field: u8, value: &[u8]) -> &mut Self {
        self.varint(u64::from(field) << 3 | 2)
            .varint(value.len() as u64);
        self.0.extend_from_slice(value);
        self
    }

    pub fn text(&mut self, field: u8, value: &str) -> &mut Self {
        let end = value.floor_char_boundary(MAX_VALUE_BYTES);
        self.bytes(field, &value.as_bytes()[..end])
    }

    pub fn nested(&mut self, field: u8, fill: impl FnOnce(&mut Self)) -> &mut Self {
        let mut inner = Self::default();
        fill(&mut inner);
        self.bytes(field, &inner.0)
    }

    /// A `KeyValue` that holds a string.
    pub fn attribute(&mut self, field: u8, key: &str, value: &str) -> &mut Self {
        self.nested(field, |pair| {
            pair.text(1, key).nested(2, |any| {
                any.text(1, value);
            });
        })
    }

    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

/// An export request. Those for spans and for log records have the same shape and numbers.
pub fn request(service: &str, records: &[Vec<u8>]) -> Vec<u8> {
    let version = env!("CARGO_PKG_VERSION");
    let mut request = Message::default();
    request.nested(1, |by_resource| {
        by_resource.nested(1, |resource| {
            resource
                .attribute(1, "service.name", service)
                .attribute(1, "service.version", version);
        });
        by_resource.nested(2, |by_scope| {
            by_scope.nested(1, |scope| {
                scope.text(1, "pinhold").text(2, version);
            });
            for record in records {
                by_scope.bytes(2, record);
            }
        });
    });
    request.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_encoded_as_protobuf_has_them() {
        let mut message = Message::default();
        message.number(1, 300).text(16, "hi").fixed64(2, 1);
        let fixed = [0x11, 1, 0, 0, 0, 0, 0, 0, 0];
        let expected = [&[0x08, 0xac, 0x02, 0x82, 0x01, 2, b'h', b'i'][..], &fixed];
        assert_eq!(message.0, expected.concat());
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let mut message = Message::default();
        message.text(1, &"€".repeat(1000));
        assert_eq!(str::from_utf8(&message.0[3..]).unwrap(), "€".repeat(341));
    }
}
