//! Verifying the log, and making the checkpoints that a later check can use.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use pinhold_core::visible;
use pinhold_store::{CHECKPOINT_PREFIX, Checkpoint, Store};

use crate::cli::{Exit, Format};
use crate::output::{self, BAD, GOOD, count};

pub(super) async fn verify(
    store: &Store,
    files: &[PathBuf],
    format: Format,
) -> anyhow::Result<Exit> {
    let report = store.verify(read_checkpoints(store, files)?).await?;
    let exit = match report.problems.is_empty() {
        true => Exit::Clean,
        false => Exit::Findings,
    };
    if format == Format::Json {
        output::json(&report)?;
        return Ok(exit);
    }
    for problem in &report.problems {
        anstream::println!(
            "{BAD}{:<11}{BAD:#}{}",
            problem.kind,
            visible(&problem.message)
        );
    }
    let records = count(report.records as usize, "record");
    let size = format!("{records} in {}", count(report.chains, "chain"));
    match exit {
        Exit::Clean => anstream::println!("{GOOD}The log is intact:{GOOD:#} {size}."),
        _ => anstream::println!(
            "The log ({size}) has been tampered with or damaged. Keep a copy of it."
        ),
    }
    if report.checkpoints_matched > 0 {
        let matched = count(report.checkpoints_matched, "kept checkpoint");
        anstream::println!("It agrees with {matched}.");
    }
    if report.checkpoints_expired > 0 {
        let expired = count(report.checkpoints_expired, "kept checkpoint");
        anstream::println!("Retention has removed the records of {expired}.");
    }
    Ok(exit)
}

pub(super) async fn checkpoint(store: &Store) -> anyhow::Result<Exit> {
    // A checkpoint of a damaged log would vouch for the damage.
    let checkpoints = store.checkpoints().await?;
    if !store.verify(checkpoints.clone()).await?.problems.is_empty() {
        bail!("the log does not verify, so it gets no checkpoint; see `pinhold log verify`");
    }
    for checkpoint in checkpoints {
        anstream::println!("{checkpoint}");
    }
    Ok(Exit::Clean)
}

/// A file that says nothing about this log must not pass for a check against it.
fn read_checkpoints(store: &Store, files: &[PathBuf]) -> anyhow::Result<Vec<Checkpoint>> {
    let mut all = Vec::new();
    for file in files {
        let (text, name) = (pinhold_system::read_text(file)?, file.display());
        let mut found = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            let checkpoint = Checkpoint::find(line).transpose();
            found.extend(checkpoint.map_err(|cause| anyhow!("{name}:{number}: {cause}"))?);
        }
        if found.is_empty() {
            bail!("{name} has no line with `{}`", CHECKPOINT_PREFIX.trim_end());
        }
        if found.iter().all(|checkpoint| checkpoint.log != store.id()) {
            bail!("the checkpoints in {name} are for another configuration; name it with --config");
        }
        all.extend(found);
    }
    Ok(all)
}
