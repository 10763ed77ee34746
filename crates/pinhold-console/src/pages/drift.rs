//! Alerts, and what a person can do about them.
//!
//! Each action names the hash that was on the page. If the server has moved on since, nothing is
//! done, so only what was shown is ever signed.

mod card;

use std::sync::Arc;

use askama::Template;
use pinhold_core::review::Choice;
use pinhold_core::{Digest, Kind};
use pinhold_store::{Entry, EntryKind};
use pinhold_trust::{Acceptance, Trust};
use serde::Serialize;
use serde_json::json;

use super::Visit;
use super::paging::Paging;
use crate::auth::Role;
use crate::filters;
use crate::picture::Alert;
use crate::problem::Problem;
use crate::reply::Reply;
use card::Card;

const PAGE_SIZE: usize = 20;
/// From this many alerts on, `pinhold pin` is the quicker way to review a server.
const MANY: usize = 5;

#[derive(Template, Serialize)]
#[template(path = "drift.html")]
struct List<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    alerts: Vec<Card<'a>>,
    #[serde(flatten)]
    paging: Paging,
}

pub fn list(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let request = visit.request;
    let mut alerts: Vec<_> = visit.picture.alerts.iter().collect();
    alerts.retain(|alert| {
        request.param("server").is_none_or(|it| it == alert.server)
            && (request.param("name")).is_none_or(|it| Some(it) == alert.name.as_deref())
    });
    let paging = Paging::cut(
        &mut alerts,
        PAGE_SIZE,
        request,
        "/drift",
        &["server", "name"],
    )?;
    let scanner = visit.config.scan.scanner().map_err(Problem::internal)?;
    let cards = alerts.into_iter().map(|it| Card::new(visit, it, &scanner));
    let list = List {
        visit,
        alerts: cards.collect::<Result<_, _>>()?,
        paging,
    };
    visit.show("Drift", &list)
}

impl List<'_> {
    /// The servers on this page that have many alerts, with how many.
    fn crowded(&self) -> Vec<(&str, usize)> {
        let mut servers: Vec<_> = self.alerts.iter().map(|it| &*it.alert.server).collect();
        servers.sort_unstable();
        servers.dedup();
        let alerts = || self.visit.picture.open_alerts();
        let count = |server| (server, alerts().filter(|it| it.server == server).count());
        let counts = servers.into_iter().map(count);
        counts.filter(|(_, count)| *count >= MANY).collect()
    }
}

pub async fn keep(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (alert, kind, name) = shown(visit)?;
    let by = visit.login.person.name();
    if !visit
        .store
        .acknowledge(&alert.server, kind, name, &by)
        .await?
    {
        return Err(not_quarantined());
    }
    visit.done(&json!({"state": "kept"}), "/drift")
}

pub async fn release(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (alert, kind, name) = shown(visit)?;
    let by = visit.login.person.name();
    let released = visit.store.release(&alert.server, kind, name, &by).await?;
    released.ok_or_else(not_quarantined)?;
    visit.done(&json!({"state": "released"}), "/drift")
}

pub async fn accept(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (alert, kind, name) = shown(visit)?;
    let scanner = visit.config.scan.scanner().map_err(Problem::internal)?;
    let card = Card::new(visit, alert, &scanner)?;
    let (Some(signer), true) = (&visit.console.signer, card.is_acceptable()) else {
        let command = &card.command;
        let message = format!("This console cannot sign that. Run `{command}`.");
        return Err(Problem::forbidden(message));
    };
    if card.is_suspect() && visit.request.parsed("findings")? != Some(true) {
        let message =
            "This has findings, or imitates a name. To accept it anyway, set `findings` to true.";
        return Err(Problem::invalid(message));
    }
    let choice = match visit.request.parsed("variant")? {
        Some(true) => Choice::Variant,
        _ => Choice::Accept,
    };
    let (definition, shown) = card.live.zip(alert.runtime_hash).ok_or_else(moved_on)?;
    let seen = visit.store.serials().await?.remove(&alert.server);
    let (config, signer) = (Arc::clone(&visit.config), Arc::clone(signer));
    let (server, by) = (alert.server.clone(), visit.login.person.name());
    let who = by.clone();
    // An agent or a hardware key may keep the signature waiting.
    let signing = tokio::task::spawn_blocking(move || {
        let acceptance = Acceptance {
            server: &server,
            kind,
            definition: &definition,
            shown,
            choice,
            who: &who,
        };
        let trust = Trust::load(&config)?;
        pinhold_trust::accept(&config, &acceptance, &signer, &trust, seen.unwrap_or(0))
    });
    let saved = signing.await.map_err(Problem::internal)?;
    let saved = saved.map_err(|error| Problem::conflict(error.to_string()))?;

    let detail = json!({"by": by, "kind": kind, "serial": saved.serial});
    visit.store.log().record(&Entry {
        server: &alert.server,
        tool: name,
        pin_hash: Some(shown),
        ..Entry::new(EntryKind::Control, "accepted").with_detail(&detail)
    });
    if saved.missing_signatures == 0 {
        visit
            .store
            .raise_serial(&alert.server, saved.serial)
            .await?;
    }
    visit.store.log().flush().await?;
    let outcome = json!({
        "state": "accepted",
        "serial": saved.serial,
        "missing_signatures": saved.missing_signatures,
    });
    visit.done(&outcome, "/drift")
}

/// The alert that an admin's request is about, if it is still as it was shown.
fn shown<'a>(visit: &'a Visit<'_>) -> Result<(&'a Alert, Kind, &'a str), Problem> {
    visit.login.require(Role::Admin)?;
    let request = visit.request;
    let (server, name) = (request.required("server")?, request.required("name")?);
    let kind = request.parsed("kind")?.unwrap_or(Kind::Tool);
    request.required("runtime_hash")?;
    let hash: Option<Digest> = request.parsed("runtime_hash")?;
    let alert = visit.picture.alerts.iter().find(|alert| {
        (&*alert.server, alert.kind, alert.name.as_deref()) == (server, Some(kind), Some(name))
            && alert.runtime_hash == hash
    });
    Ok((alert.ok_or_else(moved_on)?, kind, name))
}

fn moved_on() -> Problem {
    Problem::conflict("That alert has been settled, or the server has changed again. Look again.")
}

fn not_quarantined() -> Problem {
    Problem::conflict("That is not in quarantine.")
}
