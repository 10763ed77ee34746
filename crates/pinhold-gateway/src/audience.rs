//! The clients that want to hear of changes: handshake-era sessions and 2026-07-28 listeners.

use std::collections::HashMap;
use std::ops::BitOr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pinhold_core::{Kind, Pins};
use pinhold_json::{Doc, Raw};
use pinhold_mcp::server::{Client, Outlet, Scope};
use pinhold_mcp::{Edit, NOTHING, Payload, meta};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// Some of the three lists whose changes are announced.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Lists(pub u8);

impl Lists {
    pub const TOOLS: Lists = Lists(1);
    pub const PROMPTS: Lists = Lists(2);
    pub const RESOURCES: Lists = Lists(4);

    /// Each list with its notification, and its key in a `subscriptions/listen` filter.
    pub const EACH: [(Lists, &str, &str); 3] = [
        (
            Lists::TOOLS,
            "notifications/tools/list_changed",
            "toolsListChanged",
        ),
        (
            Lists::PROMPTS,
            "notifications/prompts/list_changed",
            "promptsListChanged",
        ),
        (
            Lists::RESOURCES,
            "notifications/resources/list_changed",
            "resourcesListChanged",
        ),
    ];

    pub fn of_kind(kind: Kind) -> Lists {
        match kind {
            Kind::Tool => Lists::TOOLS,
            Kind::Prompt => Lists::PROMPTS,
            Kind::Template | Kind::Page => Lists::RESOURCES,
            Kind::Identity | Kind::Instructions => Lists::default(),
        }
    }

    /// The lists that these pins have a say in.
    pub fn of(pins: &Pins) -> Lists {
        let present = Kind::ALL
            .iter()
            .filter(|&&kind| pins.of_kind(kind).next().is_some());
        present.fold(Lists::TOOLS, |all, &kind| all | Lists::of_kind(kind))
    }

    pub fn has(self, list: Lists) -> bool {
        self.0 & list.0 != 0
    }
}

impl BitOr for Lists {
    type Output = Lists;

    fn bitor(self, other: Lists) -> Lists {
        Lists(self.0 | other.0)
    }
}

pub struct Audience {
    serial: u64,
    scope: Scope,
    session: Option<u64>,
    wants: Lists,
    sink: Sink,
    /// A listener must hear nothing before its acknowledgement.
    acknowledged: AtomicBool,
}

enum Sink {
    Session(Weak<Client>),
    /// The stream of a `subscriptions/listen`, and that request's id.
    Listen(Outlet, Payload),
}

impl Audience {
    pub fn session(client: &Arc<Client>) -> Arc<Audience> {
        let all = Lists::TOOLS | Lists::PROMPTS | Lists::RESOURCES;
        Audience::new(client, all, Sink::Session(Arc::downgrade(client)))
    }

    pub fn listener(outlet: &Outlet, id: Payload, wants: Lists) -> Arc<Audience> {
        Audience::new(outlet.client(), wants, Sink::Listen(outlet.clone(), id))
    }

    fn new(client: &Client, wants: Lists, sink: Sink) -> Arc<Audience> {
        let (scope, session) = (client.scope.clone(), client.session);
        Arc::new(Audience {
            serial: crate::world::next_serial(),
            scope,
            session,
            wants,
            sink,
            acknowledged: false.into(),
        })
    }

    pub fn acknowledge(&self, honoured: Payload) {
        self.tell(
            ACKNOWLEDGED,
            &NOTHING,
            None,
            vec![("notifications", Some(honoured))],
        );
        self.acknowledged.store(true, SeqCst);
    }

    pub fn tell(&self, method: &str, doc: &Doc, params: Option<Raw>, mut edits: Vec<Edit>) {
        match &self.sink {
            Sink::Session(client) => {
                let bare = params.is_none() && edits.is_empty();
                let params = (!bare).then(|| Payload::edited(doc, params, &edits));
                client
                    .upgrade()
                    .inspect(|client| client.notify(method, params.as_ref()));
            }
            Sink::Listen(..) if method != ACKNOWLEDGED && !self.acknowledged.load(SeqCst) => {}
            Sink::Listen(outlet, id) => {
                let old = params.and_then(|params| params.get("_meta"));
                let tag = [(meta::SUBSCRIPTION, Some(id.clone()))];
                edits.push(("_meta", Some(Payload::edited(doc, old, &tag))));
                outlet.notify(method, Some(&Payload::edited(doc, params, &edits)));
            }
        }
    }
}

#[derive(Default)]
pub struct Audiences(Arc<Mutex<HashMap<u64, Arc<Audience>>>>);

/// Keeps an audience informed until it is dropped.
pub struct Seat(Arc<Mutex<HashMap<u64, Arc<Audience>>>>, pub Arc<Audience>);

impl Audiences {
    pub fn admit(&self, audience: Arc<Audience>) -> Seat {
        self.0.lock().insert(audience.serial, audience.clone());
        Seat(self.0.clone(), audience)
    }

    /// Tells the clients of `server`, or only those of one session. None of the server's own
    /// notification is passed on.
    pub fn lists_changed(&self, server: &str, session: Option<u64>, lists: Lists) {
        if lists == Lists::default() {
            return;
        }
        let concerned: Vec<_> = (self.0.lock().values())
            .filter(|audience| {
                audience
                    .scope
                    .server
                    .as_deref()
                    .is_none_or(|own| own == server)
            })
            .filter(|audience| session.is_none() || session == audience.session)
            .cloned()
            .collect();
        for (list, method, _) in Lists::EACH
            .into_iter()
            .filter(|(list, ..)| lists.has(*list))
        {
            for audience in concerned.iter().filter(|audience| audience.wants.has(list)) {
                audience.tell(method, &NOTHING, None, Vec::new());
            }
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1.serial);
    }
}
