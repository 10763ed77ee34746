//! Why a server gave no reply. The messages hold none of the server's own words, so a model may
//! read them; what the server said is kept apart, for the operator.

use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Unreachable(String),
    #[error("it exited{}", .status.as_ref().map(|status| format!(" ({status})")).unwrap_or_default())]
    Exited {
        status: Option<String>,
        last_words: String,
    },
    /// The connection was gone before the request was written.
    #[error("the connection to it was closed")]
    Unsent,
    #[error("the connection to it broke before its reply")]
    Broken,
    #[error("its session has expired")]
    SessionExpired,
    #[error("{0}")]
    NeedsLogin(String),
    #[error("no token could be had for it")]
    NoToken { last_words: String },
    #[error("it answered HTTP {0}")]
    Status(http::StatusCode),
    #[error("its reply is larger than the limit of {0} bytes (`limits.message`)")]
    TooLarge(usize),
    #[error("its reply cannot be used: {0}")]
    Malformed(String),
    #[error("it answered `{method}` with error {code}")]
    Refused {
        method: &'static str,
        code: i64,
        last_words: String,
    },
    #[error("it did not answer within {0:?}")]
    Timeout(Duration),
    #[error("it was silent for {0:?}, which is its `timeout`")]
    Silent(Duration),
    /// It may speak the other era, or an older transport.
    #[error("{0}")]
    WrongEra(Box<Fault>),
}

impl Fault {
    /// Whether the server cannot have acted on the request, so that it is safe to send again.
    pub fn is_unsent(&self) -> bool {
        matches!(self, Fault::Unsent | Fault::SessionExpired)
    }

    /// The end of its standard error, or its error's message. Unreviewed and unescaped.
    pub fn last_words(&self) -> &str {
        match self {
            Fault::Exited { last_words, .. }
            | Fault::NoToken { last_words }
            | Fault::Refused { last_words, .. } => last_words,
            Fault::WrongEra(fault) => fault.last_words(),
            _ => "",
        }
    }

    /// `reply` is the server's error for a request of ours.
    pub fn refused(method: &'static str, reply: &crate::Message) -> Fault {
        let message = reply.text("message").unwrap_or_default();
        let last_words = message.chars().take(500).collect();
        Fault::Refused {
            method,
            code: reply.error_code().unwrap_or(0),
            last_words,
        }
    }
}

impl From<crate::Invalid> for Fault {
    fn from(invalid: crate::Invalid) -> Fault {
        match invalid {
            crate::Invalid::TooLarge(limit) => Fault::TooLarge(limit),
            invalid => Fault::Malformed(invalid.to_string()),
        }
    }
}
