//! Classes, argument checks, Rego, rate limits and the self-guard, through the real binary.

mod cases;
mod guard;
mod rules;
mod schema;

use pinhold_testkit::{Client, Mock, Project, Value, tool};

/// A read-only, an internal-write and a privileged tool.
fn files() -> Mock {
    Mock::http().with_tools([
        tool("read_file", "Read a file."),
        tool("write_file", "Write a file."),
        tool("delete_file", "Delete a file."),
    ])
}

/// `mock` pinned as `files`. Held calls are answered at once.
fn project(mock: &Mock, toml: &str) -> Project {
    let project = Project::new();
    project.configure(&format!("{toml}\n[approvals]\nhold = \"1ms\"\n"));
    project.add("files", mock).pin();
    project
}

#[track_caller]
fn assert_runs(client: &Client, mock: &Mock, tool: &str, arguments: Value) {
    let before = mock.calls().len();
    assert_eq!(
        client.call(tool, arguments.clone()).text(),
        format!("called {tool}")
    );
    assert_eq!(mock.calls()[before].message.arguments(), &arguments);
}

/// Asserts that the server got nothing, and returns what the model was told.
#[track_caller]
fn stopped(client: &Client, mock: &Mock, tool: &str, arguments: Value) -> String {
    let before = mock.calls().len();
    let told = client.call(tool, arguments).error_text();
    assert_eq!(mock.calls().len(), before, "{told}");
    told
}

#[track_caller]
fn assert_held(client: &Client, mock: &Mock, tool: &str, arguments: Value) {
    let told = stopped(client, mock, tool, arguments);
    assert!(told.to_lowercase().contains("pending"), "{told}");
}
