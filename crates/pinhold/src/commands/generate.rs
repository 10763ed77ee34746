//! `pinhold generate`: files for shells, `man` and editors, made from the definitions in use.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::{CommandFactory, Subcommand};

use crate::cli::{Cli, Exit, Global};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    /// Completions for a shell
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// The man page
    Man {
        /// Write one page for each command into this folder
        #[arg(long, value_name = "FOLDER")]
        dir: Option<PathBuf>,
    },
    /// The JSON Schema of pinhold.toml
    Schema,
}

pub fn run(args: Args, _global: &Global) -> anyhow::Result<Exit> {
    let mut command = Cli::command().disable_help_subcommand(true);
    let mut out = Vec::new();
    match args.what {
        What::Completions { shell } => {
            clap_complete::generate(shell, &mut command, "pinhold", &mut out);
        }
        What::Man { dir: None } => clap_mangen::Man::new(command).render(&mut out)?,
        What::Man { dir: Some(dir) } => {
            std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(command, &dir))
                .with_context(|| format!("cannot write the pages to {}", dir.display()))?;
            writeln!(out, "Wrote a page for each command to {}.", dir.display())?;
        }
        What::Schema => writeln!(out, "{:#}", pinhold_config::schema())?,
    }
    match std::io::stdout().write_all(&out) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(Exit::Clean),
    }
}
