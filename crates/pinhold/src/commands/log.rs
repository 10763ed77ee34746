//! `pinhold log`.

use crate::cli::{Exit, Global};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _global: &Global) -> anyhow::Result<Exit> {
    anyhow::bail!("`pinhold log` is not built yet")
}
