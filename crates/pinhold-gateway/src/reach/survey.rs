//! Lists a server from a fresh connection that declares every client capability, for `pin` and
//! `audit`. It calls no tool, and leaves no process behind.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pinhold_config::Config;
use pinhold_core::Listing;
use pinhold_mcp::upstream::{Connection, Event, Fault, Listener, Options, Outgoing};
use pinhold_mcp::{Era, Payload, RpcError};
use pinhold_policy::Policy;

use super::lists::{RESOURCES, Shown, offers, pages};
use super::{Route, Way, first_spoken};

/// Servers list some tools only to clients that can use them.
pub const EVERY_CAPABILITY: &str = concat!(
    r#"{"roots":{"listChanged":true},"sampling":{"context":{},"tools":{}},"#,
    r#""elicitation":{"form":{},"url":{}},"#,
    r#""tasks":{"list":{},"cancel":{},"#,
    r#""requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}},"#,
    r#""extensions":{"io.modelcontextprotocol/tasks":{},"#,
    r#""io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}"#,
);

/// How often a list is read again because the server announced a change meanwhile.
const MOST_RELISTS: usize = 3;

/// Why a server could not be listed. It displays as a clause about the server ("it exited"), and
/// is safe to show in a terminal.
#[derive(Debug, thiserror::Error)]
#[error("{}{next}", super::describe(.fault))]
pub struct SurveyError {
    fault: Fault,
    next: String,
}

impl SurveyError {
    pub fn needs_login(&self) -> bool {
        matches!(self.fault, Fault::NeedsLogin(_))
    }
}

/// Lists the server in the era `prefer`, or in the other if it does not speak that one.
/// The caller must have checked its endpoint against any pins.
pub async fn survey(
    config: &Config,
    name: &str,
    prefer: pinhold_core::Era,
) -> Result<Listing, SurveyError> {
    let prefer = match prefer {
        pinhold_core::Era::Handshake => Era::Handshake,
        pinhold_core::Era::Modern => Era::Modern,
    };
    visit(config, name, prefer)
        .await
        .map_err(|fault| SurveyError {
            next: next_step(config, name, &fault).unwrap_or_default(),
            fault,
        })
}

/// What to try when a command does not come up.
fn next_step(config: &Config, name: &str, fault: &Fault) -> Option<String> {
    let server = config.server(name).ok().filter(|it| it.command.is_some())?;
    let mut next = String::from("\n  next: run its command yourself to see what it says");
    match fault {
        Fault::Exited { .. } => {}
        Fault::Timeout(_) => next += "; if it is only slow, raise its `start_timeout`",
        _ => return None,
    }
    let withheld = pinhold_system::network_variables().filter(|it| !server.env.contains_key(*it));
    let withheld = Vec::from_iter(withheld);
    if let Some(first) = withheld.first().filter(|_| !server.is_confined()) {
        next += &format!(
            "\n  note: it is not given your {}; if it downloads anything, add what it needs to \
             its `env`, as in {first} = \"${{{first}:-}}\"",
            withheld.join(", ")
        );
    }
    Some(next)
}

async fn visit(config: &Config, name: &str, prefer: Era) -> Result<Listing, Fault> {
    let server = config.server(name).map_err(super::unreachable)?;
    let policy = &Arc::new(match server.url {
        Some(_) => Policy::default(),
        None => Policy::load(config).map_err(super::unreachable)?,
    });
    let (route, visitor) = (&Route::default(), &Arc::new(Visitor::default()));
    let open = |way: Way, patience| async move {
        let options = Options {
            era: way.era(),
            limits: super::limits(config),
            capabilities: Payload::json(EVERY_CAPABILITY),
            listener: visitor.clone(),
            listen: false,
            exclusive: false,
        };
        let target = route.target(config, name, way, policy, super::denials::printed(name))?;
        Connection::open(target, options, patience).await
    };
    let connection = first_spoken(server, &Way::allowed(server, prefer), false, open).await?;
    let patience = server.start_timeout.get();
    let listing = tokio::time::timeout(patience, list(&connection, config, visitor)).await;
    connection.close().await;
    listing.map_err(|_| Fault::Timeout(patience))?
}

async fn list(
    connection: &Connection,
    config: &Config,
    visitor: &Visitor,
) -> Result<Listing, Fault> {
    let mut shown = Shown::read(connection, config, false).await?;
    for _ in 0..MOST_RELISTS {
        if !visitor.changed.swap(false, Ordering::Relaxed) {
            break;
        }
        shown = Shown::read(connection, config, false).await?;
    }
    let mut listing = shown.listing();

    let mut uris: BTreeSet<String> = listing.page_uris().into_iter().map(str::to_owned).collect();
    if offers(connection.opening(), "resources") {
        // Resources are data, and may be past every limit. Only the pages among them are pinned.
        for page in pages(connection, config, RESOURCES)
            .await
            .unwrap_or_default()
        {
            let resources = page
                .get(RESOURCES.1)
                .into_iter()
                .flat_map(|all| all.items());
            let listed = resources.filter_map(|resource| resource.get("uri")?.as_str());
            uris.extend(
                listed
                    .filter(|uri| uri.starts_with("ui://"))
                    .map(String::from),
            );
        }
    }
    for uri in uris.into_iter().take(config.limits.tools) {
        let mut read = Outgoing::own("resources/read", [("uri", Payload::string(&uri))]);
        read.name = Some(&uri);
        let reply = connection.request(connection.mint(), read).await?;
        listing.pages.extend(
            reply
                .get("contents")
                .map(|contents| (uri, contents.to_value_lossy())),
        );
    }
    Ok(listing)
}

/// A client with no roots and nobody to ask.
#[derive(Default)]
struct Visitor {
    changed: AtomicBool,
}

impl Listener for Visitor {
    fn hear(self: Arc<Self>, event: Event) -> BoxFuture<'static, ()> {
        async move {
            match event {
                Event::Question {
                    message, answerer, ..
                } => {
                    let answer = match &*message.method() {
                        "roots/list" => Ok(Payload::json(r#"{"roots":[]}"#)),
                        _ => Err(RpcError::method_not_found()),
                    };
                    answerer.answer(answer).await;
                }
                Event::Notification { message, .. }
                    if message.method().ends_with("/list_changed") =>
                {
                    self.changed.store(true, Ordering::Relaxed);
                }
                _ => {}
            }
        }
        .boxed()
    }
}
