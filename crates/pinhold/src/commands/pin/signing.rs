//! The key that a command signs with, and what follows a signature.

use std::path::PathBuf;

use anstream::println;
use pinhold_config::Config;
use pinhold_trust::{Saved, Signer, Trust};

use super::select;
use super::state::State;
use crate::output::{self, COMMAND, count};

/// The options of every command that signs.
#[derive(clap::Args, Default)]
pub struct KeyArgs {
    /// Sign with this SSH key; give the .pub file of one that ssh-agent holds
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
    /// Sign with this OpenPGP key, through gpg
    #[arg(long, value_name = "ID", conflicts_with = "ssh_key")]
    gpg_key: Option<String>,
}

impl KeyArgs {
    /// The key that was named, or else the personal one.
    pub fn signer(&self) -> anyhow::Result<Signer> {
        Ok(match (&self.ssh_key, &self.gpg_key) {
            (Some(file), _) => Signer::ssh_key(file)?,
            (_, Some(id)) => Signer::gpg_key(id)?,
            _ => Signer::personal()?,
        })
    }
}

/// Loads the trusted keys, and warns of each file that holds none.
pub fn trust(config: &Config) -> anyhow::Result<Trust> {
    let trust = Trust::load(config)?;
    trust.problems().iter().for_each(output::warning);
    Ok(trust)
}

/// Remembers the serial of pins that are now in force, or says what they still need.
pub fn conclude(
    config: &Config,
    server: &str,
    saved: &Saved,
    state: &mut State,
) -> anyhow::Result<()> {
    if saved.missing_signatures == 0 {
        return state.saw(server, saved.serial);
    }
    let missing = count(saved.missing_signatures, "more signature");
    let sign = select::on(config, "sign", server);
    println!("  Not in force until it has {missing}: {COMMAND}{sign}{COMMAND:#}");
    Ok(())
}

/// The reason recorded for a class that a person chose.
pub fn set_by_user() -> String {
    format!("set by {}", pinhold_system::user_name())
}
