//! The benchmark's tools and results. Only the id is written for each request.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use serde::Deserialize;
use serde_json::{Value, json};

/// The first tools, with the size of the text that each returns.
const SIZES: [(&str, usize); 4] = [
    ("update_small", 40),
    ("update_64k", 64 << 10),
    ("update_1m", 1 << 20),
    ("update_10m", 10 << 20),
];

/// Returns how many calls of the other tools have arrived.
const COUNTER: &str = "get_count";

/// Everyday words, some of which a scanner has to look at twice.
const WORDS: &str = "the of and to in is that for it with as was on be by at this from or have \
    not are which one you all their there when an report system user file request value change \
    previous before after order customer invoice release build key note team review important \
    account number message service update window result should would because between without";

#[derive(Deserialize)]
struct Request<'a> {
    id: Option<Value>,
    #[serde(default)]
    method: &'a str,
    #[serde(default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    #[serde(default)]
    name: &'a str,
}

pub struct Replies {
    before: &'static str,
    after: &'static str,
    list: Bytes,
    results: HashMap<&'static str, (usize, OnceLock<Bytes>)>,
    calls: AtomicU64,
}

impl Replies {
    /// `before` and `after` frame each message.
    pub fn new(tools: usize, before: &'static str, after: &'static str) -> Self {
        let named = SIZES
            .iter()
            .map(|(name, _)| *name)
            .chain([COUNTER])
            .map(str::to_owned);
        let names = named.chain((0..).map(|n| format!("update_record_{n:05}")));
        let tools: Vec<_> = names.take(tools).map(|name| tool(&name)).collect();
        Self {
            before,
            after,
            list: format!(r#""result":{{"tools":[{}]}}}}{after}"#, tools.join(",")).into(),
            results: SIZES
                .map(|(name, size)| (name, (size, OnceLock::new())))
                .into(),
            calls: AtomicU64::new(0),
        }
    }

    /// The reply to a message, if it needs one.
    pub fn to(&self, message: &[u8]) -> serde_json::Result<Option<Chain<Bytes, Bytes>>> {
        let request: Request = serde_json::from_slice(message)?;
        let Some(id) = request.id else {
            return Ok(None);
        };
        let rest = match (request.method, self.results.get(request.params.name)) {
            ("tools/call", Some((size, ready))) => {
                self.calls.fetch_add(1, Relaxed);
                ready.get_or_init(|| self.text(prose(*size))).clone()
            }
            ("tools/call", None) => self.text(self.calls.load(Relaxed).to_string()),
            ("tools/list", _) => self.list.clone(),
            ("initialize", _) => self.rest(
                "result",
                json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "bench", "version": "1.0.0"},
                }),
            ),
            _ => self.rest(
                "error",
                json!({"code": -32601, "message": "Method not found"}),
            ),
        };
        let start = format!(r#"{}{{"jsonrpc":"2.0","id":{id},"#, self.before);
        Ok(Some(Bytes::from(start).chain(rest)))
    }

    fn text(&self, text: String) -> Bytes {
        self.rest(
            "result",
            json!({"content": [{"type": "text", "text": text}]}),
        )
    }

    fn rest(&self, key: &str, value: Value) -> Bytes {
        format!(r#""{key}":{value}}}{}"#, self.after).into()
    }
}

/// A definition of about 1 kB.
fn tool(name: &str) -> String {
    let definition = json!({
        "name": name,
        "description": format!(
            "Update the fields of one record in the {name} table and return the record as it \
             then stands. Fields that are left out keep their values. The change is visible to \
             other members of the workspace at once, and earlier versions stay in the history of \
             the record for ninety days. Fails if the record is archived or does not exist."
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "record": {"type": "integer", "minimum": 1, "description": "The number of the record, as shown in its heading."},
                "title": {"type": "string", "maxLength": 200, "description": "A new title, on one line."},
                "status": {"type": "string", "enum": ["open", "waiting", "closed"], "description": "The state that the record moves to."},
                "labels": {"type": "array", "items": {"type": "string"}, "description": "Labels that replace the present ones."},
                "note": {"type": "string", "description": "Text for the history, saying why it changed."},
            },
            "required": ["record"],
            "additionalProperties": false,
        },
    });
    definition.to_string()
}

/// Seeded text in lines of 90 bytes, each with a quoted word.
fn prose(size: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut seed = 1_u64;
    let mut word = || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        words[(seed >> 33) as usize % words.len()]
    };
    let mut text = String::new();
    while text.len() < size {
        let mut line = format!(r#"Line {}: "{}""#, text.len() / 90, word());
        while line.len() < 89 {
            line = line + " " + word();
        }
        text = text + &line[..89] + "\n";
    }
    text.truncate(size);
    text
}
