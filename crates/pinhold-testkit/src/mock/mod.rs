//! A scriptable MCP server inside the test's process.
//!
//! It records everything it receives, is strict about the protocol, and by default runs any
//! tool it is asked for, listed or not, so that only the gateway can have stopped a call.

mod answers;
mod outlet;
mod request;
mod state;
mod stdio;
mod web;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

pub use request::{Reply, Request};
pub use state::{Received, Spawned};

use crate::http::{self, Authority, Listener};
use crate::{Era, wait_for};
use state::{Shared, State};

/// How a [`Mock`] is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    /// Streamable HTTP, replying in JSON unless a handler sends something first.
    HttpJson,
    /// Streamable HTTP, always replying in server-sent events.
    HttpSse,
    /// Like `HttpJson`, over TLS with a certificate from [`Mock::authority_pem`].
    Https,
    /// The HTTP+SSE transport of 2024-11-05, which has only the legacy era.
    OldSse,
}

/// The eras that a [`Mock`] speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eras {
    Both,
    Only(Era),
}

impl From<Era> for Eras {
    fn from(era: Era) -> Self {
        Self::Only(era)
    }
}

/// A running mock server; it stops when its last clone is dropped.
///
/// Definitions are given as `json!` values or as JSON text, which is served byte for byte.
/// Setters change the server silently; [`Mock::announce`] tells its clients.
#[derive(Clone)]
pub struct Mock {
    shared: Shared,
    listener: Arc<Listener>,
    transport: Transport,
    authority_pem: Option<String>,
}

impl Mock {
    /// A Streamable HTTP server of both eras.
    pub fn http() -> Self {
        Self::start(Transport::HttpJson, Eras::Both)
    }

    /// A stdio server of both eras.
    pub fn stdio() -> Self {
        Self::start(Transport::Stdio, Eras::Both)
    }

    pub fn start(transport: Transport, eras: impl Into<Eras>) -> Self {
        let shared = Arc::new(Mutex::new(State::new(eras.into())));
        let authority = (transport == Transport::Https).then(Authority::new);
        let state = shared.clone();
        let listener = if transport == Transport::Stdio {
            Listener::tcp(move |socket| stdio::serve(&state, socket))
        } else {
            let tls = authority.as_ref().map(|authority| authority.config.clone());
            Listener::http(tls, move |request, responder| {
                web::serve(&state, transport, request, responder);
            })
        };
        Self {
            shared,
            listener: Arc::new(listener),
            transport,
            authority_pem: authority.map(|authority| authority.pem),
        }
    }

    pub fn with_tools(self, tools: impl IntoIterator<Item: ToString>) -> Self {
        self.set_tools(tools);
        self
    }

    pub fn transport(&self) -> Transport {
        self.transport
    }

    /// The endpoint of an HTTP mock.
    pub fn url(&self) -> String {
        let address = self.listener.address;
        match self.transport {
            Transport::Stdio => panic!("a stdio mock has a command, not a URL"),
            Transport::Https => format!("https://{address}/mcp"),
            Transport::OldSse => format!("http://{address}/sse"),
            Transport::HttpJson | Transport::HttpSse => format!("http://{address}/mcp"),
        }
    }

    /// The program and argument that start a stdio mock. Further arguments are ignored.
    pub fn command(&self) -> [String; 2] {
        assert_eq!(self.transport, Transport::Stdio, "an HTTP mock has a URL");
        [env!("MOCK_RELAY").into(), self.listener.address.to_string()]
    }

    /// The certificate that an HTTPS mock's clients must trust.
    pub fn authority_pem(&self) -> Option<&str> {
        self.authority_pem.as_deref()
    }

    fn change(&self, change: impl FnOnce(&mut State)) -> &Self {
        change(&mut self.shared.lock());
        self
    }
}

/// What it offers.
impl Mock {
    pub fn set_tools(&self, tools: impl IntoIterator<Item: ToString>) -> &Self {
        self.set_list("tools", tools)
    }

    pub fn set_prompts(&self, prompts: impl IntoIterator<Item: ToString>) -> &Self {
        self.set_list("prompts", prompts)
    }

    pub fn set_resources(&self, resources: impl IntoIterator<Item: ToString>) -> &Self {
        self.set_list("resources", resources)
    }

    pub fn set_templates(&self, templates: impl IntoIterator<Item: ToString>) -> &Self {
        self.set_list("resourceTemplates", templates)
    }

    fn set_list(&self, key: &'static str, items: impl IntoIterator<Item: ToString>) -> &Self {
        let items = items.into_iter().map(|item| item.to_string()).collect();
        self.change(|state| state.set_list(key, items))
    }

    pub fn set_instructions(&self, text: &str) -> &Self {
        self.change(|state| state.instructions = Some(text.into()))
    }

    /// Replaces `serverInfo`, by default `{"name":"mock","version":"1.0.0"}`.
    pub fn set_info(&self, info: Value) -> &Self {
        self.change(|state| state.info = info)
    }

    /// Replaces the capabilities. By default they are those of the lists that were set, all
    /// with `listChanged`, and logging and completions.
    pub fn set_capabilities(&self, capabilities: Value) -> &Self {
        self.change(|state| state.capabilities = capabilities)
    }

    pub fn set_eras(&self, eras: impl Into<Eras>) -> &Self {
        self.change(|state| state.eras = eras.into())
    }

    pub fn set_page_size(&self, items: usize) -> &Self {
        self.change(|state| state.page_size = items)
    }

    /// Sends `list_changed` for `"tools"`, `"prompts"` or `"resources"` to all who listen.
    /// A client that starts to listen later gets it then, so tests need not race the gateway.
    pub fn announce(&self, list: &str) -> &Self {
        self.notify(&format!("notifications/{list}/list_changed"), json!({}))
    }

    /// Sends a notification outside any request, to all who listen for its kind, or else to
    /// the first who does.
    pub fn notify(&self, method: &str, params: Value) -> &Self {
        outlet::broadcast(&self.shared, method, params);
        self
    }
}

/// How it behaves.
impl Mock {
    /// Answers `method` with `handler`, which has its own thread and may block. Later handlers
    /// come first; [`Reply::Default`] passes the request on.
    pub fn on(
        &self,
        method: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> &Self {
        self.change(|state| state.handlers.push((method.into(), Arc::new(handler))))
    }

    /// Answers calls of one tool.
    pub fn on_tool(
        &self,
        name: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> &Self {
        let name = name.to_owned();
        self.on("tools/call", move |request| {
            if request.name() == name {
                handler(request)
            } else {
                Reply::Default
            }
        })
    }

    /// Sees each HTTP request first, and may answer it: a 401, a metadata document, an outage.
    pub fn intercept(
        &self,
        gate: impl Fn(&http::Request) -> Option<http::Response> + Send + Sync + 'static,
    ) -> &Self {
        self.change(|state| state.gate = Some(Arc::new(gate)))
    }

    /// What each new stdio process prints before anything else.
    pub fn set_banner(&self, stdout: &str, stderr: &str) -> &Self {
        self.change(|state| state.banner = (stdout.into(), stderr.into()))
    }

    /// Makes stdio processes stay when their stdin closes.
    pub fn linger(&self) -> &Self {
        self.change(|state| state.linger = true)
    }

    /// Acts as if it had restarted: sessions are forgotten, connections close, processes exit.
    pub fn restart(&self) -> &Self {
        self.forget_sessions();
        self.listener.disconnect();
        self
    }

    /// Answers 404 to the sessions that exist now, but keeps connections open.
    pub fn forget_sessions(&self) -> &Self {
        self.change(|state| state.peers.clear())
    }

    /// While down, it drops every request and each new process exits at once.
    pub fn set_down(&self, down: bool) -> &Self {
        self.change(|state| state.down = down).restart()
    }
}

/// What it saw.
impl Mock {
    /// Every message received, oldest first.
    pub fn received(&self) -> Vec<Received> {
        self.shared.lock().received.clone()
    }

    /// The messages of one method.
    pub fn requests(&self, method: &str) -> Vec<Received> {
        let state = self.shared.lock();
        let matching = state.received.iter().filter(|m| m.method() == method);
        matching.cloned().collect()
    }

    /// The `tools/call` requests.
    pub fn calls(&self) -> Vec<Received> {
        self.requests("tools/call")
    }

    /// Waits until `count` messages of `method` have come, and returns all of them.
    #[track_caller]
    pub fn wait_for(&self, method: &str, count: usize) -> Vec<Received> {
        wait_for(&format!("{count} of {method} at the mock"), || {
            Some(self.requests(method)).filter(|seen| seen.len() >= count)
        })
    }

    /// Every HTTP request, whatever it carried.
    pub fn http_requests(&self) -> Vec<http::Request> {
        self.shared.lock().http_requests.clone()
    }

    /// Every stdio process that was started.
    pub fn processes(&self) -> Vec<Spawned> {
        self.shared.lock().processes.clone()
    }

    /// How many stdio processes are alive.
    pub fn running(&self) -> usize {
        self.processes().iter().filter(|p| p.running).count()
    }

    /// Forgets the messages and HTTP requests received so far, such as those of `pin`.
    pub fn clear(&self) -> &Self {
        self.change(|state| {
            state.received.clear();
            state.http_requests.clear();
        })
    }
}
