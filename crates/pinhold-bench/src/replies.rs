//! The benchmark's replies, read from a folder. Only the id is written for each request.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use serde::Deserialize;
use serde_json::{Value, json};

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
    /// What follows the id, by the name of a tool, or of a method with `.` for `/`.
    ready: HashMap<String, Bytes>,
    calls: AtomicU64,
}

impl Replies {
    /// Each file in `folder` is one result. `before` and `after` frame each message.
    pub fn new(folder: &Path, before: &'static str, after: &'static str) -> std::io::Result<Self> {
        let mut ready = HashMap::new();
        for file in folder.read_dir()? {
            let file = file?;
            let result = std::fs::read_to_string(file.path())?;
            let name = file.file_name().to_string_lossy().replace('.', "/");
            ready.insert(name, format!(r#""result":{result}}}{after}"#).into());
        }
        Ok(Self {
            before,
            after,
            ready,
            calls: AtomicU64::new(0),
        })
    }

    /// The reply to a message, if it needs one. A tool with no file says how often the others
    /// were called.
    pub fn to(&self, message: &[u8]) -> serde_json::Result<Option<Chain<Bytes, Bytes>>> {
        let request: Request = serde_json::from_slice(message)?;
        let Some(id) = request.id else {
            return Ok(None);
        };
        let rest = match (request.method, self.ready.get(request.params.name)) {
            ("tools/call", Some(ready)) => {
                self.calls.fetch_add(1, Relaxed);
                ready.clone()
            }
            ("tools/call", None) => {
                let count = json!({"type": "text", "text": self.calls.load(Relaxed).to_string()});
                let result = json!({"resultType": "complete", "content": [count]});
                self.rest("result", result)
            }
            (method, _) => self.ready.get(method).cloned().unwrap_or_else(|| {
                let error = json!({"code": -32601, "message": "Method not found"});
                self.rest("error", error)
            }),
        };
        let start = format!(r#"{}{{"jsonrpc":"2.0","id":{id},"#, self.before);
        Ok(Some(Bytes::from(start).chain(rest)))
    }

    fn rest(&self, key: &str, value: Value) -> Bytes {
        format!(r#""{key}":{value}}}{}"#, self.after).into()
    }
}
