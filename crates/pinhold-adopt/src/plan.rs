//! Deciding which server of `pinhold.toml` each entry becomes.
//!
//! Entries share a server only if they have one name and would start the same thing with the same
//! values. Anything else is kept apart, since it may offer other tools.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pinhold_config::edit::Editor;
use pinhold_config::{Config, Server, Template};

use crate::package::Package;
use crate::translate::{Translation, translate};
use crate::{Entry, Error, Unsupported, rewrite};

/// An entry, and the server that it is to be pointed at.
pub struct Adoption {
    pub entry: Entry,
    pub server: String,
    pub(crate) translation: Translation,
    /// The entry as it will be, but for its program and arguments.
    rewritten: Entry,
}

impl Adoption {
    /// The value that the client will give one of the server's variables, if it can be known.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.rewritten.variable(name)
    }
}

/// What `pinhold init` is going to do.
#[derive(Default)]
pub struct Plan {
    pub adoptions: Vec<Adoption>,
    /// The servers that were added to the configuration for them.
    pub added: Vec<String>,
    /// Entries that already lead to pinhold.
    pub guarded: Vec<Entry>,
    pub disabled: Vec<Entry>,
    pub unsupported: Vec<(Entry, Unsupported)>,
}

/// What sets apart two entries with one table.
struct Values {
    env: BTreeMap<String, String>,
    cwd: serde_json::Value,
    project: Option<PathBuf>,
}

impl Plan {
    /// Plans for the `wanted` entries and adds their servers to `editor`. `known` are all entries
    /// that may already use this configuration.
    pub fn new(wanted: Vec<Entry>, known: &[Entry], editor: &mut Editor) -> Result<Self, Error> {
        let before = editor.config()?;
        let mut servers = before.servers.clone();
        let mut users: Vec<(String, Values)> = (known.iter())
            .filter_map(|entry| Some((entry.adopted_as(before.path())?, Values::of(entry))))
            .collect();
        let mut plan = Self::default();
        for entry in wanted {
            if entry.is_guarded(&before) {
                plan.guarded.push(entry);
                continue;
            } else if entry.is_disabled() {
                plan.disabled.push(entry);
                continue;
            }
            let (translation, server) = match checked(&entry, &before) {
                Ok(both) => both,
                Err(reason) => {
                    plan.unsupported.push((entry, reason));
                    continue;
                }
            };
            let rewritten = rewrite::preview(&entry, &translation);
            let values = Values::of(&rewritten);
            let fits = |name: &String| match servers.get(name) {
                Some(other) => {
                    is_same(&server, other, before.servers.contains_key(name))
                        && users
                            .iter()
                            .all(|(used, theirs)| used != name || values.agree(theirs))
                }
                None => !servers.iter().any(|(other, server)| {
                    other.eq_ignore_ascii_case(name) || server.alias.as_ref() == Some(name)
                }),
            };
            let name = names_for(&entry).find(fits).unwrap_or_default();
            if !servers.contains_key(&name) {
                editor.add_server(&name, translation.settings.clone())?;
                servers.insert(name.clone(), server.into());
                plan.added.push(name.clone());
            }
            users.push((name.clone(), values));
            plan.adoptions.push(Adoption {
                entry,
                server: name,
                translation,
                rewritten,
            });
        }
        Ok(plan)
    }
}

/// The entry's translation, and the server that its table loads as.
fn checked(entry: &Entry, config: &Config) -> Result<(Translation, Server), Unsupported> {
    let translation = translate(entry)?;
    let text = format!("[servers.it]\n{}", translation.settings);
    let server = Config::parse(&text, config.path())
        .and_then(|config| Ok(Server::clone(config.server("it")?)))
        .map_err(|error| match error {
            pinhold_config::Error::Invalid { cause, .. } => cause.replace("`servers.it.", "its `"),
            other => other.to_string(),
        });
    Ok((translation, server.map_err(Unsupported::Invalid)?))
}

/// `github`, `github-cursor`, `github-cursor-2` and so on, in a form that needs no quoting.
fn names_for(entry: &Entry) -> impl Iterator<Item = String> {
    let words = entry
        .name()
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    stem.truncate(40);
    let stem = match stem.trim_start_matches(['_', '-']) {
        "" => "server".to_owned(),
        stem => stem.to_owned(),
    };
    let own = format!("{stem}-{}", entry.file.client.suffix());
    [stem, own.clone()]
        .into_iter()
        .chain((2..).map(move |n| format!("{own}-{n}")))
}

/// Whether `new` reaches what `other` does. One that was there before may have had its version
/// fixed since, and may hand on other optional variables.
fn is_same(new: &Server, other: &Server, was_there: bool) -> bool {
    let mut new = new.clone();
    if was_there {
        if let (Some(floating), Some(fixed)) = (Package::of(&new), Package::of(other))
            && floating.is_floating()
            && let Some(version) = fixed.version()
        {
            new.args[floating.index] = Template::literal(&floating.argument(version));
        }
        let is_optional = |value: &Template| value.as_written().ends_with(":-}");
        new.env.retain(|_, value| !is_optional(value));
        let theirs = other.env.iter().filter(|(_, value)| is_optional(value));
        new.env
            .extend(theirs.map(|(name, value)| (name.clone(), value.clone())));
    }
    new.endpoint() == other.endpoint() && (was_there || new == *other)
}

impl Values {
    fn of(entry: &Entry) -> Self {
        let mut env = BTreeMap::from_iter(entry.env().unwrap_or_default());
        env.remove("PINHOLD_HOME");
        Self {
            env,
            cwd: entry.value["cwd"].clone(),
            project: entry.project.clone(),
        }
    }

    fn agree(&self, other: &Self) -> bool {
        let apart = matches!((&self.project, &other.project), (Some(a), Some(b)) if a != b);
        self.env == other.env && self.cwd == other.cwd && !apart
    }
}
