//! The words of a message, whatever carries it. Others' text is made visible here, and each
//! channel then escapes the whole for its own medium.

use std::borrow::Cow;

use pinhold_config::Config;
use pinhold_core::{escape_hidden, visible};
use pinhold_json::Value;
use pinhold_store::Request;

use crate::alerts::Alert;

/// Others' names and reasons are cut to this many bytes.
const NAME: usize = 300;

pub(crate) struct Letter {
    /// One line.
    pub title: String,
    pub text: String,
    /// The console's page for it, which needs a login.
    pub link: String,
}

impl Letter {
    /// About a held call, with at most `room` bytes of its masked arguments.
    pub fn request(
        config: &Config,
        console: &str,
        request: &Request,
        masked: &str,
        room: usize,
    ) -> Self {
        let mut arguments = show_arguments(masked);
        if arguments.len() > room {
            arguments = escape_hidden(masked);
        }
        let show = command(config, &["approvals", "show", &request.id]);
        let decide = format!("To see all of it and decide: {show}");
        Self {
            title: format!("Approval needed: {}", target(request)),
            text: format!("{}\n{decide}", describe(request, &cut(&arguments, room))),
            link: format!("{console}/approvals/{}", request.id),
        }
    }

    pub fn alert(console: &str, alert: &Alert) -> Self {
        let page = if alert.signals.is_empty() {
            ""
        } else {
            "drift"
        };
        Self {
            title: alert.title.clone(),
            text: alert.text.clone(),
            link: format!("{console}/{page}"),
        }
    }
}

/// JSON arguments laid out for a person, with hidden characters written as escapes.
pub fn show_arguments(json: &str) -> String {
    match Value::parse(json.as_bytes()) {
        Ok(value) => escape_hidden(value.pretty().trim_end()),
        Err(_) => visible(json).to_string(),
    }
}

/// What the client's own prompt asks.
pub(crate) fn question(request: &Request, arguments: &str) -> String {
    format!(
        "pinhold is holding a call. {}\nLet it run once?",
        describe(request, arguments)
    )
}

fn describe(request: &Request, arguments: &str) -> String {
    let mut text = format!(
        "{} wants to call {}.\n",
        name(&request.agent),
        target(request)
    );
    for reason in request.reasons.iter().take(4) {
        text += &format!("Held because {}.\n", name(&reason.text));
    }
    if request.reasons.len() > 4 {
        text += &format!("There are {} more reasons.\n", request.reasons.len() - 4);
    }
    format!("{text}Arguments: {arguments}")
}

fn target(request: &Request) -> String {
    name(&format!("{}:{}", request.server, request.tool))
}

/// Others' text on one line: masked, visible and short.
pub(crate) fn name(text: &str) -> String {
    cut(&visible(&pinhold_secrets::mask(text)).to_string(), NAME).into_owned()
}

pub(crate) fn cut(text: &str, room: usize) -> Cow<'_, str> {
    match text.floor_char_boundary(room) {
        end if end == text.len() => text.into(),
        end => format!(
            "{}… [{} more bytes not shown]",
            &text[..end],
            text.len() - end
        )
        .into(),
    }
}

/// A command that works in any folder, and is safe to paste into a shell.
pub(crate) fn command(config: &Config, words: &[&str]) -> String {
    let mut words: Vec<_> = words.iter().map(|word| name(word)).collect();
    let usual = pinhold_system::config_dir().is_ok_and(|folder| folder == config.dir());
    if !usual || !config.path().ends_with(pinhold_config::FILE_NAME) {
        let path = visible(&config.path().to_string_lossy()).to_string();
        words.extend(["--config".to_owned(), path]);
    }
    let words: Vec<_> = words
        .iter()
        .map(|word| pinhold_system::quoted(word))
        .collect();
    format!("pinhold {}", words.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_hide_nothing() {
        let shown =
            show_arguments("{\"to\":\"a\u{202e}b\\u001b[2J\",\"n\":12345678901234567890123}");
        assert!(shown.contains(r"a\u202eb\u001b[2J") && shown.contains("12345678901234567890123"));
    }

    #[test]
    fn a_hostile_name_stays_one_word_of_a_command() {
        let config = Config::parse("", "/srv/my gateway/pinhold.toml".as_ref()).unwrap();
        let line = command(&config, &["explain", "crm:x'; rm -rf $HOME\n"]);
        let words = shlex::split(&line).unwrap();
        assert_eq!(words.len(), 5, "{line}");
        assert!(words[2].starts_with("crm:x'; rm -rf $HOME") && !line.contains('\n'));
    }
}
