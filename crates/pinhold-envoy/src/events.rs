//! Filters a stream of server-sent events (HTML Living Standard, section 9.2).
//!
//! Every event is written afresh from what was read, so a client cannot find one in it
//! that the filter did not see.

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Default)]
pub(crate) struct Events {
    line: Vec<u8>,
    after_carriage_return: bool,
    event: Event,
}

#[derive(Default)]
struct Event {
    name: Vec<u8>,
    id: Option<Vec<u8>>,
    retry: Option<Vec<u8>>,
    data: Option<Vec<u8>>,
    is_too_large: bool,
}

impl Events {
    /// Returns the events that `bytes` complete. `judge` gets each message, or `None` for one
    /// past `limit`, and returns what to send in its place.
    pub(crate) fn feed(
        &mut self,
        mut bytes: &[u8],
        limit: usize,
        mut judge: impl FnMut(Option<Vec<u8>>) -> Option<Vec<u8>>,
    ) -> Vec<u8> {
        let mut out = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes);
            let (part, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            let held = self.line.len() + self.event.data.as_ref().map_or(0, Vec::len);
            self.event.is_too_large |= held + part.len() > limit;
            // Of a line that is dropped, only whether it is empty matters.
            let kept = match self.event.is_too_large {
                true => part.len().min(usize::from(self.line.is_empty())),
                false => part.len(),
            };
            self.line.extend_from_slice(&part[..kept]);
            let Some((ending, rest)) = rest.split_first() else {
                break;
            };
            (self.after_carriage_return, bytes) = (*ending == b'\r', rest);
            match std::mem::take(&mut self.line) {
                line if line.is_empty() => {
                    std::mem::take(&mut self.event).write(&mut out, &mut judge)
                }
                _ if self.event.is_too_large => {}
                // Comments keep the connection alive.
                line if line[0] == b':' => out.extend_from_slice(b":\n"),
                line => self
                    .event
                    .add(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line)),
            }
        }
        out
    }
}

impl Event {
    fn add(&mut self, line: &[u8]) {
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value.get(1..).unwrap_or_default();
        let value = value.strip_prefix(b" ").unwrap_or(value);
        // Some clients also break lines at form feeds and Unicode separators.
        let plain = || {
            value
                .iter()
                .copied()
                .filter(|byte| matches!(byte, b' '..=b'~'))
                .collect()
        };
        match (field, &mut self.data) {
            (b"data", Some(data)) => data.extend([b"\n", value].into_iter().flatten()),
            (b"data", None) => self.data = Some(value.to_vec()),
            (b"event", _) => self.name = plain(),
            (b"id", _) => self.id = Some(plain()),
            (b"retry", _) => self.retry = Some(plain()),
            _ => {}
        }
    }

    fn write(self, out: &mut Vec<u8>, judge: &mut impl FnMut(Option<Vec<u8>>) -> Option<Vec<u8>>) {
        let is_address = |data: &[u8]| {
            data.iter()
                .all(|byte| byte.is_ascii_graphic() && *byte != b'"')
        };
        let data = match self.data {
            _ if self.is_too_large => judge(None),
            Some(data) if data.is_empty() || self.name == b"endpoint" && is_address(&data) => {
                Some(data)
            }
            Some(data) => judge(Some(data)),
            None => None,
        };
        let mut field = |name: &str, value: &[u8]| {
            for part in [name.as_bytes(), b": ", value, b"\n"] {
                out.extend_from_slice(part);
            }
        };
        let name = Some(self.name).filter(|name| !name.is_empty());
        for (key, value) in [("event", name), ("id", self.id), ("retry", self.retry)] {
            value.inspect(|value| field(key, value));
        }
        for line in data
            .iter()
            .flat_map(|data| data.split(|byte| *byte == b'\n'))
        {
            field("data", line);
        }
        out.push(b'\n');
    }
}
