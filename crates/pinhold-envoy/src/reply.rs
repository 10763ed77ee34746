//! Rewrites what a server sends, so that clients read only pinned definitions.
//!
//! Clients match replies to requests by id, whichever stream they arrive on. So a message is
//! judged by what it holds, never by the request that it seems to answer.

use pinhold_core::{Era, Kind};
use pinhold_json::{DEFAULT_DEPTH, Doc, Raw, Value, same_when_folded};

use crate::events::Events;
use crate::request::{error, is_unambiguous, member};
use crate::{Asked, Filter};

const LISTS: [(&str, Kind); 3] = [
    ("tools", Kind::Tool),
    ("prompts", Kind::Prompt),
    ("resourceTemplates", Kind::Template),
];
/// What the replies to `initialize` and `server/discover` have, and no other.
const OPENING: [&str; 3] = ["protocolVersion", "supportedVersions", "capabilities"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// The body is one message.
    Json,
    /// The same, under an HTTP error status, where it may also be a plain page.
    Failure,
    Events,
}

/// One response body on its way through.
pub struct Reply {
    asked: Asked,
    framing: Framing,
    events: Events,
    whole: Vec<u8>,
    is_too_large: bool,
}

impl Reply {
    pub fn new(asked: Asked, framing: Framing) -> Self {
        Self {
            asked,
            framing,
            events: Events::default(),
            whole: Vec::new(),
            is_too_large: false,
        }
    }

    /// Takes the next bytes, and returns those to send on in their place.
    pub fn feed(&mut self, filter: &Filter, bytes: &[u8], is_end: bool) -> Vec<u8> {
        let judged = self.judged(filter, bytes, is_end);
        if filter.enforces() {
            judged
        } else {
            bytes.to_vec()
        }
    }

    fn judged(&mut self, filter: &Filter, bytes: &[u8], is_end: bool) -> Vec<u8> {
        let (asked, limit) = (&self.asked, filter.max_message_bytes());
        let unreadable = || {
            let text =
                "The server's reply is not strict JSON, or is larger than `maxMessageBytes`.";
            error(asked.id.as_deref(), -32603, "server_unavailable", text).into_bytes()
        };
        if self.framing == Framing::Events {
            return self.events.feed(bytes, limit, |data| {
                let judged = data.and_then(|data| filter.message(data, asked).ok());
                judged.or_else(|| asked.id.is_some().then(unreadable))
            });
        }
        self.is_too_large |= self.whole.len() + bytes.len() > limit;
        if !self.is_too_large {
            self.whole.extend_from_slice(bytes);
        }
        match (is_end, self.is_too_large) {
            (false, _) => Vec::new(),
            (true, true) => unreadable(),
            (true, false) => match filter.message(std::mem::take(&mut self.whole), asked) {
                Ok(message) => message,
                // A lenient client could find a message in anything with a brace.
                Err(page) if self.framing == Framing::Failure && !page.contains(&b'{') => page,
                // A notification is answered with nothing, or with a word such as "Accepted".
                Err(_) if asked.id.is_none() => Vec::new(),
                Err(_) => unreadable(),
            },
        }
    }
}

impl Filter {
    /// The message to send on, or the same bytes back if they cannot be judged.
    fn message(&self, bytes: Vec<u8>, asked: &Asked) -> Result<Vec<u8>, Vec<u8>> {
        let Ok(doc) = Doc::parse(bytes.clone().into(), DEFAULT_DEPTH) else {
            return Err(bytes);
        };
        if !is_unambiguous(doc.root(), "result") {
            return Err(bytes);
        }
        let Some(result) = member(doc.root(), "result") else {
            return Ok(bytes);
        };
        let mut rewritten = Vec::new();
        let mut copied = 0;
        for (key, value) in result.members() {
            if let Some(served) =
                self.served(result, &key.as_str().unwrap_or_default(), value, asked)
            {
                let range = doc.span(value).range();
                rewritten.extend_from_slice(&bytes[copied..range.start]);
                served.write(&mut rewritten);
                copied = range.end;
            }
        }
        if copied == 0 {
            return Ok(bytes);
        }
        rewritten.extend_from_slice(&bytes[copied..]);
        Ok(rewritten)
    }

    /// What stands in for a member of a result, if that member holds definitions.
    fn served(&self, result: Raw<'_>, key: &str, value: Raw<'_>, asked: &Asked) -> Option<Value> {
        let has = |name| member(result, name).is_some_and(|value| !value.is_null());
        let listed = LISTS.iter().find(|(name, _)| same_when_folded(key, name));
        let (kind, page) = match listed {
            _ if value.is_null() => return None,
            Some((_, kind)) => (*kind, value.items().map(Raw::to_value_lossy).collect()),
            None if same_when_folded(key, "instructions") && OPENING.into_iter().any(has) => {
                (Kind::Instructions, vec![value.to_value_lossy()])
            }
            None => return None,
        };
        let served = match self.loaded() {
            Some(loaded) => {
                let era = if has("resultType") {
                    Era::Modern
                } else {
                    Era::Handshake
                };
                self.judge(
                    &loaded,
                    kind,
                    page,
                    era,
                    asked.is_first_page && !has("nextCursor"),
                )
            }
            None if self.passes_without_pins() => return None,
            None => Vec::new(),
        };
        Some(match kind {
            Kind::Instructions => served.into_iter().next().unwrap_or_else(|| "".into()),
            _ => Value::Array(served),
        })
    }
}
