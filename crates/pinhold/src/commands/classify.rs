//! `pinhold classify`: sets the class of pinned tools, and signs again.

use anstream::println;
use anyhow::bail;
use pinhold_core::{Class, Kind, visible};
use pinhold_trust::{Edit, Reason, Refusal};

use super::pin::select::{self, Selector, label};
use super::pin::signing::{self, KeyArgs};
use super::pin::state::State;
use crate::cli::{Exit, Global};
use crate::context;
use crate::output::{BOLD, GOOD};

#[derive(clap::Args)]
pub struct Args {
    /// The tools to change. TOOL may be a glob
    #[arg(value_name = "SERVER:TOOL")]
    tools: Selector,
    /// read-only, internal-write or privileged
    class: Class,
    #[command(flatten)]
    key: KeyArgs,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let servers = select::servers(&config, std::slice::from_ref(&args.tools))?;
    let trust = signing::trust(&config)?;
    let signer = args.key.signer()?;
    let mut state = State::open(&config)?;
    // All are opened first, so that one server's bad pins leave the others as they are.
    let mut edits = Vec::new();
    for server in &servers {
        let edit = Edit::open(&config, server, &trust, state.serial(server), Some(&signer))?;
        if edit.is_first() && servers.len() == 1 {
            let (server, reason) = (server.clone(), Reason::Missing);
            bail!(Refusal { server, reason });
        }
        edits.push((server, edit));
    }
    let mut matched = false;
    for (server, edit) in edits {
        let mut pins = edit.current().clone();
        let mut lines = Vec::new();
        for pin in pins.iter_mut().filter(|pin| pin.kind == Kind::Tool) {
            if !args.tools.matches(server, &label(pin.kind, &pin.name)) {
                continue;
            }
            matched = true;
            let (name, class) = (format!("{server}:{}", visible(&pin.name)), args.class);
            if pin.class == class {
                println!("{name} is already {class}");
                continue;
            }
            lines.push(format!("{name}: {} → {BOLD}{class}{BOLD:#}", pin.class));
            (pin.class, pin.class_reason) = (class, signing::set_by_user());
        }
        if !lines.is_empty() {
            let saved = edit.commit(pins, &signer, &trust)?;
            println!(
                "{}\n{GOOD}Signed{GOOD:#} {}",
                lines.join("\n"),
                saved.path.display()
            );
            signing::conclude(&config, server, &saved, &mut state)?;
        }
    }
    if !matched {
        bail!(
            "no pinned tool matches `{}`; `pinhold status` lists them",
            args.tools
        );
    }
    Ok(Exit::Clean)
}
