//! `pinhold init`: from clients' own settings to pinned servers behind the gateway, and back.
//!
//! An entry is rewritten last, and only if pins that verify are there to serve it, so a failure at
//! any step leaves that server working as it did.

mod prepare;
mod show;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use pinhold_adopt::{ClientFile, Entry, Plan};
use pinhold_config::Config;
use pinhold_config::edit::Editor;
use pinhold_trust::{PinFile, Trust};

use super::pin::{self, Outcome};
use crate::cli::{Exit, Global};
use crate::context;
use crate::output::{self, quoted};
use prepare::Variables;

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
        exit = exit.max(adopt(&plan, editor, &program, args.yes, global)?);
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

fn adopt(
    plan: &Plan,
    mut editor: Editor,
    program: &Path,
    yes: bool,
    global: &Global,
) -> anyhow::Result<Exit> {
    let variables = Variables::new(plan, &editor.config()?);
    let config = variables.lend(editor.config()?);
    prepare::fix_versions(&plan.added, &config, &mut editor)?;
    let config = variables.lend(editor.config()?);

    let names = variables.servers();
    let is_first = |name: &&String| !PinFile::new(&config, name).path().exists();
    let first: Vec<&String> = names.iter().filter(is_first).collect();
    let outcomes = pin::pin_servers(&config, &names, yes)?;
    let trust = Trust::load(&config)?;

    let mut exit = Exit::Clean;
    let mut left = BTreeMap::new();
    let again = context::command(global, "init");
    for (name, outcome) in outcomes {
        let run = |verb: &str| context::command(global, &format!("{verb} {}", quoted(&name)));
        if !matches!(outcome, Outcome::Pinned { left: 0 } | Outcome::Unchanged) {
            exit = Exit::Findings;
        }
        let pins = PinFile::new(&config, &name);
        let is_tainted = first.contains(&&name) && variables.shows_stand_in(&name, &pins.path());
        if is_tainted {
            discard(&pins, &config)?;
        }
        // The server stays in the configuration if the next step needs it there.
        let (stays, why) = match (&outcome, variables.lacking(&name)) {
            (outcome, Some(lacking)) if is_tainted || matches!(outcome, Outcome::Failed { .. }) => {
                (
                    false,
                    format!("only the client knows {lacking}; set that here, then run `{again}`"),
                )
            }
            (
                Outcome::Failed {
                    needs_login: true, ..
                },
                _,
            ) => (
                true,
                format!("it needs a login; run `{}`, then `{again}`", run("login")),
            ),
            (Outcome::Failed { reason, .. }, _) => {
                (false, reason.lines().next().unwrap_or_default().to_owned())
            }
            _ if has_good_pins(&config, &name, &trust) => continue,
            _ => (
                true,
                format!(
                    "it has no approved pins; run `{}`, then `{again}`",
                    run("pin")
                ),
            ),
        };
        if !stays && plan.added.contains(&name) {
            editor.remove_server(&name);
        }
        left.insert(name, why);
    }
    let config = editor.save()?;

    let (mut adopted, mut unadopted) = (Vec::new(), Vec::new());
    for adoption in &plan.adoptions {
        let result = match left.get(&adoption.server) {
            Some(why) => Err(why.clone()),
            None => pinhold_adopt::adopt(adoption, &config, program).map_err(|error| {
                exit = Exit::Failed;
                error.to_string()
            }),
        };
        match result {
            Ok(()) => adopted.push(adoption),
            Err(why) => unadopted.push((&adoption.entry, why)),
        }
    }
    let unsupported = plan.unsupported.iter();
    unadopted.extend(unsupported.map(|(entry, why)| (entry, why.to_string())));
    show::outcome(&adopted, &unadopted, &config, global);
    for name in names.iter().filter(|&name| !left.contains_key(name)) {
        if let Some(lacking) = variables.lacking(name) {
            output::warning(format_args!(
                "{name} was reviewed without {lacking}, which only the client knows; set that \
                 for later commands in a terminal"
            ));
        }
    }
    if !unadopted.is_empty() {
        exit = exit.max(Exit::Findings);
    }
    Ok(exit)
}

fn has_good_pins(config: &Config, name: &str, trust: &Trust) -> bool {
    let pins = pinhold_trust::load(config, name, trust, 0);
    pins.is_ok_and(|pins| pins.check_endpoint(&config.servers[name]).is_ok())
}

/// Removes pins that this run made, and their signatures.
fn discard(pins: &PinFile, config: &Config) -> anyhow::Result<()> {
    for file in config.pins_dir().read_dir()? {
        let file = file?;
        if file.path() == pins.path() || pins.is_signature(&file.file_name().to_string_lossy()) {
            std::fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
