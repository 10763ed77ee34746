//! The console over HTTP. tests/real/console drives it in a browser.

mod approvals;
mod browser;
mod drift;
mod evidence;
mod links;
mod login;
mod metrics;

use pinhold_testkit::{Mock, Value, json, tool};

/// A server with one tool that runs freely and one that needs approval.
fn crm() -> Mock {
    Mock::http().with_tools([get_user("Look up a user by id."), delete_user()])
}

fn get_user(description: &str) -> Value {
    let mut definition = tool("get_user", description);
    definition["annotations"] = json!({"readOnlyHint": true});
    definition
}

fn delete_user() -> Value {
    tool("delete_user", "Delete a user and all their data.")
}
