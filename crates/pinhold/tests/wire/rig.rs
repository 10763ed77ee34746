//! One pinned mock behind a gateway, in any pairing of transports and eras.

pub use pinhold_testkit::*;

pub const SERVER: &str = "crm";
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Front {
    Http,
    Stdio,
}

/// How the client reaches the gateway, and the gateway the server.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub front: Front,
    pub client: Era,
    pub upstream: Transport,
    pub server: Era,
}

/// HTTP and the handshake era on both sides.
pub const PLAIN: Route = Route {
    front: Front::Http,
    client: Era::Legacy,
    upstream: Transport::HttpJson,
    server: Era::Legacy,
};

/// Both fronts and every mix of eras, towards these upstream transports.
pub fn routes_to(upstreams: &[Transport]) -> Vec<Route> {
    let mut routes = Vec::new();
    for front in [Front::Http, Front::Stdio] {
        for client in Era::ALL {
            for &upstream in upstreams {
                for server in Era::ALL {
                    if (upstream, server) != (Transport::OldSse, Era::Modern) {
                        routes.push(Route {
                            front,
                            client,
                            upstream,
                            server,
                        });
                    }
                }
            }
        }
    }
    routes
}

/// The sixteen routes that differ in how messages are correlated.
pub fn routes() -> Vec<Route> {
    routes_to(&[Transport::Stdio, Transport::HttpJson])
}

/// The eight of those that start at the HTTP gateway, which clients share.
pub fn http_routes() -> impl Iterator<Item = Route> {
    routes()
        .into_iter()
        .filter(|route| route.front == Front::Http)
}

/// Both fronts in both eras, each towards an HTTP server of its own era.
pub fn fronts() -> impl Iterator<Item = Route> {
    let routes = routes_to(&[Transport::HttpJson]).into_iter();
    routes.filter(|route| route.client == route.server)
}

pub fn get_user() -> Value {
    tool("get_user", "Look up a user.")
}

pub fn list_orders() -> Value {
    tool("list_orders", "List recent orders.")
}

pub fn prompt(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "arguments": [{"name": "topic"}]})
}

pub fn resource(uri: &str) -> Value {
    json!({"uri": uri, "name": "notes", "mimeType": "text/plain"})
}

pub fn template(uri: &str) -> Value {
    json!({"uriTemplate": uri, "name": "records"})
}

pub fn elicitation(message: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({"message": message, "requestedSchema": schema})
}

/// A client's answers, all of which hold `name`.
pub fn answers_as(name: &str) -> impl Fn(&Message) -> Value + Send + Sync + use<> {
    let name = name.to_owned();
    move |question| match question.method() {
        "roots/list" => json!({"roots": [{"uri": format!("file:///{name}")}]}),
        "elicitation/create" => json!({"action": "accept", "content": {"name": name}}),
        _ => json!({"role": "assistant", "model": "m", "content": {"type": "text", "text": name}}),
    }
}

/// Holds a mock's handlers until the test lets them go.
#[derive(Clone, Default)]
pub struct Latch(std::sync::Arc<std::sync::OnceLock<()>>);

impl Latch {
    pub fn open(&self) {
        let _ = self.0.set(());
    }

    pub fn is_open(&self) -> bool {
        self.0.get().is_some()
    }

    #[track_caller]
    pub fn wait(&self) {
        wait_until("the latch", || self.is_open());
    }
}

/// Makes calls of `tool` wait until the returned latch is opened.
pub fn hold(mock: &Mock, tool: &str) -> Latch {
    let done = Latch::default();
    let latch = done.clone();
    mock.on_tool(tool, move |_| {
        latch.wait();
        Reply::Default
    });
    done
}

/// Makes calls of `tool` run until they are cancelled, which opens the returned latch.
pub fn run_until_cancelled(mock: &Mock, tool: &str) -> Latch {
    let stopped = Latch::default();
    let latch = stopped.clone();
    mock.on_tool(tool, move |request| {
        wait_until("the cancellation", || request.cancelled());
        latch.open();
        Reply::End
    });
    stopped
}

pub struct Rig {
    pub gateway: Option<Gateway>,
    pub project: Project,
    pub mock: Mock,
    pub route: Route,
}

impl Route {
    /// A mock for this route that offers `get_user` and `list_orders`.
    pub fn mock(self) -> Mock {
        Mock::start(self.upstream, self.server).with_tools([get_user(), list_orders()])
    }

    #[track_caller]
    pub fn rig(self) -> Rig {
        self.rig_with(&self.mock(), "", "")
    }

    /// Pins `mock` and starts the gateway, with TOML for the file and for the server's table.
    #[track_caller]
    pub fn rig_with(self, mock: &Mock, settings: &str, server_settings: &str) -> Rig {
        // Shown only when the test fails; the last line names the route that did.
        println!("{self:?}");
        let project = Project::new();
        project
            .configure(settings)
            .add_with(SERVER, mock, server_settings)
            .pin();
        mock.clear();
        let gateway = (self.front == Front::Http).then(|| project.serve());
        Rig {
            gateway,
            project,
            mock: mock.clone(),
            route: self,
        }
    }
}

impl Rig {
    pub fn dial(&self) -> Dial {
        match &self.gateway {
            Some(gateway) => gateway.dial(SERVER),
            None => self.project.dial_stdio(SERVER),
        }
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        self.dial().connect(self.route.client)
    }

    /// A client that answers the server's questions as [`answers_as`] does.
    #[track_caller]
    pub fn client_named(&self, name: &str) -> Client {
        self.dial()
            .name(name)
            .answering(answers_as(name))
            .connect(self.route.client)
    }

    pub fn gateway(&self) -> &Gateway {
        self.gateway.as_ref().expect("an HTTP front")
    }

    /// The gateway process that serves `client`.
    pub fn process<'a>(&'a self, client: &'a Client) -> &'a Process {
        self.gateway.as_deref().unwrap_or_else(|| client.process())
    }

    /// Replaces the HTTP gateway with a new one.
    pub fn restart(&mut self) {
        if let Some(gateway) = &mut self.gateway {
            gateway.stop();
            *gateway = self.project.serve();
        }
    }
}

#[track_caller]
pub fn assert_works(client: &Client) {
    assert_eq!(
        client.call("list_orders", json!({})).text(),
        "called list_orders"
    );
}

/// Asserts a JSON-RPC error, an `isError` result or an HTTP error, and returns its text.
#[track_caller]
pub fn refusal(response: &Response) -> &str {
    assert!(
        !response.succeeded(),
        "expected a refusal, got {response:?}"
    );
    &response.raw
}

/// How many calls of one tool reached the mock.
pub fn calls_of(mock: &Mock, tool: &str) -> usize {
    mock.calls()
        .iter()
        .filter(|call| call.name() == tool)
        .count()
}
