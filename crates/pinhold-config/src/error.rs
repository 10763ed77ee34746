//! Why a configuration cannot be used. No message repeats a value that could be a secret.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no configuration at {}\n  next: run `pinhold init` to adopt your clients' \
         servers, or `pinhold add` to add one",
        path.display()
    )]
    NotFound { path: PathBuf },
    #[error("{} is empty, as it is while being saved; to remove every setting, restart", path.display())]
    Emptied { path: PathBuf },
    #[error("{}:{line}:{column}: {cause}\n  next: {next}", path.display())]
    Invalid {
        path: PathBuf,
        line: usize,
        column: usize,
        cause: String,
        next: String,
    },
    #[error("there is no server `{name}` in {}\n  next: {next}", path.display())]
    NoServer {
        name: String,
        path: PathBuf,
        next: String,
    },
    #[error(
        "{setting} needs the variable {variable}, which is not set; set it here, or in the `env` \
         of the client's entry"
    )]
    MissingVariable { setting: String, variable: String },
    #[error("cannot change server `{server}` in {}: {cause}", path.display())]
    Edit {
        server: String,
        path: PathBuf,
        cause: &'static str,
    },
    /// A value that turned out wrong once its variables were expanded.
    #[error("{setting} {cause} once its variables are expanded; check their values")]
    Expanded { setting: String, cause: String },
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
}

/// A setting that has the right type but cannot work. The loader adds its file and line.
pub(crate) struct Problem {
    pub key: Vec<String>,
    pub cause: String,
    pub next: String,
}

impl Problem {
    /// `key` is the path from the section that is being checked; `cause` follows that key's name,
    /// as in "is zero".
    pub fn new(key: &[&str], cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self {
            key: key.iter().map(|&part| part.to_owned()).collect(),
            cause: cause.into(),
            next: next.into(),
        }
    }

    /// For `map_err`: puts the section's name before the key.
    pub fn under(section: &str) -> impl FnOnce(Self) -> Self {
        move |mut problem| {
            problem.key.insert(0, section.to_owned());
            problem
        }
    }
}

/// The candidate that `word` is most likely a slip for.
pub(crate) fn closest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let plain = |text: &str| -> String {
        let letters = text.chars().filter(|c| !matches!(c, '_' | '-'));
        letters.flat_map(char::to_lowercase).take(64).collect()
    };
    let word = plain(word);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &plain(candidate)), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
