//! Why the store could not do its job.

use std::path::{Path, PathBuf};

use crate::approvals::State;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error("{0}")]
    Setting(&'static str),
    #[error("the shared database is out of reach")]
    Away,
    #[error("cannot use {}: {cause}", .path.display())]
    File {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("cannot use the state in {place}: {cause}")]
    Database { place: String, cause: String },
    #[error(
        "the state in {place} has format {found}, and this pinhold reads up to {known}; \
         upgrade pinhold"
    )]
    Newer {
        place: String,
        found: i64,
        known: i64,
    },
    #[error(
        "{} is not a key that this pinhold can read; upgrade pinhold, or restore the file from \
         a backup",
        .0.display()
    )]
    Key(PathBuf),
    #[error("the stored state is damaged ({0}); restore it from a backup")]
    Damaged(String),
    #[error("evidence cannot be written: {0}")]
    Unrecorded(String),
    #[error("the process is shutting down")]
    Closing,
    #[error("there is no request {0}")]
    NoRequest(String),
    #[error("request {id} is no longer waiting: it was {state}")]
    Decided { id: String, state: State },
    #[error("request {0} carries no credential to allow")]
    NoCredential(String),
    #[error("this link is not valid")]
    Token,
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::File {
            path: path.to_owned(),
            cause,
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
