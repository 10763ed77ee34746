//! `initialize` and `server/discover`, answered from the pins. Only what works through the
//! gateway is advertised.

use std::sync::Arc;

use futures_util::future::join_all;
use pinhold_core::Kind;
use pinhold_json::{Object, Value};
use pinhold_mcp::server::{Client, Reply, Request};
use pinhold_mcp::{Era, MODERN_VERSION, Payload, bridge, meta};

use super::ClientState;
use crate::audience::Audience;
use crate::catalogue::View;
use crate::link::{Need, TASKS_EXTENSION};
use crate::pipeline::Passage;
use crate::reach::pinned_era;
use crate::{Gateway, Role};

const OUR_IDENTITY: &str = concat!(
    r#"{"name":"pinhold","version":""#,
    env!("CARGO_PKG_VERSION"),
    r#""}"#
);
const APPS: &str = "io.modelcontextprotocol/ui";

pub async fn open(gateway: Arc<Gateway>, request: Request) -> Reply {
    let (world, client) = (gateway.world.load_full(), request.client());
    if client.is_reachable() {
        seat(&gateway, client);
    }
    let passages = world
        .behind(&client.scope)
        .map(|slot| Passage::new(&gateway, &world, slot, client));
    let passages: Vec<_> = passages
        .filter(|passage| passage.slot.barred().is_none())
        .collect();
    let views = join_all(passages.iter().map(|passage| passage.opening_view(client))).await;

    let mut capabilities = Object::from_iter([("tools".into(), flags(["listChanged"]))]);
    let mut instructions = Vec::new();
    for (passage, view) in passages.iter().zip(&views) {
        passage.advertise(client, view, &mut capabilities);
        instructions.extend(
            view.instructions
                .as_ref()
                .map(|text| match client.scope.server {
                    Some(_) => text.clone(),
                    None => format!(
                        "# Server `{}` (tools named `{}__…`)\n\n{text}",
                        passage.slot.name, passage.slot.prefix
                    ),
                }),
        );
    }
    let identity = identity(client, views.first());

    let capabilities = (
        "capabilities",
        Payload::json(Value::Object(capabilities).to_string()),
    );
    let members = match client.era() {
        Era::Handshake => [
            ("protocolVersion", Payload::string(client.version)),
            capabilities,
            ("serverInfo", identity),
        ],
        Era::Modern => [
            (
                "supportedVersions",
                Payload::array([Payload::string(MODERN_VERSION)]),
            ),
            capabilities,
            ("_meta", Payload::object([(meta::SERVER_INFO, identity)])),
        ],
    };
    let instructions = (!instructions.is_empty())
        .then(|| ("instructions", Payload::string(&instructions.join("\n\n"))));
    Ok(bridge::result(
        client.era(),
        "server/discover",
        members.into_iter().chain(instructions),
    ))
}

/// From now on the session is told when its lists change.
pub fn seat(gateway: &Gateway, client: &Arc<Client>) {
    let seat = gateway.audiences.admit(Audience::session(client));
    *client.state::<ClientState>().seat.lock() = Some(seat);
}

/// The `serverInfo` of an endpoint: its server's, or ours where it merges them.
pub fn identity(client: &Client, view: Option<&Arc<View>>) -> Payload {
    let own = view.filter(|_| client.scope.server.is_some());
    own.map_or_else(|| Payload::json(OUR_IDENTITY), |view| view.identity.clone())
}

impl Passage {
    /// The server is waited for only where the pins alone do not say what to serve.
    async fn opening_view(&self, client: &Arc<Client>) -> Arc<View> {
        let texts = self
            .slot
            .pins()
            .of_kind(Kind::Instructions)
            .chain(self.slot.pins().of_kind(Kind::Identity));
        let has_variants = texts.into_iter().any(|pin| pin.variants().nth(1).is_some());
        if self.admit(None).is_ok() {
            if (has_variants || !self.slot.enforces())
                && let Some(view) = self.view(client).await
            {
                return view;
            }
            // A client that asks `server/discover` may only be probing, and about to kill us.
            if self.gateway.role != Role::Serve && client.era() == Era::Handshake {
                let (passage, client) = (self.clone(), client.clone());
                self.gateway.spawn(async move {
                    _ = passage
                        .gateway
                        .reach(&passage.world, &passage.slot, &client, Need::Listing)
                        .await;
                });
            }
        }
        View::unchecked(&self.slot).clone()
    }

    pub(super) fn declares(&self, client: &Client, capability: &str) -> bool {
        let declared = self.slot.pins().capabilities_in(pinned_era(client.era()));
        declared
            .get(capability)
            .is_some_and(|value| !value.is_null())
    }

    fn advertise(&self, client: &Client, view: &View, advertised: &mut Object) {
        let (pins, era) = (self.slot.pins(), pinned_era(client.era()));
        let pinned = pins.capabilities_in(era);
        let declared = view.live_capabilities.as_ref().unwrap_or(&pinned);
        let has = |name| declared.get(name).filter(|value| !value.is_null());

        for name in ["logging", "completions"]
            .into_iter()
            .filter(|name| has(name).is_some())
        {
            advertised.insert(name.into(), flags([]));
        }
        advertised.extend(has("prompts").map(|_| ("prompts".into(), flags(["listChanged"]))));
        if let Some(resources) = has("resources") {
            let offered = advertised.get_or_insert("resources", flags(["listChanged"]));
            if resources.get("subscribe").and_then(Value::as_bool) == Some(true) {
                *offered = flags(["subscribe", "listChanged"]);
            }
        }

        let spoken = crate::reach::Way::allowed(&self.slot.server, client.era());
        let unbridged = spoken[0].era() == client.era()
            && (pins.capabilities.contains_key(&era) || view.live_capabilities.is_some());
        if unbridged && client.era() == Era::Handshake {
            advertised.extend(has("tasks").map(|tasks| ("tasks".into(), tasks.clone())));
        }
        // Other extensions bring methods that pinhold does not know, unless the settings allow some.
        let others = !self.slot.server.allow_methods.is_empty();
        for group in ["extensions", "experimental"] {
            for (name, settings) in has(group).and_then(Value::as_object).into_iter().flatten() {
                let works = if name == TASKS_EXTENSION {
                    unbridged && client.era() == Era::Modern
                } else {
                    others || name == APPS
                };
                let all = works.then(|| advertised.get_or_insert(group, flags([])).as_object_mut());
                all.flatten()
                    .map(|all| all.insert(name.clone(), settings.clone()));
            }
        }
    }
}

fn flags<const N: usize>(names: [&str; N]) -> Value {
    Value::object(names.map(|name| (name, Value::Bool(true))))
}
