//! Finds the id of a message that cannot be parsed, so that its call alone can be failed.
//!
//! It keeps a few bytes however long the message is. Its answer only ever routes an error.

const LONGEST_TOKEN: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Salvage {
    /// The JSON text of the top-level `id`.
    pub id: Option<Vec<u8>>,
    /// Whether it has a `method`, as opposed to a `result` or an `error`.
    pub is_call: Option<bool>,
}

impl Salvage {
    pub fn of(message: &[u8]) -> Salvage {
        let mut finder = Finder::default();
        finder.feed(message);
        finder.found
    }

    pub fn is_complete(&self) -> bool {
        self.id.is_some() && self.is_call.is_some()
    }

    /// The id of the request that a broken reply answers.
    pub fn reply_to(&self) -> Option<u64> {
        let digits = std::str::from_utf8(self.id.as_ref()?).ok()?;
        digits.parse().ok().filter(|_| self.is_call != Some(true))
    }
}

#[derive(Default)]
pub(crate) struct Finder {
    pub found: Salvage,
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_id: bool,
    /// The top-level key or value being read.
    token: Vec<u8>,
}

impl Finder {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.found.is_complete() {
                return;
            }
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                self.keep(byte);
                continue;
            }
            match byte {
                b'{' | b'[' => self.depth += 1,
                b':' if self.depth == 1 => self.end_key(),
                b',' if self.depth == 1 => self.end_value(),
                b'}' | b']' => {
                    if self.depth == 1 {
                        self.end_value();
                    }
                    self.depth = self.depth.saturating_sub(1);
                }
                b' ' | b'\t' | b'\r' | b'\n' => {}
                _ => {
                    self.in_string = byte == b'"';
                    self.keep(byte);
                }
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.token.len() <= LONGEST_TOKEN {
            self.token.push(byte);
        }
    }

    fn end_key(&mut self) {
        self.in_id = self.token == br#""id""#;
        match &self.token[..] {
            br#""method""# => self.found.is_call = Some(true),
            br#""result""# | br#""error""# => self.found.is_call = Some(false),
            _ => {}
        }
        self.token.clear();
    }

    fn end_value(&mut self) {
        let token = std::mem::take(&mut self.token);
        // The id is written back into an error, so it must be JSON by itself.
        if std::mem::take(&mut self.in_id)
            && token.len() <= LONGEST_TOKEN
            && pinhold_json::Doc::parse(token.clone().into(), 1).is_ok()
        {
            self.found.id = Some(token);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_an_id_that_comes_last_and_ignores_nested_ones() {
        let reply = br#"data: {"result":{"id":1,"t":"\\\",\"id\":2"},"jsonrpc":"2.0", "id" : 3}"#;
        assert_eq!(Salvage::of(reply).reply_to(), Some(3));
    }

    #[test]
    fn a_servers_own_request_fails_none_of_ours() {
        assert_eq!(
            Salvage::of(br#"{"id":3,"method":"x","a":1,"a":2}"#).reply_to(),
            None
        );
    }

    #[test]
    fn an_id_that_is_not_json_is_not_echoed() {
        assert_eq!(Salvage::of(br#"{"id":1"x","method":"m"}"#).id, None);
    }
}
