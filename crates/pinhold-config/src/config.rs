//! The whole file: finding it, loading it, and the folders that belong to it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinhold_core::{Digest, Mode, visible};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Problem, closest};
use crate::sections::*;
use crate::{ConfigPath, Error, Lender, Template, parse, units};

/// The name that pinhold looks for.
pub const FILE_NAME: &str = "pinhold.toml";

/// pinhold's configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// What happens to a tool that differs from its pin: `enforce` withholds it, `warn` passes it
    /// on with a warning, and `observe` only records it.
    #[serde(default = "enforce")]
    #[schemars(with = "ModeName")]
    pub mode: Mode,
    #[serde(default)]
    pub enforce: Enforce,
    #[serde(default)]
    pub shadowing: Shadowing,
    #[serde(default)]
    pub watch: Watch,
    #[serde(default)]
    pub approvals: Approvals,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub serve: Serve,
    #[serde(default)]
    pub scan: Scan,
    #[serde(default)]
    pub policy: Policy,
    #[serde(default)]
    pub flow: Flow,
    #[serde(default)]
    pub evidence: Evidence,
    #[serde(default)]
    pub store: Store,
    #[serde(default)]
    pub trust: Trust,
    #[serde(default)]
    pub console: Console,
    #[serde(default)]
    pub telemetry: Telemetry,
    pub identity: Option<Identity>,
    /// The callers, by name.
    #[serde(default)]
    pub agents: BTreeMap<String, Agent>,
    #[serde(default)]
    pub signed_calls: SignedCalls,
    #[serde(default)]
    pub signed_approvals: SignedApprovals,
    pub quorum: Option<Quorum>,
    #[serde(default)]
    pub auditor: Auditor,
    /// The servers behind the gateway, by name.
    #[serde(default)]
    pub servers: BTreeMap<String, Arc<Server>>,
    #[serde(skip)]
    pub(crate) origin: Origin,
}

/// What is known about a configuration beyond its settings. Only the path takes part in equality.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    path: PathBuf,
    pub lender: Option<Lender>,
    pub had_agents: bool,
    /// Servers removed while running, so that removing and adding one cannot loosen it.
    pub retired: BTreeMap<String, Arc<Server>>,
}

impl Config {
    /// The file to use: `given`, `PINHOLD_CONFIG`, `./pinhold.toml` if there is one, or else the
    /// one in the user's config folder. It need not exist.
    pub fn find(given: Option<&Path>) -> Result<PathBuf, Error> {
        let named = std::env::var_os("PINHOLD_CONFIG").filter(|path| !path.is_empty());
        if let Some(path) = given.map(Path::to_owned).or(named.map(PathBuf::from)) {
            Ok(if path.is_dir() {
                path.join(FILE_NAME)
            } else {
                path
            })
        } else if Path::new(FILE_NAME).symlink_metadata().is_ok() {
            Ok(FILE_NAME.into())
        } else {
            Ok(pinhold_system::config_dir()?.join(FILE_NAME))
        }
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        match pinhold_system::read_text(path) {
            Err(error) if error.is_not_found() => Err(Error::NotFound { path: path.into() }),
            text => Self::parse(&text?, path),
        }
    }

    /// Reads `text` as if it were the file at `path`, which need not exist.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let mut config = parse::parse(text, path)?;
        config.origin.path = absolute(path)?;
        config.locate_modules();
        Ok(config)
    }

    /// Sets where servers' variables are looked for before the environment.
    pub fn with_lender(mut self, lender: Lender) -> Self {
        self.origin.lender = Some(lender);
        self
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.origin.path
    }

    /// The file's folder, to which its paths are relative.
    pub fn dir(&self) -> &Path {
        self.path().parent().unwrap_or(Path::new("."))
    }

    /// The absolute form of a path in the file.
    pub fn locate(&self, path: &ConfigPath) -> PathBuf {
        units::locate(path.as_written(), self.dir())
    }

    pub fn pins_dir(&self) -> PathBuf {
        self.dir().join("pins")
    }

    pub fn trust_dir(&self) -> PathBuf {
        self.locate(&self.trust.dir)
    }

    /// Sixteen hex digits that are the same for every process that uses this file.
    pub fn id(&self) -> String {
        let digest = Digest::of(self.path().as_os_str().as_encoded_bytes()).to_string();
        digest[digest.len() - 16..].to_owned()
    }

    /// The folder in pinhold's home for this configuration's state. It may not exist yet.
    pub fn state_dir(&self) -> Result<PathBuf, Error> {
        Ok(pinhold_system::data_dir()?.join("state").join(self.id()))
    }

    /// The named server, or an error that suggests the name that was meant.
    pub fn server(&self, name: &str) -> Result<&Arc<Server>, Error> {
        self.servers.get(name).ok_or_else(|| {
            let names: Vec<&str> = self.servers.keys().map(String::as_str).collect();
            Error::NoServer {
                name: visible(name).to_string(),
                path: self.path().to_owned(),
                next: match closest(name, names.iter().copied()) {
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None if names.is_empty() => "add it with `pinhold add`".into(),
                    None => format!("use one of: {}", names.join(", ")),
                },
            }
        })
    }

    /// The server's own mode, or else the file's.
    pub fn mode_of(&self, server: &Server) -> Mode {
        server.mode.unwrap_or(self.mode)
    }

    /// Expands a value from the environment. `setting` names it in an error, as in
    /// `approvals.webhook`. For a server's values see [`Config::expand_for`].
    pub fn expand(&self, setting: &str, template: &Template) -> Result<String, Error> {
        template
            .expand_with(|name| std::env::var(name).ok())
            .map_err(|variable| Error::MissingVariable {
                setting: setting.into(),
                variable: variable.into(),
            })
    }

    pub(crate) fn check(&self) -> Result<(), Problem> {
        self.watch.check().map_err(Problem::under("watch"))?;
        self.approvals
            .check()
            .map_err(Problem::under("approvals"))?;
        self.limits.check().map_err(Problem::under("limits"))?;
        self.serve.check().map_err(Problem::under("serve"))?;
        self.scan.check().map_err(Problem::under("scan"))?;
        self.policy.check().map_err(Problem::under("policy"))?;
        self.flow.check().map_err(Problem::under("flow"))?;
        self.evidence.check().map_err(Problem::under("evidence"))?;
        self.store.check().map_err(Problem::under("store"))?;
        self.trust.check().map_err(Problem::under("trust"))?;
        self.console.check().map_err(Problem::under("console"))?;
        self.telemetry
            .check()
            .map_err(Problem::under("telemetry"))?;
        self.check_identity()?;
        check_servers(&self.servers).map_err(Problem::under("servers"))
    }
}

fn enforce() -> Mode {
    Mode::Enforce
}

/// Links are followed in the folder but not in the file's own name: Kubernetes points that link
/// at a new place with every update, and the state must stay the same.
fn absolute(path: &Path) -> Result<PathBuf, Error> {
    let path = std::path::absolute(path).map_err(pinhold_system::Error::io("find", path))?;
    let resolved = path.ancestors().skip(1).find_map(|folder| {
        let real = pinhold_system::canonical(folder).ok()?;
        Some(real.join(path.strip_prefix(folder).ok()?))
    });
    Ok(resolved.unwrap_or(path))
}

impl PartialEq for Origin {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
