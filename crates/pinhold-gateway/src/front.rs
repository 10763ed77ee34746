//! Where clients come in: the HTTP listener with its routes, or standard input and output.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use hyper::body::Incoming;
use pinhold_mcp::server::http::{self as wire, Endpoint, Origins, Response, plain};
use pinhold_mcp::server::{Front, Scope, stdio};
use tokio::net::TcpListener;

use crate::{Gateway, LOCAL_AGENT, Role, reach};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// How long calls in flight may take to finish once the gateway has been told to stop.
const DRAIN_TIME: Duration = Duration::from_secs(25);

struct Router {
    gateway: Arc<Gateway>,
    endpoint: Endpoint,
    local: Arc<str>,
}

impl Gateway {
    /// Stops taking requests. [`Gateway::serve_http`] returns once those in flight are answered.
    pub fn drain(&self) {
        self.draining.cancel();
    }

    pub async fn serve_http(self: Arc<Self>, listener: TcpListener) {
        let limits = &self.config().limits;
        let mut endpoint = Endpoint::new(self.front(), limits.sessions, limits.idle.get());
        if self.store.is_shared() {
            endpoint.share_sessions(self.store.derive_key("session ids"));
        }
        let router = Arc::new(Router {
            gateway: self.clone(),
            endpoint,
            local: LOCAL_AGENT.into(),
        });
        let serving = wire::serve(listener, self.draining.clone(), |socket, connections| {
            let router = router.clone();
            async move {
                connections
                    .run(socket, |request| router.respond(request))
                    .await
            }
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
            Role::Serve => Scope {
                agent: LOCAL_AGENT.into(),
                server: None,
            },
        };
        let (input, output) = pinhold_system::process::standard_streams();
        stdio::serve(self.front(), scope, input, output).await;
    }

    fn front(self: &Arc<Self>) -> Front {
        Front::new(self.clone(), reach::limits(&self.config()))
    }
}

impl Router {
    async fn respond(&self, request: http::Request<Incoming>) -> Response {
        match self.route(&request) {
            Ok(scope) => self.endpoint.respond(scope, request).await,
            Err((status, text)) => plain(status, text),
        }
    }

    /// The endpoint that a request is for, or else the whole answer to it.
    fn route(
        &self,
        request: &http::Request<Incoming>,
    ) -> Result<Scope, (StatusCode, &'static str)> {
        let rest = match request.uri().path().trim_end_matches('/') {
            "/healthz" => return Err((StatusCode::OK, "ok\n")),
            "/readyz" => return Err(self.readiness()),
            path => path.strip_prefix("/mcp"),
        };
        let world = self.gateway.world.load();
        let serve = &world.config.serve;
        let origins = Origins {
            hosts: &serve.allowed_hosts,
            origins: &serve.allowed_origins,
        };
        origins
            .check(request.headers())
            .map_err(|cause| (StatusCode::FORBIDDEN, cause))?;

        let unknown = (
            StatusCode::NOT_FOUND,
            "no such endpoint: use /mcp, or /mcp/SERVER for a configured server\n",
        );
        let server = match rest.ok_or(unknown)? {
            "" => None,
            rest => {
                let name =
                    percent_encoding::percent_decode_str(rest.strip_prefix('/').ok_or(unknown)?);
                Some(
                    world
                        .slots
                        .get(&*name.decode_utf8_lossy())
                        .ok_or(unknown)?
                        .name
                        .clone(),
                )
            }
        };
        Ok(Scope {
            agent: self.local.clone(),
            server,
        })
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
