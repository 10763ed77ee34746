//! Keeps a server's change notifications coming: by the GET stream and `resources/subscribe` in
//! the handshake era, and by `subscriptions/listen` in 2026-07-28.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::DropGuard;

use super::wire::{Transport, Wire};
use super::{Connection, Event, Fault, Outgoing};
use crate::{Era, Message, Payload, Shape};

/// How long to wait for a stream to be accepted, so that no change falls between it and the first
/// list. Some servers say nothing until their first event.
const ACCEPT_TIME: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Subscriptions(Mutex<Current>);

#[derive(Default)]
struct Current {
    uris: BTreeSet<String>,
    stream: Option<DropGuard>,
}

impl Connection {
    pub(super) async fn start_listening(&self) {
        self.listen(&mut *self.subscriptions.0.lock().await).await;
    }

    /// Starts or stops updates for a resource. Gives the server's reply where its era has one.
    pub async fn subscribe(&self, uri: &str, wanted: bool) -> Result<Option<Message>, Fault> {
        if self.era() == Era::Handshake {
            let method = if wanted {
                "resources/subscribe"
            } else {
                "resources/unsubscribe"
            };
            let request = Outgoing::own(method, [("uri", Payload::string(uri))]);
            return self.request(self.mint(), request).await.map(Some);
        }
        let mut current = self.subscriptions.0.lock().await;
        let changed = if wanted {
            current.uris.insert(uri.into())
        } else {
            current.uris.remove(uri)
        };
        if changed {
            self.listen(&mut current).await;
        }
        Ok(None)
    }

    /// Opens the new stream before it closes the old one, so that nothing is missed.
    async fn listen(&self, current: &mut Current) {
        let filter = match (self.era(), &self.wire.transport) {
            (Era::Handshake, Transport::Mux(_)) => return,
            (Era::Handshake, Transport::Streamable(_)) => Payload::default(),
            (Era::Modern, _) => self.filter(&current.uris),
        };
        let stop = self.wire.closed.child_token();
        if self.era() == Era::Handshake || filter.len() > "{}".len() {
            let accepted = self.wire.acknowledged.notified();
            tokio::spawn(
                stop.clone()
                    .run_until_cancelled_owned(keep_open(self.wire.clone(), filter)),
            );
            _ = timeout(ACCEPT_TIME, accepted).await;
        }
        current.stream = Some(stop.drop_guard());
    }

    fn filter(&self, uris: &BTreeSet<String>) -> Payload {
        let announces = |kind| {
            let offered = self
                .opening
                .get("capabilities")
                .and_then(|all| all.get(kind));
            offered.and_then(|offered| offered.get("listChanged")?.as_bool()) == Some(true)
        };
        let lists = [
            ("tools", "toolsListChanged"),
            ("prompts", "promptsListChanged"),
            ("resources", "resourcesListChanged"),
        ];
        let lists = lists.into_iter().filter(|(kind, _)| announces(kind));
        let resources = (!uris.is_empty()).then(|| {
            (
                "resourceSubscriptions",
                Payload::array(uris.iter().map(|uri| Payload::string(uri))),
            )
        });
        Payload::object(
            lists
                .map(|(_, key)| (key, Payload::json("true")))
                .chain(resources),
        )
    }
}

async fn keep_open(wire: Arc<Wire>, filter: Payload) {
    let mut pause = Duration::ZERO;
    loop {
        let opened = Instant::now();
        let offered = match (wire.era, &wire.transport) {
            (Era::Handshake, Transport::Streamable(http)) => http.standalone(&wire).await,
            _ => {
                let listen =
                    Outgoing::own("subscriptions/listen", [("notifications", filter.clone())]);
                let reply = wire.request(wire.mint(), listen).await;
                !reply.is_ok_and(|reply| reply.shape() == Shape::Error)
            }
        };
        wire.acknowledged.notify_waiters();
        if !offered {
            return;
        }
        let lasted = opened.elapsed() > Duration::from_secs(10);
        pause = if lasted { Duration::ZERO } else { pause * 2 };
        pause = pause.clamp(Duration::from_millis(500), Duration::from_secs(60));
        sleep(pause).await;
        if lasted {
            wire.listener.clone().hear(Event::Gap).await;
        }
    }
}
