//! `pinhold add`: writes one server into the configuration, and starts nothing.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use pinhold_adopt::package::Package;
use pinhold_config::edit::Editor;
use pinhold_config::{Error, Template};
use toml_edit::{Array, InlineTable, Table, value};

use crate::cli::{Exit, Global};
use crate::context;
use crate::output::{self, COMMAND, GOOD, quoted};

#[derive(clap::Args)]
#[command(
    override_usage = "pinhold add [OPTIONS] <NAME> <URL>\n       \
                      pinhold add [OPTIONS] <NAME> -- <COMMAND>...",
    after_help = "Write a secret as '${VARIABLE}', in single quotes, to keep it out of the file."
)]
pub struct Args {
    /// What to call the server
    name: String,
    /// The address of a remote server
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// The command that starts a local server
    #[arg(last = true)]
    command: Vec<String>,
    /// A variable for the command; NAME alone passes on its value at each start
    #[arg(short, long, value_name = "NAME[=VALUE]", conflicts_with = "url")]
    env: Vec<String>,
    /// The command's working folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "url")]
    cwd: Option<PathBuf>,
    /// A header for the remote server
    #[arg(
        short = 'H',
        long,
        value_name = "NAME: VALUE",
        conflicts_with = "command"
    )]
    header: Vec<String>,
    /// A PEM file of certificates to trust for the remote server
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    ca: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let mut editor = Editor::open(&context::path(global)?)?;
    let path = editor.config()?.path().to_owned();
    let settings = settings(&args, path.parent().unwrap_or(&path))?;
    let has_secret = holds_secret(&args);
    editor.add_server(&args.name, settings)?;
    check_unsaved(&editor)?;
    if has_secret {
        pinhold_system::create_private(&path, b"")?;
    }
    let config = editor.save()?;

    anstream::println!("{GOOD}Added{GOOD:#} {} to {}", args.name, path.display());
    let network = Vec::from_iter(pinhold_system::network_variables());
    if args.url.is_none() && !network.is_empty() {
        anstream::println!(
            "Its `env` hands on your network settings: {}",
            network.join(", ")
        );
    }
    if has_secret {
        output::warning(
            "that put a credential in the file. Pins will not hold it; before you share the \
             file, replace it there with ${VARIABLE}",
        );
    }
    if let Some(package) = Package::of(config.server(&args.name)?).filter(Package::is_floating) {
        output::warning(format_args!(
            "{package} has no exact version, so any start may run new code; `pinhold pin` offers \
             to fix that"
        ));
    }
    let next = context::command(global, &format!("pin {}", quoted(&args.name)));
    anstream::println!("Nothing of it is served until you review it: {COMMAND}{next}{COMMAND:#}");
    Ok(Exit::Clean)
}

/// Refuses a change after which the configuration would not load.
pub fn check_unsaved(editor: &Editor) -> anyhow::Result<()> {
    editor.config().map_err(|error| match error {
        // Its line is in text that is not going to be saved.
        Error::Invalid { cause, next, .. } => anyhow!("{cause}\n  next: {next}"),
        other => other.into(),
    })?;
    Ok(())
}

/// The server's table. Paths were typed from the current folder, and are read from `config_dir`.
fn settings(args: &Args, config_dir: &Path) -> anyhow::Result<Table> {
    let here = pinhold_system::canonical(Path::new("."))?;
    let from_config = |path: &Path| -> String {
        let full: PathBuf = here.join(path).components().collect();
        match full.strip_prefix(config_dir) {
            Ok(inside) => Path::new(".").join(inside).to_string_lossy().into_owned(),
            Err(_) => full.to_string_lossy().into_owned(),
        }
    };
    let literal = |path: &Path| value(Template::literal(&from_config(path)).as_written());
    let names_local_file = |word: &String| {
        let path = Path::new(word.split_once('=').map_or(&**word, |(_, path)| path));
        here != config_dir && path.is_relative() && path.exists()
    };

    let mut table = Table::new();
    if let [program, rest @ ..] = &args.command[..] {
        let is_a_line = program
            .split_once(' ')
            .is_some_and(|(first, _)| !first.contains(std::path::is_separator));
        anyhow::ensure!(
            !is_a_line || Path::new(program).exists(),
            "the command is one word with spaces in it; leave out the quotes around it"
        );
        let is_relative_path = program.contains(std::path::is_separator)
            && Path::new(program).is_relative()
            && !program.starts_with(['$', '~']);
        table["command"] = match is_relative_path {
            true => literal(Path::new(program)),
            false => value(program),
        };
        if !rest.is_empty() {
            table["args"] = value(Array::from_iter(rest));
        }
        let network =
            pinhold_system::network_variables().map(|name| (name, format!("${{{name}:-}}")));
        let given = args.env.iter().map(|pair| match pair.split_once('=') {
            Some((name, text)) => (name, text.to_owned()),
            None => (pair.as_str(), format!("${{{pair}}}")),
        });
        let env = InlineTable::from_iter(network.chain(given));
        if !env.is_empty() {
            table["env"] = value(env);
        }
        let implied = rest.iter().any(names_local_file).then_some(&here);
        if let Some(cwd) = args.cwd.as_ref().or(implied) {
            table["cwd"] = literal(cwd);
        }
    }
    if let Some(url) = &args.url {
        anyhow::ensure!(
            url.contains("://") || url.contains("${"),
            "that is not an http or https address; for a command, put `--` before it"
        );
        table["url"] = value(url.trim());
        if !args.header.is_empty() {
            let pairs = args.header.iter().map(|header| {
                let pair = header
                    .split_once(':')
                    .map(|(name, text)| (name.trim(), text.trim()));
                pair.context("write a header as 'Name: value'")
            });
            table["headers"] = value(pairs.collect::<anyhow::Result<InlineTable>>()?);
        }
        if let Some(ca) = &args.ca {
            table["ca"] = literal(ca);
        }
    }
    Ok(table)
}

fn holds_secret(args: &Args) -> bool {
    let variables = args.env.iter().filter_map(|pair| pair.split_once('='));
    let headers = args.header.iter().filter_map(|pair| pair.split_once(':'));
    variables
        .chain(headers)
        .any(|(name, text)| pinhold_secrets::mask_named(name, text.trim()) != text.trim())
        || args
            .url
            .iter()
            .any(|url| pinhold_secrets::mask(url) != url.as_str())
        || pinhold_secrets::mask_args(&args.command) != args.command
}
