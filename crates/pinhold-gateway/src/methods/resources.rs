//! Resources. They are data, so they are relayed and scanned; only MCP Apps pages are pinned.
//!
//! On the merged endpoint a request goes to the one server that has named its address, and never
//! to several: an address can itself be private.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pinhold_core::{Kind, Listing, PinnedNames, State, compare};
use pinhold_json::Raw;
use pinhold_mcp::server::{Client, Reply, Request};
use pinhold_mcp::upstream::Fault;
use pinhold_mcp::{Era, Message, Payload, RpcError, code};

use super::lists::{WAIT_ALONE, WAIT_MERGED, page, patience};
use super::{forward, sole};
use crate::Gateway;
use crate::audience::Lists;
use crate::catalogue::{View, quarantine, signals};
use crate::pipeline::{Passage, Refusal, Subject, warning};
use crate::reach::lists::{RESOURCES, offers, pages};
use crate::world::World;

/// An address that two servers list is given out as this, the server's name, `/` and the address.
const QUALIFIED: &str = "pinhold://";
/// How many addresses are remembered for each agent and server, and how long each may be.
const MOST_ADDRESSES: usize = 50_000;
const LONGEST_ADDRESS: usize = 2048;

/// For each agent, the addresses that each server has listed or linked to.
#[derive(Default)]
pub struct Owners(Mutex<HashMap<Arc<str>, ByServer>>);

type ByServer = HashMap<Arc<str>, BTreeSet<String>>;

impl Owners {
    fn note<'a>(&self, passage: &Passage, described: impl Iterator<Item = Raw<'a>>) {
        let mut agents = self.0.lock();
        let known = agents
            .entry(passage.agent.clone())
            .or_default()
            .entry(passage.slot.name.clone())
            .or_default();
        for uri in described.filter_map(|resource| resource.get("uri")?.as_str()) {
            if known.len() >= MOST_ADDRESSES {
                known.pop_first();
            }
            known.extend((uri.len() <= LONGEST_ADDRESS).then(|| uri.into_owned()));
        }
    }

    fn has(&self, passage: &Passage, uri: &str) -> bool {
        let agents = self.0.lock();
        agents
            .get(&passage.agent)
            .and_then(|all| all.get(&passage.slot.name))
            .is_some_and(|it| it.contains(uri))
    }
}

pub async fn list(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (world, client) = (gateway.world.load_full(), request.client());
    let passages = with_resources(&gateway, &world, client);
    if passages.is_empty() {
        return Err(RpcError::method_not_found());
    }
    let merged = client.scope.server.is_none();
    let mut listed = Vec::new();
    for (passage, pages) in passages.iter().zip(
        join_all(
            passages
                .iter()
                .map(|it| it.resources(client, patience(client))),
        )
        .await,
    ) {
        match pages {
            Ok(pages) => listed.push((passage, pages)),
            Err(refusal) if !merged => return Err(passage.refuse(&request, &refusal)),
            Err(_) => {}
        }
    }

    let mut array = Payload::json("[");
    for (passage, pages) in &listed {
        for (page, flagged) in pages {
            for resource in page.get(RESOURCES.1).into_iter().flat_map(Raw::items) {
                let uri = resource
                    .get("uri")
                    .and_then(Raw::as_str)
                    .unwrap_or_default();
                if passage.admit_page(&uri).is_err() {
                    continue;
                }
                let mut edits = Vec::new();
                if *flagged
                    && !world
                        .flow
                        .inspect(&passage.slot.name, resource)
                        .findings
                        .is_empty()
                {
                    edits.push(warning(page.doc(), Some(resource)));
                }
                if merged
                    && listed
                        .iter()
                        .filter(|(it, _)| gateway.owners.has(it, &uri))
                        .count()
                        > 1
                {
                    let server = utf8_percent_encode(&passage.slot.name, NON_ALPHANUMERIC);
                    edits.push((
                        "uri",
                        Some(Payload::string(&format!("{QUALIFIED}{server}/{uri}"))),
                    ));
                }
                array
                    .separate()
                    .append(&Payload::edited(page.doc(), Some(resource), &edits));
            }
        }
    }
    array.push("]");
    let view = View::unchecked(&passages[0].slot);
    Ok(page(client, RESOURCES, array, Some(view)))
}

pub async fn read(gateway: Arc<Gateway>, request: Request) -> Reply {
    let uri = address(&request)?;
    let (passage, own) = owner(&gateway, request.client(), &uri).await?;
    passage
        .admit_page(own)
        .map_err(|refusal| passage.refuse(&request, &refusal))?;
    let edits = (own != uri)
        .then(|| ("uri", Some(Payload::string(own))))
        .into_iter()
        .collect();
    forward(
        &passage,
        &request,
        Subject {
            name: Some(own),
            edits,
            is_prompt: false,
        },
    )
    .await
}

pub fn address(request: &Request) -> Result<std::borrow::Cow<'_, str>, RpcError> {
    request
        .message
        .text("uri")
        .ok_or_else(|| RpcError::invalid_params("`uri` must be a resource's address"))
}

/// The server that an address or a template belongs to, and its own form of it.
pub async fn owner<'a>(
    gateway: &Arc<Gateway>,
    client: &Arc<Client>,
    uri: &'a str,
) -> Result<(Passage, &'a str), RpcError> {
    let world = gateway.world.load_full();
    if let Some(slot) = client
        .scope
        .server
        .as_ref()
        .and_then(|_| world.behind(&client.scope).next())
    {
        return Ok((Passage::new(gateway, &world, slot, client), uri));
    }
    let passages = with_resources(gateway, &world, client);
    if let Some((server, own)) = uri
        .strip_prefix(QUALIFIED)
        .and_then(|rest| rest.split_once('/'))
        && let Some(passage) = passages
            .iter()
            .find(|it| *it.slot.name == percent_decode_str(server).decode_utf8_lossy())
    {
        return Ok((passage.clone(), own));
    }
    // What a person signed counts before what a server merely says is its own.
    let signed = |it: &&Passage| {
        it.slot
            .pins()
            .get(Kind::Page, uri)
            .or(it.slot.pins().get(Kind::Template, uri))
            .is_some()
    };
    let claims = |it: &&Passage| {
        gateway.owners.has(it, uri)
            || it
                .slot
                .pins()
                .of_kind(Kind::Template)
                .any(|pin| fits(&pin.name, uri))
    };
    let mut found = sole(passages.iter()).or_else(|| sole(passages.iter().filter(signed)));
    // A slow server must not hold up the rest, but its address is worth waiting for.
    for patience in [WAIT_MERGED, WAIT_ALONE] {
        if found.is_none() && !passages.iter().any(|it| claims(&it)) {
            join_all(passages.iter().map(|it| it.resources(client, patience))).await;
        }
    }
    found = found.or_else(|| sole(passages.iter().filter(claims)));
    let code = if client.era() == Era::Modern {
        code::INVALID_PARAMS
    } else {
        code::RESOURCE_NOT_FOUND
    };
    found.map(|passage| (passage.clone(), uri)).ok_or_else(|| {
        let message = format!(
            "Resource not found on exactly one server; name one, as {QUALIFIED}SERVER/ADDRESS"
        );
        RpcError::with_data(
            code,
            message,
            Payload::object([("uri", Payload::string(uri))]),
        )
    })
}

/// Whether an address has a template's literal parts, in order. That is enough to route by.
fn fits(template: &str, uri: &str) -> bool {
    let mut literals = template
        .split('{')
        .map(|part| part.split_once('}').map_or(part, |(_, rest)| rest));
    let rest = literals.next().and_then(|start| uri.strip_prefix(start));
    literals
        .fold(rest, |rest, literal| Some(rest?.split_once(literal)?.1))
        .is_some()
}

fn with_resources(gateway: &Arc<Gateway>, world: &Arc<World>, client: &Client) -> Vec<Passage> {
    let passages = world
        .behind(&client.scope)
        .map(|slot| Passage::new(gateway, world, slot, client));
    passages
        .filter(|passage| !passage.slot.enforces() || passage.declares(client, "resources"))
        .collect()
}

pub fn note_links(passage: &Passage, request: &Request, result: &Message) {
    if request.client().scope.server.is_none() {
        let blocks = result.get("content").into_iter().flat_map(Raw::items);
        let mut links = blocks
            .map(|block| block.get("resource").unwrap_or(block))
            .filter(|it| it.get("uri").is_some())
            .peekable();
        if links.peek().is_some() {
            passage.gateway.owners.note(passage, links);
        }
    }
}

fn is_page(uri: &str) -> bool {
    uri.trim_start()
        .get(..3)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("ui:"))
}

/// A page is compared with its pin each time it is read, so what is passed on is what was signed.
pub async fn check_page(passage: &Passage, uri: &str, result: &Message) -> Result<(), Refusal> {
    let Passage {
        gateway,
        world,
        slot,
        ..
    } = passage;
    let Some(contents) = result.get("contents").filter(|_| is_page(uri)) else {
        return Ok(());
    };
    let listing = Listing {
        pages: vec![(uri.to_owned(), contents.to_value_lossy())],
        ..Listing::default()
    };
    let mut comparison = compare(
        slot.pins(),
        &listing,
        &world.settings,
        &PinnedNames::new([]),
    );
    comparison
        .signals
        .retain(|signal| signal.kind == Some(Kind::Page));
    let page = comparison.get(Kind::Page, uri);
    quarantine::impose(gateway, slot, page)
        .await
        .map_err(Refusal::own_fault)?;
    signals::report(
        gateway,
        slot,
        &format!("page {uri}"),
        &comparison.signals,
        page,
    );
    match page.map(|page| page.state) {
        Some(State::Pinned) => Ok(()),
        _ if !slot.enforces() => Ok(()),
        _ => Err(Refusal::Poisoned),
    }
}

impl Passage {
    fn admit_page(&self, uri: &str) -> Result<(), Refusal> {
        if !is_page(uri) || !self.slot.enforces() {
            return Ok(());
        }
        self.slot
            .pins()
            .get(Kind::Page, uri)
            .ok_or(Refusal::Unpinned)?;
        let held = quarantine::holds(&self.gateway.store.snapshot(), &self.slot, Kind::Page, uri);
        if held { Err(Refusal::Poisoned) } else { Ok(()) }
    }

    /// The inspected pages of the server's list, each with whether it has a finding.
    async fn resources(
        &self,
        client: &Arc<Client>,
        starting: Duration,
    ) -> Result<Vec<(Message, bool)>, Refusal> {
        self.admit(None)?;
        let reading = self.slot.server.start_timeout.get();
        let line = tokio::time::timeout(starting, self.line(client))
            .await
            .inspect_err(|_| self.tell_once_started(client, Lists::RESOURCES))
            .map_err(|_| Fault::Timeout(starting))??;
        let connection = &line.ready.live.connection;
        let mut inspected = Vec::new();
        if offers(connection.opening(), "resources") {
            let pages =
                tokio::time::timeout(reading, pages(connection, &self.world.config, RESOURCES))
                    .await;
            for page in pages.map_err(|_| Fault::Timeout(reading))?? {
                let flagged = self.inspect(page.body(), "").await?;
                if client.scope.server.is_none() {
                    self.gateway
                        .owners
                        .note(self, page.get(RESOURCES.1).into_iter().flat_map(Raw::items));
                }
                inspected.push((page, flagged));
            }
        }
        Ok(inspected)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_template_claims_only_addresses_with_its_literal_parts() {
        assert!(super::fits(
            "db://{table}/rows{?page}",
            "db://users/rows?page=2"
        ));
        assert!(!super::fits("db://{table}/rows", "db://users/columns"));
        assert!(!super::fits("db://{table}", "file:///db://x"));
    }
}
