//! Turns a path as an agent wrote it into the places that it can mean.
//!
//! Servers differ in where they start a relative path, and in whether they remove
//! `..` before or after following links. Every reading is returned, so that a check
//! holds whichever the server takes.

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

/// The kernel gives up at about this many links in one path.
const MAX_LINKS: usize = 40;

/// Variables that shells and some servers expand, and that can lead to pinhold's files.
const VARIABLES: [&str; 9] = [
    "PINHOLD_HOME",
    "PINHOLD_CONFIG",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "APPDATA",
    "LOCALAPPDATA",
    "USERPROFILE",
    "HOME",
];

/// Where one server's paths start from. Build it once per server.
#[derive(Clone, Debug, Default)]
pub struct Folders {
    /// Absolute, with links resolved.
    pub(crate) bases: Vec<PathBuf>,
    pub(crate) user_home: Option<PathBuf>,
}

impl Folders {
    /// Takes every folder that the server may resolve a relative path against.
    pub fn new(bases: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut folders = Self {
            bases: Vec::new(),
            user_home: std::env::home_dir(),
        };
        for base in bases {
            let base = resolve(Path::new(""), &absolute(&base));
            if !folders.bases.contains(&base) {
                folders.bases.push(base);
            }
        }
        folders
    }

    /// Sets what `~` stands for, in place of this user's home folder.
    pub fn with_user_home(mut self, home: PathBuf) -> Self {
        self.user_home = Some(home);
        self
    }

    /// Undoes the spellings that servers undo: quotes, `file:` URLs, `~` and variables.
    pub(crate) fn expand<'a>(&self, text: &'a str) -> Cow<'a, Path> {
        let text = text.trim().trim_matches(['"', '\'']);
        if let Some(path) = from_file_url(text) {
            return Cow::Owned(path);
        }
        let (first, rest) = text
            .split_once(std::path::is_separator)
            .unwrap_or((text, ""));
        match self.stands_for(first) {
            Some(start) => Cow::Owned(start.join(rest.trim_start_matches(std::path::is_separator))),
            None => Cow::Borrowed(Path::new(text)),
        }
    }

    fn stands_for(&self, first: &str) -> Option<PathBuf> {
        if let Some(user) = first.strip_prefix('~') {
            let home = self.user_home.as_ref()?;
            let own = user.is_empty() || home.ends_with(user);
            return Some(if own {
                home.clone()
            } else {
                home.with_file_name(user)
            });
        }
        let name = first
            .strip_prefix(['$', '%'])?
            .trim_matches(['{', '}', '%']);
        match name {
            "PWD" => Some(PathBuf::from(".")),
            "HOME" => self.user_home.clone(),
            _ if VARIABLES.contains(&name) => std::env::var_os(name).map(PathBuf::from),
            _ => None,
        }
    }
}

pub(crate) fn is_file_url(text: &str) -> bool {
    text.get(..5)
        .is_some_and(|scheme| scheme.eq_ignore_ascii_case("file:"))
}

fn from_file_url(text: &str) -> Option<PathBuf> {
    let rest = text.get(5..).filter(|_| is_file_url(text))?;
    if !rest.starts_with(['/', '\\']) {
        // SQLite and others read `file:notes.db?mode=rw` as a relative path.
        return rest.split('?').next().map(PathBuf::from);
    }
    let mut url = url::Url::parse(text).ok()?;
    // Most servers take the path and ignore the host.
    url.set_host(None).ok()?;
    url.to_file_path().ok()
}

/// Whether `text` can only be meant as a path, whatever the argument is called.
pub(crate) fn is_anchored(text: &str) -> bool {
    let text = text.trim_start().trim_start_matches(['"', '\'']);
    let starts = ["/", "~/", "./", "../", "$HOME", "${HOME}"];
    starts.iter().any(|start| text.starts_with(start))
        || matches!(text, "~" | "..")
        || is_file_url(text)
        || Path::new(text).is_absolute()
}

pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Joins `path` to `base` and removes `.` and `..`, without looking at the disk.
pub(crate) fn clean(base: &Path, path: &Path) -> PathBuf {
    let mut cleaned = base.to_owned();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(cleaned.pop()),
            part => cleaned.push(part),
        }
    }
    cleaned
}

/// The places that `path` reaches from `base`: as the kernel walks it, and as a
/// server does that cleans it first.
pub(crate) fn readings(base: &Path, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walked = resolve(base, path);
    let climbs = path.components().any(|part| part == Component::ParentDir);
    let cleaned = climbs.then(|| resolve(Path::new(""), &clean(base, path)));
    let other = cleaned.filter(|cleaned| *cleaned != walked);
    std::iter::once(walked).chain(other)
}

/// Follows links as the kernel would, from a `base` that holds none. Unlike
/// `canonicalize`, it also places a file that does not exist yet.
pub(crate) fn resolve(base: &Path, path: &Path) -> PathBuf {
    let parts = |path: &Path| -> Vec<OsString> {
        let parts = path.components().rev();
        parts.map(|part| part.as_os_str().to_owned()).collect()
    };
    let mut place = base.to_owned();
    let mut ahead = parts(path);
    let mut links = 0;
    // How far `place` lies below the last thing that exists. The disk is not asked there.
    let mut missing = 0_usize;
    while let Some(part) = ahead.pop() {
        if part == ".." {
            place.pop();
            missing = missing.saturating_sub(1);
        } else if part != "." {
            place.push(&part);
            if missing > 0 {
                missing += 1;
            } else if place.parent().is_some() {
                match link_target(&place) {
                    Ok(Some(target)) if links < MAX_LINKS => {
                        links += 1;
                        place.pop();
                        ahead.extend(parts(&target));
                    }
                    Ok(None) => {}
                    _ => missing = 1,
                }
            }
        }
    }
    place
}

fn link_target(path: &Path) -> std::io::Result<Option<PathBuf>> {
    match std::fs::read_link(path) {
        Ok(target) => Ok(Some(target)),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(error),
        Err(error) if cfg!(unix) && error.raw_os_error().is_some() => match error.kind() {
            ErrorKind::InvalidInput => Ok(None),
            _ => Err(error),
        },
        Err(_) => path.symlink_metadata().map(|_| None),
    }
}
