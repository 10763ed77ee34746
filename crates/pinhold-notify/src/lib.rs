//! Tells people of held calls and alerts: desktop, webhook, Slack and email.
