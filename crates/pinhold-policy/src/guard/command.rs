//! Finds the words of a command line, a program or a patch that may be paths.
//!
//! This is no shell. It undoes quoting and looks inside quoted text, which errs
//! towards seeing a path; what a command computes when it runs stays unseen.

/// Ends a word wherever it stands: `--out=x`, `>x`, `open('x')`, `a,b`.
pub(super) fn ends_word(c: char) -> bool {
    c.is_whitespace() || "\"'`;&|<>()[]=,".contains(c)
}

/// One word of a command line, with its quoting undone.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Word {
    pub text: String,
    /// It is the first word of a command.
    pub leads: bool,
}

pub(super) fn words(line: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut text = String::new();
    let mut leads = true;
    let mut quote = None;
    let mut chars = line.chars().chain(['\n']);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None | Some('"'), '\\') if !std::path::is_separator('\\') => {
                text.extend(chars.next().filter(|escaped| *escaped != '\n'));
            }
            (None, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '`' | '<' | '>') => {
                if !text.is_empty() {
                    let text = std::mem::take(&mut text);
                    words.push(Word { text, leads });
                    leads = false;
                }
                leads |= !matches!(c, ' ' | '\t' | '<' | '>');
            }
            _ => text.push(c),
        }
    }
    if !text.is_empty() {
        words.push(Word { text, leads });
    }
    words
}

/// The files that the headers of a unified diff or an `apply_patch` envelope name.
pub(super) fn patched_files(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| {
        if let Some(header) = line.strip_prefix("*** ") {
            return Some(header.split_once(": ")?.1);
        }
        let starts = ["+++ ", "--- ", "rename to ", "rename from "];
        let name = starts.iter().find_map(|start| line.strip_prefix(start))?;
        let name = name.split('\t').next()?;
        Some(
            name.strip_prefix("a/")
                .or(name.strip_prefix("b/"))
                .unwrap_or(name),
        )
    })
}
