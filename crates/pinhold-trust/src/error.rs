//! Why pins are refused, and what else can go wrong. Each message ends in the next step.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use pinhold_core::{FormatError, visible};

/// The pins of `server` cannot be used.
#[derive(Debug, thiserror::Error)]
pub struct Refusal {
    pub server: String,
    pub reason: Reason,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    #[error("do not exist")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(pinhold_system::Error),
    #[error("have not been fetched from their source yet")]
    NotFetched,
    #[error("could not be fetched: {0}")]
    SourceFailed(String),
    #[error("are unsigned")]
    Unsigned,
    #[error("were edited after they were signed: the signature does not match")]
    Edited,
    #[error("are signed, but not by a trusted key: {0}")]
    Untrusted(String),
    #[error("have {have} of the {need} signatures that the threshold asks for")]
    TooFewSignatures { have: usize, need: usize },
    #[error("are not a valid pin file: {0}")]
    Malformed(FormatError),
    #[error("were signed for another server, `{}`", visible(.0))]
    OtherServer(String),
    #[error("are dated in the future, {0}")]
    Future(Timestamp),
    #[error("were rolled back: their serial {serial} is older than {seen}, which was already seen")]
    RolledBack { serial: u64, seen: u64 },
    #[error("expired at {0}")]
    Expired(Timestamp),
    /// The parts of the endpoint that differ, such as `args`.
    #[error("are for another endpoint: the configuration differs in {}", .0.join(", "))]
    EndpointChanged(Vec<String>),
}

impl Refusal {
    pub(crate) fn new(server: &str, reason: Reason) -> Self {
        let server = server.to_owned();
        Self { server, reason }
    }

    /// What a person can do about it. This is not for a model to read.
    pub fn next_step(&self) -> String {
        let server = pinhold_system::quoted(&self.server);
        let (pin, sign) = (
            format!("`pinhold pin {server}`"),
            format!("`pinhold sign {server}`"),
        );
        match &self.reason {
            Reason::Missing => format!("review the server with {pin}"),
            Reason::Unreadable(_) => "mend the file, or restore it from version control".into(),
            Reason::NotFetched | Reason::SourceFailed(_) => {
                format!("check the source and its credentials with `pinhold audit {server}`")
            }
            Reason::Unsigned | Reason::Edited => {
                format!("restore the pins and their signature, or review and sign them with {sign}")
            }
            Reason::Untrusted(_) => {
                format!("add the signer's key with `pinhold trust add`, or review them with {sign}")
            }
            Reason::TooFewSignatures { .. } => format!("have another key holder run {sign}"),
            Reason::Malformed(FormatError::Newer(_)) => "upgrade pinhold".into(),
            Reason::Malformed(_) | Reason::OtherServer(_) => {
                format!("restore the right file, or delete it and run {pin}")
            }
            Reason::Future(_) => format!("check this machine's clock; if it is right, run {sign}"),
            Reason::RolledBack { .. } => {
                format!("restore the newer pins, or run {sign} if going back is intended")
            }
            Reason::Expired(_) => format!("renew them with `pinhold pin {server} --expires TIME`"),
            Reason::EndpointChanged(_) => format!("undo that change, or review it with {pin}"),
        }
    }
}

impl Reason {
    /// One word for reports that programs read.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Unreadable(_) => "unreadable",
            Self::NotFetched => "not_fetched",
            Self::SourceFailed(_) => "source_failed",
            Self::Unsigned => "unsigned",
            Self::Edited => "edited",
            Self::Untrusted(_) => "untrusted",
            Self::TooFewSignatures { .. } => "below_threshold",
            Self::Malformed(_) => "malformed",
            Self::OtherServer(_) => "other_server",
            Self::Future(_) => "future",
            Self::RolledBack { .. } => "rolled_back",
            Self::Expired(_) => "expired",
            Self::EndpointChanged(_) => "endpoint_changed",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { server, reason } = self;
        write!(f, "the pins of `{server}` {reason}; {}", self.next_step())
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error("cannot use the key {}: {cause}", path.display())]
    Key { path: PathBuf, cause: String },
    #[error("cannot sign with {program}: {cause}")]
    Signing {
        program: &'static str,
        cause: String,
    },
    #[error(
        "your key is not trusted for these pins: {cause}. Have it added with `pinhold trust add`, \
         sign with a trusted key (`--ssh-key`, `--gpg-key`), or leave the signing to someone else \
         with `pinhold pin --propose`"
    )]
    SignerNotTrusted { cause: String },
    #[error(
        "the pins of `{0}` changed while you reviewed them; nothing was written, so run it again"
    )]
    Raced(String),
    #[error("`{0}` takes its pins from a remote source; change them where they are published")]
    Remote(String),
    #[error("that definition cannot be pinned: {cause}; review `{server}` with `pinhold pin`")]
    NotAcceptable { server: String, cause: String },
    #[error("{0}")]
    Settings(String),
    #[error("cannot read the git history: {0}")]
    Git(String),
}
