//! `[servers.NAME]`: one server behind the gateway.

use std::sync::Arc;

use pinhold_core::{Digest, Mode};

use super::prelude::*;
use super::{ChannelOverrides, ModeName, OAuth, Source, Zone, stricter};
use super::{ModuleFile, Sandbox};
use crate::SpiffeId;

/// A server, reached by `command`, `wasm` or `url`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The program to start: a name in `PATH`, or a path.
    pub command: Option<Template>,
    /// A WASI module or component to run in place of a `command`. It is always confined.
    pub wasm: Option<Template>,
    #[serde(skip)]
    pub module: ModuleFile,
    /// Its arguments.
    pub args: Vec<Template>,
    /// Its variables, besides a minimal base.
    pub env: BTreeMap<String, Template>,
    /// Its working folder; the configuration's folder if left out.
    pub cwd: Option<Template>,
    /// The address of a remote server.
    pub url: Option<Template>,
    /// Headers to send to it.
    pub headers: BTreeMap<String, Template>,
    /// A PEM file of certificates to trust for it, in place of the system's.
    pub ca: Option<ConfigPath>,
    /// The SPIFFE id that it must show in mutual TLS. The pin records it.
    pub spiffe_id: Option<SpiffeId>,
    /// Send it a JWT identity for this audience, as a bearer token.
    pub jwt_audience: Option<String>,
    /// Sign each tool call, for the pinhold with this id to run.
    pub sign_for: Option<SpiffeId>,
    /// It is a pinhold that checks signatures and votes itself, so they are passed on to it.
    pub guarded: bool,
    /// This server's mode, in place of the file's.
    #[schemars(with = "Option<ModeName>")]
    pub mode: Option<Mode>,
    /// Whether it may send prompts to the client's model.
    pub sampling: bool,
    /// Whose data it holds. Reading from a private server holds calls to public ones.
    pub zone: Option<Zone>,
    /// The protocol to speak with it.
    pub protocol: Protocol,
    /// How long a call may stay silent. Progress starts the wait again.
    pub timeout: Time,
    /// How long it may take to start and answer.
    pub start_timeout: Time,
    /// Other values of `timeout`, by tool.
    pub timeouts: BTreeMap<String, Time>,
    /// Serve only these tools.
    pub tools: Option<Vec<Glob>>,
    /// Its prefix in merged names, in place of its name.
    pub alias: Option<String>,
    /// Whole merged names, by tool.
    pub aliases: BTreeMap<String, String>,
    /// Methods unknown to pinhold that are passed on.
    pub allow_methods: Vec<String>,
    /// Start a process for each client session, for a server that keeps state.
    pub per_session: bool,
    pub oauth: Option<OAuth>,
    pub approvals: ChannelOverrides,
    pub source: Option<Source>,
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    /// Find out.
    #[default]
    Auto,
    /// The revisions that start with `initialize`.
    Handshake,
    /// The revision without a handshake.
    #[serde(rename = "2026-07-28")]
    Modern,
    /// The old HTTP+SSE transport.
    Sse,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            command: None,
            wasm: None,
            module: ModuleFile::default(),
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            ca: None,
            spiffe_id: None,
            jwt_audience: None,
            sign_for: None,
            guarded: false,
            mode: None,
            sampling: false,
            zone: None,
            protocol: Protocol::Auto,
            timeout: Time::minutes(10),
            start_timeout: Time::seconds(60),
            timeouts: BTreeMap::new(),
            tools: None,
            alias: None,
            aliases: BTreeMap::new(),
            allow_methods: Vec::new(),
            per_session: false,
            oauth: None,
            approvals: ChannelOverrides::default(),
            source: None,
            sandbox: None,
        }
    }
}

impl Server {
    /// Whether `tools` lets this tool be served.
    pub fn offers(&self, tool: &str) -> bool {
        let listed = |tools: &Vec<Glob>| tools.iter().any(|glob| glob.matches(tool));
        self.tools.as_ref().is_none_or(listed)
    }

    /// Whether a method that pinhold does not know is passed on.
    pub fn allows(&self, method: &str) -> bool {
        self.allow_methods.iter().any(|it| it == method)
    }

    /// How long a call to this tool may stay silent.
    pub fn timeout_of(&self, tool: &str) -> std::time::Duration {
        self.timeouts.get(tool).unwrap_or(&self.timeout).get()
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.is_some() || self.wasm.is_some()
    }

    /// All that it may reach, if it is confined.
    pub fn confinement(&self) -> Option<Sandbox> {
        let granted = || self.sandbox.clone().unwrap_or_default();
        self.is_confined().then(granted)
    }

    /// The hash of its `wasm` file, or why that cannot be read.
    pub fn module_digest(&self) -> Option<Result<Digest, String>> {
        self.wasm.as_ref().map(|_| self.module.digest())
    }

    fn check(&self) -> Result<(), Problem> {
        self.check_endpoint()?;
        if let Some(sandbox) = &self.sandbox {
            let checked = sandbox.check(self.wasm.is_some());
            checked.map_err(Problem::under("sandbox"))?;
        }
        some_time("timeout", self.timeout)?;
        some_time("start_timeout", self.start_timeout)?;
        for (tool, time) in &self.timeouts {
            some_time(tool, *time).map_err(Problem::under("timeouts"))?;
        }
        if let Some(alias) = &self.alias {
            check_alias("alias", alias)?;
        }
        for (tool, alias) in &self.aliases {
            check_alias(tool, alias).map_err(Problem::under("aliases"))?;
        }
        if let Some(oauth) = &self.oauth {
            oauth.check().map_err(Problem::under("oauth"))?;
        }
        if let Some(source) = &self.source {
            source.check().map_err(Problem::under("source"))?;
        }
        self.approvals.check().map_err(Problem::under("approvals"))
    }

    fn check_endpoint(&self) -> Result<(), Problem> {
        if let Some(wasm) = &self.wasm {
            if self.command.is_some() || self.url.is_some() {
                let cause = "has a `command` or a `url` as well as `wasm`";
                return Err(Problem::new(&[], cause, "keep one"));
            }
            if wasm.constant().is_none_or(|path| path.trim().is_empty()) {
                let next = "write the file's path, with no variable";
                return Err(Problem::new(&["wasm"], "is not a fixed path", next));
            }
        }
        let program = self.command.as_ref().or(self.wasm.as_ref());
        let (needed, strays) = match (program, &self.url) {
            (Some(_), Some(_)) => {
                return Err(Problem::new(
                    &[],
                    "has both `command` and `url`",
                    "keep one",
                ));
            }
            (None, None) => {
                let next = "add `command` for a local server, or `url` for a remote one";
                return Err(Problem::new(&[], "does not say how to reach it", next));
            }
            (Some(command), None) if command.as_written().trim().is_empty() => {
                return Err(Problem::new(&["command"], "is empty", "name the program"));
            }
            (Some(_), None) => (
                "url",
                vec![
                    ("headers", !self.headers.is_empty()),
                    ("ca", self.ca.is_some()),
                    ("oauth", self.oauth.is_some()),
                    ("protocol", self.protocol == Protocol::Sse),
                ],
            ),
            (None, Some(_)) => (
                "command",
                vec![
                    ("args", !self.args.is_empty()),
                    ("env", !self.env.is_empty()),
                    ("cwd", self.cwd.is_some()),
                    ("sandbox", self.sandbox.is_some()),
                ],
            ),
        };
        if let Some((key, _)) = strays.iter().find(|(_, present)| *present) {
            let cause = format!("is for servers with a `{needed}`");
            return Err(Problem::new(&[key], cause, "remove it"));
        }
        let is_token = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        if self
            .headers
            .keys()
            .any(|name| name.is_empty() || !name.chars().all(is_token))
        {
            let next = "write each as in { Authorization = \"Bearer ${TOKEN}\" }";
            return Err(Problem::new(
                &["headers"],
                "has a name that HTTP forbids",
                next,
            ));
        }
        if self
            .env
            .keys()
            .any(|name| name.is_empty() || name.contains(['=', '\0']))
        {
            let next = "write each as in { LOG_LEVEL = \"warn\" }";
            return Err(Problem::new(
                &["env"],
                "has a name that is empty or holds `=`",
                next,
            ));
        }
        web_address("url", self.url.as_ref())
    }

    /// What a server that is new to a running gateway is compared with: the defaults, and what it
    /// takes to reach it.
    pub(crate) fn baseline(new: &Self) -> Self {
        Self {
            ca: new.ca.clone(),
            oauth: new.oauth.clone(),
            ..Self::default()
        }
    }

    /// The file's mode was `mode_before` and is `mode_after` from now on.
    pub(crate) fn tighten(&mut self, new: &Self, mode_before: Mode, mode_after: Mode) {
        let (had, wanted) = (
            self.mode.unwrap_or(mode_before),
            new.mode.unwrap_or(mode_after),
        );
        let mut tools = self.tools.take();
        narrow(&mut tools, &new.tools);
        only_remove(&mut self.allow_methods, &new.allow_methods);
        // Where no signed pin of ours holds the grants, a change to them could be anyone's.
        let is_reviewed = stricter(had, wanted) == Mode::Enforce && self.source.is_none();
        let sandbox = match self.confinement() {
            Some(running) if !is_reviewed && new.confinement().as_ref() != Some(&running) => {
                Some(running)
            }
            _ => new.sandbox.clone(),
        };
        let new = new.clone();
        *self = Self {
            command: new.command,
            wasm: new.wasm,
            module: new.module,
            sandbox,
            args: new.args,
            env: new.env,
            cwd: new.cwd,
            url: new.url,
            headers: new.headers,
            spiffe_id: new.spiffe_id,
            mode: if stricter(had, wanted) == wanted {
                new.mode
            } else {
                self.mode
            },
            sampling: self.sampling && new.sampling,
            zone: self.zone.or(new.zone),
            protocol: new.protocol,
            timeout: new.timeout,
            start_timeout: new.start_timeout,
            timeouts: new.timeouts,
            tools,
            alias: new.alias,
            aliases: new.aliases,
            per_session: self.per_session || new.per_session,
            ..std::mem::take(self)
        };
    }
}

/// Why `name` cannot be a server's, if it cannot. It becomes a file name, a URL segment and the
/// first half of `SERVER:TOOL`.
pub fn check_server_name(name: &str) -> Result<(), &'static str> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | ' ');
    let valid = name.len() <= 64
        && name.starts_with(char::is_alphanumeric)
        && !name.ends_with(['.', ' '])
        && name
            .chars()
            .all(|c| allowed(c) && !pinhold_core::is_hidden(c));
    valid.then_some(()).ok_or(
        "use up to 64 letters, digits, `_`, `-`, dots and spaces, starting with a letter or digit",
    )
}

fn check_alias(key: &str, alias: &str) -> Result<(), Problem> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if (1..=64).contains(&alias.len()) && alias.chars().all(allowed) {
        return Ok(());
    }
    let next = "use up to 64 ASCII letters, digits, `_` and `-`";
    Err(Problem::new(&[key], "is a name that clients reject", next))
}

pub(crate) fn check_servers(servers: &BTreeMap<String, Arc<Server>>) -> Result<(), Problem> {
    let (mut files, mut prefixes, mut merged) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for (name, server) in servers {
        check_server_name(name)
            .map_err(|next| Problem::new(&[name], "is not a usable name", next))?;
        server.check().map_err(Problem::under(name))?;
        let clash = |key: &[&str], what: &str, other: &str| {
            let cause = format!("shares {what} with `{other}`");
            Err(Problem::new(key, cause, "rename one of them"))
        };
        if let Some(other) = files.insert(name.to_lowercase(), name) {
            return clash(&[name], "its pin file, on disks that ignore case,", other);
        }
        if let Some(other) = prefixes.insert(server.alias.as_ref().unwrap_or(name), name) {
            return clash(&[name], "its prefix in merged names", other);
        }
        for (tool, alias) in &server.aliases {
            if let Some((server, other)) = merged.insert(alias, (name, tool)) {
                return clash(
                    &[name, "aliases", tool],
                    "its name",
                    &format!("{server}:{other}"),
                );
            }
        }
    }
    Ok(())
}
