//! Reading clients' files for the other commands: variables, and entries that go round pinhold.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use pinhold_config::{Config, Lender};

use crate::record::Record;
use crate::{ClientFile, Entry, Error, Unsupported, translate};

/// Supplies an adopted server's variables from the client's entry that keeps them.
///
/// It comes before the environment, because a shell's `API_KEY` is often another service's. Only
/// entries that run this server with this configuration are read.
pub fn lender() -> Lender {
    let cache = Mutex::new(HashMap::<PathBuf, (SystemTime, Vec<Entry>)>::new());
    Arc::new(move |config: &Path, server: &str, variable: &str| {
        let record = Record::load(config).ok()?;
        let mut cache = cache.lock().ok()?;
        let mut files = record
            .entries
            .iter()
            .filter(|adopted| adopted.server == server);
        files.find_map(|adopted| {
            let file = &adopted.file;
            let modified = file.path.metadata().and_then(|meta| meta.modified()).ok()?;
            if cache
                .get(&file.path)
                .is_none_or(|(read_at, _)| *read_at != modified)
            {
                cache.insert(file.path.clone(), (modified, file.entries().ok()?));
            }
            (cache[&file.path].1.iter())
                .filter(|entry| entry.adopted_as(config).as_deref() == Some(server))
                .find_map(|entry| entry.variable(variable))
        })
    })
}

/// What [`bypasses`] found.
#[derive(Default)]
pub struct Bypasses {
    /// Entries that start or contact a server themselves. `pinhold init` adopts them.
    pub entries: Vec<Entry>,
    /// Variables in an adopted entry's `env` that its server is not given, because
    /// `pinhold.toml` does not name them: the entry, its server and the variable.
    pub unused: Vec<(Entry, String, String)>,
    /// Files that could not be checked.
    pub unreadable: Vec<Error>,
}

/// Looks through the clients' files for entries that do not lead to pinhold.
pub fn bypasses(config: &Config) -> Bypasses {
    let mut found = Bypasses::default();
    for file in ClientFile::known_to(config.path()) {
        let entries = file.entries().unwrap_or_else(|error| {
            found.unreadable.push(error);
            Vec::new()
        });
        for entry in entries.into_iter().filter(|entry| !entry.is_disabled()) {
            if let Some(name) = entry.adopted_as(config.path())
                && let Some(server) = config.servers.get(&name)
            {
                let used = server.variables();
                for (variable, _) in entry.env().unwrap_or_default() {
                    let for_pinhold = variable.starts_with("PINHOLD_") || server.url.is_some();
                    if !for_pinhold && !used.contains(&variable.as_str()) {
                        found.unused.push((entry.clone(), name.clone(), variable));
                    }
                }
            } else if !entry.is_guarded(config)
                && !matches!(translate::translate(&entry), Err(Unsupported::NoEndpoint))
            {
                found.entries.push(entry);
            }
        }
    }
    found
}

/// The clients' entries that run this server through pinhold.
pub fn entries_of(config: &Config, server: &str) -> Vec<Entry> {
    let files = ClientFile::known_to(config.path());
    let entries = files.iter().flat_map(ClientFile::entries).flatten();
    entries
        .filter(|entry| entry.adopted_as(config.path()).as_deref() == Some(server))
        .collect()
}

impl ClientFile {
    /// The files that `pinhold init` has changed for this configuration, and the usual ones.
    pub fn known_to(config: &Path) -> Vec<Self> {
        Record::load(config).map_or_else(|_| Self::discover(), |record| record.files())
    }
}
