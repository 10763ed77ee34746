//! Pin files on disk: `SERVER.json`, with signatures in `SERVER.json[.ID].sig` or `.asc`.
//!
//! Any signature beside a pin file is tried, and one that does not fit is ignored. So a new
//! signature can be put down before the text that it signs, and a writer that is killed at any
//! moment leaves pins that verify, old or new.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use pinhold_config::Config;
use pinhold_core::Digest;
use pinhold_system::{Error, read_text, write_atomic};

use crate::{Reason, Refusal, Signed, ssh};

/// Git on Windows would otherwise convert the line ends, which other verifiers do not forgive.
const GIT_ATTRIBUTES: &str = "# Signatures cover these files byte for byte.\n* text eol=lf\n";

/// Changes when any pin, signature or trusted key does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(u64);

/// Looks at the pins and trust folders without reading a file, for polling. Take it before loading.
pub fn fingerprint(config: &Config) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    for folder in [config.pins_dir(), config.trust_dir()] {
        for name in file_names(&folder).unwrap_or_default() {
            let path = folder.join(name);
            (stamp(&path), path).hash(&mut hasher);
        }
    }
    Fingerprint(hasher.finish())
}

/// This follows links, since Kubernetes updates a mounted folder by moving one.
fn stamp(path: &Path) -> Option<(u64, Option<SystemTime>, Option<SystemTime>)> {
    let found = fs::metadata(path).ok()?;
    Some((found.len(), found.modified().ok(), found.created().ok()))
}

/// The files in `folder` that are not hidden, sorted; none if it does not exist.
pub(crate) fn file_names(folder: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.map_err(Error::io("read", folder))?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry.map_err(Error::io("read", folder))?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let plain = entry.file_type().is_ok_and(|kind| kind.is_file());
        if !name.starts_with('.') && (plain || entry.path().is_file()) {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// The place of one server's pins.
#[derive(Debug, Clone)]
pub struct PinFile {
    folder: PathBuf,
    server: String,
}

impl PinFile {
    pub fn new(config: &Config, server: &str) -> Self {
        Self::in_folder(config.pins_dir(), server)
    }

    pub fn in_folder(folder: PathBuf, server: &str) -> Self {
        let server = server.to_owned();
        Self { folder, server }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(self.file_name())
    }

    pub fn file_name(&self) -> String {
        format!("{}.json", self.server)
    }

    /// Whether a file of this name holds a signature of these pins.
    pub fn is_signature(&self, name: &str) -> bool {
        let rest = name.strip_prefix(&self.file_name());
        let id = rest.and_then(|it| it.strip_suffix(".sig").or(it.strip_suffix(".asc")));
        let is_id = |id: &str| id.len() == 12 && id.bytes().all(|it| it.is_ascii_hexdigit());
        id.is_some_and(|id| id.is_empty() || id.strip_prefix('.').is_some_and(is_id))
    }

    /// Reads the text and its signatures as they were at one moment.
    pub fn read(&self) -> Result<Signed, Refusal> {
        let stamps = || [stamp(&self.folder), stamp(&self.path())];
        let refuse = |error: Error| match error.is_not_found() {
            true => Refusal::new(&self.server, Reason::Missing),
            false => Refusal::new(&self.server, Reason::Unreadable(error)),
        };
        let mut attempts_left = 5;
        loop {
            let before = stamps();
            let text = read_text(&self.path()).map_err(refuse)?;
            let paths = self.signature_paths().map_err(refuse)?;
            let files: Vec<_> = paths.iter().map(|path| read_text(path)).collect();
            let vanished = files
                .iter()
                .any(|it| it.as_ref().is_err_and(Error::is_not_found));
            attempts_left -= 1;
            if attempts_left == 0 || (!vanished && before == stamps()) {
                // One unreadable signature must not void the others; it counts as damaged.
                let files: Vec<_> = files.into_iter().map(Result::unwrap_or_default).collect();
                return Ok(Signed::new(text, &files));
            }
        }
    }

    fn signature_paths(&self) -> Result<Vec<PathBuf>, Error> {
        let names = file_names(&self.folder)?.into_iter();
        let signatures = names.filter(|name| self.is_signature(name));
        Ok(signatures.map(|name| self.folder.join(name)).collect())
    }

    /// Where `signature` goes: under the usual name, or under one that no other signature has.
    fn signature_path(&self, signature: &str, usual: bool) -> PathBuf {
        let is_ssh = signature.starts_with(ssh::SIGNATURE_HEADER);
        let extension = if is_ssh { "sig" } else { "asc" };
        let id = match usual {
            true => String::new(),
            false => format!(".{}", Digest::of(signature.as_bytes()).short()),
        };
        let name = format!("{}{id}.{extension}", self.file_name());
        self.folder.join(name)
    }

    /// Deletes the pins and their signatures, and says whether there were any.
    pub fn remove(&self) -> Result<bool, Error> {
        let text = Some(self.path()).filter(|path| path.exists());
        for path in text.iter().chain(&self.signature_paths()?) {
            fs::remove_file(path).map_err(Error::io("remove", path))?;
        }
        Ok(text.is_some())
    }

    /// Replaces the text, and all its signatures by this one.
    pub(crate) fn replace(&self, text: &str, signature: &str) -> Result<(), Error> {
        let attributes = self.folder.join(".gitattributes");
        if !attributes.exists() {
            write_atomic(&attributes, GIT_ATTRIBUTES.as_bytes())?;
        }
        let [staged, usual] = [false, true].map(|usual| self.signature_path(signature, usual));
        write_atomic(&staged, signature.as_bytes())?;
        write_atomic(&self.path(), text.as_bytes())?;
        fs::rename(&staged, &usual).map_err(Error::io("write", &usual))?;
        for stale in self.signature_paths()?.iter().filter(|it| **it != usual) {
            fs::remove_file(stale).map_err(Error::io("remove", stale))?;
        }
        Ok(())
    }

    /// Adds a signature to the text as it stands, and removes those that `is_stale` picks.
    pub(crate) fn add_signature(
        &self,
        signature: &str,
        is_stale: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let [own, usual] = [false, true].map(|usual| self.signature_path(signature, usual));
        write_atomic(&own, signature.as_bytes())?;
        for path in self.signature_paths()?.iter().filter(|it| **it != own) {
            if read_text(path).is_ok_and(|text| is_stale(&text)) {
                fs::remove_file(path).map_err(Error::io("remove", path))?;
            }
        }
        if !usual.exists() {
            fs::rename(&own, &usual).map_err(Error::io("write", &usual))?;
        }
        Ok(())
    }
}
