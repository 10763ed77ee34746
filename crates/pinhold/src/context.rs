//! The configuration that a command works on, and its state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinhold_config::{Config, START_DIR};
use pinhold_store::{Options, Store};

use crate::cli::Global;
use crate::output::{self, quoted};

/// The configuration's path, whether or not the file exists.
pub fn path(global: &Global) -> anyhow::Result<PathBuf> {
    Ok(Config::find(global.config.as_deref())?)
}

/// Finds and loads the configuration.
pub fn load(global: &Global) -> anyhow::Result<Config> {
    Ok(lend(Config::load(&path(global)?)?))
}

/// [`load`] for `pinhold stdio SERVER`. The client that starts it has just expanded the entry's
/// variables, so here the environment comes before the client's file.
pub fn load_for_client(global: &Global) -> anyhow::Result<Config> {
    let from_file = pinhold_adopt::lender();
    let lender = move |config: &Path, server: &str, name: &str| {
        let given = std::env::var(name).ok();
        given.or_else(|| (name != START_DIR).then(|| from_file(config, server, name))?)
    };
    Ok(Config::load(&path(global)?)?.with_lender(Arc::new(lender)))
}

/// Lets a configuration find the variables that `pinhold init` left in clients' files.
pub fn lend(config: Config) -> Config {
    config.with_lender(pinhold_adopt::lender())
}

/// A command for the user to run next, such as `pin crm`, on the same configuration.
pub fn command(global: &Global, words: &str) -> String {
    match &global.config {
        Some(path) => format!(
            "pinhold --config {} {words}",
            quoted(&path.to_string_lossy())
        ),
        None => format!("pinhold {words}"),
    }
}

/// The named servers in the order given, or all of them if none is named.
pub fn servers(config: &Config, named: &[String]) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for name in named {
        config.server(name)?;
        if !names.contains(name) {
            names.push(name.clone());
        }
    }
    if named.is_empty() {
        names.extend(config.servers.keys().cloned());
    }
    Ok(names)
}

/// The configuration, and whether it loaded. If it did not, only its path is right.
pub fn load_or_locate(global: &Global) -> anyhow::Result<(Config, bool)> {
    let error = match load(global) {
        Ok(config) => return Ok((config, true)),
        Err(error) => error,
    };
    let place = Config::parse("", &path(global)?)?;
    if !Options::of(&place)?.state_exists() {
        return Err(error);
    }
    output::warning(format!("going on without the configuration: {error:#}"));
    Ok((place, false))
}

/// Opens the configuration's state, which makes it if there is none.
pub async fn store(config: &Config) -> anyhow::Result<Store> {
    Ok(Store::open(Options::of(config)?).await?)
}

/// Keeps the latest report of its kind where the console reads it.
pub async fn save_report(
    config: &Config,
    key: &str,
    report: &impl serde::Serialize,
) -> anyhow::Result<()> {
    let store = store(config).await?;
    store
        .put("report", key, &serde_json::to_string(report)?, None)
        .await?;
    Ok(store.close().await?)
}
