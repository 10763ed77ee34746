//! One server in a client's file, read the way that the client reads it.

use std::path::{Path, PathBuf};

use pinhold_config::{Config, START_DIR};
use serde_json::Value;

use crate::client::same_file;
use crate::{ClientFile, Unsupported, placeholder};

pub(crate) const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];

/// A server entry. It may hold tokens, so it has no `Debug`.
#[derive(Clone)]
pub struct Entry {
    pub file: ClientFile,
    /// The keys that lead to it, the last of which is its name.
    pub(crate) key: Vec<String>,
    pub(crate) value: Value,
    /// The project that it belongs to, unless it is for all of the user's.
    pub(crate) project: Option<PathBuf>,
}

impl Entry {
    /// Its name in the client. Others may have written it: make it visible before printing.
    pub fn name(&self) -> &str {
        self.key.last().map_or("", String::as_str)
    }

    pub fn is_disabled(&self) -> bool {
        self.value["disabled"] == true || self.value["enabled"] == false
    }

    /// Whether it leads to a pinhold gateway: any over stdio, or this configuration's over HTTP.
    pub fn is_guarded(&self, config: &Config) -> bool {
        let is_pinhold = |word: &str| {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word);
            file.split(['.', '@', '=']).next() == Some("pinhold")
        };
        let args = self.args().unwrap_or_default();
        let before_stdio = args
            .iter()
            .position(|arg| arg == "stdio")
            .map(|at| &args[..at]);
        let runs_pinhold = before_stdio.is_some_and(|before| {
            self.command().is_some_and(is_pinhold) || before.iter().any(|arg| is_pinhold(arg))
        });
        runs_pinhold || self.adopted_as(config.path()).is_some() || self.is_served_by(config)
    }

    /// Whether it was adopted for this configuration by a pinhold that is no longer there.
    pub fn is_stranded(&self, config: &Config) -> bool {
        let program = self.command().map(Path::new);
        program.is_some_and(|path| path.is_absolute() && !path.exists())
            && self.adopted_as(config.path()).is_some()
    }

    fn is_served_by(&self, config: &Config) -> bool {
        let url = self
            .url_key()
            .and_then(|key| self.value[key].as_str()?.parse::<url::Url>().ok());
        url.is_some_and(|url| {
            let port = config
                .serve
                .listen
                .rsplit(':')
                .next()
                .and_then(|port| port.parse().ok());
            let host = url.host_str().unwrap_or_default();
            let is_local = pinhold_system::is_loopback(host);
            let is_ours = |allowed: &String| allowed == host || allowed == url.authority();
            is_local && url.port() == port || config.serve.allowed_hosts.iter().any(is_ours)
        })
    }

    /// The server of the configuration at `config` that `pinhold init` pointed this entry at.
    pub(crate) fn adopted_as(&self, config: &Path) -> Option<String> {
        let args = self.args().ok()?;
        let after = |word: &str| args.iter().skip_while(|&arg| arg != word).nth(1);
        let server = after("stdio")?;
        same_file(Path::new(after("--config")?), config).then(|| server.clone())
    }

    /// Where the command's keys are, and the program's own: Zed's older form nests them.
    pub(crate) fn launch_keys(&self) -> (&'static [&'static str], &'static str) {
        match self.value["command"].is_object() {
            true => (&["command"], "path"),
            false => (&[], "command"),
        }
    }

    pub(crate) fn launch(&self) -> &Value {
        self.launch_keys()
            .0
            .iter()
            .fold(&self.value, |value, key| &value[key])
    }

    pub(crate) fn command(&self) -> Option<&str> {
        self.launch()[self.launch_keys().1]
            .as_str()
            .filter(|command| !command.is_empty())
    }

    pub(crate) fn url_key(&self) -> Option<&'static str> {
        let has = |key: &&str| self.value[key].as_str().is_some_and(|url| !url.is_empty());
        URL_KEYS.into_iter().find(has)
    }

    pub(crate) fn args(&self) -> Result<Vec<String>, Unsupported> {
        strings(&self.launch()["args"]).ok_or(Unsupported::Malformed("args"))
    }

    pub(crate) fn env(&self) -> Result<Vec<(String, String)>, Unsupported> {
        pairs(&self.launch()["env"]).ok_or(Unsupported::Malformed("env"))
    }

    /// The variables in its `envFile`.
    pub(crate) fn env_file(&self) -> Result<Vec<(String, String)>, Unsupported> {
        let Some(name) = self.value["envFile"].as_str() else {
            return Ok(Vec::new());
        };
        let path = placeholder::expand(name, self).ok_or(Unsupported::ClientOnly("envFile"))?;
        let text = pinhold_system::read_text(&self.workspace().join(path))
            .map_err(|error| Unsupported::EnvFile(error.to_string()))?;
        let assignment = |line: &str| {
            let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
            let value = value.trim();
            let value = match value.strip_prefix(['"', '\'']) {
                Some(rest) => rest
                    .rsplit_once(&value[..1])
                    .map_or(rest, |(inside, _)| inside),
                None => value.split(" #").next()?.trim_end(),
            };
            is_variable_name(name.trim()).then(|| (name.trim().to_owned(), value.to_owned()))
        };
        Ok(text.lines().filter_map(assignment).collect())
    }

    /// The value that the client would give this variable when it starts the entry, if that can
    /// be known from here.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        if name == START_DIR {
            let own = self.value["cwd"]
                .as_str()
                .and_then(|cwd| placeholder::expand(cwd, self));
            let dir = own
                .map(|cwd| self.workspace().join(cwd))
                .or(self.project.clone())?;
            return dir.to_str().filter(|_| dir.is_dir()).map(str::to_owned);
        }
        let find =
            |pairs: Vec<(String, String)>| Some(pairs.into_iter().rfind(|(key, _)| key == name)?.1);
        match find(self.env().ok()?) {
            Some(text) => placeholder::expand(&text, self),
            None => find(self.env_file().ok()?),
        }
    }

    /// What the client would call the workspace.
    pub(crate) fn workspace(&self) -> PathBuf {
        self.project
            .clone()
            .or_else(|| std::env::current_dir().ok())
            .unwrap_or_default()
    }
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Clients pass a number or a boolean on as text.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A list of text, which may be missing.
pub(crate) fn strings(list: &Value) -> Option<Vec<String>> {
    match list {
        Value::Null => Some(Vec::new()),
        _ => list.as_array()?.iter().map(scalar).collect(),
    }
}

/// A table of text, which may be missing. A `null` member means "not set".
pub(crate) fn pairs(table: &Value) -> Option<Vec<(String, String)>> {
    match table {
        Value::Null => Some(Vec::new()),
        _ => (table.as_object()?.iter())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| Some((name.clone(), scalar(value)?)))
            .collect(),
    }
}
