//! From text to a checked [`Config`], or to an error with its place, cause and next step.
//!
//! Errors name keys and never quote values or lines, since those may hold a token.

use std::path::Path;

use pinhold_core::visible;
use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::error::{Problem, closest};
use crate::{Config, Error};

const REFERENCE: &str = "see docs/configuration.md, or `pinhold generate schema`";

pub(crate) fn parse(text: &str, path: &Path) -> Result<Config, Error> {
    let invalid = |at: usize, cause: String, next: String| {
        let before = &text[..text.floor_char_boundary(at)];
        let line_so_far = before.rsplit('\n').next().unwrap_or_default();
        Error::Invalid {
            path: path.to_owned(),
            line: before.matches('\n').count() + 1,
            column: line_so_far.chars().count() + 1,
            cause: visible(&cause).to_string(),
            next: visible(&next).to_string(),
        }
    };
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);

    let root = DeTable::parse(text).map_err(|error| {
        let cause = format!("this is not valid TOML: {}", error.message());
        let next = syntax_advice(text, start(&error), error.message());
        invalid(start(&error), cause, next.into())
    })?;
    let checked = Config::deserialize(Deserializer::from(root.clone()))
        .map_err(|error| {
            let key = key_at(root.get_ref(), start(&error));
            (start(&error), explain(key, error.message()))
        })
        .and_then(|config| match config.check() {
            Ok(()) => Ok(config),
            Err(problem) => Err((offset_of(root.get_ref(), &problem.key), problem)),
        });
    checked.map_err(|(at, Problem { key, cause, next })| {
        invalid(at, format!("`{}` {cause}", dotted(&key)), next)
    })
}

fn syntax_advice(text: &str, at: usize, message: &str) -> &'static str {
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    let before = before.rsplit('\n').next().unwrap_or_default();
    let line = format!("{before}{}", after.lines().next().unwrap_or_default());
    let line = line.trim_matches([' ', '\t']);
    if message.contains("duplicate") {
        "keep one of the two"
    } else if message.contains("carriage return") {
        "save the file with LF or CRLF line ends"
    } else if line.contains(['“', '”', '‘', '’']) {
        "replace the curly quotes with straight ones"
    } else if line.contains(|c: char| !c.is_ascii() && !c.is_alphanumeric()) {
        "retype the line: it holds a character that only looks like a space or a sign"
    } else if line.contains('\\') {
        r"put text with backslashes in single quotes, as in 'C:\tools'"
    } else if line.starts_with(['{', '"']) && !line.contains('=') {
        "write TOML here; `pinhold init --from FILE` imports a client's JSON"
    } else if line.starts_with("[servers.") {
        r#"quote a name that has spaces or accents, as in [servers."my server"]"#
    } else {
        r#"write `key = value`, with text in quotes, as in `timeout = "5m"`"#
    }
}

/// Puts one of serde's messages about `key` into our words.
fn explain(mut key: Vec<String>, message: &str) -> Problem {
    let expected = message.rsplit_once(", expected ").map(|(_, rest)| rest);
    let choices = || expected.unwrap_or_default().split('`').skip(1).step_by(2);
    let listed = || choices().collect::<Vec<_>>().join(", ");
    let subject = message.split('`').nth(1).unwrap_or_default();

    let (cause, next) = if message.starts_with("unknown field") {
        // A header such as [a.b.c] covers all of its keys, and any of them may be the unknown one.
        if let Some(last) = key.iter().rposition(|part| part == subject) {
            key.truncate(last + 1);
        }
        let server = match &key[..] {
            [servers, name, _] if servers == "servers" => Some(name),
            _ => None,
        };
        let elsewhere = section_of(subject).filter(|_| server.is_none());
        let meant = synonym(subject, choices()).or_else(|| closest(subject, choices()));
        let next = match (elsewhere, meant, server) {
            (Some(section), ..) => format!("move it {section}"),
            (_, Some(meant), _) => format!("did you mean `{meant}`?"),
            (.., Some(name)) => format!(
                "use one of: {}; or, for a name with a dot, [servers.\"{name}.{subject}\"]",
                listed()
            ),
            _ => format!("use one of: {}", listed()),
        };
        ("is not a setting".to_owned(), next)
    } else if message.starts_with("unknown variant") {
        let next = match closest(subject, choices()) {
            Some(meant) => format!("did you mean \"{meant}\"?"),
            None => format!("use one of: {}", listed()),
        };
        ("has an unknown value".to_owned(), next)
    } else if message.starts_with("missing field") {
        (format!("lacks `{subject}`"), format!("add it; {REFERENCE}"))
    } else if let Some(expected) = expected.filter(|_| message.starts_with("invalid ")) {
        let cause = "has the wrong kind of value".to_owned();
        (cause, format!("write {}", plain_type(expected)))
    } else if let Some((cause, next)) = message.split_once("; ") {
        (cause.to_owned(), next.to_owned())
    } else {
        (format!("cannot be used: {message}"), REFERENCE.to_owned())
    };
    Problem { key, cause, next }
}

/// Our name for what clients' own files call `word`.
fn synonym<'a>(word: &str, mut choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let ours = match word {
        "mcpServers" | "mcp_servers" | "context_servers" => "servers",
        "serverUrl" | "httpUrl" | "uri" => "url",
        "http_headers" => "headers",
        "cmd" => "command",
        "arguments" => "args",
        "type" | "transport" => "protocol",
        _ => return None,
    };
    choices.find(|&choice| choice == ours)
}

/// Where a misplaced key belongs, if it has just one place outside the servers.
fn section_of(key: &str) -> Option<String> {
    let defaults = serde_json::to_value(toml::from_str::<Config>("").ok()?).ok()?;
    let sections = defaults.as_object()?;
    if key == "mode" {
        return Some("above the first [section], or into a server's".into());
    }
    let mut owners = sections.iter().filter(|(_, keys)| keys.get(key).is_some());
    match (owners.next(), owners.next()) {
        (Some((section, _)), None) => Some(format!("under [{section}]")),
        _ => None,
    }
}

fn plain_type(expected: &str) -> &str {
    match expected {
        "a string" => "text in quotes",
        "a boolean" => "true or false, without quotes",
        "a sequence" => r#"a list, as in ["one", "two"]"#,
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number in range, without quotes",
        "f32" | "f64" => "a number, without quotes",
        _ if expected.starts_with("a nonzero") => "a whole number above 0, without quotes",
        _ if expected == "a map" || expected.starts_with("struct ") => {
            r#"a table: a [section], or { key = "value" }"#
        }
        _ => expected,
    }
}

/// The innermost key whose name or value covers `at`.
fn key_at(table: &DeTable<'_>, at: usize) -> Vec<String> {
    fn below(value: &DeValue<'_>, at: usize) -> Vec<String> {
        match value {
            DeValue::Table(table) => key_at(table, at),
            DeValue::Array(items) => items.iter().flat_map(|i| below(i.get_ref(), at)).collect(),
            _ => Vec::new(),
        }
    }
    let covers_item = |value: &DeValue<'_>| match value {
        DeValue::Array(items) => items.iter().any(|item| item.span().contains(&at)),
        _ => false,
    };
    for (key, value) in table {
        let mut path = below(value.get_ref(), at);
        let here = key.span().contains(&at) || value.span().contains(&at);
        if !path.is_empty() || here || covers_item(value.get_ref()) {
            path.insert(0, key.get_ref().to_string());
            return path;
        }
    }
    Vec::new()
}

/// Where `key`, or as much of it as the file has, is written. A number picks from a list.
fn offset_of(root: &DeTable<'_>, key: &[String]) -> usize {
    let (mut at, mut table, mut items) = (0, Some(root), None);
    for part in key {
        let in_table = table.and_then(|table| table.get_key_value(part.as_str()));
        let in_list =
            items.and_then(|items: &[toml::Spanned<_>]| items.get(part.parse::<usize>().ok()?));
        let value: &DeValue<'_> = match (in_table, in_list) {
            (Some((name, value)), _) => {
                at = name.span().start;
                value.get_ref()
            }
            (None, Some(item)) => {
                at = item.span().start;
                item.get_ref()
            }
            (None, None) => break,
        };
        (table, items) = (value.as_table(), value.as_array().map(|list| &list[..]));
    }
    at
}

/// A key as it would be written in TOML.
pub(crate) fn dotted(key: &[String]) -> String {
    let parts = key.iter().map(|part| toml_edit::Key::new(part).to_string());
    parts.collect::<Vec<_>>().join(".")
}
