//! Where clients come in: the HTTP listener with its routes, or standard input and output.

use std::sync::Arc;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, StatusCode};
use hyper::body::Incoming;
use pinhold_identity::Peer;
use pinhold_mcp::server::http::{self as wire, Connections, Endpoint, Origins, Response, plain};
use pinhold_mcp::server::{Front, Scope, stdio};
use tokio::net::{TcpListener, TcpStream};

use crate::door::{self, Door};
use crate::world::World;
use crate::{Gateway, LOCAL_AGENT, Role, pipeline};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// How long calls in flight may take to finish once the gateway has been told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(25);

struct Router {
    gateway: Arc<Gateway>,
    endpoint: Endpoint,
    door: Door,
}

impl Gateway {
    /// Stops taking requests. [`Gateway::serve_http`] returns once those in flight are answered.
    pub fn drain(&self) {
        self.draining.cancel();
    }

    pub async fn serve_http(self: Arc<Self>, listener: TcpListener) {
        let mut endpoint = Endpoint::new(self.front());
        if self.store.is_shared() {
            endpoint.share_sessions(self.store.derive_key("session ids"));
        }
        let router = Arc::new(Router {
            gateway: self.clone(),
            endpoint,
            door: Door::new(!listener.local_addr().is_ok_and(|it| it.ip().is_loopback())),
        });
        let serving = wire::serve(listener, self.draining.clone(), |socket, connections| {
            router.clone().connection(socket, connections)
        });
        let upkeep = async {
            while self
                .draining
                .run_until_cancelled(tokio::time::sleep(SWEEP_EVERY))
                .await
                .is_some()
            {
                router.endpoint.sweep();
            }
            router.endpoint.close_streams();
            tokio::time::sleep(DRAIN_TIME).await;
        };
        tokio::select! {
            () = serving => {}
            () = upkeep => {}
        }
    }

    /// Serves the client on our standard streams until it closes them.
    pub async fn serve_stdio(self: Arc<Self>) {
        let scope = match &self.role {
            Role::Stdio { agent, server } => Scope {
                agent: agent.as_str().into(),
                server: server.as_deref().map(Into::into),
            },
            Role::Serve | Role::Auditor => Scope {
                agent: LOCAL_AGENT.into(),
                server: None,
            },
        };
        let (input, output) = pinhold_system::process::standard_streams();
        stdio::serve(self.front(), scope, input, output).await;
    }

    fn front(self: &Arc<Self>) -> Front {
        Front::new(self.clone())
    }
}

impl Router {
    async fn connection(self: Arc<Self>, socket: TcpStream, connections: Connections) {
        let Some(tls) = &self.gateway.tls else {
            let nobody = Peer::default();
            return connections
                .run(socket, |request| self.respond(request, &nobody))
                .await;
        };
        // Boxed, so that a plain connection does not pay for the size of this one.
        Box::pin(async {
            let Some((stream, peer)) = door::handshake(tls, socket).await else {
                return;
            };
            let respond = |request| async {
                let mut response = self.respond(request, &peer).await;
                if peer.is_ending() {
                    response
                        .headers_mut()
                        .insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            };
            connections.run(stream, respond).await
        })
        .await
    }

    async fn respond(&self, request: http::Request<Incoming>, peer: &Peer) -> Response {
        let world = self.gateway.world.load_full();
        if let Some(response) = self.answer_anyone(&world, &request) {
            return response;
        }
        let path = request.uri().path().trim_end_matches('/');
        // An auditor votes on every server, whatever the path.
        let server = (path.strip_prefix("/mcp/")).filter(|_| self.gateway.role != Role::Auditor);
        let caller = self
            .door
            .identify(&self.gateway, &world, request.headers(), peer, server);
        let agent = match caller.await {
            Ok(agent) => agent,
            Err(refusal) => return *refusal,
        };
        let scope = route(&world, &agent, path);
        drop(world);
        if self.gateway.role == Role::Auditor {
            return Box::pin(pipeline::vote(&self.gateway, &agent, request)).await;
        }
        match scope {
            Some(scope) => self.endpoint.respond(scope, request).await,
            None => plain(
                StatusCode::NOT_FOUND,
                "no such endpoint: use /mcp, or /mcp/SERVER for a configured server\n",
            ),
        }
    }

    /// The whole answer to a request, where that does not depend on who sent it.
    fn answer_anyone(&self, world: &World, request: &http::Request<Incoming>) -> Option<Response> {
        let origins = Origins {
            hosts: &world.config.serve.allowed_hosts,
            origins: &world.config.serve.allowed_origins,
        };
        let (status, text) = match request.uri().path().trim_end_matches('/') {
            "/healthz" => (StatusCode::OK, "ok\n"),
            "/readyz" => self.readiness(),
            path => match origins.check(request.headers()) {
                Ok(()) => return door::metadata(world, path),
                Err(cause) => (StatusCode::FORBIDDEN, cause),
            },
        };
        Some(plain(status, text))
    }

    /// Whether a call sent here could run. A server that is down does not make the gateway unready:
    /// no other replica would do better.
    fn readiness(&self) -> (StatusCode, &'static str) {
        let unready = |text| (StatusCode::SERVICE_UNAVAILABLE, text);
        if self.gateway.draining.is_cancelled() {
            unready("stopping\n")
        } else if self.gateway.store.log().failure().is_some() {
            unready("evidence cannot be written\n")
        } else {
            (StatusCode::OK, "ready\n")
        }
    }
}

/// The endpoint at a path. To an agent, a server that it may not reach does not exist.
fn route(world: &World, agent: &Arc<str>, path: &str) -> Option<Scope> {
    let server = match path.strip_prefix("/mcp")? {
        "" => None,
        rest => {
            let name = percent_encoding::percent_decode_str(rest.strip_prefix('/')?);
            let slot = world.slots.get(&*name.decode_utf8_lossy())?;
            Some(
                world
                    .reaches(agent, &slot.name)
                    .then(|| slot.name.clone())?,
            )
        }
    };
    let agent = agent.clone();
    Some(Scope { agent, server })
}
