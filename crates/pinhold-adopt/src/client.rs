//! The clients that pinhold knows, and where they keep their servers.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::document::Syntax;
use crate::{Entry, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Client {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Windsurf,
    Codex,
    Gemini,
    Zed,
}

const IN_HOME: &[(Client, &str)] = &[
    (Client::ClaudeCode, ".claude.json"),
    (Client::Cursor, ".cursor/mcp.json"),
    (Client::Windsurf, ".codeium/windsurf/mcp_config.json"),
    (Client::Windsurf, ".config/devin/mcp_config.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Zed, ".config/zed/settings.json"),
];

const IN_APP_SETTINGS: &[(Client, &str)] = &[
    (Client::ClaudeDesktop, "Claude/claude_desktop_config.json"),
    (Client::VsCode, "Code/User/mcp.json"),
    (Client::VsCode, "Code - Insiders/User/mcp.json"),
    (Client::Windsurf, "devin/mcp_config.json"),
    (Client::Zed, "zed/settings.json"),
];

const IN_PROJECT: &[(Client, &str)] = &[
    (Client::ClaudeCode, ".mcp.json"),
    (Client::Cursor, ".cursor/mcp.json"),
    (Client::VsCode, ".vscode/mcp.json"),
    (Client::Codex, ".codex/config.toml"),
    (Client::Gemini, ".gemini/settings.json"),
    (Client::Zed, ".zed/settings.json"),
];

const SECTIONS: &[&[&str]] = &[
    &["mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp_servers"],
    &["context_servers"],
];

impl Client {
    /// The word that tells its server from another client's of the same name.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "desktop",
            Self::ClaudeCode => "claude",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Windsurf => "windsurf",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Zed => "zed",
        }
    }

    /// Whose file this is, by its name, its folder's, and then its keys.
    fn guess(path: &Path) -> Result<Self, Error> {
        let names = path
            .iter()
            .rev()
            .take(2)
            .map(|name| name.to_string_lossy().to_lowercase());
        let names: Vec<String> = names.collect();
        let hints = [
            (".toml", Self::Codex),
            ("claude_desktop", Self::ClaudeDesktop),
            (".mcp.json", Self::ClaudeCode),
            ("mcp_config", Self::Windsurf),
            ("cursor", Self::Cursor),
            ("gemini", Self::Gemini),
        ];
        let hinted = |name: &String| hints.iter().find(|(hint, _)| name.contains(hint));
        if let Some(&(_, client)) = names.iter().find_map(hinted) {
            return Ok(client);
        }
        let root = Syntax::Json.parse(&pinhold_system::read_text(path)?, path)?;
        Ok(if root.get("context_servers").is_some() {
            Self::Zed
        } else if root.get("mcpServers").is_none() {
            Self::VsCode
        } else if path.ends_with("settings.json") {
            Self::Gemini
        } else {
            Self::ClaudeCode
        })
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Windsurf => "Windsurf",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Zed => "Zed",
        })
    }
}

/// One client's settings file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ClientFile {
    pub client: Client,
    pub path: PathBuf,
}

impl ClientFile {
    /// The files that exist for this user, and for the project in the current folder.
    pub fn discover() -> Vec<Self> {
        let roots = [
            (pinhold_system::app_settings_dir().ok(), IN_APP_SETTINGS),
            (pinhold_system::home_dir().ok(), IN_HOME),
            (std::env::current_dir().ok(), IN_PROJECT),
        ];
        let usual = roots.iter().flat_map(|(root, files)| {
            files
                .iter()
                .filter_map(|(client, file)| Some((*client, root.as_ref()?.join(file))))
        });
        let codex = std::env::var_os("CODEX_HOME")
            .map(|home| (Client::Codex, Path::new(&home).join("config.toml")));
        let mut found = Vec::new();
        for (client, path) in usual.chain(codex).chain(store_edition()) {
            if path.is_file() {
                Self { client, path }.add_to(&mut found);
            }
        }
        found
    }

    /// A file that the user named.
    pub fn at(path: &Path) -> Result<Self, Error> {
        let path = std::path::absolute(path).map_err(pinhold_system::Error::io("find", path))?;
        let client = Client::guess(&path)?;
        Ok(Self { client, path })
    }

    /// Adds this file to a list that does not have it yet, under any name.
    pub fn add_to(self, files: &mut Vec<Self>) {
        if !files.iter().any(|file| same_file(&file.path, &self.path)) {
            files.push(self);
        }
    }

    /// Its server entries, as the file now stands.
    pub fn entries(&self) -> Result<Vec<Entry>, Error> {
        Ok(self.entries_in(&self.parse(&pinhold_system::read_text(&self.path)?)?))
    }

    pub(crate) fn syntax(&self) -> Syntax {
        match self.client {
            Client::Codex => Syntax::Toml,
            _ => Syntax::Json,
        }
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Value, Error> {
        self.syntax().parse(text, &self.path)
    }

    pub(crate) fn entries_in(&self, root: &Value) -> Vec<Entry> {
        let own = SECTIONS
            .iter()
            .map(|section| (section.to_vec(), self.project()));
        let projects = root["projects"].as_object().into_iter().flatten();
        let of_projects = projects.map(|(folder, _)| {
            (
                vec!["projects", folder, "mcpServers"],
                Some(PathBuf::from(folder)),
            )
        });
        let mut entries = Vec::new();
        for (section, project) in own.chain(of_projects) {
            let servers = section.iter().fold(root, |value, key| &value[key]);
            for (name, value) in servers.as_object().into_iter().flatten() {
                entries.push(Entry {
                    file: self.clone(),
                    key: section
                        .iter()
                        .chain([&name.as_str()])
                        .map(|&key| key.into())
                        .collect(),
                    value: value.clone(),
                    project: project.clone(),
                });
            }
        }
        // People switch an entry off by turning it into a note.
        entries.retain(|entry| entry.value.is_object());
        entries
    }

    /// The project whose own file this is, unless it is the user's.
    pub fn project(&self) -> Option<PathBuf> {
        let (_, file) = IN_PROJECT
            .iter()
            .find(|(_, file)| self.path.ends_with(file))?;
        let folder = self.path.ancestors().nth(Path::new(file).iter().count())?;
        let is_home = pinhold_system::home_dir().is_ok_and(|home| same_file(&home, folder));
        (!is_home).then(|| folder.to_owned())
    }
}

pub(crate) fn same_file(a: &Path, b: &Path) -> bool {
    let real = |path| pinhold_system::canonical(path).ok();
    a == b || real(a).is_some_and(|a| Some(a) == real(b))
}

/// Claude Desktop from the Microsoft Store keeps its files in a folder of its own.
fn store_edition() -> Vec<(Client, PathBuf)> {
    let packages = std::env::var_os("LOCALAPPDATA")
        .and_then(|local| Path::new(&local).join("Packages").read_dir().ok());
    let file = "LocalCache/Roaming/Claude/claude_desktop_config.json";
    (packages.into_iter().flatten().flatten())
        .filter(|package| package.file_name().to_string_lossy().starts_with("Claude_"))
        .map(|package| (Client::ClaudeDesktop, package.path().join(file)))
        .collect()
}
