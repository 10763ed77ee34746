//! Messages for a Slack incoming webhook. Only the link is markup.

use serde_json::json;

use crate::letter::Letter;

/// Slack refuses a section of more than 3,000 characters, and an escape takes up to five.
const SECTION: usize = 2990;

pub(super) fn body(letter: &Letter) -> String {
    let section = |kind: &str, text: &str| {
        let mut text = json!({"type": kind, "text": text});
        if kind == "plain_text" {
            text["emoji"] = false.into();
        }
        json!({"type": "section", "text": text})
    };
    let mut parts = vec![String::new()];
    for character in format!("{}\n{}", letter.title, letter.text).chars() {
        match parts.last_mut() {
            Some(part) if part.len() < SECTION => {
                *part += &escape(character.encode_utf8(&mut [0; 4]))
            }
            _ => parts.push(escape(character.encode_utf8(&mut [0; 4]))),
        }
    }
    let mut blocks: Vec<_> = parts
        .iter()
        .map(|part| section("plain_text", part))
        .collect();
    blocks.push(section(
        "mrkdwn",
        &format!("<{}|Open the console>", escape(&letter.link)),
    ));
    let message = json!({
        "text": escape(&letter.title),
        "mrkdwn": false,
        "unfurl_links": false,
        "blocks": blocks,
    });
    message.to_string()
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_sections_fit() {
        let body = body(&Letter {
            title: "<!channel>".into(),
            text: "<&>".repeat(1000),
            link: "https://example.com/approvals/1".into(),
        });
        assert_eq!(body.matches('<').count(), 1, "only the link");
        let message: serde_json::Value = serde_json::from_str(&body).unwrap();
        for block in message["blocks"].as_array().unwrap() {
            assert!(block["text"]["text"].as_str().unwrap().len() <= 3000);
        }
    }
}
