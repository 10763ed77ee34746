//! Commands for people to paste.

use std::borrow::Cow;

/// `word` as one argument of a command that the user may paste into a shell.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let safe = |c: char| c.is_ascii_alphanumeric() || "_-./:@=,+".contains(c);
    if !word.is_empty() && word.chars().all(safe) {
        word.into()
    } else if cfg!(windows) {
        // PowerShell's rule.
        format!("'{}'", word.replace('\'', "''")).into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_one_word() {
        assert_eq!(quoted("crm:get_user"), "crm:get_user");
        assert_eq!(quoted("it's $(x)"), r"'it'\''s $(x)'");
        assert_eq!(quoted(""), "''");
    }
}
