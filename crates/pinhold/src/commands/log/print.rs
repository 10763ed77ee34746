//! Records and totals for a terminal or a pipe. Every field is someone else's text.

use std::io::{self, BufWriter, Write};

use pinhold_core::{escape_hidden, visible};
use pinhold_store::{EntryKind, Filter, Record, Store};
use serde_json::{Value, json};

use crate::cli::{Exit, Format};
use crate::output::{self, BAD, DIM, WARN, local_time};

/// How much of a detail's value a line shows. An export has all of it.
const GLIMPSE: usize = 120;

pub(super) fn records(records: &[Record], format: Format) -> anyhow::Result<()> {
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match format {
        Format::Text => Box::new(anstream::stdout().lock()),
        Format::Json => Box::new(io::stdout().lock()),
    });
    for record in records {
        let line = match format {
            Format::Text => line(record),
            Format::Json => match serde_json::to_string(record)? {
                plain if plain.is_ascii() && !plain.contains('\x7f') => plain,
                other => escape_hidden(&other),
            },
        };
        writeln!(out, "{line}")?;
    }
    Ok(out.flush()?)
}

fn line(record: &Record) -> String {
    let event = &record.event;
    let style = match event.kind {
        EntryKind::Refusal => BAD,
        EntryKind::Signal | EntryKind::Approval => WARN,
        _ => anstyle::Style::new(),
    };
    let (time, kind) = (local_time(record.time), event.kind);
    let mut line = format!("{DIM}{time}{DIM:#} {style}{kind:<8}{style:#}");
    line += &format!(" {:<11}", visible(&event.decision));
    if !event.server.is_empty() {
        line += &format!(" {}", visible(&event.server));
    }
    if !event.tool.is_empty() {
        line += &format!(":{}", visible(&event.tool));
    }
    let mut add = |name: &str, value: &str| {
        if !value.is_empty() {
            let end = value.floor_char_boundary(GLIMPSE);
            let more = if end < value.len() { "…" } else { "" };
            line += &format!(
                " {DIM}{}={DIM:#}{}{more}",
                visible(name),
                visible(&value[..end])
            );
        }
    };
    add("agent", &event.agent);
    add("reason", &event.reason);
    add("request", &event.request);
    add("would_stop", if event.would_stop { "true" } else { "" });
    let details = event.detail.as_ref().and_then(Value::as_object);
    for (name, value) in details.into_iter().flatten() {
        let told = ["field", "detail"].contains(&name.as_str()) || kind != EntryKind::Signal;
        match value {
            Value::String(text) if told => add(name, text),
            Value::Null => {}
            other if told => add(name, &other.to_string()),
            _ => {}
        }
    }
    line
}

pub(super) async fn summary(store: &Store, filter: Filter, format: Format) -> anyhow::Result<Exit> {
    let filter = Filter {
        would_stop: true,
        ..filter
    };
    let totals = store.tally(&filter).await?;
    let rows = totals.iter().map(|total| {
        let (count, last) = (total.records.to_string(), local_time(total.last));
        let cells = [
            &count,
            total.kind.as_str(),
            &total.server,
            &total.tool,
            &total.reason,
            &last,
        ];
        cells.map(|cell| visible(cell).to_string())
    });
    match format {
        Format::Json => output::json(&json!({ "would_stop": totals }))?,
        Format::Text if totals.is_empty() => {
            anstream::println!("Nothing was let through that enforcing would have stopped.");
        }
        Format::Text => {
            anstream::println!("Enforcing would have stopped:");
            let heading = ["COUNT", "KIND", "SERVER", "TOOL", "REASON", "LAST"];
            output::table(heading, &rows.collect::<Vec<_>>());
        }
    }
    Ok(Exit::Clean)
}
