//! The clients' own placeholders, such as `${input:key}`.
//!
//! An adopted entry keeps them, and its client goes on expanding them. They are expanded here only
//! for commands run in a terminal, where no client does it.

use std::ops::Range;

use crate::entry::is_variable_name;
use crate::{Client, Entry};

/// Each placeholder in `text`, and what is inside it.
pub(crate) fn find(text: &str, client: Client) -> Vec<(Range<usize>, &str)> {
    let mut found: Vec<(Range<usize>, &str)> = Vec::new();
    if matches!(client, Client::ClaudeDesktop | Client::Codex | Client::Zed) {
        return found;
    }
    let mut openings = text.match_indices(['$', '%']).map(|(at, _)| at);
    while let Some(at) = openings.find(|&at| found.last().is_none_or(|(last, _)| at >= last.end)) {
        let rest = &text[at + 1..];
        let word = &rest[..rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(rest.len())];
        let is_dollar = text[at..].starts_with('$');
        if is_dollar && rest.starts_with('{') {
            let Some(end) = rest.find('}') else { break };
            found.push((at..at + end + 2, &rest[1..end]));
        } else if client == Client::Gemini && is_variable_name(word) {
            if is_dollar {
                found.push((at..at + word.len() + 1, word));
            } else if cfg!(windows) && rest[word.len()..].starts_with('%') {
                found.push((at..at + word.len() + 2, word));
            }
        }
    }
    found
}

/// `text` as the entry's client would expand it; `None` if only the client knows a value.
pub(crate) fn expand(text: &str, entry: &Entry) -> Option<String> {
    let (mut out, mut done) = (String::new(), 0);
    for (range, inside) in find(text, entry.file.client) {
        out.push_str(&text[done..range.start]);
        out.push_str(&value(inside, &text[range.clone()], entry)?);
        done = range.end;
    }
    Some(out + &text[done..])
}

fn value(inside: &str, whole: &str, entry: &Entry) -> Option<String> {
    let path = |path: &std::path::Path| path.to_str().map(str::to_owned);
    let variable = |name: &str| is_variable_name(name).then(|| std::env::var(name).ok())?;
    if let Some((name, default)) = inside.split_once(":-") {
        return Some(
            variable(name)
                .filter(|value| !value.is_empty())
                .unwrap_or(default.into()),
        );
    }
    match inside.split_once(':') {
        Some(("env", name)) => variable(name),
        Some(("workspaceFolder", _)) => path(&entry.workspace()),
        Some(("file", name)) if entry.file.client == Client::Windsurf => {
            let file = match name.strip_prefix("~/") {
                Some(rest) => pinhold_system::home_dir().ok()?.join(rest),
                None => name.into(),
            };
            Some(pinhold_system::read_text(&file).ok()?.trim().to_owned())
        }
        Some(_) => None,
        None => match inside {
            "workspaceFolder" | "workspaceRoot" | "cwd" => path(&entry.workspace()),
            "workspaceFolderBasename" => path(entry.workspace().file_name()?.as_ref()),
            "userHome" => path(&pinhold_system::home_dir().ok()?),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR.into()),
            _ => variable(inside).or_else(|| {
                // Clients pass on what they cannot expand, and proxies such as mcp-remote then
                // expand it themselves from the entry's `env`.
                let for_server = entry.launch()["env"]
                    .get(inside)
                    .is_some_and(|own| own != whole);
                (for_server || !is_variable_name(inside)).then(|| whole.to_owned())
            }),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_has_its_own_placeholders() {
        let text = "$A_1/${env:B}/$5 ${C:-$D} ${";
        let found = |client| {
            Vec::from_iter(
                find(text, client)
                    .into_iter()
                    .map(|(range, _)| &text[range]),
            )
        };
        assert_eq!(found(Client::Gemini), ["$A_1", "${env:B}", "${C:-$D}"]);
        assert_eq!(found(Client::Cursor), ["${env:B}", "${C:-$D}"]);
        assert!(found(Client::ClaudeDesktop).is_empty());
    }
}
