//! Splits names and descriptions into lower-case words.

/// Descriptions say what a tool does first; the rest is usage, examples and advice.
const MAX_SENTENCES: usize = 4;
const MAX_WORDS: usize = 40;
const MAX_TEXT: usize = 1500;

/// `HTTPGet_userInfo` is `http`, `get`, `user`, `info`.
pub(super) fn of_name(name: &str) -> Vec<String> {
    let chars: Vec<char> = name.chars().take(MAX_TEXT).collect();
    let mut spaced = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).map(|at| chars[at]);
        let after_lower = before.is_some_and(|c| c.is_lowercase() || c.is_numeric());
        let word_follows = chars
            .iter()
            .skip(at + 1)
            .take(2)
            .filter(|c| c.is_lowercase())
            .count()
            == 2;
        if c.is_uppercase() && (after_lower || word_follows) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    split(&spaced, |c| !c.is_alphanumeric())
}

/// The opening sentences, each as words. An identifier such as `delete_user` stays one word,
/// since naming another tool is not doing what it does.
pub(super) fn of_description(text: &str) -> Vec<Vec<String>> {
    let text: String = text.chars().take(MAX_TEXT).collect();
    let text = text
        .replace(". ", "\n")
        .replace("e.g\n", " ")
        .replace(',', " , ");
    (text.split(['\n', '!', '。']))
        .map(|sentence| split(sentence, |c| !c.is_alphanumeric() && c != '_' && c != ','))
        .filter(|words| !words.is_empty())
        .take(MAX_SENTENCES)
        .collect()
}

fn split(text: &str, at: impl Fn(char) -> bool) -> Vec<String> {
    let words = text.split(at).filter(|word| !word.is_empty());
    words.take(MAX_WORDS).map(str::to_lowercase).collect()
}
