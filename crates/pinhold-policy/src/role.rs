//! What an argument's name says that its value is.
//!
//! Schemas have no type for paths or commands, so names are the only sign. The
//! last word decides: `output_path` is a path, and `path_style` is not.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A file or folder.
    Path,
    /// A folder that the call's other paths may be relative to.
    Folder,
    /// A URL or host name.
    Address,
    /// A shell command line, or its arguments.
    Command,
    /// A program or query.
    Code,
    /// A diff, whose headers name files.
    Patch,
    /// Text to store or show.
    Prose,
    /// A name that may hold slashes, such as a branch's.
    Name,
    Unknown,
}

impl Role {
    pub(crate) fn of(name: &str) -> Self {
        let (rest, last) = last_word(name.as_bytes());
        match Self::of_word(last) {
            // `file_name` and `commandLine` are what their first word says.
            None if [&b"name"[..], b"names", b"line", b"list"]
                .iter()
                .any(|word| last.eq_ignore_ascii_case(word)) =>
            {
                Self::of_word(last_word(rest).1).unwrap_or(Self::Unknown)
            }
            Some(Self::Path) if Self::of_word(last_word(rest).1) == Some(Self::Folder) => {
                Self::Folder
            }
            Some(Self::Path) if is_project(last_word(rest).1) => Self::Folder,
            role => role.unwrap_or(Self::Unknown),
        }
    }

    /// The role of a member of an object that itself has the role `self`.
    pub(crate) fn of_member(self, name: &str) -> Self {
        // `target.value` and `command.0` are still a path and a command.
        match Self::of(name) {
            Self::Unknown if name == "value" || name == "name" => self,
            role => role,
        }
    }

    pub(crate) fn is_path(self) -> bool {
        matches!(self, Self::Path | Self::Folder)
    }

    pub(crate) fn may_be_a_place(self) -> bool {
        self.is_path() || matches!(self, Self::Address | Self::Unknown)
    }

    fn of_word(word: &[u8]) -> Option<Self> {
        let mut lower = [0; 12];
        let lower = lower.get_mut(..word.len())?;
        lower.copy_from_slice(word);
        lower.make_ascii_lowercase();
        Some(match &*lower {
            b"path" | b"paths" | b"file" | b"files" | b"filename" | b"filenames" | b"filepath"
            | b"filepaths" | b"pathname" | b"source" | b"src" | b"destination" | b"dest"
            | b"dst" | b"outfile" | b"dirs" | b"directories" | b"folders" => Self::Path,
            b"dir" | b"directory" | b"folder" | b"cwd" | b"workdir" | b"dirname" | b"root" => {
                Self::Folder
            }
            b"url" | b"urls" | b"uri" | b"uris" | b"href" | b"host" | b"hosts" | b"hostname"
            | b"domain" | b"domains" | b"endpoint" | b"website" => Self::Address,
            b"command" | b"commands" | b"cmd" | b"cmdline" | b"commandline" | b"args" | b"argv"
            | b"arguments" | b"shell" | b"bash" | b"exec" => Self::Command,
            b"code" | b"script" | b"expression" | b"function" | b"sql" | b"program" => Self::Code,
            b"branch" | b"ref" | b"tag" | b"tags" | b"label" | b"labels" => Self::Name,
            b"patch" | b"diff" => Self::Patch,
            b"content" | b"contents" | b"text" | b"body" | b"message" | b"description"
            | b"comment" | b"title" | b"summary" | b"string" | b"str" | b"pattern"
            | b"patterns" | b"regex" | b"replacement" | b"prompt" => Self::Prose,
            _ => return None,
        })
    }
}

fn is_project(word: &[u8]) -> bool {
    let words = [
        &b"repo"[..],
        b"repository",
        b"project",
        b"workspace",
        b"base",
    ];
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}

/// Splits `outputPath`, `output_path` or `output-path2` before its last word.
fn last_word(name: &[u8]) -> (&[u8], &[u8]) {
    let end = name.iter().rposition(u8::is_ascii_alphabetic);
    let name = &name[..end.map_or(0, |last| last + 1)];
    let starts_word = |at: &usize| {
        let (before, here) = (name[at - 1], name[*at]);
        !before.is_ascii_alphabetic() || before.is_ascii_lowercase() && here.is_ascii_uppercase()
    };
    name.split_at((1..name.len()).rev().find(starts_word).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::Role;

    #[test]
    fn the_last_word_decides() {
        for (name, role) in [
            ("path", Role::Path),
            ("outputPath", Role::Path),
            ("FILE_NAME", Role::Path),
            ("file2", Role::Path),
            ("repo_path", Role::Folder),
            ("workingDirectory", Role::Folder),
            ("commandLine", Role::Command),
            ("imageURL", Role::Address),
            ("oldText", Role::Prose),
            ("path_style", Role::Unknown),
            ("xpath", Role::Unknown),
            ("name", Role::Unknown),
            ("é", Role::Unknown),
            ("", Role::Unknown),
        ] {
            assert_eq!(Role::of(name), role, "{name}");
        }
    }
}
