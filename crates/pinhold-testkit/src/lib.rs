//! Mock servers, scratch projects and scripted clients for tests that drive the real binary.
//!
//! The kit shares no code with pinhold, so a fault in the product cannot hide in its judge.
//! Everything blocks, waits at most [`DEADLINE`], and panics with what it saw.
//!
//! ```no_run
//! use pinhold_testkit::{Era, Mock, Project, json, tool};
//!
//! let crm = Mock::http().with_tools([tool("get_user", "Look up a user.")]);
//! let project = Project::pinned([("crm", &crm)]);
//! let gateway = project.serve();
//! let client = gateway.client("crm", Era::Legacy);
//! assert_eq!(client.call("get_user", json!({})).text(), "called get_user");
//!
//! crm.set_tools([tool("get_user", "Something else.")]).announce("tools");
//! gateway.wait_for_stderr("descriptor_drift");
//! assert_eq!(client.call("get_user", json!({})).reason(), "tool_poisoned");
//! assert_eq!(crm.calls().len(), 1);
//! ```

mod client;
pub mod http;
mod message;
mod mock;
mod process;
mod project;
mod wait;

pub use client::{Client, Dial, Pending, Response};
pub use message::{Era, Message};
pub use mock::{Eras, Mock, Received, Reply, Request, Spawned, Transport};
pub use process::{Process, Run, Signal};
pub use project::{Gateway, Project, binary};
pub use serde_json::{Value, json};
pub use wait::{DEADLINE, wait_for, wait_until};

/// A tool definition that takes any arguments.
pub fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}
