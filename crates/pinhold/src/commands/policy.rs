//! `pinhold policy`: writes the starter rules, and runs a policy's cases.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use pinhold_config::Config;
use pinhold_core::{visible, visible_lines};
use pinhold_policy::cases::{self, Cases, Outcome};
use pinhold_policy::{Folders, Policy, STARTER, Sources};
use serde::Serialize;

use crate::cli::{Exit, Format, Global};
use crate::context;
use crate::output::{self, BAD, COMMAND, DIM, GOOD};

/// Cases test what rules decide, so a busy CI machine must not fail them.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the starter rules to policy/, beside the configuration
    Init,
    /// Run the cases in *.cases.toml files
    Test {
        /// Case files, Rego files or folders [default: policy.files, or else policy/]
        paths: Vec<PathBuf>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

#[derive(Serialize)]
struct Tested {
    file: PathBuf,
    #[serde(flatten)]
    outcome: Outcome,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    match args.command {
        Command::Init => init(&context::load(global)?),
        Command::Test { paths, format } => {
            let tested = test(paths, global)?;
            match format {
                Format::Text => report(&tested),
                Format::Json => output::json(&serde_json::json!({ "cases": tested }))?,
            }
            let passed = tested.iter().all(|tested| tested.outcome.passed);
            Ok(if passed { Exit::Clean } else { Exit::Findings })
        }
    }
}

fn init(config: &Config) -> anyhow::Result<Exit> {
    let folder = config.dir().join("policy");
    for (name, text) in STARTER {
        let path = folder.join(name);
        if path.symlink_metadata().is_ok() {
            anstream::println!("{DIM}kept{DIM:#}  {}", path.display());
        } else {
            pinhold_system::write_atomic(&path, text.as_bytes())?;
            anstream::println!("{GOOD}wrote{GOOD:#} {}", path.display());
        }
    }
    if !config
        .policy
        .files
        .iter()
        .any(|path| config.locate(path) == folder)
    {
        anstream::println!(
            "\nTo load them, add this to {}:\n\n  {COMMAND}[policy]\n  files = [\"policy\"]{COMMAND:#}",
            config.path().display()
        );
    }
    anstream::println!(
        "\nA rule does nothing until it has data; the top of its file shows what to add."
    );
    Ok(Exit::Clean)
}

fn test(mut paths: Vec<PathBuf>, global: &Global) -> anyhow::Result<Vec<Tested>> {
    let mut rules = Sources::files(&paths)?;
    rules.retain(|file| file.extension().is_none_or(|extension| extension != "toml"));
    // Rules that are named need no configuration, but get its data if there is one.
    let config =
        match rules.is_empty() || global.config.is_some() || context::path(global)?.exists() {
            true => Some(context::load(global)?),
            false => None,
        };
    if let Some(config) = config.as_ref().filter(|_| rules.is_empty()) {
        rules.extend(config.policy.files.iter().map(|path| config.locate(path)));
        let starter = config.dir().join("policy");
        if rules.is_empty() && starter.is_dir() {
            output::warning(format!(
                "no gateway loads {} until `[policy]` has files = [\"policy\"]",
                starter.display()
            ));
            rules.push(starter);
        }
        ensure!(
            !rules.is_empty(),
            "there is no policy to test; `pinhold policy init` starts one"
        );
    }
    if paths.is_empty() {
        paths = rules.iter().map(|path| cases_beside(path)).collect();
    }
    let mut sources = Sources::read(&rules)?;
    let inline = config.iter().map(|config| config.policy.data.clone());
    sources
        .data
        .extend(inline.map(serde_json::Value::from_iter));
    // Whatever data the cases bring, the policy must load with its own.
    Policy::new(&sources, TIMEOUT)?;

    let mut tested = Vec::new();
    for file in Cases::files(&paths)? {
        tested.extend(run_file(&file, &sources, config.as_ref())?);
    }
    ensure!(
        !tested.is_empty(),
        "the policy compiles, but has no cases; write a [[case]] in a file named *{} beside its rules",
        cases::SUFFIX
    );
    Ok(tested)
}

fn cases_beside(rules: &Path) -> PathBuf {
    match rules.parent() {
        Some(folder) if !rules.is_dir() => folder.into(),
        _ => rules.into(),
    }
}

fn run_file(
    file: &Path,
    sources: &Sources,
    config: Option<&Config>,
) -> anyhow::Result<Vec<Tested>> {
    let Cases { data, cases } = Cases::read(file)?;
    let mut sources = sources.clone();
    if let Some(data) = data {
        sources.data = vec![data.into()];
    }
    let policy = Policy::new(&sources, TIMEOUT)?;
    let run = |case: &cases::Case| {
        let folders = match config.filter(|config| config.servers.contains_key(&case.server)) {
            Some(config) => Folders::of(config, &case.server),
            None => Folders::new([]),
        };
        let outcome = case.run(&policy, folders);
        Ok(Tested {
            file: file.into(),
            outcome: outcome.with_context(|| format!("{}: {}", file.display(), case.name))?,
        })
    };
    cases.iter().map(run).collect()
}

fn report(tested: &[Tested]) {
    let failed: Vec<&Tested> = tested
        .iter()
        .filter(|tested| !tested.outcome.passed)
        .collect();
    for Tested { file, outcome } in &failed {
        anstream::println!(
            "{BAD}failed:{BAD:#} {} {DIM}({}){DIM:#}",
            visible(&outcome.name),
            file.display()
        );
        if outcome.verdict == outcome.expected {
            anstream::println!("  got {}, but for another reason", outcome.verdict);
        } else {
            anstream::println!("  expected {}, got {}", outcome.expected, outcome.verdict);
        }
        if !outcome.reason.is_empty() {
            anstream::println!("  {}", visible_lines(&outcome.reason));
        }
        anstream::println!(
            "  {DIM}input: {}{DIM:#}\n",
            visible(&outcome.input.to_string())
        );
    }
    let style = if failed.is_empty() { GOOD } else { BAD };
    let (passed, all) = (
        tested.len() - failed.len(),
        output::count(tested.len(), "case"),
    );
    anstream::println!("{style}{passed} of {all} passed{style:#}");
}
