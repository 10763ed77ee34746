//! Why a file or an entry is left alone. No message quotes a file, which may hold tokens.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}:{line}: {cause}; mend the file and try again", path.display())]
    Syntax {
        path: PathBuf,
        line: usize,
        cause: String,
    },
    #[error("it was changed in {} meanwhile; try again", path.display())]
    Changed { path: PathBuf },
    #[error("it cannot be rewritten in {} without changing more; look for a repeated key", path.display())]
    Unsafe { path: PathBuf },
    #[error("there is no record of what it was, so edit it by hand")]
    NoRecord,
    #[error("{} is damaged, or its key is gone; edit your clients' files by hand", path.display())]
    BadRecord { path: PathBuf },
    #[error("{} was written by a newer pinhold (format {version}); upgrade pinhold", path.display())]
    NewerRecord { path: PathBuf, version: u64 },
    #[error("{} cannot be written into a client's file, because it is not UTF-8", path.display())]
    NotUnicode { path: PathBuf },
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
}

/// Why an entry cannot be put behind pinhold.
#[derive(Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("it has no command or address (an extension may provide it)")]
    NoEndpoint,
    #[error("it has both a command and an address; keep one")]
    Both,
    #[error("its `{0}` is not in the form that the client documents")]
    Malformed(&'static str),
    #[error("it uses `{0}`, which only the client can do")]
    ClientOnly(&'static str),
    #[error("its transport is neither stdio nor HTTP")]
    Transport,
    #[error("{0}")]
    EnvFile(String),
    #[error("{0}")]
    Invalid(String),
}
