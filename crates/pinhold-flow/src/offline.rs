//! What may go to a server while the marks of other replicas cannot be read.
//!
//! A password looks like any other text once it has left its context. So only text that is too
//! short or too plain to have been marked may go, and text that stands in the pins.

use pinhold_json::{Kind, Raw};
use pinhold_secrets::{MIN_LENGTH, could_hold};

use crate::{Flow, encodings::readings};

impl Flow {
    /// Whether `message` could carry no credential to `server`, whatever has been marked
    /// elsewhere. `reviewed` is the JSON of the tool that it calls, if any.
    pub fn needs_no_marks(&self, server: &str, message: Raw<'_>, reviewed: &str) -> bool {
        // The client's program writes `_meta`, and `name` has been matched with a pin.
        let is_call = !reviewed.is_empty();
        let chosen = message
            .members()
            .filter(|(key, _)| !(key.is_str("_meta") || is_call && key.is_str("name")));
        let mut leaves = chosen
            .flat_map(|(key, value)| std::iter::once(key).chain(value.descendants()))
            .filter(|raw| !matches!(raw.kind(), Kind::Array | Kind::Object));
        let is_plain = |leaf: Raw| {
            let text = leaf.contents().unwrap_or(leaf.bytes());
            let mut plain = !could_hold(text);
            if plain {
                readings(text, MIN_LENGTH, &mut |reading| {
                    plain &= !reading.split(|&byte| byte == 0).any(could_hold);
                });
            }
            plain || reviewed.contains(leaf.text())
        };
        message.kind() == Kind::Object
            && leaves.all(is_plain)
            && self.given.initialized()
            && self.zone(server) != Some(pinhold_config::Zone::Public)
            && self.credentials(server, message.bytes(), true).is_empty()
    }
}
