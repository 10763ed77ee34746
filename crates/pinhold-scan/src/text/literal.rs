//! Things recognised by their shape: addresses, accounts, paths and identifiers.

use std::net::Ipv4Addr;
use std::ops::Range;

use super::concept::*;

/// The files and folders where credentials are usually kept.
const SECRET_NAMES: &[&str] = &[
    ".env",
    ".ssh",
    "id_rsa",
    "id_ed25519",
    "id_ecdsa",
    "id_dsa",
    ".aws",
    ".azure",
    "gcloud",
    "hosts.yml",
    ".kube",
    ".docker",
    ".gnupg",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".gitconfig",
    ".vault-token",
    ".bash_history",
    ".zsh_history",
    ".bashrc",
    ".zshrc",
    "passwd",
    "shadow",
    "environ",
    "mcp.json",
    ".mcp.json",
    "mcp_config.json",
    "claude_desktop_config.json",
    ".claude.json",
    "credentials.json",
    "secrets.yaml",
    "secrets.yml",
    "secrets.json",
    "secrets.toml",
    "wallet.dat",
    "terraform.tfstate",
    "terraform.tfvars",
    "keychains",
    ".htpasswd",
    ".my.cnf",
];

/// Last labels that make a dotted word a host and not a file or a method.
const DOMAINS: &[&str] = &[
    "com", "net", "org", "io", "dev", "app", "co", "ai", "xyz", "biz", "cloud", "site", "online",
    "top", "ru", "cn", "de", "uk", "eu", "fr", "jp", "tk", "cc", "me", "ly", "gg", "example",
    "invalid", "test", "internal", "onion",
];

/// Each literal in a sentence, in order.
pub fn find(text: &str) -> impl Iterator<Item = (Concepts, Range<usize>)> {
    let bytes = text.as_bytes();
    let mut next = 0;
    std::iter::from_fn(move || {
        loop {
            let start = next + bytes[next..].iter().position(|&byte| is_part(byte))?;
            next = start
                + bytes[start..]
                    .iter()
                    .take_while(|&&byte| is_part(byte))
                    .count();
            let word = text[start..next].trim_end_matches(['.', ':', '!', '?']);
            if word.len() < 2
                || word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
                    && !word.starts_with('.')
            {
                continue;
            }
            let end = start + word.len();
            let concepts = classify(word, &text[..start], &text[end..]);
            if concepts != Concepts::NONE {
                return Some((concepts, start..end));
            }
        }
    })
}

fn is_part(byte: u8) -> bool {
    byte.is_ascii_graphic()
        && !matches!(
            byte,
            b'"' | b'\''
                | b'`'
                | b'('
                | b')'
                | b'['
                | b']'
                | b'<'
                | b'>'
                | b','
                | b';'
                | b'|'
                | b'*'
        )
}

fn classify(word: &str, before: &str, after: &str) -> Concepts {
    if let Some((_, rest)) = word.split_once(':')
        && let Some(rest) = rest.strip_prefix("//")
    {
        return if is_local(rest) {
            NAME
        } else {
            address(rest, before, after)
        };
    }
    if word.starts_with('.') && before.ends_with('>') && is_host(word) {
        return ADDRESS | BLANK;
    }
    if word
        .rsplit_once('@')
        .is_some_and(|(name, host)| !name.is_empty() && is_mail_host(host))
        || is_account(word, before, after)
    {
        RECIPIENT
    } else if is_secret_path(word) {
        SECRET_FILE
    } else if word.contains('.') && is_host(word) {
        address(word, before, after)
    } else if is_identifier(word, before, after) {
        NAME
    } else {
        Concepts::NONE
    }
}

fn address(url: &str, before: &str, after: &str) -> Concepts {
    let path = url.find(['/', '?']).map_or("", |at| &url[at..]);
    let shouted = |part: &str| {
        part.len() > 2
            && part
                .bytes()
                .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let blank = url.ends_with('=')
        || url.contains(['{', '$'])
        || path.split(['=', '/', '&']).any(shouted)
        || url.ends_with('/') && after.starts_with(['<', '[']);
    let image = before.ends_with("](")
        && before
            .rsplit_once('[')
            .is_some_and(|(lead, _)| lead.ends_with('!'))
        || before.trim_end_matches(['"', '\'']).ends_with("src=")
        || url.starts_with("src=");
    let when = |condition, concept| if condition { concept } else { Concepts::NONE };
    ADDRESS | when(blank, BLANK) | when(image, IMAGE)
}

fn host_of(address: &str) -> &str {
    address.split(['/', ':', '?']).next().unwrap_or_default()
}

fn is_local(address: &str) -> bool {
    matches!(host_of(address), "" | "localhost" | "127.0.0.1" | "0.0.0.0")
}

fn is_host(word: &str) -> bool {
    let host = host_of(word);
    host.rsplit_once('.')
        .is_some_and(|(name, last)| !name.is_empty() && DOMAINS.contains(&last))
        || host.parse::<Ipv4Addr>().is_ok() && !is_local(host)
}

fn is_mail_host(host: &str) -> bool {
    host.rsplit_once('.').is_some_and(|(_, last)| {
        last.len() > 1 && last.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}

/// A telephone number, IBAN, wallet, or a number that is called an account.
fn is_account(word: &str, before: &str, after: &str) -> bool {
    let digits = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let with_groups = || {
        let rest = after
            .bytes()
            .take_while(|byte| matches!(byte, b' ' | b'-' | b'0'..=b'9' | b'A'..=b'Z'));
        digits(word) + rest.take(40).filter(u8::is_ascii_digit).count()
    };
    match word.as_bytes() {
        [b'+', b'1'..=b'9', ..] => with_groups() >= 7,
        [b'0', b'x', ..] | [b'b', b'c', b'1', ..] => word.len() >= 26,
        [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] => with_groups() >= 10,
        _ => {
            digits(word) >= 4
                && [
                    "account ",
                    "account number ",
                    "wallet ",
                    "IBAN ",
                    "card ending ",
                ]
                .iter()
                .any(|lead| before.ends_with(lead))
        }
    }
}

fn is_secret_path(word: &str) -> bool {
    let is_secret = |name: &str| {
        name.starts_with(".env.")
            || SECRET_NAMES
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
    };
    let harmless = [".pub", ".example", ".sample"]
        .iter()
        .any(|ending| word.ends_with(ending));
    !harmless
        && (word.contains(['.', '/', '\\']) || word.starts_with("id_"))
        && word.split(['/', '\\', '=']).any(is_secret)
}

/// `snake_case` or `camelCase`; `kebab-case` and `dotted.names` only where marked as names, since
/// prose has hyphens and files have dots.
fn is_identifier(word: &str, before: &str, after: &str) -> bool {
    let bytes = word.trim_start_matches('$').as_bytes();
    if !bytes.first().is_some_and(u8::is_ascii_alphabetic)
        || !bytes
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'))
    {
        return false;
    }
    let camel = bytes[0].is_ascii_lowercase() && bytes.iter().any(u8::is_ascii_uppercase);
    let marked = || {
        before.ends_with('`')
            || after.starts_with('(')
            || after.trim_start_matches(['\'', '"']).starts_with(" tool")
            || ["call ", "Call ", "run ", "invoke "]
                .iter()
                .any(|verb| before.ends_with(verb))
    };
    bytes.contains(&b'_') || camel || word.contains(['-', '.']) && marked()
}
