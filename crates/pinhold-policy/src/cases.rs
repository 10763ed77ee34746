//! A user's test cases for a policy. They are decided by the code that decides real calls.

use std::path::{Path, PathBuf};

use pinhold_core::Class;
use pinhold_json::{DEFAULT_DEPTH, Doc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rego::load::files_among;
use crate::{Call, Flow, Folders, Policy, PolicyError, Verdict};

/// How the names of case files end.
pub const SUFFIX: &str = ".cases.toml";

/// One file of cases.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cases {
    /// Stands in for the policy's own data.
    pub data: Option<Map<String, Value>>,
    #[serde(default, rename = "case")]
    pub cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub server: String,
    tool: String,
    agent: Option<String>,
    class: Option<Class>,
    zone: Option<String>,
    /// Where relative paths start, in place of the server's folders.
    folder: Option<PathBuf>,
    #[serde(default)]
    arguments: Map<String, Value>,
    #[serde(default)]
    flow: Flow,
    expect: Expected,
    /// Text that the reason must hold.
    reason: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expected {
    Allow,
    Deny,
    Ask,
    Waive,
}

/// What came of a case.
#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub passed: bool,
    pub expected: &'static str,
    /// A verdict's name, or `error`.
    pub verdict: &'static str,
    pub reason: String,
    /// What the rules saw.
    pub input: Value,
}

impl Cases {
    /// The case files among `paths` and below its folders.
    pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, PolicyError> {
        let mut files = files_among(paths, |name| name.ends_with(SUFFIX))?;
        files.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "toml")
        });
        Ok(files)
    }

    pub fn read(path: &Path) -> Result<Self, PolicyError> {
        toml::from_str(&pinhold_system::read_text(path)?).map_err(|error| PolicyError::Cases {
            path: path.into(),
            cause: error.to_string(),
        })
    }
}

impl Case {
    /// `folders` are those of the case's server.
    pub fn run(&self, policy: &Policy, folders: Folders) -> Result<Outcome, pinhold_json::Error> {
        let arguments = Value::Object(self.arguments.clone()).to_string();
        let arguments = Doc::parse(arguments.into(), DEFAULT_DEPTH)?;
        let call = Call {
            agent: self.agent.as_deref().unwrap_or("local"),
            server: &self.server,
            tool: &self.tool,
            class: self.class.unwrap_or(Class::InternalWrite),
            zone: self.zone.as_deref(),
            arguments: Some(arguments.root()),
            flow: &self.flow,
            folders: &self
                .folder
                .clone()
                .map_or(folders, |folder| Folders::new([folder])),
        };
        let (verdict, reason) = match policy.decide(&call) {
            Verdict::Allow => ("allow", String::new()),
            Verdict::Deny(reason) => ("deny", reason),
            Verdict::Ask(reason) => ("ask", reason),
            Verdict::Waive(reason) => ("waive", reason),
            // It would deny, but a case that expects a denial must not pass by a broken rule.
            Verdict::Failed(cause) => ("error", cause),
        };
        let expected = match self.expect {
            Expected::Allow => "allow",
            Expected::Deny => "deny",
            Expected::Ask => "ask",
            Expected::Waive => "waive",
        };
        let has_reason = self
            .reason
            .as_ref()
            .is_none_or(|part| reason.contains(part));
        Ok(Outcome {
            name: self.name.clone(),
            passed: verdict == expected && has_reason,
            expected,
            verdict,
            reason,
            input: call.input(),
        })
    }
}
