//! Faults in our own set-up, kept apart from what is wrong with a peer's proof.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no SPIFFE identity; add `[identity]` with `folder` or `workload_api`")]
    NoIdentity,
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the Workload API gave no identity: {0}; check `identity.workload_api`")]
    Workload(String),
    #[error("the Workload API has withdrawn pinhold's identity; check its registration there")]
    Withdrawn,
    #[error("{setting} {cause}")]
    Setting { setting: String, cause: String },
    #[error("cannot sign: {0}")]
    Signing(String),
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
}

impl Error {
    pub(crate) fn file<C: ToString>(path: &Path) -> impl FnOnce(C) -> Self {
        move |cause| Self::File {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    pub fn setting(setting: impl Into<String>, cause: impl ToString) -> Self {
        Self::Setting {
            setting: setting.into(),
            cause: cause.to_string(),
        }
    }
}

/// Why a token, certificate or signature is not accepted. None repeats anything of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("there is none")]
    Missing,
    #[error("it is malformed")]
    Malformed,
    #[error("it is of a newer version than this pinhold reads")]
    Newer,
    #[error("it has expired, is not valid yet, or lasts too long")]
    Expired,
    #[error("no trusted authority or issuer vouches for it")]
    Untrusted,
    #[error("its certificate has an authority's `cA`, `keyCertSign` or `cRLSign`")]
    NotLeaf,
    #[error("it is meant for another audience")]
    WrongAudience,
    #[error("it lacks a required scope")]
    MissingScope,
    #[error("it belongs to nobody who is allowed here")]
    Unknown,
    #[error("it was made for another call")]
    OtherCall,
    #[error("it has been used before")]
    Replayed,
    #[error("the issuer's keys cannot be fetched")]
    IssuerDown,
}

impl Rejection {
    /// For metrics and evidence.
    pub fn word(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Malformed => "malformed",
            Self::Newer => "newer_version",
            Self::Expired => "expired",
            Self::Untrusted => "untrusted",
            Self::NotLeaf => "not_a_leaf",
            Self::WrongAudience => "wrong_audience",
            Self::MissingScope => "missing_scope",
            Self::Unknown => "unknown",
            Self::OtherCall => "other_call",
            Self::Replayed => "replayed",
            Self::IssuerDown => "issuer_down",
        }
    }
}
