//! Reading text, and writing files so that a crash leaves the old content or the new.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use crate::Error;

const MAX_TEXT_MIB: u64 = 256;

/// Reads a text file: UTF-8, or whatever its byte order mark says. The mark is dropped and line
/// ends are left as they are.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let file = File::open(path).map_err(Error::io("read", path))?;
    let limit = MAX_TEXT_MIB << 20;
    let mut bytes = Vec::new();
    file.take(limit + 1)
        .read_to_end(&mut bytes)
        .map_err(Error::io("read", path))?;
    if bytes.len() as u64 > limit {
        return Err(Error::TooLarge {
            path: path.to_owned(),
            limit_mib: MAX_TEXT_MIB,
        });
    }
    decode_text(&bytes, path)
}

/// [`read_text`] for bytes already read; `path` names them in an error.
pub fn decode_text(bytes: &[u8], path: &Path) -> Result<String, Error> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let good = text.split('\u{fffd}').next().unwrap_or_default();
        return Err(Error::NotText {
            path: path.to_owned(),
            line: good.matches('\n').count() + 1,
        });
    }
    Ok(text.into_owned())
}

/// Replaces a text file that a person keeps, as [`write_atomic`] does, in the encoding and with
/// the byte order mark that it has now.
pub fn rewrite_text(path: &Path, text: &str) -> Result<(), Error> {
    let mut start = Vec::new();
    if let Ok(file) = File::open(path) {
        let read = file.take(3).read_to_end(&mut start);
        read.map_err(Error::io("read", path))?;
    }
    let marked = || std::iter::once(0xfeff).chain(text.encode_utf16());
    let bytes: Vec<u8> = match start[..] {
        [0xef, 0xbb, 0xbf] => [&start, text.as_bytes()].concat(),
        [0xff, 0xfe, ..] => marked().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => marked().flat_map(u16::to_be_bytes).collect(),
        _ => text.into(),
    };
    write_atomic(path, &bytes)
}

/// Creates a folder, and any missing above it, that only this user can enter.
pub fn create_private_dir(path: &Path) -> Result<(), Error> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(path)
        .map_err(Error::io("create", path))
}

/// Replaces a file in one step, durably, creating its folder if need be. An existing file keeps
/// its permissions, and a symbolic link is written through.
pub fn write_atomic(path: &Path, content: &[u8]) -> Result<(), Error> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        fs::create_dir_all(folder_of(&target))?;
        let existing = fs::metadata(&target).ok();
        let permissions = existing.as_ref().map(fs::Metadata::permissions);
        let staged = stage(&target, content, permissions.or_else(ordinary))?;
        if let Some(existing) = existing {
            // Under sudo the file must stay its owner's. Anyone else may not give files away.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let _ = fchown(staged.as_file(), Some(existing.uid()), Some(existing.gid()));
            }
            // The umask narrowed them when the file was created.
            staged.as_file().set_permissions(existing.permissions())?;
        }
        staged.persist(&target)?;
        sync_folder(&target)
    };
    write().map_err(Error::io("write", path))
}

/// Like [`write_atomic`], but only this user can read the file and any folder made for it.
pub fn write_private(path: &Path, content: &[u8]) -> Result<(), Error> {
    create_private_dir(folder_of(path))?;
    let write = || {
        stage(path, content, None)?.persist(path)?;
        sync_folder(path)
    };
    write().map_err(Error::io("write", path))
}

/// Like [`write_private`], but leaves an existing file alone and then returns `false`. Of several
/// racing processes exactly one wins, and none can read a half-written file: use it for keys.
pub fn create_private(path: &Path, content: &[u8]) -> Result<bool, Error> {
    create_private_dir(folder_of(path))?;
    let write = || match stage(path, content, None)?.persist_noclobber(path) {
        Ok(_) => sync_folder(path).map(|()| true),
        Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(refused) => Err(refused.error),
    };
    write().map_err(Error::io("write", path))
}

/// Writes `content` to disk beside `path`; privately, unless `permissions` say otherwise.
fn stage(
    path: &Path,
    content: &[u8],
    permissions: Option<Permissions>,
) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".pinhold-").suffix(".tmp");
    if let Some(permissions) = permissions.filter(|_| cfg!(unix)) {
        builder.permissions(permissions);
    }
    let mut staged = builder.tempfile_in(folder_of(path))?;
    staged.write_all(content)?;
    staged.as_file().sync_all()?;
    Ok(staged)
}

/// What `File::create` would ask for.
fn ordinary() -> Option<Permissions> {
    #[cfg(unix)]
    return Some(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    #[cfg(not(unix))]
    None
}

/// A rename is durable only once its folder is on disk.
fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder_of(path))?.sync_all()?;
    }
    Ok(())
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_read_and_dropped() {
        let utf16: Vec<u8> = "\u{feff}é\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in ["é\r\n".as_bytes(), "\u{feff}é\r\n".as_bytes(), &utf16] {
            assert_eq!(decode_text(bytes, Path::new("f")).unwrap(), "é\r\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        let error = decode_text(b"a\ncaf\xe9\n", Path::new("f")).unwrap_err();
        assert!(error.to_string().starts_with("f:2: this is not UTF-8"));
    }

    #[test]
    fn only_the_first_creator_wins() {
        let dir = tempfile::tempdir().unwrap();
        let key = dir.path().join("keys/key");
        assert!(create_private(&key, b"first").unwrap());
        assert!(!create_private(&key, b"second").unwrap());
        assert_eq!(fs::read(&key).unwrap(), b"first");
        assert_eq!(fs::read_dir(folder_of(&key)).unwrap().count(), 1);
    }

    #[cfg(unix)]
    #[test]
    fn replacing_keeps_links_and_permissions() {
        use std::os::unix::fs::{PermissionsExt, symlink};
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        let dir = tempfile::tempdir().unwrap();
        let (file, link) = (dir.path().join("own/file"), dir.path().join("link"));
        write_private(&file, b"old").unwrap();
        symlink(&file, &link).unwrap();
        write_atomic(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!((mode(&file), mode(folder_of(&file))), (0o600, 0o700));
    }
}
