//! Reads a server's lists to their ends. A list that breaks off is a fault, never a shorter list.

use std::collections::HashSet;

use bytes::Bytes;
use futures_util::future::try_join3;
use pinhold_config::Config;
use pinhold_core::{Digest, Listing};
use pinhold_json::{Doc, Kind, MAX_DEPTH, Raw, Value};
use pinhold_mcp::upstream::{Connection, Fault, Outgoing};
use pinhold_mcp::{Era, Message, Payload, Shape, code, meta};

/// All pages of one list may be this many times as large as one message.
const MESSAGES_PER_LIST: usize = 4;

/// One of the protocol's lists: its method, and the member that holds the entries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct List(pub &'static str, pub &'static str);

pub const TOOLS: List = List("tools/list", "tools");
pub const PROMPTS: List = List("prompts/list", "prompts");
pub const TEMPLATES: List = List("resources/templates/list", "resourceTemplates");
pub const RESOURCES: List = List("resources/list", "resources");

/// What a server showed, kept as bytes: most polls find them equal and need parse nothing.
pub struct Shown {
    era: Era,
    opening: Bytes,
    tools: Vec<Bytes>,
    prompts: Vec<Bytes>,
    templates: Vec<Bytes>,
}

/// Stands for a [`Shown`] once it has been compared, at a fraction of the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Imprint {
    pub era: pinhold_core::Era,
    digest: Digest,
}

impl Shown {
    /// With `again`, a 2026-07-28 server is asked for its instructions anew, since nothing ties
    /// them to a connection.
    pub async fn read(
        connection: &Connection,
        config: &Config,
        again: bool,
    ) -> Result<Shown, Fault> {
        let mut rediscovered = None;
        if again && connection.era() == Era::Modern {
            let reply = connection.request(connection.mint(), Outgoing::own("server/discover", []));
            rediscovered = Some(reply.await?).filter(|reply| reply.shape() == Shape::Result);
        }
        let opening = rediscovered.as_ref().unwrap_or(connection.opening());
        let arrays = async |list, capability| match offers(opening, capability) || list == TOOLS {
            true => Ok(pages(connection, config, list)
                .await?
                .iter()
                .map(|p| entries(p, list))
                .collect()),
            false => Ok::<_, Fault>(Vec::new()),
        };
        let (tools, prompts, templates) = try_join3(
            arrays(TOOLS, "tools"),
            arrays(PROMPTS, "prompts"),
            arrays(TEMPLATES, "resources"),
        )
        .await?;
        let opening = Bytes::copy_from_slice(opening.body().map_or(b"{}", Raw::bytes));
        Ok(Shown {
            era: connection.era(),
            opening,
            tools,
            prompts,
            templates,
        })
    }

    pub fn imprint(&self) -> Imprint {
        let lists = [
            std::slice::from_ref(&self.opening),
            &self.tools,
            &self.prompts,
            &self.templates,
        ];
        let digests = lists.map(|pages| {
            pages
                .iter()
                .map(|page| Digest::of(page).to_string())
                .collect::<String>()
        });
        Imprint {
            era: super::pinned_era(self.era),
            digest: Digest::of(digests.join(" ").as_bytes()),
        }
    }

    pub fn listing(&self) -> Listing {
        let value = |bytes: &Bytes| {
            Doc::parse(bytes.clone(), MAX_DEPTH)
                .map_or(Value::Null, |doc| doc.root().to_value_lossy())
        };
        let all = |arrays: &[Bytes]| {
            let items = |array| value(array).as_array_mut().map(std::mem::take);
            arrays.iter().filter_map(items).flatten().collect()
        };
        let opening = value(&self.opening);
        let identity = match self.era {
            Era::Handshake => opening.get("serverInfo"),
            Era::Modern => opening
                .get("_meta")
                .and_then(|all| all.get(meta::SERVER_INFO)),
        };
        let capabilities = opening
            .get("capabilities")
            .filter(|all| all.kind() == Kind::Object);
        Listing {
            era: super::pinned_era(self.era),
            identity: identity.cloned(),
            capabilities: capabilities
                .cloned()
                .unwrap_or(Listing::default().capabilities),
            instructions: opening
                .get("instructions")
                .and_then(Value::as_str)
                .map(str::to_owned),
            tools: all(&self.tools),
            prompts: all(&self.prompts),
            templates: all(&self.templates),
            pages: Vec::new(),
        }
    }
}

pub fn offers(opening: &Message, capability: &str) -> bool {
    let offered = opening
        .get("capabilities")
        .and_then(|all| all.get(capability));
    offered.is_some_and(|offered| !offered.is_null())
}

fn entries(page: &Message, list: List) -> Bytes {
    Bytes::copy_from_slice(page.get(list.1).map_or(b"[]", Raw::bytes))
}

/// Every page of a list. Many servers declare prompts or resources and cannot list them, which
/// must not cost them their tools: for those lists, an error at the start means that there are none.
pub async fn pages(
    connection: &Connection,
    config: &Config,
    list: List,
) -> Result<Vec<Message>, Fault> {
    let List(method, member) = list;
    let limits = &config.limits;
    let past = |what: String| Fault::Malformed(format!("`{method}` {what}"));
    let (mut pages, mut count, mut bytes) = (Vec::new(), 0, 0);
    let (mut cursor, mut cursors) = (None, HashSet::new());
    loop {
        let request = Outgoing::own(method, cursor.take().map(|cursor| ("cursor", cursor)));
        let page = connection.request(connection.mint(), request).await?;
        if page.shape() == Shape::Error {
            let absent = list != TOOLS
                || page.error_code() == Some(code::METHOD_NOT_FOUND)
                || !offers(connection.opening(), "tools");
            return if absent && pages.is_empty() {
                Ok(pages)
            } else {
                Err(Fault::refused(method, &page))
            };
        }
        match page.get(member) {
            Some(entries) if entries.kind() == Kind::Array => count += entries.items().count(),
            // Go writes an empty list as null.
            entries if list != TOOLS || entries.is_some_and(Raw::is_null) => {}
            _ => return Err(past(format!("has no `{member}` array"))),
        }
        bytes += page.doc().bytes().len();
        if count > limits.tools && list != RESOURCES {
            return Err(past(format!(
                "has more than {} entries (`limits.tools`)",
                limits.tools
            )));
        }
        if bytes > limits.message.get().saturating_mul(MESSAGES_PER_LIST) {
            return Err(past(format!(
                "is over {MESSAGES_PER_LIST} times as large as `limits.message`"
            )));
        }

        // In 2026-07-28 an empty string is a cursor. Older servers write one to mean the end.
        let next = page.get("nextCursor").filter(|next| !next.is_null());
        let next = next.filter(|next| connection.era() == Era::Modern || !next.is_str(""));
        if next.is_some_and(|next| !cursors.insert(next.bytes().to_vec())) {
            return Err(past("repeats a cursor, so it would never end".into()));
        }
        cursor = next.map(|next| Payload::json(next.bytes()));
        pages.push(page);
        match cursor {
            None => return Ok(pages),
            Some(_) if pages.len() >= limits.pages => {
                return Err(past(format!(
                    "has more than {} pages (`limits.pages`)",
                    limits.pages
                )));
            }
            Some(_) => {}
        }
    }
}
