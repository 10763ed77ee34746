//! `pinhold status`: what is served, what is not, and what goes round the gateway.

pub mod examine;

use anstream::println;
use pinhold_adopt::Bypasses;
use pinhold_config::Config;
use pinhold_core::{Class, Kind, Mode, visible};
use serde_json::{Value, json};

use self::examine::{Examined, Examiner, Row, Trouble};
use super::pin::list;
use super::pin::select::{label, on};
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;
use crate::output::{self, BAD, BOLD, COMMAND, DIM, GOOD, WARN, count};

#[derive(clap::Args)]
pub struct Args {
    /// The servers to show; all if left out
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let names = context::servers(&config, &args.servers)?;
    let servers = block_on(async {
        let examiner = Examiner::new(config.clone()).await?;
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        Ok(list::together(&names, |at| examiner.examine(names[at])).await)
    })?;
    let bypasses = pinhold_adopt::bypasses(&config);
    match args.format {
        Format::Json => output::json(&as_json(&config, &servers, &bypasses))?,
        Format::Text => {
            servers
                .iter()
                .for_each(|server| print_server(&config, server));
            if servers.is_empty() {
                println!("No server is configured. Add one with `pinhold add` or `pinhold init`.");
            }
            print_bypasses(global, &bypasses);
        }
    }
    let bypassed = if bypasses.entries.is_empty() {
        Exit::Clean
    } else {
        Exit::Findings
    };
    Ok(servers.iter().map(exit).fold(bypassed, Exit::max))
}

/// How one server stands, for `explain SERVER`.
pub fn show_one(config: &Config, server: &Examined, format: Format) -> anyhow::Result<Exit> {
    match format {
        Format::Json => output::json(&as_json(
            config,
            std::slice::from_ref(server),
            &Bypasses::default(),
        ))?,
        Format::Text => print_server(config, server),
    }
    Ok(exit(server))
}

fn exit(server: &Examined) -> Exit {
    match &server.trouble {
        Some(Trouble::Unreachable(_) | Trouble::NeedsLogin(_)) => Exit::Failed,
        None if !server.rows.iter().any(Row::needs_attention) => Exit::Clean,
        _ => Exit::Findings,
    }
}

fn print_server(config: &Config, server: &Examined) {
    let name = &server.name;
    let mode = if server.mode == Mode::Enforce {
        String::new()
    } else {
        format!(" {WARN}in mode {}{WARN:#}", server.mode)
    };
    if let Some(trouble) = &server.trouble {
        let (word, cause) = (
            trouble.word().replace('_', " "),
            trouble.describe(config, name),
        );
        return println!(
            "{BOLD}{name}{BOLD:#}: {BAD}{word}{BAD:#}{mode}\n  {}\n",
            cause.replace('\n', "\n  ")
        );
    }
    let tools = || server.rows.iter().filter(|row| row.kind == Kind::Tool);
    let served = count(tools().filter(|row| server.serves(row)).count(), "tool");
    let signers = server
        .pins
        .iter()
        .flat_map(|pins| pins.approvers())
        .collect::<Vec<_>>()
        .join(", ");
    println!(
        "{BOLD}{name}{BOLD:#}: {GOOD}{served} served{GOOD:#}{mode} {DIM}(signed by {}){DIM:#}",
        visible(&signers)
    );

    let shown = server
        .rows
        .iter()
        .filter(|row| row.kind == Kind::Tool || row.needs_attention());
    let rows: Vec<[String; 3]> = shown
        .map(|row| {
            let style = if row.needs_attention() { BAD } else { DIM };
            let class = match (row.kind, row.class) {
                (Kind::Tool, Class::Privileged) => format!("{WARN}{}{WARN:#}", row.class),
                (Kind::Tool, class) => class.to_string(),
                _ => String::new(),
            };
            let item = format!("  {}", visible(&label(row.kind, &row.name)));
            [
                item,
                format!("{style}{}{style:#}", row.standing.as_str()),
                class,
            ]
        })
        .collect();
    if !rows.is_empty() {
        output::table(["  TOOL", "STATE", "CLASS"], &rows);
    }
    if let Some(row) = server.rows.iter().find(|row| row.needs_attention()) {
        let explain = on(
            config,
            "explain",
            &format!("{name}:{}", label(row.kind, &row.name)),
        );
        println!("  To see why: {COMMAND}{}{COMMAND:#}", visible(&explain));
    }
    println!();
}

fn print_bypasses(global: &Global, bypasses: &Bypasses) {
    for entry in &bypasses.entries {
        let (name, file) = (entry.name(), entry.file.path.to_string_lossy());
        println!(
            "{WARN}Not behind pinhold:{WARN:#} `{}` in {}",
            visible(name),
            visible(&file)
        );
    }
    if !bypasses.entries.is_empty() {
        println!(
            "To adopt them: {COMMAND}{}{COMMAND:#}",
            context::command(global, "init")
        );
    }
    for (entry, server, variable) in &bypasses.unused {
        output::warning(format!(
            "{} sets {variable}, which `{server}` is not given; add it to that server's `env` as \"${{{variable}}}\"",
            entry.file.path.display()
        ));
    }
    bypasses.unreadable.iter().for_each(output::warning);
}

fn as_json(config: &Config, servers: &[Examined], bypasses: &Bypasses) -> Value {
    let about = servers.iter().map(|server| {
        json!({
            "name": server.name,
            "state": server.trouble.as_ref().map_or("ready", Trouble::word),
            "error": server.trouble.as_ref().map(|trouble| trouble.describe(config, &server.name)),
            "mode": server.mode,
            "serial": server.pins.as_ref().map(|pins| pins.serial),
            "approvers": server.pins.as_ref().map(|pins| pins.approvers()),
        })
    });
    let rows = |tools: bool| -> Value {
        let all = servers
            .iter()
            .flat_map(|server| server.rows.iter().map(move |row| (server, row)));
        let described = all
            .filter(|(_, row)| (row.kind == Kind::Tool) == tools)
            .map(|(server, row)| {
                json!({
                    "server": server.name,
                    "kind": row.kind,
                    "name": row.name,
                    "state": row.standing.as_str(),
                    "class": tools.then_some(row.class),
                    "served": server.serves(row),
                })
            });
        described.collect()
    };
    let entries = bypasses
        .entries
        .iter()
        .map(|it| json!({"name": it.name(), "file": it.file.path.to_string_lossy()}));
    json!({
        "servers": Value::from_iter(about),
        "tools": rows(true),
        "others": rows(false),
        "bypasses": Value::from_iter(entries),
    })
}
