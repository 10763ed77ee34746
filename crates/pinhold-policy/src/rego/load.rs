//! Reads policy files and compiles them. A policy that could never apply is an error,
//! since a misspelt package or rule would otherwise allow everything in silence.

use std::path::{Path, PathBuf};

use pinhold_json::Value;
use regorus::Engine;

use super::RULES;

#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Read(#[from] pinhold_system::Error),
    #[error("cannot list the policy folder {}: {cause}", .path.display())]
    List {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{} is not valid JSON: {cause}", .path.display())]
    Json {
        path: PathBuf,
        cause: pinhold_json::Error,
    },
    #[error("{}: {cause}", .path.display())]
    Cases { path: PathBuf, cause: String },
    #[error("the policy does not compile: {0}")]
    Compile(String),
    #[error("the policy's data must be objects whose keys do not clash: {0}")]
    Data(String),
    #[error(
        "no policy file has `package pinhold` with a rule named deny, ask, waive, allow or hide, \
         so the policy would never apply"
    )]
    NoRules,
}

/// The text of a policy: its modules, and the documents that make up `data`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    /// Each file's name and text.
    pub modules: Vec<(String, String)>,
    pub data: Vec<serde_json::Value>,
}

impl Sources {
    /// Reads Rego files and JSON data files. Of a folder it takes `*.rego` and `data.json`.
    pub fn read(paths: &[PathBuf]) -> Result<Self, PolicyError> {
        let mut sources = Self::default();
        for path in Self::files(paths)? {
            let text = pinhold_system::read_text(&path)?;
            if path
                .extension()
                .is_some_and(|extension| extension == "json")
            {
                let data = Value::parse(text.as_bytes());
                let data = data.map_err(|cause| PolicyError::Json { path, cause })?;
                sources.data.push(data.to_serde());
            } else {
                sources.modules.push((path.display().to_string(), text));
            }
        }
        Ok(sources)
    }

    /// The files that [`Self::read`] takes, each once.
    pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, PolicyError> {
        files_among(paths, Self::takes)
    }

    /// Whether a file of this name in a policy folder is part of the policy.
    pub fn takes(name: &str) -> bool {
        name == "data.json" || name.ends_with(".rego") && !name.ends_with("_test.rego")
    }

    pub(super) fn compile(&self) -> Result<(Engine, Vec<&'static str>), PolicyError> {
        let mut engine = Engine::new();
        let mut defined = Vec::new();
        for (name, text) in &self.modules {
            let package = engine.add_policy(name.clone(), text.replace("\r\n", "\n"));
            if package.map_err(compile_error)? == "data.pinhold" {
                for rule in RULES {
                    let declared = engine.has_declared_rule_rooted_at(name, rule);
                    defined.extend(declared.map_err(compile_error)?.then_some(rule));
                }
            }
        }
        for data in &self.data {
            let added = engine.add_data(data.clone().into());
            added.map_err(|error| PolicyError::Data(error.to_string()))?;
        }
        for rule in &defined {
            let entry = format!("data.pinhold.{rule}").into();
            engine
                .compile_with_entrypoint(&entry)
                .map_err(compile_error)?;
        }
        if defined.is_empty() {
            return Err(PolicyError::NoRules);
        }
        Ok((engine, defined))
    }
}

fn compile_error(error: impl std::fmt::Display) -> PolicyError {
    PolicyError::Compile(format!("{error:#}"))
}

/// The files among `paths`, and those below its folders whose names are `wanted`.
pub(crate) fn files_among(
    paths: &[PathBuf],
    wanted: fn(&str) -> bool,
) -> Result<Vec<PathBuf>, PolicyError> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(list(path, wanted).map_err(|cause| PolicyError::List {
                path: path.clone(),
                cause,
            })?);
        } else {
            files.push(path.clone());
        }
    }
    files.sort();
    files.dedup();
    Ok(files)
}

fn list(folder: &Path, wanted: fn(&str) -> bool) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // Editors and Kubernetes keep copies under hidden names.
        if name.starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            files.extend(list(&entry.path(), wanted)?);
        } else if wanted(&name) {
            files.push(entry.path());
        }
    }
    Ok(files)
}
