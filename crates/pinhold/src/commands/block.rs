//! `pinhold block`: the stop switch.
//!
//! It works even while the configuration does not load, and otherwise refuses a name that
//! matches nothing: a mistyped block must not look like a stop.

use anyhow::bail;
use pinhold_config::Config;
use pinhold_core::{Kind, visible};
use pinhold_store::{Store, Target};
use pinhold_trust::Trust;
use serde_json::json;

use super::pin::select::on;
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;
use crate::output::{self, COMMAND, local_time};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    /// Why, for the record
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    reason: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// What to block or unblock.
#[derive(clap::Args)]
pub struct Subject {
    /// A server, or one of its tools. With no target, the blocks in force are listed
    #[arg(value_name = "SERVER[:TOOL]")]
    name: Option<String>,
    /// An agent, on every server
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    agent: Option<String>,
}

impl Subject {
    pub fn target(self) -> Option<Target> {
        let Some(name) = self.name else {
            return self.agent.map(|agent| Target::Agent { agent });
        };
        let (server, tool) = name.split_once(':').unwrap_or((&name, "*"));
        let (server, tool) = (server.to_owned(), tool.to_owned());
        Some(match tool.as_str() {
            "*" => Target::Server { server },
            _ => Target::Tool { server, tool },
        })
    }
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let (config, loaded) = context::load_or_locate(global)?;
    block_on(async {
        let store = context::store(&config).await?;
        let Some(target) = args.subject.target() else {
            return list(&store, args.format);
        };
        if loaded {
            check(&config, &store, &target).await?;
        }
        let by = pinhold_system::user_name();
        let new = store.block(target.clone(), &by, &args.reason).await?;
        if args.format == Format::Json {
            return list(&store, args.format);
        }
        let lift = match &target {
            Target::Server { server } => on(&config, "unblock", server),
            Target::Tool { server, tool } => on(&config, "unblock", &format!("{server}:{tool}")),
            Target::Agent { agent } => on(&config, "unblock --agent", agent),
        };
        let target = visible(&target.to_string()).to_string();
        match new {
            true => anstream::println!("Blocked {target}. Gateways follow within a second."),
            false => anstream::println!("The {target} was blocked already."),
        }
        anstream::println!("To lift that: {COMMAND}{}{COMMAND:#}", visible(&lift));
        Ok(Exit::Clean)
    })
}

pub fn list(store: &Store, format: Format) -> anyhow::Result<Exit> {
    let snapshot = store.snapshot();
    let rows = snapshot.blocks().iter().map(|block| {
        let (target, since) = (block.target.to_string(), local_time(block.at));
        [&target, &since, &block.by, &block.note].map(|cell| visible(cell).to_string())
    });
    let rows: Vec<_> = rows.collect();
    match format {
        Format::Json => output::json(&json!({ "blocks": snapshot.blocks() }))?,
        Format::Text if rows.is_empty() => anstream::println!("Nothing is blocked."),
        Format::Text => output::table(["BLOCKED", "SINCE", "BY", "REASON"], &rows),
    }
    Ok(Exit::Clean)
}

async fn check(config: &Config, store: &Store, target: &Target) -> anyhow::Result<()> {
    let (server, tool) = match target {
        Target::Agent { agent } => {
            let filter = pinhold_store::Filter {
                agent: Some(agent.clone()),
                ..Default::default()
            };
            // An agent may be blocked before its first call, so this cannot be an error.
            if store
                .records_before(&filter, None, 1)
                .await?
                .records
                .is_empty()
            {
                output::warning(format!(
                    "the log knows no agent `{agent}`; check its spelling"
                ));
            }
            return Ok(());
        }
        Target::Server { server } => return Ok(config.server(server).map(drop)?),
        Target::Tool { server, tool } => (server, tool),
    };
    config.server(server)?;
    let trust = Trust::load(config).ok();
    let Some(pins) = trust.and_then(|trust| pinhold_trust::load(config, server, &trust, 0).ok())
    else {
        return Ok(());
    };
    let checks = store.checks().await?;
    let mut live =
        (checks.iter().filter(|check| check.server == *server)).flat_map(|check| &check.items);
    if pins.get(Kind::Tool, tool).is_none() && !live.any(|item| item.name == *tool) {
        bail!(
            "nothing was blocked: {server} has no tool `{}`; `pinhold status` lists its tools, \
             and `{}` stops them all",
            visible(tool),
            on(config, "block", server)
        );
    }
    Ok(())
}
