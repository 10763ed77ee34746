//! Changing one entry of a settings file while every other byte stays.
//!
//! Each change is made twice, to the text and to the parsed value, and is used only if the new
//! text reads back as the new value.

mod json;
mod toml;

use std::path::Path;

use serde_json::Value;

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// With comments and trailing commas.
    Json,
    Toml,
}

/// A change to the member that `key` leads to from an entry. Its parent must exist.
#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub key: Vec<String>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Set(Value),
    Remove,
    /// The member keeps its place.
    Rename(String),
}

impl Edit {
    pub fn new(parent: &[&str], name: &str, action: Action) -> Self {
        let key = parent
            .iter()
            .chain([&name])
            .map(|&part| part.to_owned())
            .collect();
        Self { key, action }
    }

    pub fn apply(&self, entry: &mut Value) -> Option<()> {
        let (name, parent) = self.key.split_last()?;
        let parent = member_mut(entry, parent)?.as_object_mut()?;
        match &self.action {
            Action::Set(value) => drop(parent.insert(name.clone(), value.clone())),
            Action::Remove => drop(parent.shift_remove(name)),
            Action::Rename(new) => {
                let value = parent.shift_remove(name)?;
                parent.insert(new.clone(), value);
            }
        }
        Some(())
    }
}

pub(crate) fn member_mut<'a>(root: &'a mut Value, key: &[String]) -> Option<&'a mut Value> {
    key.iter().try_fold(root, |value, part| value.get_mut(part))
}

impl Syntax {
    pub fn parse(self, text: &str, path: &Path) -> Result<Value, Error> {
        let parsed = match self {
            Self::Json => json::parse(text),
            Self::Toml => toml::parse(text),
        };
        parsed.map_err(|(at, cause)| Error::Syntax {
            path: path.to_owned(),
            line: text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1,
            cause,
        })
    }

    /// `text` with `edits` made to the entry at `entry`.
    pub fn edit(
        self,
        text: &str,
        path: &Path,
        entry: &[String],
        edits: &[Edit],
    ) -> Result<String, Error> {
        let mut expected = self.parse(text, path)?;
        let target = member_mut(&mut expected, entry);
        let changed = target
            .and_then(|target| edits.iter().try_for_each(|edit| edit.apply(target)))
            .and_then(|()| match self {
                Self::Json => json::edit(text, entry, edits),
                Self::Toml => toml::edit(text, entry, edits),
            });
        changed
            .filter(|text| self.parse(text, path).is_ok_and(|found| found == expected))
            .ok_or_else(|| Error::Unsafe { path: path.into() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(syntax: Syntax, text: &str) -> Result<String, Error> {
        let edits = [
            Edit::new(&[], "url", Action::Rename("command".into())),
            Edit::new(&[], "command", Action::Set(json!("p"))),
            Edit::new(&[], "headers", Action::Remove),
            Edit::new(&[], "args", Action::Set(json!(["a", "b"]))),
        ];
        syntax.edit(text, Path::new("f"), &["s".into()], &edits)
    }

    #[test]
    fn json_keeps_its_layout_and_every_comment() {
        for (before, after) in [
            (
                r#"{"s":{"url":"//","headers":{}}}"#,
                r#"{"s":{"command":"p","args": ["a", "b"]}}"#,
            ),
            (
                "{\"s\": {\r\n\t\"url\": \"u\", // 1\r\n\t\"headers\": {},\r\n}}",
                "{\"s\": {\r\n\t\"command\": \"p\", // 1\r\n\t\"args\": [\"a\", \"b\"],\r\n}}",
            ),
            (
                "{\"s\": {\n  \"headers\": { // 1\n  },\n  \"args\": [/* 2 */],\n  \"url\": \"u\" // 3\n}}",
                "{\"s\": {\n  // 1\n  /* 2 */\n  \"args\": [\"a\", \"b\"],\n  \"command\": \"p\" // 3\n}}",
            ),
        ] {
            assert_eq!(edited(Syntax::Json, before).unwrap(), after);
        }
    }

    #[test]
    fn toml_keeps_its_layout_and_every_comment() {
        let before = "[s] # 0\n# 1\nurl = 'u#' # 2\nargs = [\n 'x', # 3\n]\n\n[s.headers] # 4\nA = 'b' # 5\n";
        let after = "[s] # 0\n# 1\n# 4\n# 5\n# 3\ncommand = \"p\" # 2\nargs = [\"a\", \"b\"]\n";
        assert_eq!(edited(Syntax::Toml, before).unwrap(), after);
        let crlf = |text: &str| text.replace('\n', "\r\n");
        assert_eq!(edited(Syntax::Toml, &crlf(before)).unwrap(), crlf(after));
    }

    #[test]
    fn a_repeated_key_that_would_come_back_stops_the_edit() {
        let result = edited(Syntax::Json, r#"{"s": {"url": "a", "url": "b"}}"#);
        assert!(matches!(result, Err(Error::Unsafe { .. })));
    }

    #[test]
    fn half_a_surrogate_pair_elsewhere_in_the_file_is_kept() {
        let after = edited(Syntax::Json, r#"{"history": "\ud83d", "s": {"url": "u"}}"#).unwrap();
        assert!(after.starts_with(r#"{"history": "\ud83d", "s": {"command""#));
    }
}
