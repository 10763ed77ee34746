//! Answers each method of the protocol: from the pins, or through the pipeline.

mod lists;
mod opening;
mod prompts;
mod resources;
mod subscriptions;
mod tasks;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use pinhold_core::{Kind, Mode};
use pinhold_mcp::server::{Client, Handler, Reply, Request};
use pinhold_mcp::{Message, RpcError};

pub use resources::Owners;
pub use tasks::Tasks;

use crate::Gateway;
use crate::audience::Seat;
use crate::catalogue::{Entry, View};
use crate::link::{Access, Link};
use crate::pipeline::{self, Passage, Refusal, Subject};
use crate::world::Slot;

/// What the gateway keeps for one client. Dropping it ends the client's subscriptions.
#[derive(Default)]
pub struct ClientState {
    pub links: Mutex<HashMap<Arc<str>, Arc<Access>>>,
    seat: Mutex<Option<Seat>>,
    subscriptions: Mutex<HashMap<String, subscriptions::Subscription>>,
}

impl Handler for Gateway {
    fn limits(&self) -> pinhold_mcp::Limits {
        crate::reach::limits(&self.world.load().config)
    }

    fn session_limits(&self) -> (usize, std::time::Duration) {
        let limits = &self.world.load().config.limits;
        (limits.sessions, limits.idle.get())
    }

    fn handle(self: Arc<Self>, request: Request) -> BoxFuture<'static, Reply> {
        match &*request.message.method() {
            "tools/call" => pipeline::call(self, request).boxed(),
            "tools/list" => lists::pinned(self, request, Kind::Tool).boxed(),
            "prompts/list" => lists::pinned(self, request, Kind::Prompt).boxed(),
            "resources/templates/list" => lists::pinned(self, request, Kind::Template).boxed(),
            "initialize" | "server/discover" => opening::open(self, request).boxed(),
            "prompts/get" => prompts::get(self, request).boxed(),
            "completion/complete" => prompts::complete(self, request).boxed(),
            "resources/list" => resources::list(self, request).boxed(),
            "resources/read" => resources::read(self, request).boxed(),
            "resources/subscribe" | "resources/unsubscribe" => {
                subscriptions::change(self, request).boxed()
            }
            "subscriptions/listen" => subscriptions::listen(self, request).boxed(),
            "tasks/list" => tasks::list(self, request).boxed(),
            "tasks/get" | "tasks/result" | "tasks/cancel" | "tasks/update" => {
                tasks::relay(self, request).boxed()
            }
            _ => unknown(self, request).boxed(),
        }
    }

    fn notified(self: Arc<Self>, client: &Arc<Client>, notification: Message) {
        let (world, method) = (self.world.load_full(), notification.method().into_owned());
        let notification = Arc::new(notification);
        for slot in world.behind(&client.scope) {
            let Some(link) = slot
                .upstream
                .known(client)
                .map(|access| access.link.clone())
            else {
                continue;
            };
            let own = matches!(
                &*method,
                "notifications/roots/list_changed" | "notifications/tasks/status"
            );
            let wanted = (own && link.key.session.is_some()) || slot.server.allows(&method);
            let Some(ready) = link.current().filter(|_| wanted) else {
                continue;
            };
            let (passage, notification) = (
                Passage::new(&self, &world, slot, client),
                notification.clone(),
            );
            self.spawn(async move {
                let params = notification.body();
                if passage.admit(None).is_ok() && passage.refuse_crossings(params).await.is_ok() {
                    let params = params.map(|_| notification.edited(&[]));
                    ready
                        .live
                        .connection
                        .notify(&notification.method(), params.as_ref())
                        .await;
                }
            });
        }
    }

    fn resumed(&self, client: &Arc<Client>) {
        opening::seat(self, client);
    }

    fn withdrew(&self, client: &Client, request: Option<pinhold_json::Raw>) {
        self.note_departure(client, request);
    }

    fn ended(&self, client: &Client) {
        self.tasks.forget(client);
        for access in client.state::<ClientState>().links.lock().values() {
            if access.link.key.session.is_some() {
                access.link.retire();
            }
        }
    }
}

/// A method that pinhold does not know goes only to a server whose settings name it.
async fn unknown(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (world, method, client) = (
        gateway.world.load_full(),
        request.message.method(),
        request.client(),
    );
    let allows = |slot: &&Arc<Slot>| slot.server.allows(&method);
    let Some(slot) = sole(world.behind(&client.scope).filter(allows)) else {
        return Err(RpcError::method_not_found());
    };
    forward(
        &Passage::new(&gateway, &world, slot, client),
        &request,
        Subject::default(),
    )
    .await
}

/// Takes a request through the pipeline on the client's usual link.
async fn forward(passage: &Passage, request: &Request, subject: Subject<'_>) -> Reply {
    let passing = async {
        passage.admit(None)?;
        passage
            .pass(request, passage.line(request.client()).await?, subject)
            .await
    };
    passing
        .await
        .unwrap_or_else(|refusal| Err(passage.refuse(request, &refusal)))
}

fn sole<T>(mut candidates: impl Iterator<Item = T>) -> Option<T> {
    candidates.next().filter(|_| candidates.next().is_none())
}

/// Learns from a result what later requests must be routed by, and checks a pinned page.
pub async fn note_result(
    passage: &Passage,
    request: &Request,
    link: &Arc<Link>,
    result: &Message,
    name: Option<&str>,
) -> Result<(), Refusal> {
    match &*request.message.method() {
        "tools/call" => {
            resources::note_links(passage, request, result);
            tasks::note(passage, request, link, result)
        }
        "resources/read" => {
            Box::pin(resources::check_page(
                passage,
                name.unwrap_or_default(),
                result,
            ))
            .await
        }
        _ => Ok(()),
    }
}

/// The signal classes that `warn` mode tells a client about.
#[derive(Default)]
pub struct Warnings(BTreeSet<&'static str>);

impl Warnings {
    /// Those against one item of a server, or against any.
    pub fn add(&mut self, slot: &Slot, view: &View, item: Option<&Entry>) -> &mut Self {
        if slot.mode == Mode::Warn {
            self.0
                .extend(slot.trouble.as_ref().map(|trouble| trouble.class.as_str()));
            self.0
                .extend(view.warnings(item.map(|entry| &*entry.item.name)));
        }
        self
    }

    pub fn send(&self, request: &Request) {
        if self.0.is_empty() {
            return;
        }
        let classes: Vec<_> = self.0.iter().copied().collect();
        if let Ok(classes) = HeaderValue::try_from(classes.join(",")) {
            request
                .outlet
                .set_header(HeaderName::from_static("x-mcp-poisoning-warning"), classes);
        }
    }
}
