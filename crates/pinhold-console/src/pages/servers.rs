//! One server: its pins, who signed them, its intake review, and the stop switch.

use askama::Template;
use jiff::Timestamp;
use pinhold_store::Target;
use serde::Serialize;
use serde_json::json;

use super::Visit;
use super::reports::{self, Intake};
use crate::auth::Role;
use crate::filters;
use crate::picture::Server;
use crate::problem::Problem;
use crate::reply::Reply;
use crate::request::link;

#[derive(Template, Serialize)]
#[template(path = "server.html")]
struct Page<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    #[serde(flatten)]
    server: &'a Server,
    open_alerts: usize,
    pins: Option<PinFacts<'a>>,
    intake: Option<Intake>,
}

#[derive(Serialize)]
struct PinFacts<'a> {
    serial: u64,
    approved_by: &'a str,
    approved_at: Timestamp,
    expires_at: Option<Timestamp>,
    /// Each signer's name and fingerprint.
    keys: Vec<(&'a str, &'a str)>,
    endpoint: Option<&'a pinhold_json::Value>,
    instructions: Option<&'a str>,
    answers: &'a std::collections::BTreeMap<String, String>,
}

pub async fn show(visit: &Visit<'_>, name: &str) -> Result<Reply, Problem> {
    let server = visit.picture.server(name)?;
    let pins = server.pins.as_ref().map(|pins| PinFacts {
        serial: pins.serial,
        approved_by: &pins.approved_by,
        approved_at: pins.approved_at,
        expires_at: pins.expires_at,
        keys: (pins
            .signers()
            .iter()
            .map(|key| (&*key.name, &*key.fingerprint)))
        .collect(),
        endpoint: pins.endpoint.as_ref(),
        instructions: pins.instructions(),
        answers: &pins.intake,
    });
    let alerts = visit.picture.open_alerts();
    let page = Page {
        visit,
        server,
        open_alerts: alerts.filter(|alert| alert.server == name).count(),
        pins,
        intake: reports::intake(visit, name).await?,
    };
    visit.show(name, &page)
}

impl Page<'_> {
    fn link(&self, path: &str) -> String {
        link(path, [("server", &*self.server.name)])
    }
}

pub async fn block(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (target, by) = (target(visit)?, visit.login.person.name());
    // A misspelt name must not look like a stop that worked.
    if let Target::Server { server } | Target::Tool { server, .. } = &target {
        let tools = &visit.picture.server(server)?.tools;
        if matches!(&target, Target::Tool { tool, .. } if tools.iter().all(|it| it.name != *tool)) {
            return Err(Problem::not_found("That server has no tool of that name."));
        }
    }
    let note = visit.request.param("note").unwrap_or_default();
    let changed = visit.store.block(target, &by, note).await?;
    visit.done(&json!({"changed": changed}), "/")
}

pub async fn unblock(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (target, by) = (target(visit)?, visit.login.person.name());
    let changed = visit.store.unblock(target, &by).await?;
    visit.done(&json!({"changed": changed}), "/")
}

fn target(visit: &Visit<'_>) -> Result<Target, Problem> {
    visit.login.require(Role::Admin)?;
    let param = |name| visit.request.param(name).map(str::to_owned);
    match (param("server"), param("tool"), param("agent")) {
        (Some(server), None, None) => Ok(Target::Server { server }),
        (Some(server), Some(tool), None) => Ok(Target::Tool { server, tool }),
        (None, None, Some(agent)) => Ok(Target::Agent { agent }),
        _ => Err(Problem::invalid(
            "Give `server`, or `server` and `tool`, or `agent`.",
        )),
    }
}

/// The address at `path` whose parameters name `target`.
pub fn block_link(path: &str, target: &Target) -> String {
    match target {
        Target::Server { server } => link(path, [("server", &**server)]),
        Target::Tool { server, tool } => link(path, [("server", &**server), ("tool", tool)]),
        Target::Agent { agent } => link(path, [("agent", &**agent)]),
    }
}
