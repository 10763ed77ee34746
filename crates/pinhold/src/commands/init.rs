//! `pinhold init`: from clients' own settings to pinned servers behind the gateway, and back.
//!
//! An entry is rewritten last, and only if pins that verify are there to serve it, so a failure at
//! any step leaves that server working as it did.

mod adopt;
mod prepare;
mod show;

use std::path::PathBuf;

use anyhow::{Context, bail};
use pinhold_adopt::{ClientFile, Entry, Plan};
use pinhold_config::edit::Editor;

use crate::cli::{Exit, Global};
use crate::{context, output};

#[derive(clap::Args)]
pub struct Args {
    /// A client's settings file, in place of those that pinhold finds
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Ask nothing, and pin what is stable and has no findings
    #[arg(long, short)]
    yes: bool,
    /// Show what would be done; start nothing and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take pinhold out of the clients' settings again
    #[arg(long)]
    undo: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let path = context::path(global)?;
    let mut files = Vec::new();
    for from in &args.from {
        ClientFile::at(from)?.add_to(&mut files);
    }
    if args.undo {
        let undone = pinhold_adopt::undo(&path, &files, args.dry_run)?;
        return Ok(show::undone(undone, &path, args.dry_run));
    }
    let mut editor = if args.dry_run {
        Editor::preview(&path)?
    } else {
        Editor::open(&path)?
    };
    let before = editor.config()?;
    let known = ClientFile::known_to(&path);
    if files.is_empty() {
        files.clone_from(&known);
    }
    let (wanted, mut exit) = read(&files);
    if wanted.is_empty() && exit == Exit::Clean {
        bail!(
            "found no MCP server in {}\n  next: name a client's settings with `pinhold init --from \
             FILE`, or add a server with `pinhold add`",
            if args.from.is_empty() {
                "the clients' usual files"
            } else {
                "that file"
            }
        );
    }
    let known: Vec<Entry> = known
        .iter()
        .flat_map(ClientFile::entries)
        .flatten()
        .collect();
    let plan = Plan::new(wanted, &known, &mut editor)?;
    let stranded: Vec<&Entry> = plan
        .guarded
        .iter()
        .filter(|entry| entry.is_stranded(&before))
        .collect();
    show::plan(&plan, &editor.config()?, &stranded);
    if !plan.unsupported.is_empty() {
        exit = exit.max(Exit::Findings);
    }
    if args.dry_run || plan.adoptions.is_empty() && stranded.is_empty() {
        anstream::println!("Nothing was changed.");
        return Ok(exit);
    }
    if !args.yes {
        if !output::interactive() {
            bail!("nothing was started or changed; without a terminal, add `--yes` to go ahead");
        }
        if !output::confirm("Start these servers to review them, and put them behind pinhold?")? {
            anstream::println!("Nothing was changed.");
            return Ok(exit.max(Exit::Findings));
        }
    }
    let program = prepare::own_path().context("cannot find pinhold's own path")?;
    for entry in stranded {
        pinhold_adopt::repoint(entry, &program)?;
    }
    if !plan.adoptions.is_empty() {
        let run = adopt::Run {
            args: &args,
            global,
            program: &program,
        };
        match run.adopt(&plan, editor)? {
            adopt::End::Done(outcome) => exit = exit.max(outcome),
            adopt::End::LoggedIn => return self::run(args, global),
        }
    }
    Ok(exit)
}

/// The files' entries. One that cannot be read is named, and does not stop the others.
fn read(files: &[ClientFile]) -> (Vec<Entry>, Exit) {
    let (mut entries, mut exit) = (Vec::new(), Exit::Clean);
    for file in files {
        match file.entries() {
            Ok(found) => entries.extend(found),
            Err(error) => {
                output::error(&error.into());
                exit = Exit::Failed;
            }
        }
    }
    (entries, exit)
}
