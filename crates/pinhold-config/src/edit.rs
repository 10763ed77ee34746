//! Changing `pinhold.toml` for a person: comments, order and line ends stay as they are, and a
//! change that would not load is never saved.

use std::path::{Path, PathBuf};

use pinhold_system::FileLock;
use toml_edit::{DocumentMut, Item, Table, Value};

use crate::{Config, Error, Template};

/// A configuration file being changed. Nothing is written before [`Editor::save`], and other
/// editors of the same file wait until this one is dropped.
pub struct Editor {
    path: PathBuf,
    before: String,
    document: DocumentMut,
    _lock: Option<FileLock>,
}

impl Editor {
    /// Opens the file at `path`, or an empty one if there is none.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let state = Config::parse("", path)?.state_dir()?;
        let lock = FileLock::acquire(&state.join("edit.lock"))?;
        Ok(Self {
            _lock: Some(lock),
            ..Self::preview(path)?
        })
    }

    /// Like [`Editor::open`], for changes that will not be saved: it creates and locks nothing.
    pub fn preview(path: &Path) -> Result<Self, Error> {
        let before = match pinhold_system::read_text(path) {
            Err(error) if error.is_not_found() => String::new(),
            text => text?,
        };
        Config::parse(&before, path)?;
        Ok(Self {
            path: path.to_owned(),
            document: before.parse().map_err(|_| Error::Edit {
                server: String::new(),
                path: path.to_owned(),
                cause: "the file is not valid TOML",
            })?,
            before,
            _lock: None,
        })
    }

    /// The configuration with the changes so far.
    pub fn config(&self) -> Result<Config, Error> {
        Config::parse(&self.text(), &self.path)
    }

    /// Adds `[servers.NAME]` with the given settings.
    pub fn add_server(&mut self, name: &str, mut settings: Table) -> Result<(), Error> {
        crate::check_server_name(name).map_err(|cause| self.refuse(name, cause))?;
        let exists = self
            .document
            .get("servers")
            .and_then(|all| all.get(name))
            .is_some();
        if exists {
            return Err(self.refuse(
                name,
                "it is already there; edit the file, or use another name",
            ));
        }
        // Comments that end the file would otherwise move below the new table.
        let trailing = self
            .document
            .trailing()
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if !trailing.trim().is_empty() && !self.document.get("servers").is_some_and(Item::is_value)
        {
            settings
                .decor_mut()
                .set_prefix(format!("{}\n\n", trailing.trim_end()));
            self.document.set_trailing("");
        }
        let servers = self.document.entry("servers").or_insert_with(|| {
            let mut table = Table::new();
            table.set_implicit(true);
            table.into()
        });
        servers[name] = match servers.is_value() {
            true => settings.into_inline_table().into(),
            false => settings.into(),
        };
        Ok(())
    }

    /// Removes a server, keeping any comments above it.
    pub fn remove_server(&mut self, name: &str) {
        let servers = self
            .document
            .get_mut("servers")
            .and_then(Item::as_table_like_mut);
        let removed = servers.and_then(|servers| servers.remove(name));
        let above = removed
            .as_ref()
            .and_then(|item| item.as_table()?.decor().prefix()?.as_str());
        if let Some(comments) = above.filter(|text| !text.trim().is_empty()) {
            let trailing = self.document.trailing().as_str().unwrap_or_default();
            let trailing = format!("{}\n{trailing}", comments.trim_end());
            self.document.set_trailing(trailing);
        }
    }

    /// Replaces one of a server's arguments with exactly `text`.
    pub fn set_argument(&mut self, server: &str, index: usize, text: &str) -> Result<(), Error> {
        let missing = self.refuse(server, "it has no such argument");
        let argument = ["servers", server, "args"]
            .into_iter()
            .try_fold(self.document.as_item_mut(), |item, key| {
                item.as_table_like_mut()?.get_mut(key)
            })
            .and_then(|args| args.as_array_mut()?.get_mut(index))
            .ok_or(missing)?;
        let decor = argument.decor().clone();
        *argument = Value::from(Template::literal(text).as_written());
        *argument.decor_mut() = decor;
        Ok(())
    }

    /// Writes the file if it changed, and returns what it now holds.
    pub fn save(self) -> Result<Config, Error> {
        let (config, text) = (self.config()?, self.text());
        if text != self.before {
            // Running gateways take an empty file for one that is being saved.
            let text = if text.is_empty() { "\n" } else { &text };
            pinhold_system::rewrite_text(&self.path, text)?;
        }
        Ok(config)
    }

    fn text(&self) -> String {
        with_line_ends_of(&self.before, &self.document.to_string())
    }

    fn refuse(&self, server: &str, cause: &'static str) -> Error {
        Error::Edit {
            server: server.to_owned(),
            path: self.path.clone(),
            cause,
        }
    }
}

/// `text` with CRLF line ends if that is how `model` ends its first line.
pub fn with_line_ends_of(model: &str, text: &str) -> String {
    match model.split_once('\n') {
        Some((first, _)) if first.ends_with('\r') => {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        }
        _ => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(before: &str, change: impl FnOnce(&mut Editor)) -> String {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("pinhold.toml");
        std::fs::write(&path, before).unwrap();
        let mut editor = Editor::preview(&path).unwrap();
        change(&mut editor);
        editor.save().unwrap();
        std::fs::read_to_string(path).unwrap()
    }

    fn add(editor: &mut Editor) {
        let settings = Table::from_iter([("command", "new")]);
        editor.add_server("my b", settings).unwrap();
    }

    #[test]
    fn a_new_server_follows_the_text_as_it_was_saved() {
        let before =
            "\u{feff}# mine\r\n[servers.a]\r\ncommand = 'x' # why\r\n# zone = 'public'\r\n";
        let added = "\r\n[servers.\"my b\"]\r\ncommand = \"new\"\r\n";
        assert_eq!(edited(before, add), format!("{before}{added}"));
        let undone = edited(before, |editor| {
            add(editor);
            editor.remove_server("my b");
        });
        assert_eq!(undone, before);
    }

    #[test]
    fn servers_written_in_other_styles_take_a_new_one() {
        for before in [
            "servers = { a = { command = 'x' } }\n",
            "servers.a.command = 'x'\n",
        ] {
            let config = Config::parse(&edited(before, add), Path::new("f")).unwrap();
            assert_eq!(Vec::from_iter(config.servers.keys()), ["a", "my b"]);
        }
    }

    #[test]
    fn an_argument_keeps_its_comments() {
        let file =
            |arg: &str| format!("[servers.a]\ncommand = 'x'\nargs = [\n  # it\n  {arg},\n]\n");
        let after = edited(&file("'p'"), |editor| {
            editor.set_argument("a", 0, "p@1").unwrap()
        });
        assert_eq!(after, file("\"p@1\""));
    }
}
