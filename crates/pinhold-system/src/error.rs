//! What the operating system can refuse, always with the path concerned.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("{}:{line}: this is not UTF-8 text; save the file as UTF-8", path.display())]
    NotText { path: PathBuf, line: usize },
    #[error("{} is larger than {limit_mib} MiB, the most that pinhold reads", path.display())]
    TooLarge { path: PathBuf, limit_mib: u64 },
    #[error("cannot find your home folder; set HOME, or PINHOLD_HOME for pinhold's own data")]
    NoHome,
    #[error("cannot use {} as a CA: {cause}; give a PEM file of certificates", path.display())]
    BadCa { path: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}")]
    Tls(rustls::Error),
    #[error("cannot read `{name}` from the keyring; unlock the keyring, or log in again")]
    Keyring { name: String },
    #[error("{} is not in a format that this pinhold knows; upgrade pinhold", path.display())]
    UnknownFormat { path: PathBuf },
}

impl Error {
    /// For `map_err`: names what was being done to which file.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.to_owned(),
            cause,
        }
    }

    /// Whether the file, or a folder above it, does not exist.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}
