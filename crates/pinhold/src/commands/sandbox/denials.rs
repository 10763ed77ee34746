//! What a server's sandbox has refused, read back from the evidence for `explain` and `suggest`.

use anstream::println;
use jiff::Timestamp;
use pinhold_config::{Config, Domain};
use pinhold_core::visible;
use pinhold_sandbox::{Cause, Denial};
use pinhold_store::{EntryKind, Filter, Options, Record, Store};
use serde::Serialize;
use serde_json::json;

use crate::cli::{Exit, Format};
use crate::commands::pin::select::on;
use crate::output::{self, BOLD, COMMAND, local_time};

const MOST_RECORDS: usize = 1000;
const MOST_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct Refused {
    time: Timestamp,
    #[serde(flatten)]
    denial: Denial,
    /// The line of the server's table that would allow it.
    line: Option<String>,
}

impl Refused {
    pub fn entry(&self) -> Option<Domain> {
        self.denial.allow.as_ref()?.parse().ok()
    }
}

pub fn is_denial(record: &Record) -> bool {
    Cause::ALL
        .iter()
        .any(|it| it.as_str() == record.event.reason)
}

/// The latest denial of each target, newest first, without those that the table now allows.
pub async fn recent(config: &Config, server: &str) -> anyhow::Result<Vec<Refused>> {
    let (options, settings) = (Options::of(config)?, config.server(server)?);
    if !options.state_exists() || settings.url.is_some() {
        return Ok(Vec::new());
    }
    let filter = Filter {
        kinds: vec![EntryKind::Refusal],
        decision: Some("denied".into()),
        server: Some(server.into()),
        ..Filter::default()
    };
    let store = Store::open(options).await?;
    let page = store.records_before(&filter, None, MOST_RECORDS).await?;
    let domains = settings.sandbox.as_ref().map_or(&[][..], |it| &it.domains);
    let (mut all, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for Record { time, event, .. } in page.records.into_iter().filter(is_denial) {
        let denial = event
            .detail
            .and_then(|it| serde_json::from_value::<Denial>(it).ok());
        let Some(denial) = denial.filter(|it| seen.insert(it.target.clone())) else {
            continue;
        };
        let mut refused = Refused {
            time,
            denial,
            line: None,
        };
        if let Some(entry) = refused.entry() {
            let by_address = refused.denial.cause == Cause::Address;
            if domains.iter().any(|it| it.includes(&entry, by_address)) {
                continue;
            }
            refused.line = Some(super::line("domains", domains.iter().chain([&entry])));
        }
        all.push(refused);
    }
    Ok(all)
}

/// `pinhold explain SERVER`.
pub fn explain(
    config: &Config,
    server: &str,
    refused: &[Refused],
    format: Format,
) -> anyhow::Result<Exit> {
    let confined = config.server(server)?.is_confined();
    if format == Format::Json {
        output::json(&json!({"server": server, "confined": confined, "denials": refused}))?;
    } else {
        let verdict = if confined { "is" } else { "is not" };
        println!("{BOLD}{server}{BOLD:#} {verdict} confined");
        if refused.is_empty() {
            println!("Nothing that it was refused is still denied. For a tool, write SERVER:TOOL.");
        }
        print(config, server, refused);
    }
    Ok(match refused.is_empty() {
        true => Exit::Clean,
        false => Exit::Findings,
    })
}

pub fn print(config: &Config, server: &str, refused: &[Refused]) {
    for Refused { time, denial, line } in refused.iter().take(MOST_SHOWN) {
        let (time, why) = (local_time(*time), visible(&denial.why));
        println!("Denied {time}: {why}");
        if let Some(line) = line {
            let table = toml_edit::Key::new(server);
            println!("  To allow it, in [servers.{table}.sandbox]: {COMMAND}{line}{COMMAND:#}");
        }
    }
    if refused.len() > MOST_SHOWN {
        let command = on(config, "sandbox suggest", server);
        println!("For all {}: {COMMAND}{command}{COMMAND:#}", refused.len());
    }
    if refused.iter().any(|it| it.line.is_some()) {
        let command = on(config, "pin", server);
        println!("Then review the wider grant: {COMMAND}{command}{COMMAND:#}");
    }
}
