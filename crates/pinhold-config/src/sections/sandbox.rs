//! `[servers.NAME.sandbox]`: all that a confined server may reach.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pinhold_core::Digest;

use super::prelude::*;
use crate::{Domain, Size};

const MOST_MODULE_BYTES: u64 = 512 << 20;

/// Confines a local server to these files and domains. An empty table grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Files and folders that it may read.
    pub read: Vec<Template>,
    /// Those that it may also change. A missing one is made as a folder.
    pub write: Vec<Template>,
    /// Names, `*.` patterns, addresses and networks that it may connect to, each with or without a
    /// port.
    pub domains: Vec<Domain>,
    /// The most memory for a `wasm` server; 256MiB if left out.
    pub memory: Option<Size>,
    /// The most CPU time for a `wasm` server to spend on one message; 30s if left out.
    pub cpu: Option<Time>,
}

impl Sandbox {
    pub fn memory(&self) -> Size {
        self.memory.unwrap_or(Size::mebibytes(256))
    }

    pub fn cpu(&self) -> Time {
        self.cpu.unwrap_or(Time::seconds(30))
    }

    pub(crate) fn check(&self, is_wasm: bool) -> Result<(), Problem> {
        for (key, paths) in [("read", &self.read), ("write", &self.write)] {
            if paths.iter().any(|path| path.as_written().trim().is_empty()) {
                return Err(Problem::new(&[key], "has an empty path", "remove it"));
            }
        }
        for (key, present) in [
            ("memory", self.memory.is_some()),
            ("cpu", self.cpu.is_some()),
        ] {
            if present && !is_wasm {
                let cause = "is enforced only for servers with a `wasm`";
                return Err(Problem::new(&[key], cause, "remove it"));
            }
        }
        above_zero("memory", self.memory().get())?;
        some_time("cpu", self.cpu())
    }
}

/// Where a server's `wasm` is. The file is hashed once, when first asked for, so the hash that is
/// compared with the pins is the one that the runner insists on.
#[derive(Clone, Debug, Default)]
pub struct ModuleFile {
    pub(crate) path: PathBuf,
    digest: Arc<OnceLock<Result<Digest, String>>>,
}

impl ModuleFile {
    pub(crate) fn digest(&self) -> Result<Digest, String> {
        let hash = || {
            let found = self.path.metadata()?;
            if !found.is_file() || found.len() > MOST_MODULE_BYTES {
                return Err(std::io::Error::other("it is not a file of at most 512 MiB"));
            }
            Ok(Digest::of(&std::fs::read(&self.path)?))
        };
        let digest = self
            .digest
            .get_or_init(|| hash().map_err(|it| it.to_string()));
        digest.clone()
    }
}

impl PartialEq for ModuleFile {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}
