//! Searching, exporting and verifying the evidence log.

use std::io;

use askama::Template;
use http::header::CONTENT_DISPOSITION;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use pinhold_core::escape_hidden;
use pinhold_store::{Chain, Cursor, EntryKind, Filter, Record, Store};
use serde::{Deserialize, Serialize};

use super::Visit;
use crate::filters;
use crate::problem::Problem;
use crate::reply::{self, Reply};
use crate::request::Request;

const PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 1000;
const EXPORT_CHUNK: usize = 1000;
/// Each `stdio` process has a chain, so there may be thousands.
const LISTED_CHAINS: usize = 10;
const FILTERS: [&str; 11] = [
    "q",
    "kind",
    "decision",
    "agent",
    "server",
    "tool",
    "reason",
    "request",
    "would_stop",
    "since",
    "until",
];
/// The key names the format of the value, so a later one is never misread.
const LAST_VERIFICATION: (&str, &str) = ("report", "verification-1");

#[derive(Template, Serialize)]
#[template(path = "evidence.html")]
struct Search<'a> {
    #[serde(skip)]
    visit: &'a Visit<'a>,
    /// Newest first.
    records: Vec<Record>,
    /// The `before` that gives the next page.
    next: Option<Cursor>,
    record_count: i64,
    chain_count: usize,
    chains: Vec<Chain>,
    verification: Option<Verified>,
}

#[derive(Serialize, Deserialize)]
struct Verified {
    at: Timestamp,
    by: String,
    records: i64,
    /// The log is intact if there are none.
    problems: Vec<String>,
}

pub async fn search(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let (request, store) = (visit.request, visit.store);
    let limit = request.parsed("limit")?.unwrap_or(PAGE_SIZE);
    if !(1..=MAX_PAGE_SIZE).contains(&limit) {
        return Err(Problem::invalid("The parameter `limit` is from 1 to 1000."));
    }
    let (filter, before) = (filter(request)?, request.parsed("before")?);
    let page = store.records_before(&filter, before, limit).await?;
    let mut chains = store.chains().await?;
    let chain_count = chains.len();
    chains.truncate(LISTED_CHAINS);
    let verification = store.get(LAST_VERIFICATION.0, LAST_VERIFICATION.1).await?;
    let search = Search {
        visit,
        records: page.records,
        next: page.next,
        record_count: store.record_count().await?,
        chain_count,
        chains,
        verification: verification.and_then(|text| serde_json::from_str(&text).ok()),
    };
    visit.show("Evidence", &search)
}

impl Search<'_> {
    fn link(&self, path: &str) -> String {
        self.visit.request.link(path, &FILTERS, &[])
    }

    fn older(&self) -> Option<String> {
        let before = [("before", &*self.next?.to_string())];
        Some(self.visit.request.link("/evidence", &FILTERS, &before))
    }

    /// The filters in force that the form has no field for.
    fn other_filters(&self) -> Vec<(&str, &str)> {
        let in_form = |name: &&str| ["q", "kind", "server", "since"].contains(name);
        let others = FILTERS.into_iter().filter(|name| !in_form(name));
        let given = others.filter_map(|name| Some((name, self.visit.request.param(name)?)));
        given.collect()
    }
}

fn whole(record: &Record) -> String {
    serde_json::to_string_pretty(record).unwrap_or_default()
}

/// Every matching record as JSON Lines, oldest first, a chunk at a time.
pub fn export(visit: &Visit<'_>) -> Result<Reply, Problem> {
    let mut filter = filter(visit.request)?;
    // A busy log would otherwise never be caught up with.
    filter.until.get_or_insert_with(Timestamp::now);
    let start = (visit.store.clone(), filter, Some(Cursor::START));
    let chunks = futures_util::stream::try_unfold(start, |(store, filter, after)| async move {
        let Some(after) = after else { return Ok(None) };
        let page = store.records_after(&filter, after, EXPORT_CHUNK).await;
        let page = page.map_err(io::Error::other)?;
        let mut lines = String::new();
        for record in &page.records {
            lines += &escape_hidden(&serde_json::to_string(record)?);
            lines.push('\n');
        }
        Ok(Some((lines, (store, filter, page.next))))
    });
    let file = "attachment; filename=\"pinhold-evidence.jsonl\"";
    let reply = reply::stream("application/jsonl", chunks);
    Ok(reply::with(reply, CONTENT_DISPOSITION, file))
}

pub async fn verify(visit: &Visit<'_>) -> Result<Reply, Problem> {
    // The whole log is read, so other pages must not wait behind it on one connection.
    let own = Store::open(pinhold_store::Options::of(&visit.config)?).await?;
    let report = own.verify(Vec::new()).await?;
    let verified = Verified {
        at: Timestamp::now(),
        by: visit.login.person.name(),
        records: report.records,
        problems: report.problems.into_iter().map(|it| it.message).collect(),
    };
    let text = serde_json::to_string(&verified).map_err(Problem::internal)?;
    let (space, key) = LAST_VERIFICATION;
    visit.store.put(space, key, &text, None).await?;
    visit.done(&verified, "/evidence")
}

fn filter(request: &Request) -> Result<Filter, Problem> {
    let text = |name| request.param(name).map(str::to_owned);
    Ok(Filter {
        kinds: request.parsed::<EntryKind>("kind")?.into_iter().collect(),
        decision: text("decision"),
        agent: text("agent"),
        server: text("server"),
        tool: text("tool"),
        reason: text("reason"),
        request: text("request"),
        would_stop: request.parsed("would_stop")?.unwrap_or_default(),
        text: text("q"),
        since: moment(request, "since")?,
        until: moment(request, "until")?,
    })
}

/// A time, or a length of time back from now.
fn moment(request: &Request, name: &str) -> Result<Option<Timestamp>, Problem> {
    let Some(text) = request.param(name) else {
        return Ok(None);
    };
    Filter::moment(text, TimeZone::UTC).map(Some).ok_or_else(|| {
        Problem::invalid(format!(
            "Write `{name}` as in `2027-01-31` or `2027-01-31 09:00` (UTC), or as in `24h` for that long ago."
        ))
    })
}
