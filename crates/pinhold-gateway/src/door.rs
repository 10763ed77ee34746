//! What comes before routing: TLS, and finding out who is calling.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use pinhold_identity::{Peer, Rejection};
use pinhold_mcp::server::http::{Response, plain};
use pinhold_store::{Entry as Evidence, EntryKind};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::world::World;
use crate::{Gateway, LOCAL_AGENT};

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const METADATA: &str = "/.well-known/oauth-protected-resource";

pub struct Door {
    /// Whether the listener is off loopback, where no reload may let anonymous callers in.
    exposed: bool,
    local: Arc<str>,
    last_recorded: AtomicU64,
}

pub async fn handshake(
    tls: &TlsAcceptor,
    socket: TcpStream,
) -> Option<(TlsStream<TcpStream>, Peer)> {
    let stream = tokio::time::timeout(HANDSHAKE_TIME, tls.accept(socket)).await;
    let stream = stream.ok()?.ok()?;
    let peer = Peer::new(stream.get_ref().1.peer_certificates().unwrap_or_default());
    Some((stream, peer))
}

/// The answer to a request for the protected-resource metadata, which anyone may read.
pub fn metadata(world: &World, path: &str) -> Option<Response> {
    path.strip_prefix(METADATA)?;
    let metadata = world
        .credentials
        .callers
        .as_ref()
        .and_then(|callers| callers.metadata(path));
    Some(match metadata {
        Some(metadata) => json(&metadata),
        None => plain(StatusCode::NOT_FOUND, "this gateway does not use OAuth\n"),
    })
}

pub fn json(text: &str) -> Response {
    let mut response = plain(StatusCode::OK, text);
    let media_type = HeaderValue::from_static("application/json");
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response
}

impl Door {
    pub fn new(exposed: bool) -> Self {
        Self {
            exposed,
            local: LOCAL_AGENT.into(),
            last_recorded: 0.into(),
        }
    }

    /// The caller's name, or else the whole answer to its request.
    pub async fn identify(
        &self,
        gateway: &Gateway,
        world: &World,
        headers: &HeaderMap,
        peer: &Peer,
        server: Option<&str>,
    ) -> Result<Arc<str>, Box<Response>> {
        let Some(callers) = &world.credentials.callers else {
            let closed = || plain(StatusCode::UNAUTHORIZED, "no agents are configured\n").into();
            return (!self.exposed)
                .then(|| self.local.clone())
                .ok_or_else(closed);
        };
        let rejection = match callers.identify(headers, peer, server).await {
            Ok(agent) => {
                gateway.metrics.identity().caller_accepted();
                return Ok(agent);
            }
            Err(rejection) => rejection,
        };
        gateway.metrics.identity().caller_rejected(rejection.word());
        // Strangers must not be able to fill the log, or to push other records out of it.
        let second = pinhold_identity::now();
        if self.last_recorded.swap(second, Relaxed) != second {
            let detail = serde_json::json!({ "why": rejection.word() });
            gateway.store.log().record(&Evidence {
                reason: "unauthenticated",
                ..Evidence::new(EntryKind::Refusal, "blocked").with_detail(&detail)
            });
        }
        let status = match rejection {
            Rejection::MissingScope => StatusCode::FORBIDDEN,
            Rejection::IssuerDown => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNAUTHORIZED,
        };
        let text = format!("pinhold needs a valid token or client certificate: {rejection}\n");
        let mut response = plain(status, &text);
        let challenge = callers.challenge(rejection, server);
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
        Err(response.into())
    }
}
