//! What the gateway hands to the process that becomes the sandbox. Both are the same program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use pinhold_core::Digest;
use serde::{Deserialize, Serialize};

use crate::paths::Link;

/// The hidden command that takes a [`Spec`].
pub const SUBCOMMAND: &str = "confined";

/// A variable, since other users can read a process's arguments.
const VARIABLE: &str = "PINHOLD_CONFINED";

/// It holds the server's secrets, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Spec {
    pub args: Vec<String>,
    pub env: BTreeMap<String, OsString>,
    pub guest: Guest,
    /// The inherited descriptor that leads to the proxy.
    pub(crate) channel: Option<i32>,
}

#[derive(Serialize, Deserialize)]
pub enum Guest {
    Native(Native),
    Wasm(Module),
}

/// A program, and the whole of the file system as it will see it.
#[derive(Serialize, Deserialize)]
pub struct Native {
    pub(crate) program: PathBuf,
    pub(crate) cwd: PathBuf,
    /// By real path, so that a folder comes before what is in it.
    pub(crate) mounts: BTreeMap<PathBuf, Mount>,
    pub(crate) links: Vec<Link>,
    /// Places inside the mounts that stay out of reach. They need not exist.
    pub(crate) holes: Vec<PathBuf>,
    /// Empty folders in memory that it may write to.
    pub(crate) scratch: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mount {
    Read,
    Write,
    /// It can be changed, but the changes stay in memory and end with the server.
    Cache,
}

#[derive(Serialize, Deserialize)]
pub struct Module {
    pub file: PathBuf,
    /// The hash that was compared with the pins. No other code may run.
    pub digest: Digest,
    pub folders: Vec<Folder>,
    pub memory: usize,
    pub cpu: Duration,
    pub cache: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Folder {
    pub real: PathBuf,
    /// What the guest calls it.
    pub name: String,
    pub writable: bool,
}

impl Spec {
    /// The one that this process was started with.
    pub fn given() -> io::Result<Self> {
        let text = std::env::var(VARIABLE)
            .map_err(|_| io::Error::other("this command is only for pinhold's own use"))?;
        Ok(serde_json::from_str(&text)?)
    }

    /// The server's own variables stay out of this command's: `LD_PRELOAD` among them would run
    /// its code before the sandbox stands.
    pub(crate) fn command(&self) -> io::Result<Command> {
        // This name holds even after an upgrade has replaced the file.
        let mut command = Command::new(match cfg!(target_os = "linux") {
            true => "/proc/self/exe".into(),
            false => std::env::current_exe()?,
        });
        #[cfg(unix)]
        std::os::unix::process::CommandExt::arg0(&mut command, "pinhold");
        let roots = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .arg(SUBCOMMAND)
            .env_clear()
            .envs(roots)
            .env(VARIABLE, serde_json::to_string(self)?);
        Ok(command)
    }
}
