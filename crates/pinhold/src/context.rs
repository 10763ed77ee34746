//! The configuration that a command works on.

use std::path::PathBuf;

use pinhold_config::Config;

use crate::cli::Global;

/// The configuration's path, whether or not the file exists.
pub fn path(global: &Global) -> anyhow::Result<PathBuf> {
    Ok(Config::find(global.config.as_deref())?)
}

/// Finds and loads the configuration.
pub fn load(global: &Global) -> anyhow::Result<Config> {
    Ok(Config::load(&path(global)?)?)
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
