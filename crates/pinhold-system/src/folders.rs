//! Where a user's files are. Nothing here creates a folder.

use std::path::{Path, PathBuf};

use crate::Error;

/// The user's home folder.
pub fn home_dir() -> Result<PathBuf, Error> {
    std::env::home_dir().ok_or(Error::NoHome)
}

/// Where applications keep their settings: `~/.config`, `~/Library/Application Support` or
/// `%APPDATA%`.
pub fn app_settings_dir() -> Result<PathBuf, Error> {
    if cfg!(target_os = "macos") {
        Ok(home_dir()?.join("Library/Application Support"))
    } else if cfg!(windows) {
        named_or_in_home("APPDATA", r"AppData\Roaming")
    } else {
        named_or_in_home("XDG_CONFIG_HOME", ".config")
    }
}

/// The folder of the user's own `pinhold.toml`.
pub fn config_dir() -> Result<PathBuf, Error> {
    Ok(app_settings_dir()?.join("pinhold"))
}

/// pinhold's home, which holds the signing key, tokens and state: `PINHOLD_HOME` if that is set.
pub fn data_dir() -> Result<PathBuf, Error> {
    if let Some(home) = chosen_home() {
        return std::path::absolute(&home).map_err(Error::io("find", &home));
    }
    // Clients drop XDG_DATA_HOME when they start a server. Honouring it would give a gateway
    // and the terminal that approves its calls two different states.
    let base = if cfg!(target_os = "macos") {
        app_settings_dir()?
    } else if cfg!(windows) {
        named_or_in_home("LOCALAPPDATA", r"AppData\Local")?
    } else {
        home_dir()?.join(".local/share")
    };
    Ok(base.join("pinhold"))
}

fn named_or_in_home(variable: &str, usual: &str) -> Result<PathBuf, Error> {
    match std::env::var_os(variable).map(PathBuf::from) {
        Some(path) if path.is_absolute() => Ok(path),
        _ => Ok(home_dir()?.join(usual)),
    }
}

pub(crate) fn chosen_home() -> Option<PathBuf> {
    std::env::var_os("PINHOLD_HOME")
        .filter(|home| !home.is_empty())
        .map(PathBuf::from)
}

/// The one absolute spelling of an existing path, with links followed.
pub fn canonical(path: &Path) -> Result<PathBuf, Error> {
    let full = path.canonicalize().map_err(Error::io("find", path))?;
    // Windows answers `\\?\C:\…`, which many programs reject as a working folder.
    let plain = full
        .to_str()
        .and_then(|text| text.strip_prefix(r"\\?\"))
        .filter(|text| cfg!(windows) && !text.starts_with("UNC"))
        .map(PathBuf::from);
    Ok(plain.unwrap_or(full))
}
