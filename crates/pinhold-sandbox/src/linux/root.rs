//! Builds a root file system that holds only what the plan names, each thing at its usual path.
//!
//! What is not there cannot be reached by any path, `..` and symbolic links included.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use libc::{MS_BIND, MS_NODEV, MS_NOEXEC, MS_NOSUID, MS_PRIVATE, MS_RDONLY, MS_REC};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::sys;
use crate::Native;
use crate::spec::Mount;

pub const DEVICES: [&str; 5] = [
    "/dev/full",
    "/dev/null",
    "/dev/random",
    "/dev/urandom",
    "/dev/zero",
];

const STREAMS: [(&str, &str); 4] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
];

/// The new root is built on top of this folder, which always exists and is never granted.
const STAGE: &str = "/dev";
const OPTIONS: &str = "size=1g,mode=0555";

/// The plan's paths have no links, so one that has appeared since is somebody's doing.
pub fn open(path: &Path) -> io::Result<OwnedFd> {
    let (flags, resolve) = (OFlags::PATH | OFlags::CLOEXEC, ResolveFlags::NO_SYMLINKS);
    Ok(rustix::fs::openat2(
        CWD,
        path,
        flags,
        Mode::empty(),
        resolve,
    )?)
}

pub fn is_folder(file: &OwnedFd) -> io::Result<bool> {
    Ok(FileType::from_raw_mode(rustix::fs::fstat(file)?.st_mode).is_dir())
}

pub fn enter(native: &Native) -> io::Result<()> {
    sys::mount("", Path::new("/"), "", MS_REC | MS_PRIVATE, "")?;
    let devices = DEVICES.iter().map(|path| (Path::new(path), None));
    let mounts = (native.mounts.iter()).map(|(path, mount)| (&**path, Some(*mount)));
    let mut sources = Vec::new();
    for (path, mount) in devices.chain(mounts) {
        sources.push((path, mount, open(path).map_err(at(path))?));
    }
    sys::mount(
        "tmpfs",
        Path::new(STAGE),
        "tmpfs",
        MS_NOSUID | MS_NODEV,
        OPTIONS,
    )?;

    // All is made before anything is mounted, so that nothing is ever made in a real folder.
    for (path, _, source) in &sources {
        match is_folder(source)? {
            true => make_folder(path)?,
            false => fs::write(make_room(path)?, "")?,
        }
    }
    make_skeleton(native)?;
    for (index, (path, mount, source)) in sources.iter().enumerate() {
        attach(source, &staged(path), *mount, index).map_err(at(path))?;
    }
    let sealed = MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC;
    for hole in native.holes.iter().map(|hole| staged(hole)) {
        if hole.is_dir() {
            sys::mount("tmpfs", &hole, "tmpfs", sealed, "mode=0")?;
        }
    }
    // A container that masks parts of its own /proc refuses this. Most servers can do without.
    _ = sys::mount("proc", &staged(Path::new("/proc")), "proc", sealed, "");
    std::env::set_current_dir(STAGE)?;
    sys::pivot_here()?;
    std::env::set_current_dir("/")
}

fn make_skeleton(native: &Native) -> io::Result<()> {
    make_folder(Path::new("/proc"))?;
    make_folder(&native.cwd)?;
    for folder in &native.scratch {
        make_folder(folder)?;
        fs::set_permissions(staged(folder), Permissions::from_mode(0o700))?;
    }
    let streams = STREAMS
        .iter()
        .map(|(at, to)| (Path::new(at), Path::new(to)));
    let links = native.links.iter().map(|link| (&*link.at, &*link.target));
    let links: Vec<_> = streams
        .chain(links)
        .map(|(path, target)| Ok((make_room(path)?, target)))
        .collect::<io::Result<_>>()?;
    for (path, target) in links {
        match symlink(target, &path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// `mount` is `None` for a device.
fn attach(source: &OwnedFd, target: &Path, mount: Option<Mount>, index: usize) -> io::Result<()> {
    let source = format!("/proc/self/fd/{}", source.as_raw_fd());
    // Where the kernel has no overlays for us, a cache is only readable.
    if mount == Some(Mount::Cache) && overlay(&source, target, index).is_ok() {
        return Ok(());
    }
    sys::mount(&source, target, "", MS_BIND | MS_REC, "")?;
    let flags = match mount {
        None => libc::MOUNT_ATTR_RDONLY,
        Some(Mount::Write) => libc::MOUNT_ATTR_NODEV,
        Some(Mount::Read | Mount::Cache) => libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_RDONLY,
    };
    sys::restrict_mount(target, flags | libc::MOUNT_ATTR_NOSUID)
}

fn overlay(source: &str, target: &Path, index: usize) -> io::Result<()> {
    let [upper, work] = ["upper", "work"].map(|part| format!("{STAGE}/.caches/{index}/{part}"));
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&work)?;
    let options = format!("lowerdir={source},upperdir={upper},workdir={work},userxattr");
    sys::mount("overlay", target, "overlay", MS_NOSUID | MS_NODEV, &options)
}

fn staged(path: &Path) -> PathBuf {
    Path::new(STAGE).join(path.strip_prefix("/").unwrap_or(path))
}

/// It is not writable, or a server could save a file there and never learn that it is lost.
fn make_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o555).create(staged(path))
}

fn make_room(path: &Path) -> io::Result<PathBuf> {
    make_folder(path.parent().unwrap_or(path))?;
    Ok(staged(path))
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
