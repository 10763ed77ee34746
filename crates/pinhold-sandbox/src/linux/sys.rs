//! The system calls that have no safe wrapper among our dependencies.
#![expect(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::Pid;

fn checked(result: impl Into<i64>) -> io::Result<()> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn text(path: impl AsRef<Path>) -> io::Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_bytes())?)
}

/// Enters new namespaces. The kernel refuses if this process has a second thread.
pub fn unshare() -> io::Result<()> {
    let flags = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUTS
        | libc::CLONE_NEWCGROUP;
    // SAFETY: it takes no pointer, and without `CLONE_FILES` every descriptor stays valid.
    checked(unsafe { libc::unshare(flags) })
}

/// Gives the child's id to the parent, and `None` to the child. It must follow [`unshare`].
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: `unshare` succeeded, so there is one thread, and after it the kernel lets us start
    // no other. The child therefore inherits no lock that is held.
    let child = unsafe { libc::fork() };
    checked(child).map(|()| Pid::from_raw(child))
}

pub fn ignore_termination() {
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}

pub fn raise_loopback() -> io::Result<()> {
    use rustix::net::{AddressFamily, SocketType, socket};

    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeroes are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })
}

/// Keeps from the server whatever the gateway's own parent left open.
pub fn close_inherited_on_exec() -> io::Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: with this flag nothing is closed now, so every owner's descriptor stays valid.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3_u32, u32::MAX, flags) })
}

pub fn mount(
    source: &str,
    target: &Path,
    kind: &str,
    flags: libc::c_ulong,
    options: &str,
) -> io::Result<()> {
    let (source, target, kind, options) =
        (text(source)?, text(target)?, text(kind)?, text(options)?);
    let options = options.as_ptr().cast();
    // SAFETY: all four are C strings that outlive the call.
    checked(unsafe {
        libc::mount(
            source.as_ptr(),
            target.as_ptr(),
            kind.as_ptr(),
            flags,
            options,
        )
    })
}

/// Sets `MOUNT_ATTR_*` flags on a mount and on all below it.
pub fn restrict_mount(target: &Path, flags: u64) -> io::Result<()> {
    let target = text(target)?;
    // The fields of `mount_attr`: to set, to clear, propagation, and a user namespace.
    let change: [u64; 4] = [flags, 0, 0, 0];
    // SAFETY: the string and the structure, whose size is given, outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            target.as_ptr(),
            libc::AT_RECURSIVE,
            change.as_ptr(),
            size_of_val(&change),
        )
    })
}

/// Makes the working folder the root, and lets go of the old one.
pub fn pivot_here() -> io::Result<()> {
    let here = c".".as_ptr();
    // SAFETY: both are static C strings.
    checked(unsafe { libc::syscall(libc::SYS_pivot_root, here, here) })?;
    // SAFETY: so is this.
    checked(unsafe { libc::umount2(here, libc::MNT_DETACH) })
}
