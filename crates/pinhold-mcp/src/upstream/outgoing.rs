//! Writes a request in the form of the server's era.

use http::{HeaderName, HeaderValue};

use super::CLIENT_INFO;
use crate::{Edit, Era, LogLevel, MODERN_VERSION, Message, Payload, meta, mirror};

/// A request for a server: a client's own, with changes, or one of ours.
#[derive(Default)]
pub struct Outgoing<'a> {
    pub method: &'a str,
    /// The client's request, whose `params` go on as they are but for the edits.
    pub original: Option<&'a Message>,
    pub edits: Vec<Edit<'a>>,
    pub meta_edits: Vec<Edit<'a>>,
    /// What `Mcp-Name` repeats: the server's own name for the tool, prompt, resource or task.
    pub name: Option<&'a str>,
    pub param_headers: Vec<(HeaderName, HeaderValue)>,
    /// Replaces the capabilities that a 2026-07-28 request declares.
    pub capabilities: Option<&'a Payload>,
    pub log_level: Option<LogLevel>,
}

impl<'a> Outgoing<'a> {
    pub fn own(method: &'a str, params: impl IntoIterator<Item = (&'a str, Payload)>) -> Self {
        let edits = params
            .into_iter()
            .map(|(key, value)| (key, Some(value)))
            .collect();
        Outgoing {
            method,
            edits,
            ..Outgoing::default()
        }
    }

    /// The whole request as this era wants it. The id doubles as the progress token.
    pub(super) fn encode(self, id: u64, era: Era, capabilities: &Payload) -> Encoded {
        let Outgoing {
            method,
            original,
            mut edits,
            mut meta_edits,
            ..
        } = self;
        let old_meta = original.and_then(|original| original.get("_meta"));
        let had = |key| old_meta.and_then(|old| old.get(key));
        if had(meta::PROGRESS_TOKEN).is_some_and(|token| !token.is_null()) {
            meta_edits.push((meta::PROGRESS_TOKEN, Some(Payload::number(id))));
        }
        let mut headers = Vec::new();
        if era == Era::Modern {
            if had(meta::VERSION).is_none() {
                meta_edits.push((meta::VERSION, Some(Payload::string(MODERN_VERSION))));
                meta_edits.push((meta::CLIENT_INFO, Some(Payload::json(CLIENT_INFO))));
            }
            let declared = self.capabilities.unwrap_or(capabilities);
            meta_edits.push((meta::CAPABILITIES, Some(declared.clone())));
            let level = self.log_level.map(|level| Payload::string(level.as_str()));
            meta_edits.extend(level.map(|level| (meta::LOG_LEVEL, Some(level))));
            headers = self.param_headers;
            headers.push((mirror::METHOD, mirror::encode(method)));
            let name = self.name.filter(|_| mirror::name_key(method).is_some());
            headers.extend(name.map(|name| (mirror::NAME, mirror::encode(name))));
        } else if had(meta::VERSION).is_some() {
            let modern = [
                meta::VERSION,
                meta::CLIENT_INFO,
                meta::CAPABILITIES,
                meta::LOG_LEVEL,
            ];
            meta_edits.extend(modern.map(|key| (key, None)));
        }

        let doc = original.map_or(&*crate::payload::NOTHING, Message::doc);
        if !meta_edits.is_empty() {
            let new_meta = Payload::edited(doc, old_meta, &meta_edits);
            edits.push(("_meta", (new_meta.len() > "{}".len()).then_some(new_meta)));
        }
        let params = original.and_then(Message::body);
        let mut message = Payload::call(Some(id), method);
        if params.is_some() || !edits.is_empty() {
            message
                .push(r#","params":"#)
                .push_edited(doc, params, &edits);
        }
        message.push("}");
        let cancellable = !matches!(method, "initialize" | "server/discover");
        Encoded {
            id,
            message,
            headers,
            cancellable,
        }
    }
}

pub(super) struct Encoded {
    pub id: u64,
    pub message: Payload,
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub cancellable: bool,
}
