//! How a server is reached: as written, which is what a pin records, and resolved, which holds
//! secrets and is only for connecting.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use url::Url;

use crate::{Config, Error, START_DIR, Server, Template, units};

/// A server's endpoint as written. Equal endpoints reach the same server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    Command {
        command: &'a Template,
        args: &'a [Template],
        env: &'a BTreeMap<String, Template>,
        cwd: Option<&'a Template>,
    },
    Url {
        url: &'a Template,
        headers: &'a BTreeMap<String, Template>,
    },
}

/// An endpoint with its variables expanded. It holds secrets, so it has no `Debug`; in messages,
/// name the server instead of quoting any of this.
#[derive(Clone, PartialEq, Eq)]
pub enum Resolved {
    Command(Launch),
    Url(Remote),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Launch {
    /// An absolute path, or a bare name to look up in the `PATH` of `env`.
    pub program: PathBuf,
    pub args: Vec<String>,
    /// The whole environment: start the process with nothing else.
    pub env: BTreeMap<String, OsString>,
    pub cwd: PathBuf,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    /// An `http` or `https` address.
    pub url: Url,
    /// Valid header names, with values that are free of control characters.
    pub headers: Vec<(String, String)>,
    /// For `pinhold_system::tls::client_config`.
    pub ca: Option<PathBuf>,
}

impl Server {
    /// The variables that it takes to reach this server.
    pub fn variables(&self) -> Vec<&str> {
        let oauth = self
            .oauth
            .iter()
            .flat_map(|oauth| [&oauth.client_id, &oauth.client_secret]);
        let single = [&self.command, &self.cwd, &self.url]
            .into_iter()
            .chain(oauth)
            .flatten();
        let all = single
            .chain(&self.args)
            .chain(self.env.values())
            .chain(self.headers.values())
            .chain(
                self.sandbox
                    .iter()
                    .flat_map(|it| it.read.iter().chain(&it.write)),
            );
        all.flat_map(Template::variables).collect()
    }

    pub fn endpoint(&self) -> Endpoint<'_> {
        static NONE: std::sync::LazyLock<Template> =
            std::sync::LazyLock::new(|| Template::literal(""));
        match &self.url {
            Some(url) => Endpoint::Url {
                url,
                headers: &self.headers,
            },
            None => Endpoint::Command {
                // Loading refuses a server that has neither.
                command: (self.command.as_ref().or(self.wasm.as_ref())).unwrap_or_else(|| &NONE),
                args: &self.args,
                env: &self.env,
                cwd: self.cwd.as_ref(),
            },
        }
    }
}

impl Config {
    /// Everything needed to start or contact the named server.
    pub fn resolve(&self, name: &str) -> Result<Resolved, Error> {
        let server = self.server(name)?;
        let expand = |key: &str, template| self.expand_for(name, key, template);
        let wrong = |key: &str, cause: &str| Error::Expanded {
            setting: format!("servers.{name}.{key}"),
            cause: cause.into(),
        };
        match server.endpoint() {
            Endpoint::Command {
                command,
                args,
                env,
                cwd,
            } => {
                let mut whole: BTreeMap<_, _> = pinhold_system::base_environment()
                    .map(|(name, value)| (name.to_owned(), value))
                    .collect();
                // Python servers otherwise list their sets in a new order at each start.
                whole.insert("PYTHONHASHSEED".into(), "0".into());
                for (variable, template) in env {
                    let value = expand(&format!("env.{variable}"), template)?;
                    // To many programs an empty variable is not the same as none.
                    if !(value.is_empty() && template.as_written().ends_with(":-}")) {
                        whole.insert(variable.clone(), value.into());
                    }
                }
                let command = expand("command", command)?;
                let is_path = server.wasm.is_some() || command.contains(std::path::is_separator);
                let args = args.iter().map(|arg| expand("args", arg));
                Ok(Resolved::Command(Launch {
                    program: match is_path {
                        true => units::locate(&command, self.dir()),
                        false => command.into(),
                    },
                    args: args.collect::<Result<_, _>>()?,
                    env: whole,
                    cwd: match cwd {
                        Some(cwd) => units::locate(&expand("cwd", cwd)?, self.dir()),
                        None => self.dir().to_owned(),
                    },
                }))
            }
            Endpoint::Url { url, headers } => {
                let url = web_url(&expand("url", url)?).map_err(|cause| wrong("url", cause))?;
                let headers = headers.iter().map(|(header, value)| {
                    let key = format!("headers.{header}");
                    // A token read from a file usually ends in a line break.
                    let value = expand(&key, value)?.trim().to_owned();
                    if value.contains(|c: char| c.is_control() && c != '\t') {
                        return Err(wrong(&key, "holds a control character"));
                    }
                    Ok((header.clone(), value))
                });
                Ok(Resolved::Url(Remote {
                    url,
                    headers: headers.collect::<Result<_, _>>()?,
                    ca: server.ca.as_ref().map(|ca| self.locate(ca)),
                }))
            }
        }
    }

    /// The absolute form of a path among a server's settings.
    pub fn locate_for(&self, server: &str, key: &str, path: &Template) -> Result<PathBuf, Error> {
        let path = self.expand_for(server, key, path)?;
        // An empty path would stand for the configuration's whole folder.
        if path.is_empty() {
            return Err(Error::Expanded {
                setting: format!("servers.{server}.{key}"),
                cause: "holds an empty path".into(),
            });
        }
        Ok(units::locate(&path, self.dir()))
    }

    pub(crate) fn locate_modules(&mut self) {
        let dir = self.dir().to_owned();
        for server in self.servers.values_mut() {
            if let Some(path) = server.wasm.as_ref().and_then(Template::constant) {
                std::sync::Arc::make_mut(server).module.path = units::locate(&path, &dir);
            }
        }
    }

    /// Expands one of a server's values, from the lender and then the environment. `key` names
    /// it in an error, as in `oauth.client_secret`.
    pub fn expand_for(&self, server: &str, key: &str, value: &Template) -> Result<String, Error> {
        let look_up = |name: &str| {
            let lender = self.origin.lender.as_ref();
            lender
                .and_then(|lend| lend(self.path(), server, name))
                .or_else(|| std::env::var(name).ok())
                .or_else(|| (name == START_DIR).then(|| start_dir(self.dir())))
        };
        value
            .expand_with(look_up)
            .map_err(|variable| Error::MissingVariable {
                setting: format!("servers.{server}.{key}"),
                variable: variable.into(),
            })
    }
}

fn start_dir(otherwise: &Path) -> String {
    let dir = std::env::current_dir().unwrap_or_else(|_| otherwise.to_owned());
    dir.to_string_lossy().into_owned()
}

pub(crate) fn web_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("is not an http or https address")
}
