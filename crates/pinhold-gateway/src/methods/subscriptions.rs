//! Subscriptions to changes, in the form of either era. A server is subscribed to a resource for
//! as long as any client of that link is.

use std::sync::Arc;

use pinhold_json::Raw;
use pinhold_mcp::bridge::{self, Crossing};
use pinhold_mcp::server::{Reply, Request};
use pinhold_mcp::upstream::Fault;
use pinhold_mcp::{Payload, RpcError, Shape, meta};

use super::{ClientState, resources};
use crate::Gateway;
use crate::audience::{Audience, Lists};
use crate::link::{Link, Need};
use crate::pipeline::{Passage, Refusal, warning};

const MOST_SUBSCRIPTIONS: usize = 4096;

/// One client's interest in one resource, which ends when this is dropped.
pub struct Subscription {
    link: Arc<Link>,
    uri: String,
    serial: u64,
}

/// `resources/subscribe` and `resources/unsubscribe`.
pub async fn change(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (uri, client) = (resources::address(&request)?, request.client());
    let state = client.state::<ClientState>();
    if request.message.method() == "resources/unsubscribe" {
        state.subscriptions.lock().remove(&*uri);
    } else if state
        .subscriptions
        .lock()
        .get(&*uri)
        .is_none_or(|it| it.link.is_retired())
    {
        within_limit(state.subscriptions.lock().len() + 1)?;
        let audience = state.seat.lock().as_ref().map(|seat| seat.1.clone());
        let audience = audience.ok_or_else(|| {
            RpcError::invalid_params("a subscription needs a session; send `initialize` first")
        })?;
        let subscription =
            subscribe(&gateway, &request, &audience, &uri, request.message.body()).await?;

        state
            .subscriptions
            .lock()
            .insert(uri.into_owned(), subscription);
    }
    Ok(Payload::json("{}"))
}

pub async fn listen(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (message, client) = (&request.message, request.client());
    let filter = message
        .get("notifications")
        .ok_or_else(|| RpcError::invalid_params("`notifications` is missing"))?;
    let id = Payload::json(message.id().map_or(&b"null"[..], Raw::bytes));
    let wanted = Lists::EACH
        .into_iter()
        .filter(|(.., key)| filter.get(key).and_then(Raw::as_bool) == Some(true));
    let lists = wanted
        .clone()
        .fold(Lists::default(), |all, (list, ..)| all | list);
    let audience = Audience::listener(&request.outlet, id.clone(), lists);

    let uris: Vec<_> = filter
        .get("resourceSubscriptions")
        .into_iter()
        .flat_map(Raw::items)
        .collect();
    within_limit(uris.len())?;
    let (mut subscriptions, mut accepted) = (Vec::new(), Vec::new());
    for raw in uris {
        let uri = raw.as_str().unwrap_or_default();
        if let Ok(subscription) = subscribe(&gateway, &request, &audience, &uri, Some(raw)).await {
            subscriptions.push(subscription);
            accepted.push(Payload::string(&uri));
        }
    }
    let accepted =
        (!accepted.is_empty()).then(|| ("resourceSubscriptions", Payload::array(accepted)));
    let honoured = Payload::object(
        wanted
            .map(|(.., key)| (key, Payload::json("true")))
            .chain(accepted),
    );
    let _seat = gateway.audiences.admit(audience.clone());
    audience.acknowledge(honoured);
    request.outlet.open_stream();

    // A server's announcements are heard only on a link that is open.
    let world = gateway.world.load_full();
    for slot in world
        .behind(&client.scope)
        .filter(|slot| slot.upstream.known(client).is_none())
    {
        let (passage, client) = (Passage::new(&gateway, &world, slot, client), client.clone());
        gateway.spawn(async move {
            _ = passage
                .gateway
                .reach(&passage.world, &passage.slot, &client, Need::Listing)
                .await;
        });
    }
    drop(world);
    gateway.draining.cancelled().await;
    Ok(bridge::result(
        client.era(),
        "subscriptions/listen",
        [("_meta", Payload::object([(meta::SUBSCRIPTION, id)]))],
    ))
}

fn within_limit(count: usize) -> Result<(), RpcError> {
    let message = || format!("a client may have at most {MOST_SUBSCRIPTIONS} subscriptions");
    (count <= MOST_SUBSCRIPTIONS)
        .then_some(())
        .ok_or_else(|| RpcError::invalid_params(message()))
}

async fn subscribe(
    gateway: &Arc<Gateway>,
    request: &Request,
    audience: &Arc<Audience>,
    uri: &str,
    sent: Option<Raw<'_>>,
) -> Result<Subscription, RpcError> {
    let client = request.client();
    let (passage, own) = resources::owner(gateway, client, uri).await?;
    let subscribing = async {
        passage.admit(None)?;
        passage.refuse_crossings(sent).await?;
        let line = passage.line(client).await?;
        let (link, connection) = (line.link().clone(), &line.ready.live.connection);
        let subscription = Subscription {
            link,
            uri: own.to_owned(),
            serial: crate::world::next_serial(),
        };
        let entry = (audience.clone(), uri.to_owned());
        subscription
            .link
            .subscribers
            .lock()
            .entry(own.to_owned())
            .or_default()
            .insert(subscription.serial, entry);

        let patience = passage.slot.server.start_timeout.get();
        let reply = tokio::time::timeout(patience, connection.subscribe(own, true)).await;
        match reply.map_err(|_| Fault::Timeout(patience))?? {
            Some(reply) if reply.shape() == Shape::Error => {
                let flagged = passage.inspect(reply.body(), "").await?;
                let edits = flagged
                    .then(|| warning(reply.doc(), reply.body()))
                    .into_iter()
                    .collect();
                let (from, to, identity) =
                    (connection.era(), client.era(), &line.ready.view.identity);
                Ok(Err(Crossing {
                    from,
                    to,
                    method: "resources/subscribe",
                    identity,
                }
                .error(&reply, edits)))
            }
            _ => Ok::<_, Refusal>(Ok(subscription)),
        }
    };
    subscribing
        .await
        .unwrap_or_else(|refusal| Err(passage.refuse(request, &refusal)))
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = self.link.subscribers.lock();
        let others = subscribers.get_mut(&self.uri).is_some_and(|all| {
            all.remove(&self.serial);
            !all.is_empty()
        });
        if others {
            return;
        }
        subscribers.remove(&self.uri);
        drop(subscribers);
        if let (Some(ready), Ok(runtime)) =
            (self.link.current(), tokio::runtime::Handle::try_current())
        {
            let (link, uri) = (self.link.clone(), std::mem::take(&mut self.uri));
            runtime.spawn(async move {
                if !link.subscribers.lock().contains_key(&uri) {
                    let leaving = ready.live.connection.subscribe(&uri, false);
                    _ = tokio::time::timeout(std::time::Duration::from_secs(10), leaving).await;
                }
            });
        }
    }
}
