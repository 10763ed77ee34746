//! Holds calls for approval, and tells people of them and of alerts.
//!
//! Every message goes through the store's outbox, so it survives a restart and is sent by one
//! process. No channel takes part in a decision: one that is down lets nothing through. What
//! leaves the machine has its credentials masked, and only the webhook carries tokens.

mod alerts;
mod channels;
mod courier;
mod held;
mod letter;
mod notifier;

pub use channels::webhook::default_secret as default_webhook_secret;
pub use held::ask;
pub use letter::show_arguments;
pub use notifier::Notifier;
