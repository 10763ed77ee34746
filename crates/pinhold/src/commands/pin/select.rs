//! `SERVER:ITEM` on the command line.
//!
//! A tool goes by its name. Everything else has a label that starts with `@`, so that no name
//! which a server chooses can stand for another of its items.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use pinhold_config::{Config, Glob};
use pinhold_core::{Kind, visible};

use crate::cli::Global;
use crate::{context, output};

/// The labels of what is pinned about a server as a whole.
pub const ENDPOINT: &str = "@endpoint";
pub const VERSION: &str = "@version";

/// Some items of some servers. Both halves may be globs.
#[derive(Clone, Debug)]
pub struct Selector {
    server: Glob,
    item: Glob,
}

/// What the command line calls an item.
pub fn label(kind: Kind, name: &str) -> String {
    match kind {
        Kind::Tool if !name.starts_with('@') => name.to_owned(),
        Kind::Identity | Kind::Instructions => format!("@{kind}"),
        Kind::Template => format!("@template/{name}"),
        Kind::Tool | Kind::Prompt | Kind::Page => format!("@{kind}/{name}"),
    }
}

/// The command that makes a choice, such as `--accept`, on an item, ready to paste.
pub fn command(config: &Config, server: &str, flag: &str, label: &str) -> String {
    let item = format!("{server}:{}", visible(label));
    format!(
        "{} {flag} {}",
        on(config, "pin", server),
        output::quoted(&item)
    )
}

/// `pinhold VERB SUBJECT`, naming the configuration if it is not the one that would be found.
pub fn on(config: &Config, verb: &str, subject: &str) -> String {
    let real = |path: &Path| pinhold_system::canonical(path).ok();
    let found = Config::find(None).is_ok_and(|usual| real(&usual) == real(config.path()));
    let global = Global {
        config: (!found).then(|| config.path().to_owned()),
    };
    context::command(&global, &format!("{verb} {}", output::quoted(subject)))
}

/// The servers that `targets` name; all of them if there are none.
pub fn servers(config: &Config, targets: &[Selector]) -> anyhow::Result<Vec<String>> {
    let mut named = Vec::new();
    for target in targets {
        target.check(config)?;
        let matching = config.servers.keys().filter(|it| target.is_for(it));
        named.extend(matching.cloned());
    }
    context::servers(config, &named)
}

impl Selector {
    /// Reads `SERVER` as `SERVER:*`.
    pub fn server_or_item(text: &str) -> Result<Self, String> {
        match text.contains(':') {
            true => text.parse(),
            false => format!("{text}:*").parse(),
        }
    }

    /// Refuses a selector that is for no configured server.
    pub fn check(&self, config: &Config) -> anyhow::Result<()> {
        if !config.servers.keys().any(|server| self.is_for(server)) {
            config.server(self.server.as_str())?;
        }
        Ok(())
    }

    pub fn is_for(&self, server: &str) -> bool {
        self.server.matches(server)
    }

    pub fn matches(&self, server: &str, label: &str) -> bool {
        self.is_for(server) && self.item.matches(label)
    }

    /// Whether it names one item of one server, and so shows that a person meant that one.
    pub fn is_exact(&self) -> bool {
        self.server.is_exact() && self.item.is_exact()
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some((server, item)) if !server.is_empty() && !item.is_empty() => Ok(Self {
                server: Glob::new(server),
                item: Glob::new(item),
            }),
            _ => Err("write SERVER:TOOL, or 'SERVER:*' for everything on that server".into()),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}:{}", self.server.as_str(), self.item.as_str());
        visible(&text).fmt(f)
    }
}
