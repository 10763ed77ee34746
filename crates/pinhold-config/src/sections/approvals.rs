//! `[approvals]`: how long held calls wait, and how people hear of them.

use super::prelude::*;
use crate::{Config, Server};

/// Held calls, and the channels that carry them and alerts.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// How long a request, and then its approval, stays valid.
    pub timeout: Time,
    /// How long one call waits before it is answered "pending".
    pub hold: Time,
    /// Open requests per agent.
    pub max_open: usize,
    /// Where approvers reach the admin listener.
    pub public_url: Option<Template>,
    /// An address that gets each request as a POST.
    pub webhook: Option<Template>,
    /// The key that signs those POSTs.
    pub webhook_secret: Option<Template>,
    /// A Slack incoming webhook.
    pub slack: Option<Template>,
    pub email: Option<Email>,
    /// Show desktop notifications.
    pub desktop: bool,
    /// Ask in the client's own prompt.
    pub elicitation: bool,
}

/// Mail to approvers.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Email {
    /// The mail server, as in `smtps://user:${PASSWORD}@mail.example.com`.
    pub smtp: Template,
    /// The sender's address.
    pub from: String,
    /// The approvers' addresses.
    pub to: Vec<String>,
}

/// A server's own channels. What is left out comes from `[approvals]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelOverrides {
    /// An address that gets each request as a POST.
    pub webhook: Option<Template>,
    /// The key that signs those POSTs.
    pub webhook_secret: Option<Template>,
    /// A Slack incoming webhook.
    pub slack: Option<Template>,
    pub email: Option<Email>,
    /// Show desktop notifications.
    pub desktop: Option<bool>,
    /// Ask in the client's own prompt.
    pub elicitation: Option<bool>,
}

impl Default for Approvals {
    fn default() -> Self {
        Self {
            timeout: Time::minutes(5),
            hold: Time::seconds(50),
            max_open: 32,
            public_url: None,
            webhook: None,
            webhook_secret: None,
            slack: None,
            email: None,
            desktop: true,
            elicitation: false,
        }
    }
}

impl Config {
    /// `[approvals]` with the server's own channels in place.
    pub fn approvals_of(&self, server: &Server) -> Approvals {
        let (own, all) = (server.approvals.clone(), self.approvals.clone());
        Approvals {
            webhook: own.webhook.or(all.webhook),
            webhook_secret: own.webhook_secret.or(all.webhook_secret),
            slack: own.slack.or(all.slack),
            email: own.email.or(all.email),
            desktop: own.desktop.unwrap_or(all.desktop),
            elicitation: own.elicitation.unwrap_or(all.elicitation),
            ..all
        }
    }
}

impl Approvals {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        some_time("timeout", self.timeout)?;
        above_zero("max_open", self.max_open)?;
        web_address("public_url", self.public_url.as_ref())?;
        web_address("webhook", self.webhook.as_ref())?;
        web_address("slack", self.slack.as_ref())?;
        (self.email.iter().try_for_each(Email::check)).map_err(Problem::under("email"))
    }

    /// A changed channel waits for a restart: whoever receives the webhook can approve.
    pub(crate) fn tighten(&mut self, new: &Self) {
        self.timeout = self.timeout.min(new.timeout);
        self.hold = new.hold;
        self.max_open = self.max_open.min(new.max_open);
        self.desktop |= new.desktop;
        self.elicitation &= new.elicitation;
    }
}

impl Email {
    fn check(&self) -> Result<(), Problem> {
        let smtp = |url: &str| url.starts_with("smtp://") || url.starts_with("smtps://");
        if self.smtp.constant().is_some_and(|url| !smtp(&url)) {
            let next = r#"write it as in "smtps://user:${PASSWORD}@mail.example.com""#;
            return Err(Problem::new(
                &["smtp"],
                "is not a mail server's address",
                next,
            ));
        }
        for (key, addresses) in [("from", std::slice::from_ref(&self.from)), ("to", &self.to)] {
            if addresses.is_empty() || addresses.iter().any(|one| one.matches('@').count() != 1) {
                let next = r#"give each in quotes of its own, as in "ann@example.com""#;
                return Err(Problem::new(&[key], "needs whole email addresses", next));
            }
        }
        Ok(())
    }
}

impl ChannelOverrides {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        web_address("webhook", self.webhook.as_ref())?;
        web_address("slack", self.slack.as_ref())?;
        (self.email.iter().try_for_each(Email::check)).map_err(Problem::under("email"))
    }
}
