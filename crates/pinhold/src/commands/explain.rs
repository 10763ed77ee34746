//! `pinhold explain`: why an item is or is not served, and the command that mends it.

use anstream::{print, println};
use anyhow::{Context, bail};
use pinhold_config::Config;
use pinhold_core::diff::Change;
use pinhold_core::{Class, Kind, Mode, State, visible};
use pinhold_json::Value;
use pinhold_store::{EntryKind, Filter, Record, Target};
use serde_json::json;

use super::pin::select::{command, label, on};
use super::pin::show;
use super::sandbox::denials;
use super::status::examine::{Examined, Examiner, Row, Standing, blocked};
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;
use crate::output::{self, BAD, BOLD, COMMAND, GOOD, local_time};

#[derive(clap::Args)]
pub struct Args {
    /// A tool, another item as in `crm:@prompt/NAME`, or a whole server
    /// [default: what was last refused]
    #[arg(value_name = "SERVER:TOOL")]
    subject: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Default)]
struct Explanation {
    why: String,
    changes: Vec<Change>,
    /// What each command does, and the command.
    next: Vec<(&'static str, String)>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    block_on(async {
        let examiner = Examiner::new(config.clone()).await?;
        let subject = match args.subject {
            Some(subject) => subject,
            None => {
                if let Some(store) = &examiner.store
                    && !store.pending().await?.is_empty()
                {
                    let list = on(&config, "approvals", "list");
                    output::warning(format!("a call is waiting for approval; see `{list}`"));
                }
                let last = last_refusal(&examiner, None).await?;
                let last = last.context(
                    "no call has been refused; name a tool, as in `pinhold explain SERVER:TOOL`",
                )?;
                match denials::is_denial(&last) {
                    true => last.event.server,
                    false => format!("{}:{}", last.event.server, last.event.tool),
                }
            }
        };
        if let Some(server) = config.servers.get(&subject) {
            let refused = denials::recent(&config, &subject).await?;
            if server.is_confined() || !refused.is_empty() {
                return denials::explain(&config, &subject, &refused, args.format);
            }
            return super::status::show_one(
                &config,
                &examiner.examine(&subject).await,
                args.format,
            );
        }
        let (name, wanted) = split(&config, &subject)?;
        let server = examiner.examine(name).await;
        let row = server
            .rows
            .iter()
            .find(|row| label(row.kind, &row.name) == wanted);
        let explanation = explain(&examiner, &server, row, wanted).await?;
        let refusal = last_refusal(&examiner, Some((name, wanted))).await?;

        let denied = denials::recent(&config, name).await?;

        let served = row.is_some_and(|row| server.serves(row));
        let state = row
            .map_or(Standing::Unavailable, |row| row.standing)
            .as_str();
        let findings = row
            .and_then(|row| row.item.as_ref())
            .map_or(&[][..], |item| &item.findings);
        if args.format == Format::Json {
            let next: Vec<_> = explanation
                .next
                .iter()
                .map(|(_, command)| command)
                .collect();
            output::json(&json!({
                "server": name, "name": wanted, "state": state, "served": served,
                "class": row.filter(|row| row.kind == Kind::Tool).map(|row| row.class),
                "why": explanation.why, "changes": explanation.changes, "findings": findings,
                "next": next, "last_refusal": refusal, "denials": denied,
            }))?;
        } else {
            let (style, verdict) = if served {
                (GOOD, "is served")
            } else {
                (BAD, "is not served")
            };
            println!(
                "{BOLD}{}{BOLD:#} {style}{verdict}{style:#} ({state})",
                visible(&subject)
            );
            println!("{}", pinhold_core::visible_lines(&explanation.why));
            print!(
                "{}{}",
                show::changes(&explanation.changes),
                show::findings(findings)
            );
            if let Some(Record { time, event, .. }) = refusal {
                println!(
                    "Last refused {}, for {}: {}",
                    local_time(time),
                    visible(&event.agent),
                    visible(&event.reason)
                );
            }
            for (purpose, command) in &explanation.next {
                println!("{purpose}: {COMMAND}{}{COMMAND:#}", visible(command));
            }
            denials::print(&config, name, &denied);
        }
        Ok(if served { Exit::Clean } else { Exit::Findings })
    })
}

/// The server and the item's label.
pub fn split<'a>(config: &Config, subject: &'a str) -> anyhow::Result<(&'a str, &'a str)> {
    let Some((server, item)) = subject.split_once(':').filter(|(_, item)| !item.is_empty()) else {
        bail!(
            "`{}` names no tool; write SERVER:TOOL, as `pinhold status` lists them",
            visible(subject)
        );
    };
    config.server(server)?;
    Ok((server, item))
}

async fn last_refusal(
    examiner: &Examiner,
    of: Option<(&str, &str)>,
) -> anyhow::Result<Option<Record>> {
    let Some(store) = &examiner.store else {
        return Ok(None);
    };
    let (server, tool) = of
        .map(|(server, tool)| (server.to_owned(), tool.to_owned()))
        .unzip();
    let filter = Filter {
        kinds: vec![EntryKind::Refusal],
        server,
        tool,
        ..Filter::default()
    };
    let mut records = store
        .records_before(&filter, None, 20)
        .await?
        .records
        .into_iter();
    let has_subject = |record: &Record| !record.event.tool.is_empty() || denials::is_denial(record);
    Ok(records.find(|record| !record.event.server.is_empty() && has_subject(record)))
}

async fn explain(
    examiner: &Examiner,
    server: &Examined,
    row: Option<&Row>,
    wanted: &str,
) -> anyhow::Result<Explanation> {
    let (config, name) = (&examiner.config, &*server.name);
    let subject = format!("{name}:{wanted}");
    let told = |why: String| Explanation {
        why,
        ..Explanation::default()
    };
    let Some(row) = row.filter(|row| row.standing != Standing::Unavailable) else {
        if let Some(trouble) = &server.trouble {
            return Ok(told(trouble.describe(config, name)));
        }
        if !config.servers[name].offers(wanted) {
            return Ok(told(format!(
                "The `tools` setting of `{name}` in {} leaves it out.",
                config.path().display()
            )));
        }
        bail!(
            "`{name}` neither lists `{}` nor has a pin for it; see `{}`",
            visible(wanted),
            on(config, "status", name)
        );
    };

    let signal = |pick: fn(&pinhold_core::Signal) -> Option<String>| {
        let about = server
            .signals
            .iter()
            .filter(|it| (it.kind, it.name.as_ref()) == (Some(row.kind), Some(&row.name)));
        about.filter_map(pick).next().unwrap_or_default()
    };
    let review = ("To review it", on(config, "pin", &subject));
    let mut changes = row
        .item
        .as_ref()
        .map(|item| item.changes.clone())
        .unwrap_or_default();
    let (mut why, next) = match row.standing {
        Standing::Compared(State::Pinned) | Standing::Unavailable => match row.class {
            Class::Privileged if row.kind == Kind::Tool => (
                "It matches its pin. It is privileged, so each call waits for a person's approval."
                    .into(),
                vec![
                    ("To see what waits", on(config, "approvals", "list")),
                    (
                        "To stop asking",
                        format!("{} internal-write", on(config, "classify", &subject)),
                    ),
                ],
            ),
            _ => ("It matches its pin.".into(), Vec::new()),
        },
        Standing::Compared(State::Added) => (
            "It has no pin, and `allow_added_tools` lets it in.".into(),
            vec![review],
        ),
        Standing::Compared(State::Unpinned) => ("Nobody has reviewed it.".into(), vec![review]),
        Standing::Compared(State::Shadowing) => {
            let target = signal(|it| {
                it.shadowed
                    .as_ref()
                    .map(|target| format!("{}:{}", target.server, target.name))
            });
            (
                format!(
                    "It has no pin, and its name resembles that of {}.",
                    visible(&target)
                ),
                vec![review],
            )
        }
        Standing::Compared(State::Removed) => (
            "It is pinned, and the server does not list it.".into(),
            vec![review],
        ),
        Standing::Compared(State::Malformed) => {
            let cause = signal(|it| it.detail.clone());
            (
                format!(
                    "Clients would reject the whole list for it: {}. Only the server's author can mend that.",
                    visible(&cause)
                ),
                Vec::new(),
            )
        }
        Standing::Blocked => {
            let block = examiner.block(&Target::Tool {
                server: name.into(),
                tool: row.name.clone(),
            });
            (
                block
                    .map(|block| blocked(config, &block, &subject))
                    .unwrap_or_default(),
                Vec::new(),
            )
        }
        Standing::Quarantined if changes.is_empty() => {
            let (since, seen) = seen_drift(examiner, server, row).await?;
            changes = seen;
            let why = format!(
                "It differed from its pin on {since}, and stays withheld whatever the server shows now. It was:"
            );
            (
                why,
                vec![("If that was harmless", on(config, "release", &subject))],
            )
        }
        Standing::Quarantined | Standing::Compared(State::Drifted) => (
            format!(
                "It has changed since it was pinned ({}):",
                signal(|it| it.fields.first().map(ToString::to_string))
            ),
            vec![
                review,
                (
                    "To approve the change",
                    command(config, name, "--accept", wanted),
                ),
                (
                    "To approve both forms",
                    command(config, name, "--variant", wanted),
                ),
            ],
        ),
    };
    if server.mode != Mode::Enforce && row.needs_attention() && server.serves(row) {
        why.insert_str(
            0,
            &format!("Mode `{}` serves it all the same. ", server.mode),
        );
    }
    Ok(Explanation { why, changes, next })
}

/// When the item in quarantine drifted, and how.
async fn seen_drift(
    examiner: &Examiner,
    server: &Examined,
    row: &Row,
) -> anyhow::Result<(String, Vec<Change>)> {
    let store = examiner
        .store
        .as_ref()
        .context("the state has gone; try again")?;
    let held = store.quarantined(&server.name, row.kind, &row.name).await?;
    let held = held.context("the quarantine has just been lifted; try again")?;
    let live = Value::parse(held.live.as_bytes())?;
    let pin = server
        .pins
        .as_ref()
        .and_then(|pins| pins.get(row.kind, &row.name));
    Ok((
        local_time(held.since),
        pin.map(|pin| pin.closest(&live).changes(&live))
            .unwrap_or_default(),
    ))
}
