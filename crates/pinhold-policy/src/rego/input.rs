//! The `input` document of a policy.
//!
//! Rego's string functions know nothing of `..`, links or the many spellings of a
//! host, so every path and address in the arguments is also given in normal form.

use std::path::{Path, PathBuf};

use pinhold_core::Class;
use pinhold_json::{Kind, Raw};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::address;
use crate::cut;
use crate::path::{self, Folders};
use crate::role::Role;

/// Past this many working folders in a call, its relative paths count as unknown.
const MAX_CALL_FOLDERS: usize = 16;

/// What a policy is asked about.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub agent: &'a str,
    pub server: &'a str,
    pub tool: &'a str,
    pub class: Class,
    /// The server's zone, if it has one.
    pub zone: Option<&'a str>,
    pub arguments: Option<Raw<'a>>,
    pub flow: &'a Flow,
    pub folders: &'a Folders,
}

/// The flow marks that bear on a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    /// The other servers whose credentials the arguments carry.
    pub credentials_from: Vec<String>,
    /// The `private` servers that the agent has read from.
    pub private_reads: Vec<String>,
}

impl Call<'_> {
    /// The document that the rules see, which `opa eval --input` also takes.
    pub fn input(&self) -> Value {
        let arguments = self.arguments.filter(|raw| !raw.is_null());
        let mut facts = Facts {
            folders: self.folders,
            call_folders: Vec::new(),
            paths: Vec::new(),
            urls: Vec::new(),
        };
        if let Some(arguments) = arguments {
            facts.value(arguments, "", Role::Unknown);
        }
        let mut input = json!({
            "agent": self.agent,
            "server": self.server,
            "tool": self.tool,
            "class": self.class,
            "zone": self.zone,
            "flow": self.flow,
        "home": self.folders.user_home.as_deref().map(slashed),
        });
        input["arguments"] = arguments.map_or_else(|| json!({}), Raw::to_serde);
        input["paths"] = Value::Array(facts.paths);
        input["urls"] = Value::Array(facts.urls);
        input
    }
}

struct Facts<'a> {
    folders: &'a Folders,
    call_folders: Vec<PathBuf>,
    paths: Vec<Value>,
    urls: Vec<Value>,
}

impl Facts<'_> {
    fn value(&mut self, value: Raw<'_>, name: &str, role: Role) {
        match value.kind() {
            Kind::String => self.string(&value.as_str().unwrap_or_default(), name, role),
            Kind::Array => value.items().for_each(|item| self.value(item, name, role)),
            Kind::Object => self.object(value, role),
            _ => {}
        }
    }

    fn object(&mut self, object: Raw<'_>, role: Role) {
        let outer = self.call_folders.len();
        let members = object.members().map(|(key, value)| {
            let name = key.as_str().unwrap_or_default();
            (role.of_member(&name), cut(&name, 100), value)
        });
        let (folders, others): (Vec<_>, Vec<_>) = members.partition(|m| m.0 == Role::Folder);
        let mut entered = Vec::new();
        for (role, name, value) in folders {
            self.value(value, &name, role);
            if let Some(text) = value.as_str() {
                entered.extend(self.readings(&text).unwrap_or_default());
            }
        }
        self.call_folders.append(&mut entered);
        for (role, name, value) in others {
            if path::is_anchored(&name) {
                self.string(&name, &name, Role::Path);
            }
            self.value(value, &name, role);
        }
        self.call_folders.truncate(outer);
    }

    fn string(&mut self, text: &str, name: &str, role: Role) {
        if text.trim().is_empty() || !role.may_be_a_place() {
            return;
        }
        let by_looks = role == Role::Unknown && !text.trim().contains('\n');
        if path::is_file_url(text.trim()) || role.is_path() && !address::is_url(text) {
            self.path(text, name);
        } else if role != Role::Unknown || by_looks && address::is_url(text) {
            self.urls.push(address::facts(text, name));
        } else if by_looks && path::is_anchored(text) {
            self.path(text, name);
        }
        if role == Role::Address && path::is_file_url(text.trim()) {
            self.urls.push(address::facts(text, name));
        }
    }

    fn path(&mut self, text: &str, name: &str) {
        let fact = |path: Value| json!({ "argument": name, "text": text, "path": path });
        match self.readings(text) {
            Some(places) => self
                .paths
                .extend(places.iter().map(|at| fact(slashed(at).into()))),
            None => self.paths.push(fact(Value::Null)),
        }
    }

    /// Every place that `text` can mean, or `None` if that cannot be told.
    fn readings(&self, text: &str) -> Option<Vec<PathBuf>> {
        let expanded = self.folders.expand(text);
        let bases: Vec<&Path> = if expanded.is_absolute() {
            vec![Path::new("")]
        } else if self.call_folders.len() > MAX_CALL_FOLDERS {
            return None;
        } else {
            let all = self.folders.bases.iter().chain(&self.call_folders);
            all.map(PathBuf::as_path).collect()
        };
        let all = bases
            .into_iter()
            .flat_map(|base| path::readings(base, &expanded));
        let mut places: Vec<PathBuf> = all.collect();
        places.sort();
        places.dedup();
        // A C library would stop reading at a NUL.
        (!places.is_empty() && !text.contains('\0')).then_some(places)
    }
}

fn slashed(path: &Path) -> String {
    path.to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}
