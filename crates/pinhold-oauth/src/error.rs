//! What can go wrong. No error holds a token, and a server's words are shortened and escaped.

use pinhold_core::visible;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Only a person can mend this. It is never a sign of drift.
    #[error("`{server}` needs a login; run `pinhold login {}`", pinhold_system::quoted(.server))]
    NeedsLogin { server: String },
    #[error("`{server}` refused the Authorization header in its `headers`; check that token")]
    HeaderRefused { server: String },
    #[error("`{server}` is a command, and only a server with a `url` has a login")]
    NotRemote { server: String },
    #[error(
        "the server points to {origin}, {why}; if that is your authorization server, name it as \
         `oauth.issuer` of this server"
    )]
    OutOfReach { origin: String, why: &'static str },
    #[error("cannot reach {origin}: {cause}")]
    Network { origin: String, cause: String },
    /// A peer broke the protocol, or lacks something that pinhold needs.
    #[error("{0}")]
    Protocol(String),
    #[error("the authorization server refused {what}: {code}{}", detail(.description))]
    Refused {
        what: &'static str,
        code: String,
        description: String,
    },
    #[error("{0}")]
    Local(String),
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
}

impl Error {
    /// Whether the server should be shown as "needs login".
    pub fn needs_login(&self) -> bool {
        matches!(self, Self::NeedsLogin { .. } | Self::HeaderRefused { .. })
    }
}

/// A peer's text, fit for a message.
pub(crate) fn shown(text: &str) -> String {
    visible(&text.chars().take(200).collect::<String>()).to_string()
}

fn detail(description: &str) -> String {
    match description {
        "" => String::new(),
        text => format!(" ({text})"),
    }
}
