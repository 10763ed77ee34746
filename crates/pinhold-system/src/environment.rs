//! What a process gets from its surroundings: variables and randomness.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

/// The variable that names the user's home folder.
pub const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

// No more than the MCP SDKs hand to a stdio server. Anything else (TZ, LANG) would reach a
// server when it is pinned from a shell but not when a client starts it, and look like drift.
#[cfg(not(windows))]
const INHERITED: &[&str] = &["HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "USERNAME",
    "USERPROFILE",
];

/// What a server needs to reach the network from behind a company's proxy.
const NETWORK: &str = "HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy \
    no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE NPM_CONFIG_REGISTRY \
    npm_config_registry PIP_INDEX_URL UV_INDEX_URL UV_DEFAULT_INDEX UV_NATIVE_TLS DOCKER_HOST";

/// The names of this process's settings for proxies, authorities and package registries.
pub fn network_variables() -> impl Iterator<Item = &'static str> {
    NETWORK
        .split_whitespace()
        .filter(|name| std::env::var_os(name).is_some())
}

/// The variables of this process that every server inherits.
pub fn base_environment() -> impl Iterator<Item = (&'static str, OsString)> {
    INHERITED
        .iter()
        .filter_map(|&name| Some((name, std::env::var_os(name)?)))
}

/// The file that a shell would run for `name`, given the value of `PATH`. On Windows that may be
/// a `.cmd` script such as `npx.cmd`, which starting a process by its bare name does not find.
pub fn find_program(name: &str, path: &OsStr) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) {
        &[".exe", ".cmd", ".bat", ""]
    } else {
        &[""]
    };
    std::env::split_paths(path)
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| {
            endings
                .iter()
                .map(move |end| folder.join(format!("{name}{end}")))
        })
        .find(|file| file.is_file())
}

/// Bytes fit for keys and tokens.
///
/// # Panics
/// If the system has no random source, since nothing safe can be done without one.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system's random source failed");
    bytes
}

/// The login name, or else that of the account, for evidence.
/// It proves nothing: the user can set it.
pub fn user_name() -> String {
    ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
        .or_else(|| whoami::username().ok())
        .unwrap_or_else(|| "unknown".into())
}
