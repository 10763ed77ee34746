//! The lists that come from the pins, in one page.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use pinhold_core::Kind;
use pinhold_mcp::server::{Client, Reply, Request};
use pinhold_mcp::{Era, Payload, RpcError, bridge, meta};

use super::Warnings;
use super::opening::identity;
use crate::Gateway;
use crate::audience::Lists;
use crate::catalogue::{Entry, Form, View, quarantine};
use crate::link::Need;
use crate::pipeline::Passage;
use crate::reach::lists::{List, PROMPTS, TEMPLATES, TOOLS};

/// How long a list waits for a server's check. Among many, a slow one must not hold up the rest.
pub const WAIT_ALONE: Duration = Duration::from_secs(20);
pub const WAIT_MERGED: Duration = Duration::from_millis(1500);

pub async fn pinned(gateway: Arc<Gateway>, request: Request, kind: Kind) -> Reply {
    let (world, client) = (gateway.world.load_full(), request.client());
    let (list, capability) = match kind {
        Kind::Tool => (TOOLS, "tools"),
        Kind::Prompt => (PROMPTS, "prompts"),
        _ => (TEMPLATES, "resources"),
    };
    let passages = world
        .behind(&client.scope)
        .map(|slot| Passage::new(&gateway, &world, slot, client));
    let relevant =
        |it: &Passage| kind == Kind::Tool || !it.slot.enforces() || it.declares(client, capability);
    let mut passages: Vec<Passage> = passages.filter(relevant).collect();
    if passages.is_empty() && kind != Kind::Tool {
        return Err(RpcError::method_not_found());
    }
    passages.retain(|passage| passage.admit(None).is_ok());
    let views = join_all(passages.iter().map(|passage| passage.view(client))).await;

    let form = Form {
        merged: client.scope.server.is_none(),
        era: client.era(),
    };
    let (snapshot, mut warnings) = (gateway.store.snapshot(), Warnings::default());
    let mut array = Payload::json("[");
    for (passage, view) in passages.iter().zip(&views) {
        let (slot, Some(view)) = (&passage.slot, view) else {
            continue;
        };
        let keep = |entry: &Entry| {
            let name = &*entry.item.name;
            !quarantine::holds(&snapshot, slot, kind, name)
                && (kind != Kind::Tool
                    || (snapshot
                        .block(&passage.agent, &slot.name, Some(name))
                        .is_none()
                        && passage.policy_shows(name, entry.class())))
        };
        let sifted = snapshot.quarantines(&slot.name).next().is_some()
            || !slot.upstream.unsaved.lock().is_empty()
            || !snapshot.blocks().is_empty()
            || world.policy.hides_tools();
        view.list(kind, form, sifted.then_some(&keep), &mut array);
        warnings.add(slot, view, None);
    }
    array.push("]");
    warnings.send(&request);
    Ok(page(client, list, array, views.iter().flatten().next()))
}

/// The one page of a list. `view` is the server's, on a per-server endpoint.
pub fn page(
    client: &Client,
    List(method, member): List,
    array: Payload,
    view: Option<&Arc<View>>,
) -> Payload {
    let signature = (client.era() == Era::Modern).then(|| {
        (
            "_meta",
            Payload::object([(meta::SERVER_INFO, identity(client, view))]),
        )
    });
    bridge::result(
        client.era(),
        method,
        [(member, array)].into_iter().chain(signature),
    )
}

pub fn patience(client: &Client) -> Duration {
    if client.scope.server.is_some() {
        WAIT_ALONE
    } else {
        WAIT_MERGED
    }
}

impl Passage {
    /// What to offer the client now: the checked view, the pins alone while the server is still
    /// starting, or nothing if it cannot be called.
    pub(super) async fn view(&self, client: &Arc<Client>) -> Option<Arc<View>> {
        let reaching = self
            .gateway
            .reach(&self.world, &self.slot, client, Need::Listing);
        if let Ok(reached) = tokio::time::timeout(patience(client), reaching).await {
            return reached.ok().map(|(_, ready)| ready.view.clone());
        }
        self.tell_once_started(client, Lists::default());
        Some(View::unchecked(&self.slot).clone())
    }

    /// Tells a client that could not wait for the server about `missed`, and about whatever else
    /// turns out to differ from the pins.
    pub(super) fn tell_once_started(&self, client: &Arc<Client>, missed: Lists) {
        let (passage, client) = (self.clone(), client.clone());
        self.gateway.spawn(async move {
            let Passage {
                gateway,
                world,
                slot,
                ..
            } = &passage;
            let reached = gateway.reach(world, slot, &client, Need::Listing).await;
            let changed = match reached {
                Ok((_, ready)) => ready.view.changed_since(View::unchecked(slot)),
                Err(_) => Lists::of(slot.pins()),
            };
            gateway
                .audiences
                .lists_changed(&slot.name, client.session, changed | missed);
        });
    }
}
