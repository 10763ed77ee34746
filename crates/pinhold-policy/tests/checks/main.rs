//! The checks on a call, through the crate's public interface.

#[cfg(unix)]
mod guard;
mod rego;
mod schema;

use pinhold_json::{DEFAULT_DEPTH, Doc};

fn doc(json: impl ToString) -> Doc {
    Doc::parse(json.to_string().into(), DEFAULT_DEPTH).unwrap()
}
