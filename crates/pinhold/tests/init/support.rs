//! A scratch laptop, and a client that starts whatever an entry says.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use pinhold_testkit::{Client, Dial, Era, Mock, Project, tool};
use serde_json::{Value, json};

pub const TOKEN: &str = "correct-horse-battery";

pub fn local() -> Mock {
    Mock::stdio().with_tools([tool("get_note", "Read a note.")])
}

pub fn remote() -> Mock {
    Mock::http().with_tools([tool("get_user", "Look up a user.")])
}

/// The entry that starts a stdio mock.
pub fn entry(mock: &Mock) -> Value {
    let [program, address] = mock.command();
    json!({ "command": program, "args": [address] })
}

/// A project with an empty `pinhold.toml`, so that `init` writes there.
pub fn laptop() -> Project {
    let project = Project::new();
    project.write("pinhold.toml", "");
    project
}

/// Writes a client's file, by its path from the home folder.
pub fn install(project: &Project, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = project.home().join(path);
    project.write(&path, content);
    path
}

pub fn cursor(project: &Project, servers: Value) -> PathBuf {
    let text = format!("{:#}\n", json!({ "mcpServers": servers }));
    install(project, ".cursor/mcp.json", text)
}

/// The entries of a file in plain JSON.
pub fn entries(path: &Path) -> Value {
    serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["mcpServers"].take()
}

/// Starts an entry from `folder` with nothing but the entry's own `env`, as the SDKs do.
pub fn start(project: &Project, entry: &Value, folder: &Path) -> Client {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = project.program(text(&entry["command"]));
    command.current_dir(folder).env_remove("PINHOLD_HOME");
    command.args(entry["args"].as_array().unwrap().iter().map(text));
    for (name, value) in entry["env"].as_object().into_iter().flatten() {
        command.env(name, text(value));
    }
    Dial::stdio(command).connect(Era::Legacy)
}

/// Every file that pinhold made, with its bytes.
pub fn our_files(project: &Project) -> Vec<(PathBuf, Vec<u8>)> {
    let mut pending = Vec::from(["pinhold.toml", "pins", "trust"].map(|name| project.path(name)));
    pending.push(project.pinhold_home());
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(inside) => pending.extend(inside.map(|item| item.unwrap().path())),
            Err(_) => files.extend(fs::read(&path).ok().map(|bytes| (path, bytes))),
        }
    }
    files.sort();
    files
}

#[track_caller]
pub fn assert_nowhere(project: &Project, secret: &str) {
    for (path, bytes) in our_files(project) {
        assert!(
            !String::from_utf8_lossy(&bytes).contains(secret),
            "{}",
            path.display()
        );
    }
}

/// Puts a shell script in the project's `bin`, and returns its path.
pub fn script(project: &Project, name: &str, body: &str) -> String {
    let path = project.path("bin").join(name);
    project.write(&path, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path.to_str().unwrap().to_owned()
}
