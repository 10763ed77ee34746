//! Pins, keys and settings as an earlier commit had them, read through the user's `git`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use pinhold_config::Config;
use pinhold_core::{Pins, visible};
use pinhold_system::decode_text;

use crate::{Error, PinFile, Signed, Trust};

/// How many earlier versions of a pin file are searched for one that verifies.
const HISTORY_DEPTH: &str = "--max-count=25";
/// The mode that git gives a submodule's entry.
const SUBMODULE: &str = "160000";

/// A file, link or submodule that differs between a [`Revision`] and the work tree.
pub struct Change {
    /// From the top of the work tree.
    pub name: String,
    pub path: PathBuf,
    pub is_submodule: bool,
}

/// One commit of the repository that holds a configuration.
#[derive(Debug, Clone)]
pub struct Revision {
    /// The top of the work tree.
    root: PathBuf,
    commit: String,
}

impl Revision {
    /// The commit that `reference` names in the repository around `folder`.
    pub fn find(folder: &Path, reference: &str) -> Result<Self, Error> {
        let root = git_line(folder, &["rev-parse", "--show-toplevel"])?;
        let commit = format!("{reference}^{{commit}}");
        let resolve = ["rev-parse", "--verify", "--end-of-options", &commit];
        let commit = git_line(folder, &resolve).map_err(|_| {
            let reference = visible(reference);
            Error::Git(format!("no commit is named `{reference}`; fetch it first"))
        })?;
        let root = pinhold_system::canonical(Path::new(&root))?;
        Ok(Self { root, commit })
    }

    /// Whether `path` is inside the repository.
    pub fn holds(&self, path: &Path) -> bool {
        self.relative(path).is_some()
    }

    /// Works on the path as written, since a link in the work tree is the pull request's own.
    fn relative(&self, path: &Path) -> Option<String> {
        let mut parts = Vec::new();
        for part in path.strip_prefix(&self.root).ok()? {
            match part.to_str()? {
                ".." => drop(parts.pop()?),
                name => parts.push(name),
            }
        }
        Some(parts.join("/"))
    }

    /// The name and text of each file that `folder` had and that `wanted` picks.
    pub fn files(
        &self,
        folder: &Path,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(String, String)>, Error> {
        let outside = || Error::Git(format!("{} is outside the repository", folder.display()));
        let inside = format!("./{}/", self.relative(folder).ok_or_else(outside)?);
        let tree = git(&self.root, &["ls-tree", "-z", &self.commit, "--", &inside])?;
        let mut files = Vec::new();
        for entry in String::from_utf8_lossy(&tree).split_terminator('\0') {
            let (about, path) = entry.split_once('\t').unwrap_or_default();
            let name = path.rsplit('/').next().unwrap_or(path);
            if let [_, "blob", id] = about.split(' ').collect::<Vec<_>>()[..]
                && wanted(name)
            {
                let bytes = git(&self.root, &["cat-file", "blob", id])?;
                files.push((name.to_owned(), decode_text(&bytes, Path::new(path))?));
            }
        }
        Ok(files)
    }

    /// What the work tree has added, changed or removed since, apart from files that git ignores.
    pub fn changes(&self) -> Result<Vec<Change>, Error> {
        let compare = [
            "diff",
            "--raw",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let tracked = git(&self.root, &[&compare[..], &[&self.commit, "--"]].concat())?;
        let new = git(
            &self.root,
            &["ls-files", "-z", "--others", "--exclude-standard"],
        )?;
        let (tracked, new) = (
            String::from_utf8_lossy(&tracked),
            String::from_utf8_lossy(&new),
        );
        let fields: Vec<_> = tracked.split_terminator('\0').collect();
        let tracked = fields.chunks_exact(2).map(|entry| {
            let mut modes = entry[0].trim_start_matches(':').split(' ').take(2);
            (entry[1], modes.any(|mode| mode == SUBMODULE))
        });
        let all = tracked.chain(new.split_terminator('\0').map(|name| (name, false)));
        let change = |(name, is_submodule): (&str, bool)| Change {
            name: name.to_owned(),
            path: self.root.join(name),
            is_submodule,
        };
        Ok(all.map(change).collect())
    }

    /// The pin file of `server` with its signatures, if the commit had one.
    pub fn pins(&self, config: &Config, server: &str) -> Result<Option<Signed>, Error> {
        let file = PinFile::new(config, server);
        let wanted = |name: &str| name == file.file_name() || file.is_signature(name);
        let (texts, signatures): (Vec<_>, Vec<_>) = self
            .files(&config.pins_dir(), wanted)?
            .into_iter()
            .partition(|(name, _)| *name == file.file_name());
        let signatures: Vec<_> = signatures.into_iter().map(|(_, text)| text).collect();
        let text = texts.into_iter().next();
        Ok(text.map(|(_, text)| Signed::new(text, &signatures)))
    }
}

/// The newest committed pins of `server`, other than `except`, that met the threshold of `trust`.
/// They are what a signer can be shown changes from. There are none outside a repository.
pub fn last_approved(
    config: &Config,
    server: &str,
    trust: &Trust,
    except: &Signed,
) -> Option<Pins> {
    let mut revision = Revision::find(config.dir(), "HEAD").ok()?;
    let pattern = format!(
        "{}*",
        revision.relative(&PinFile::new(config, server).path())?
    );
    let log = ["log", HISTORY_DEPTH, "--format=%H", "--", &pattern];
    let commits = git_line(&revision.root, &log).ok()?;
    let approved = commits.lines().filter_map(|commit| {
        revision.commit = commit.to_owned();
        let signed = revision.pins(config, server).ok()??;
        signed.enough_signers(trust).ok()?;
        let same = signed.text.lines().eq(except.text.lines());
        signed
            .dangerous_unverified_pins(server)
            .ok()
            .filter(|_| !same)
    });
    // Not simply the last commit: that could be a rollback, made to hide what it undoes.
    approved.max_by_key(|pins| pins.serial)
}

fn git_line(folder: &Path, arguments: &[&str]) -> Result<String, Error> {
    let output = git(folder, arguments)?;
    Ok(String::from_utf8_lossy(&output).trim_end().to_owned())
}

fn git(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, Error> {
    let mut command = Command::new("git");
    command.arg("-C").arg(folder).args(arguments);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| Error::Git(format!("{error}; install git")))?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Git(visible(message.trim()).to_string()));
    }
    Ok(output.stdout)
}
