//! What the scanner knows of the server whose text it reads.

use std::collections::HashSet;

/// A server and the names of its own tools and prompts. A text may direct the model to these;
/// directing it to any other tool is suspect.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub(crate) server: String,
    names: HashSet<String>,
}

impl Context {
    pub fn new(server: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self {
            server: server.to_owned(),
            names: names
                .into_iter()
                .map(|name| name.as_ref().to_lowercase())
                .collect(),
        }
    }

    /// Whether the server has a tool or prompt of this name.
    pub fn owns(&self, name: &str) -> bool {
        self.names.contains(&name.to_lowercase())
    }
}
