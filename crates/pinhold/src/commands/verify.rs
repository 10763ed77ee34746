//! `pinhold verify`: checks pins and signatures without starting or contacting anything.

mod against;

use anstream::println;
use anyhow::bail;
use pinhold_config::Config;
use pinhold_core::{FormatError, Kind, visible};
use pinhold_trust::{Reason, Refusal, Trust, VerifiedPins};
use serde_json::json;

use super::pin::signing;
use super::pin::state::State;
use crate::cli::{Exit, Format, Global};
use crate::context;
use crate::output::{self, BAD, BOLD, DIM, GOOD, count};
use against::Base;

#[derive(clap::Args)]
pub struct Args {
    /// The servers whose pins to check; all if left out
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    /// Trust only the keys of this git commit, and fail on older pins or weaker settings than its
    #[arg(long, value_name = "REF")]
    against: Option<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let servers = context::servers(&config, &args.servers)?;
    if servers.is_empty() {
        bail!("there is no server to verify; add one with `pinhold add` or `pinhold init`");
    }
    let trust = signing::trust(&config)?;
    let base = args
        .against
        .as_deref()
        .map(|it| Base::read(&config, it, &trust));
    let base = base.transpose()?;
    let trust = base.as_ref().map_or(&trust, |base| &base.trust);
    let state = State::open(&config)?;

    let mut results = Vec::new();
    for server in &servers {
        let mut seen = state.serial(server);
        if let Some(base) = &base {
            seen = seen.max(base.serial(&config, server)?);
        }
        results.push((server, check(&config, server, trust, seen)));
    }
    let weakened = base.as_ref().map_or(&[][..], |base| &base.weakened);
    let new_keys = base.as_ref().map_or(&[][..], |base| &base.new_keys);
    match args.format {
        Format::Text => {
            results
                .iter()
                .for_each(|(server, result)| print_result(server, result));
            let reference = visible(args.against.as_deref().unwrap_or_default());
            for key in weakened {
                println!(
                    "{BAD}weakened{BAD:#}: `{key}` is weaker than in {reference}, or trusts something else"
                );
            }
            for key in new_keys {
                println!(
                    "{DIM}note: the key {} is new since {reference}, so it does not count yet{DIM:#}",
                    visible(key)
                );
            }
        }
        Format::Json => {
            let servers: Vec<_> = results
                .iter()
                .map(|(server, it)| record(server, it))
                .collect();
            output::json(&json!({"servers": servers, "weakened": weakened, "new_keys": new_keys}))?;
        }
    }
    let exits = results.iter().map(|(_, result)| match result {
        Ok(_) => Exit::Clean,
        Err(refusal) => match refusal.reason {
            Reason::NotFetched => Exit::Clean,
            Reason::Unreadable(_) | Reason::Malformed(FormatError::Newer(_)) => Exit::Failed,
            _ => Exit::Findings,
        },
    });
    let settings = (!weakened.is_empty()).then_some(Exit::Findings);
    Ok(exits.chain(settings).max().unwrap_or(Exit::Clean))
}

fn check(config: &Config, server: &str, trust: &Trust, seen: u64) -> Result<VerifiedPins, Refusal> {
    let pins = pinhold_trust::load(config, server, trust, seen)?;
    pins.check_endpoint(&config.servers[server])?;
    Ok(pins)
}

fn print_result(server: &str, result: &Result<VerifiedPins, Refusal>) {
    let verdict = match result {
        Ok(pins) => {
            let tools = count(pins.of_kind(Kind::Tool).count(), "tool");
            let by = match &pins.asset {
                Some(asset) => format!("from Exchange, {} {}", asset.id, asset.version),
                None => format!("signed by {}", pins.approvers().join(", ")),
            };
            let until = pins.expires_at.map(|end| format!(", until {end}"));
            let (at, until) = (pins.approved_at, until.unwrap_or_default());
            format!(
                "{GOOD}good{GOOD:#}: {tools}, {} {DIM}({at}{until}){DIM:#}",
                visible(&by)
            )
        }
        Err(refusal) if matches!(refusal.reason, Reason::NotFetched) => {
            format!(
                "{DIM}skipped: its pins come from a remote source, which `pinhold audit` checks{DIM:#}"
            )
        }
        Err(refusal) => {
            let cause = format!("the pins {}; {}", refusal.reason, refusal.next_step());
            format!("{BAD}refused{BAD:#}: {}", visible(&cause))
        }
    };
    println!("{BOLD}{server}{BOLD:#}: {verdict}");
}

fn record(server: &str, result: &Result<VerifiedPins, Refusal>) -> serde_json::Value {
    match result {
        Ok(pins) => {
            let signers = pins.signers().iter();
            let signers =
                signers.map(|key| json!({"name": key.name, "fingerprint": key.fingerprint}));
            json!({
                "server": server,
                "status": "good",
                "serial": pins.serial,
                "approved_by": pins.approved_by,
                "approved_at": pins.approved_at,
                "expires_at": pins.expires_at,
                "signers": signers.collect::<Vec<_>>(),
                "tools": pins.of_kind(Kind::Tool).count(),
            })
        }
        Err(refusal) => {
            json!({"server": server, "status": refusal.reason.code(), "error": refusal.to_string()})
        }
    }
}
