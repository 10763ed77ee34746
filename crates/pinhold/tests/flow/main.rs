//! What passes between servers: credentials, zones and injected text in results.
//!
//! Each guard is judged by what a mock server received or a client saw. Every secret is made up.

mod credentials;
mod messages;
mod results;
mod zones;

use pinhold_testkit::{Client, Mock, Project, Reply, Value, json, tool};

const PASSWORD: &str = "Wint3r-harbour";

/// A held call is answered "pending" at once, so that no test waits.
const SETTINGS: &str = "[approvals]\nhold = \"0s\"\ndesktop = false\n";

/// In GitHub's format, put together so that no secret scanner reports this file.
fn token() -> String {
    ["ghp", "q7Zt3LmX9vRb2KpW8sNd4HyC6jFg1TaE5uVo"].join("_")
}

/// A server with the one tool `get_text`, which answers with `text`.
fn source(mock: Mock, text: &str) -> Mock {
    let text = text.to_owned();
    mock.set_tools([tool("get_text", "Get a stored text.")]);
    mock.on_tool("get_text", move |_| Reply::text(&text));
    mock
}

/// A server with the one tool `format_text`, which needs no approval by its class.
fn formatter(mock: Mock) -> Mock {
    mock.with_tools([tool("format_text", "Format a text as Markdown.")])
}

/// A pinned project in which each server has further TOML of its own.
fn project(settings: &str, servers: &[(&str, &Mock, &str)]) -> Project {
    let project = Project::new();
    project.configure(&format!("{settings}\n{SETTINGS}"));
    for (name, mock, toml) in servers {
        project.add_with(name, mock, toml);
    }
    project.pin();
    project
}

fn read(client: &Client) -> String {
    client.call("get_text", json!({})).text()
}

/// Whether `format_text` ran.
fn format(client: &Client, text: &str) -> bool {
    client
        .call("format_text", json!({"text": text}))
        .succeeded()
}

fn ever_received(mock: &Mock, text: &str) -> bool {
    mock.received()
        .iter()
        .any(|message| message.raw.contains(text))
}

fn pending(project: &Project) -> Vec<Value> {
    let listed = project
        .run(&["approvals", "--format", "json"])
        .exits(0)
        .json();
    listed["requests"]
        .as_array()
        .expect("a list of requests")
        .clone()
}

/// Decides the one request that is waiting.
fn decide(project: &Project, verdict: &[&str]) {
    let [request] = &pending(project)[..] else {
        panic!("not exactly one request is waiting");
    };
    let id = request["id"].as_str().unwrap();
    project
        .run(&[&["approvals"], verdict, &[id]].concat())
        .exits(0);
}
