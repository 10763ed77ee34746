//! What every transport does with a request: find its era and client, and start the handler.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::FutureExt;
use http::HeaderMap;
use parking_lot::Mutex;
use pinhold_json::{Kind, Raw};

use super::calls::Calls;
use super::exchange::{Exchange, Work};
use super::parked::Parked;
use super::{Client, Handler, Outlet, Reply, Request, Scope};
use crate::protocol::HANDSHAKE_VERSIONS;
use crate::{
    Capabilities, Era, LogLevel, MODERN_VERSION, Message, Payload, RpcError, code, meta, mirror,
};

/// Clients choose their capabilities freely, so both the table of them and each entry are bounded.
const KNOWN_CLIENTS: usize = 1024;
const LARGEST_CAPABILITIES: usize = 16 << 10;

pub struct Front {
    pub(super) handler: Arc<dyn Handler>,
    parked: Arc<Parked>,
    known: Mutex<HashMap<u64, Arc<Client>>>,
    hasher: RandomState,
}

impl Front {
    pub fn new(handler: Arc<dyn Handler>) -> Front {
        let (parked, known, hasher) = Default::default();
        Front {
            handler,
            parked,
            known,
            hasher,
        }
    }

    pub(super) fn sweep(&self) {
        self.parked.sweep();
    }

    /// The client of a new handshake-era session.
    pub(super) fn greet(
        &self,
        scope: &Scope,
        initialize: &Message,
        session: u64,
    ) -> Result<Arc<Client>, RpcError> {
        let wanted = initialize.get("protocolVersion");
        let known = wanted.and_then(|v| HANDSHAKE_VERSIONS.into_iter().find(|k| v.is_str(k)));
        let capabilities = capabilities(initialize.get("capabilities"))?;
        let version = known.unwrap_or(HANDSHAKE_VERSIONS[0]);
        Ok(Client::new(
            scope.clone(),
            version,
            capabilities,
            Some(session),
        ))
    }

    /// The client of a handshake-era request that skipped the handshake.
    pub(super) fn stranger(
        &self,
        scope: &Scope,
        session: Option<u64>,
    ) -> Result<Arc<Client>, RpcError> {
        self.known(scope, HANDSHAKE_VERSIONS[0], None, session)
    }

    /// The client of a 2026-07-28 request, from the `_meta` that each must carry.
    pub(super) fn modern(
        &self,
        scope: &Scope,
        meta: Option<Raw>,
        header: Option<&[u8]>,
        session: Option<u64>,
    ) -> Result<Arc<Client>, RpcError> {
        let version = meta.and_then(|meta| meta.get(meta::VERSION)?.as_str());
        let version = match (version, header) {
            (Some(body), Some(header)) if body.as_bytes() != header => {
                return Err(mirror::mismatch(&mirror::VERSION));
            }
            (None, Some(header)) if header != MODERN_VERSION.as_bytes() => {
                return Err(unsupported(&String::from_utf8_lossy(header)));
            }
            (version, _) => version.ok_or_else(|| lacks(meta::VERSION))?,
        };
        if version != MODERN_VERSION {
            return Err(unsupported(&version));
        }
        let declared = meta.and_then(|meta| meta.get(meta::CAPABILITIES));
        if declared.is_none_or(|declared| declared.kind() != Kind::Object) {
            return Err(lacks(meta::CAPABILITIES));
        }
        self.known(scope, MODERN_VERSION, declared, session)
    }

    fn known(
        &self,
        scope: &Scope,
        version: &'static str,
        declared: Option<Raw>,
        session: Option<u64>,
    ) -> Result<Arc<Client>, RpcError> {
        let json = declared.map_or(&b"{}"[..], Raw::bytes);
        let key = self.hasher.hash_one((scope, version, json, session));
        let mut known = self.known.lock();
        if let Some(client) = known.get(&key)
            && (&client.scope, client.version, client.session) == (scope, version, session)
            && client.capabilities.json == json
        {
            return Ok(client.clone());
        }
        if known.len() >= KNOWN_CLIENTS {
            known.clear();
        }
        let client = Client::new(scope.clone(), version, capabilities(declared)?, session);
        known.insert(key, client.clone());
        Ok(client)
    }

    pub(super) fn start(
        &self,
        client: Arc<Client>,
        message: Message,
        headers: Option<HeaderMap>,
        calls: Option<&Arc<Calls>>,
    ) -> Exchange {
        let id = message
            .id()
            .map_or_else(Bytes::new, |id| message.doc().slice(id));
        let modern = client.era() == Era::Modern;
        let subject = if modern {
            self.subject(&client, &message)
        } else {
            0
        };
        let outlet = Outlet::new(client, message.get("_meta"));
        let work = |future| Work {
            future,
            outlet: outlet.clone(),
            subject,
        };
        let done = |reply| work(std::future::ready(reply).boxed());
        let work = match modern.then(|| Parked::state_of(&message)).flatten() {
            Some(state) => self
                .parked
                .resume(&state, subject, message)
                .unwrap_or_else(|e| done(Err(e))),
            None => match housekeeping(outlet.client(), &message) {
                Some(reply) => done(reply),
                None => {
                    let request = Request {
                        message,
                        outlet: outlet.clone(),
                        headers,
                    };
                    work(self.handler.clone().handle(request))
                }
            },
        };
        Exchange::new(id, work, calls, modern.then(|| self.parked.clone()))
    }

    fn subject(&self, client: &Client, request: &Message) -> u64 {
        let method = request.method();
        let name = mirror::name_key(&method).and_then(|key| request.text(key));
        self.hasher.hash_one((&client.scope, &method, name))
    }
}

/// Whether the request's own body places it in 2026-07-28.
pub(super) fn is_modern(request: &Message) -> bool {
    request.meta(meta::VERSION).is_some() || request.method() == "server/discover"
}

/// Answers what concerns only this hop, and what the client's era does not have.
fn housekeeping(client: &Client, request: &Message) -> Option<Reply> {
    Some(match (client.era(), &*request.method()) {
        (Era::Handshake, "ping") => Ok(Payload::json("{}")),
        (Era::Handshake, "logging/setLevel") => match request.get("level").and_then(LogLevel::of) {
            Some(level) => {
                client.set_log_level(level);
                Ok(Payload::json("{}"))
            }
            None => Err(RpcError::invalid_params(
                "`level` must be a syslog level, such as `info`",
            )),
        },
        (Era::Handshake, "subscriptions/listen" | "tasks/update")
        | (
            Era::Modern,
            "initialize"
            | "ping"
            | "logging/setLevel"
            | "resources/subscribe"
            | "resources/unsubscribe"
            | "tasks/list"
            | "tasks/result",
        ) => Err(RpcError::method_not_found()),
        _ => return None,
    })
}

fn capabilities(declared: Option<Raw>) -> Result<Capabilities, RpcError> {
    if declared.is_some_and(|declared| declared.bytes().len() > LARGEST_CAPABILITIES) {
        let message = format!("client capabilities may take at most {LARGEST_CAPABILITIES} bytes");
        return Err(RpcError::invalid_params(message));
    }
    Ok(Capabilities::of(declared))
}

fn lacks(key: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "a {MODERN_VERSION} request needs `{key}` in its `_meta`"
    ))
}

fn unsupported(requested: &str) -> RpcError {
    let data = Payload::object([
        (
            "supported",
            Payload::array([Payload::string(MODERN_VERSION)]),
        ),
        ("requested", Payload::string(requested)),
    ]);
    RpcError::with_data(
        code::UNSUPPORTED_VERSION,
        "Unsupported protocol version",
        data,
    )
}

/// A name that cannot be guessed.
pub(super) fn random_name() -> String {
    format!(
        "{:032x}",
        u128::from_le_bytes(pinhold_system::random_bytes())
    )
}
