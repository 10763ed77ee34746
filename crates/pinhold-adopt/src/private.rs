//! The parts of an argument or an address that must not reach `pinhold.toml`.
//!
//! This leans towards private. Text wrongly taken for a secret merely stays in the client's file,
//! while a secret that is missed ends up in pins that people commit.

use std::ops::Range;

/// The private parts of each argument.
pub(crate) fn in_arguments(args: &[String]) -> Vec<Vec<Range<usize>>> {
    let masked = pinhold_secrets::mask_args(args);
    let previous = std::iter::once("").chain(args.iter().map(String::as_str));
    let ranges = args
        .iter()
        .zip(&masked)
        .zip(previous)
        .map(|((arg, masked), previous)| {
            let mut ranges = in_text(arg);
            ranges.extend(difference(arg, masked));
            ranges.extend(value_start(previous, arg).map(|start| start..arg.len()));
            ranges
        });
    ranges.collect()
}

/// Where a private value starts that takes up the rest of `arg`.
fn value_start(previous: &str, arg: &str) -> Option<usize> {
    let (option, start) = match arg.split_once('=') {
        Some((option, _)) if option.starts_with("--") => (option, option.len() + 1),
        _ if arg.starts_with("--") => return None,
        _ if arg.starts_with("-e") && !is_private_name(previous) => ("-e", 2),
        _ => (previous, 0),
    };
    let after =
        |separator| Some(arg.len() - arg[start..].split_once(separator)?.1.trim_start().len());
    match option {
        _ if option.starts_with("--") && is_private_name(option) => Some(start),
        // A variable or a header is private when it is handed on, as it is in the entry itself.
        "-e" | "--env" => after('='),
        "-H" | "--header" | "--headers" | "-u" | "--user" => {
            after(':').filter(|&at| arg[at..].parse::<u32>().is_err())
        }
        _ => None,
    }
}

fn is_private_name(word: &str) -> bool {
    let name = word.to_ascii_lowercase();
    let endings = "key token secret password passwd pass pwd -pat _pat -auth dsn credentials";
    !name.starts_with("--no-")
        && name.chars().all(is_word_part)
        && endings.split(' ').any(|ending| name.ends_with(ending))
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '+' | '%')
}

/// The words of `text`, and where each starts.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut at = 0;
    text.split_inclusive(|c| !is_word_part(c))
        .map(move |piece| {
            at += piece.len();
            (
                at - piece.len(),
                piece.trim_end_matches(|c| !is_word_part(c)),
            )
        })
}

/// Values under a private name inside a longer text: a shell line, JSON, a connection string.
pub(crate) fn named_values(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (at, name) in words(text).filter(|(_, word)| is_private_name(word)) {
        if found.last().is_some_and(|last| at < last.end) {
            continue;
        }
        let rest = &text[at + name.len()..];
        let value = if let Some(after_key) = rest.strip_prefix(['"', '\'']) {
            after_key.trim_start().strip_prefix(':')
        } else if name.starts_with("--") && rest.starts_with(' ') {
            Some(rest)
        } else {
            // Not `valkey:8` or `pass==1.0`, which name code.
            rest.strip_prefix(": ")
                .or(rest.strip_prefix('='))
                .filter(|value| !value.starts_with('='))
        };
        let Some(value) = value.map(str::trim_start) else {
            continue;
        };
        let (value, end) = match value.strip_prefix(['"', '\'']) {
            Some(inside) => (inside, inside.find(&value[..1])),
            None => (value, value.find([' ', ';', '&', '\n'])),
        };
        let start = text.len() - value.len();
        found.push(start..start + end.unwrap_or(value.len()));
    }
    found
}

/// The private parts of any text, an address included.
pub(crate) fn in_text(text: &str) -> Vec<Range<usize>> {
    let known = pinhold_secrets::find(text)
        .into_iter()
        .map(|found| found.range);
    let mut ranges: Vec<_> = known
        .chain(opaque_runs(text))
        .chain(named_values(text))
        .collect();
    if let Some((scheme, rest)) = text.split_once("://") {
        let start = scheme.len() + 3;
        let (before_query, query) = rest.split_once('?').unwrap_or((rest, ""));
        // A password may hold a slash, and a path may hold an `@`: the colon tells them apart.
        let login = before_query
            .rsplit_once('@')
            .map(|(login, _)| login)
            .filter(|login| {
                let (host, path) = login.split_once('/').unwrap_or((login, ""));
                let has_password = host
                    .rsplit_once(':')
                    .is_some_and(|(_, port)| port.parse::<u16>().is_err());
                path.is_empty() && !login.ends_with('/') || has_password
            });
        ranges.extend(login.map(|login| start..start + login.len()));
        let mut at = start + before_query.len() + 1;
        for pair in query.split('&') {
            ranges.extend(
                pair.find('=')
                    .map(|equals| at + equals + 1..at + pair.len()),
            );
            at += pair.len() + 1;
        }
    }
    ranges
}

/// Runs that look generated: many services put the only credential in a path or a bare argument.
fn opaque_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    words(text).filter_map(|(start, run)| {
        // A digest or a commit fixes which code runs, so it belongs in the pin.
        let before = &text[..start];
        let names_code =
            before.ends_with("sha256:") || run.len() == 40 && before.ends_with(['@', '#']);
        (is_opaque(run) && !names_code).then_some(start..start + run.len())
    })
}

fn is_opaque(run: &str) -> bool {
    let is_uuid = run.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    let turns = |word: &str| {
        let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        word.as_bytes()
            .windows(2)
            .filter(|pair| kind(pair[0]) != kind(pair[1]))
            .count()
    };
    let is_random = |word: &str| {
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        word.len() >= 16 && (has_digit && turns(word) >= 4 || turns(word) * 5 >= word.len() * 2)
    };
    let prefixes = [
        "sk-", "sk_", "tok_", "pat_", "ghp_", "glpat-", "xoxb-", "xoxp-",
    ];
    let is_marked = run.len() >= 12 && prefixes.iter().any(|prefix| run.starts_with(prefix));
    is_uuid || is_marked || run.split(['-', '_']).any(is_random)
}

/// The part of `text` that masking replaced.
fn difference(text: &str, masked: &str) -> Option<Range<usize>> {
    const MASK: &str = "[masked]";
    let start = masked.find(MASK).filter(|_| text != masked)?;
    let kept = masked.len() - masked.rfind(MASK)? - MASK.len();
    let range = start..text.len().saturating_sub(kept);
    Some(if text.get(range.clone()).is_some() {
        range
    } else {
        0..text.len()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What would be written to `pinhold.toml`, with nothing in place of each private part.
    fn public(line: &str) -> String {
        let args: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let words = args.iter().zip(in_arguments(&args)).map(|(arg, ranges)| {
            let open = arg
                .char_indices()
                .filter(|(at, _)| !ranges.iter().any(|range| range.contains(at)));
            open.map(|(_, c)| c).collect::<String>()
        });
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn secrets_are_found_wherever_they_sit() {
        for (line, expected) in [
            (
                "--api-key hunter2 --token=hunter2 -v",
                "--api-key  --token= -v",
            ),
            (
                "--key weak --db-pass=weak --no-auth x",
                "--key  --db-pass= --no-auth x",
            ),
            ("postgres://app:p/w@db/orders", "postgres://@db/orders"),
            (
                "https://h.example/mcp?k=abc&profile=x",
                "https://h.example/mcp?k=&profile=",
            ),
            (
                "https://h.example/s/Zk3mQ9xL2vB8nR4tY7wP/mcp",
                "https://h.example/s//mcp",
            ),
            ("123e4567-e89b-42d3-a456-426614174000", ""),
            (
                "-e PLAIN=words -e KEPT --header X-Id:words",
                "-e PLAIN= -e KEPT --header X-Id:",
            ),
        ] {
            assert_eq!(public(line), expected);
        }
    }

    #[test]
    fn secrets_inside_one_argument_are_found() {
        for arg in [
            "API_KEY=hunter2 exec server --token 'a hunter2' --password  hunter2",
            r#"{"apiKey": "hunter2", "port": 1}"#,
            "Server=db;Pwd=hunter2;",
            "https://h.example/mcp#token=hunter2",
            "--header=X-Id:hunter2",
            "--env=PLAIN=hunter2",
            "-ePLAIN=hunter2",
            "--user=me:hunter2",
            "sk-hunter2-test",
        ] {
            let ranges = &in_arguments(&[arg.to_owned()])[0];
            for (at, secret) in arg.match_indices("hunter2") {
                let covers =
                    |range: &Range<usize>| range.start <= at && at + secret.len() <= range.end;
                assert!(ranges.iter().any(covers), "{arg}");
            }
        }
    }

    #[test]
    fn what_names_the_code_stays() {
        let hex = "0a1b2c3d4e".repeat(7);
        for line in [
            "-y @modelcontextprotocol/server-filesystem@2026.8.31 /srv/quarterlyreports2026",
            "run -u 1000:1000 valkey:8 --from mcp-pass==1.0",
            "mcp-server-k8s-operator-toolkit-v2 https://h.example:8443/@team/mcp",
            &format!("ghcr.io/o/s:1@sha256:{}", &hex[..64]),
            &format!("git+https://h.example/o/s@{}", &hex[..40]),
        ] {
            assert_eq!(public(line), line);
        }
    }
}
