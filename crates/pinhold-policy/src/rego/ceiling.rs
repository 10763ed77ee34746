//! The ceiling over every server's sandbox: `sandbox_allow`, `sandbox_deny` and `sandbox_hide`.
//!
//! These rules only narrow what a server's own table grants, so the pin stays the whole truth
//! about the most that it can reach.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use pinhold_config::Host;
use regorus::Value;
use serde_json::json;

use super::{Policy, Rules};

/// Something that a server's settings would let it do. Paths are real: absolute and free of links.
pub enum Access<'a> {
    /// Run as a local process with no sandbox.
    Unconfined,
    Read(&'a Path),
    Write(&'a Path),
    /// Asked once before the name is looked up, and again with each address.
    Connect {
        host: &'a Host,
        port: u16,
        address: Option<IpAddr>,
    },
}

impl Policy {
    pub fn has_ceiling(&self) -> bool {
        let mut defined = self.0.iter().flat_map(|loaded| &loaded.defined);
        defined.any(|rule| rule.starts_with("sandbox_"))
    }

    /// The error is the policy's reason, or why it failed.
    pub fn admits(&self, server: &str, access: &Access<'_>) -> Result<(), String> {
        let Some(loaded) = self.0.as_ref().filter(|_| self.has_ceiling()) else {
            return Ok(());
        };
        let asked = match access {
            Access::Unconfined => json!({"access": "unconfined"}),
            Access::Read(path) => json!({"access": "read", "path": path.to_string_lossy()}),
            Access::Write(path) => json!({"access": "write", "path": path.to_string_lossy()}),
            Access::Connect {
                host,
                port,
                address,
            } => {
                let mut asked = json!({"access": "connect", "port": port});
                asked["host"] = host.to_string().trim_matches(['[', ']']).into();
                if let Some(address) = address {
                    asked["address"] = address.to_string().into();
                }
                asked
            }
        };
        let objection = |rules: &mut Rules<'_>| {
            if let Some(reason) = rules.reasons("sandbox_deny")? {
                return Ok(Some(reason));
            }
            let unlisted = loaded.defined.contains(&"sandbox_allow")
                && rules.reasons("sandbox_allow")?.is_none();
            Ok(unlisted.then(|| "no `sandbox_allow` rule applies".into()))
        };
        let objection = loaded.evaluate(input(server, asked), objection)?;
        objection.map_or(Ok(()), Err)
    }

    /// The paths that stay closed to this server even inside a folder that it is granted.
    pub fn hidden_paths(&self, server: &str) -> Result<Vec<PathBuf>, String> {
        const RULE: &str = "sandbox_hide";
        let Some(loaded) = self.0.as_ref().filter(|it| it.defined.contains(&RULE)) else {
            return Ok(Vec::new());
        };
        let path = |value: &Value| {
            Some(PathBuf::from(value.as_string().ok()?.to_string())).filter(|it| it.is_absolute())
        };
        loaded.evaluate(input(server, json!({})), |rules| {
            let paths = match &rules.value(RULE)? {
                Value::Undefined => Some(Vec::new()),
                Value::Set(paths) => paths.iter().map(path).collect(),
                _ => None,
            };
            paths.ok_or_else(|| format!("`{RULE}` must be a set of absolute paths"))
        })
    }
}

fn input(server: &str, asked: serde_json::Value) -> serde_json::Value {
    let home = pinhold_system::home_dir().and_then(|home| pinhold_system::canonical(&home));
    let home = home.ok().map(|home| home.to_string_lossy().into_owned());
    json!({"server": server, "home": home, "sandbox": asked})
}
