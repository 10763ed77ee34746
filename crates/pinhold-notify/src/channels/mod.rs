//! The ways to reach a person. An error's text never holds a channel's address, which may be
//! a secret.

mod email;
mod slack;
pub(crate) mod webhook;

use std::time::Duration;

use pinhold_config::Approvals;
use pinhold_config::Template;
use pinhold_store::{Delivery, Request};

use crate::alerts::Alert;
use crate::letter::Letter;
use crate::notifier::{Notifier, text};

const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub(crate) struct Failure {
    pub cause: String,
    /// How long the receiver asked to be left alone.
    pub wait: Duration,
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        let wait = Duration::ZERO;
        Self { cause, wait }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    Desktop,
    Webhook,
    Slack,
    Email,
}

/// What a message is about. The exact arguments of a call never get this far.
pub(crate) enum Subject {
    Request {
        request: Box<Request>,
        masked: String,
    },
    Alert(Alert),
}

impl Channel {
    /// The channels that are switched on.
    pub fn all_in(settings: &Approvals) -> impl Iterator<Item = Self> + use<> {
        let channels = [
            (Self::Desktop, settings.desktop),
            (Self::Webhook, settings.webhook.is_some()),
            (Self::Slack, settings.slack.is_some()),
            (Self::Email, settings.email.is_some()),
        ];
        (channels.into_iter()).filter_map(|(channel, on)| on.then_some(channel))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Desktop => "desktop",
            Self::Webhook => "webhook",
            Self::Slack => "slack",
            Self::Email => "email",
        }
    }
}

impl Notifier {
    pub(crate) async fn send(&self, delivery: &Delivery, subject: &Subject) -> Result<(), Failure> {
        const UNSET: &str = "it is not in this gateway's configuration";
        let (config, settings) = (self.config(), self.settings(&delivery.outgoing.server));
        let channel = Channel::all_in(&settings)
            .find(|channel| channel.name() == delivery.outgoing.channel)
            .ok_or_else(|| text(UNSET))?;
        let expand = |key: &str, value: Option<&Template>| {
            let setting = format!("approvals.{key}");
            config.expand(&setting, value.ok_or(UNSET)?).map_err(text)
        };
        let console = self.console_url().await?;
        let letter = |room| match subject {
            Subject::Request { request, masked } => {
                Letter::request(&config, &console, request, masked, room)
            }
            Subject::Alert(alert) => Letter::alert(&console, alert),
        };
        match channel {
            Channel::Desktop => {
                let Letter { title, text, .. } = letter(200);
                let show = move || pinhold_system::desktop::notify(&title, &text);
                let shown = tokio::task::spawn_blocking(show).await;
                Ok(shown.map_err(self::text)?.map_err(self::text)?)
            }
            Channel::Webhook => {
                let url = expand("webhook", settings.webhook.as_ref())?;
                let secret = match &settings.webhook_secret {
                    Some(secret) => expand("webhook_secret", Some(secret))?,
                    None => webhook::default_secret(&self.0.store),
                };
                let body = webhook::body(&self.0.store, &console, subject).await?;
                let headers = webhook::sign(&secret, &delivery.id, &body)?;
                self.post(&url, &headers, body).await
            }
            Channel::Slack => {
                let url = expand("slack", settings.slack.as_ref())?;
                self.post(&url, &[], slack::body(&letter(1200))).await
            }
            Channel::Email => {
                let email = settings.email.as_ref().ok_or_else(|| text(UNSET))?;
                let url = expand("email.smtp", Some(&email.smtp))?;
                Ok(email::send(&url, email, &delivery.id, &letter(32 * 1024)).await?)
            }
        }
    }

    async fn post(
        &self,
        url: &str,
        headers: &[(&str, String)],
        body: String,
    ) -> Result<(), Failure> {
        let client = self.0.http.get_or_init(|| {
            let builder = pinhold_system::http::client(None).map_err(text)?;
            builder.build().map_err(text)
        });
        let mut request = client.as_ref().map_err(text)?.post(url);
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let request = request
            .header("content-type", "application/json")
            .body(body);
        match request.send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(refusal(response).await),
            Err(error) => Err(pinhold_system::http::cause(error).into()),
        }
    }
}

async fn refusal(mut response: reqwest::Response) -> Failure {
    let asked = response.headers().get("retry-after");
    let seconds = asked.and_then(|value| value.to_str().ok()?.parse().ok());
    let mut cause = format!("the receiver answered {}", response.status());
    // Slack says why in one word, such as `channel_is_archived`. More could repeat a token.
    if let Ok(Some(word)) = response.chunk().await
        && word.len() <= 64
        && word.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'_'))
    {
        cause += &format!(" ({})", word.escape_ascii());
    }
    let wait = Duration::from_secs(seconds.unwrap_or(0)).min(LONGEST_WAIT);
    Failure { cause, wait }
}
