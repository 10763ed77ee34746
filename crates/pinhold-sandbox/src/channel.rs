//! The line from a sandbox to its proxy: a socket pair over which sockets are handed out.
//!
//! Nothing listens on the host for it, so no other process can use a server's proxy, and the
//! proxy ends when the sandbox does.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::Spec;
use crate::proxy::Proxy;

const LISTENER: u8 = b'L';
const STREAM: u8 = b'S';

/// Further connections wait, so that one server cannot use up the gateway's descriptors.
const MOST_CONNECTIONS: usize = 256;

/// The sandbox's end.
pub struct Channel(UnixStream);

/// The gateway's end.
pub(crate) struct Exit(tokio::net::UnixStream);

pub(crate) fn pair() -> io::Result<(Exit, Channel)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let ours = tokio::net::UnixStream::from_std(ours)?;
    Ok((Exit(ours), Channel(theirs)))
}

impl Channel {
    pub(crate) fn number(&self) -> i32 {
        self.0.as_raw_fd()
    }

    /// Lets this one command inherit it. Our copy closes when the command is dropped.
    #[expect(unsafe_code)]
    pub(crate) fn pass_to(self, command: &mut Command) {
        let inherit = move || Ok(fcntl_setfd(&self.0, FdFlags::empty())?);
        // SAFETY: between fork and exec the closure makes one system call, and neither allocates
        // nor locks.
        unsafe { command.pre_exec(inherit) };
    }

    /// The one that this process inherited. It is given out once.
    #[expect(unsafe_code)]
    pub fn inherited(spec: &Spec) -> Option<Self> {
        static TAKEN: AtomicBool = AtomicBool::new(false);
        let number = spec.channel.filter(|&number| number > 2)?;
        if TAKEN.swap(true, Ordering::Relaxed) {
            return None;
        }
        // SAFETY: the parent left this descriptor open for us, and `TAKEN` makes this its only
        // owner.
        Some(Self(unsafe { UnixStream::from_raw_fd(number) }))
    }

    /// A new connection to the proxy.
    pub fn connect(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        self.send(STREAM, theirs.as_fd())?;
        Ok(ours)
    }

    /// Has the proxy answer on a listener, which stays in the network where it was made.
    pub fn hand_over(&self, listener: std::net::TcpListener) -> io::Result<()> {
        self.send(LISTENER, listener.as_fd())
    }

    fn send(&self, kind: u8, socket: BorrowedFd<'_>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let sockets = [socket];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&sockets));
        let kind = [kind];
        sendmsg(
            &self.0,
            &[IoSlice::new(&kind)],
            &mut control,
            SendFlags::empty(),
        )?;
        Ok(())
    }
}

impl Exit {
    /// Runs until the other end closes, and then drops every connection.
    pub async fn serve(self, proxy: Arc<Proxy>) -> io::Result<()> {
        let (mut listener, mut connections) = (None::<TcpListener>, JoinSet::new());
        loop {
            let has_room = connections.len() < MOST_CONNECTIONS;
            tokio::select! {
                received = self.0.async_io(Interest::READABLE, || self.receive()) => {
                    let (kind, socket) = received?;
                    rustix::io::ioctl_fionbio(&socket, true)?;
                    if kind == LISTENER {
                        listener = Some(TcpListener::from_std(socket.into())?);
                    } else if has_room {
                        let stream = tokio::net::UnixStream::from_std(socket.into())?;
                        connections.spawn(proxy.clone().answer(stream));
                    }
                }
                Some(accepted) = async { Some(listener.as_ref()?.accept().await) }, if has_room => {
                    match accepted {
                        Ok((stream, _)) => {
                            _ = stream.set_nodelay(true);
                            connections.spawn(proxy.clone().answer(stream));
                        }
                        Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                    }
                }
                Some(_) = connections.join_next() => {}
            }
        }
    }

    fn receive(&self) -> io::Result<(u8, OwnedFd)> {
        #[cfg(target_os = "linux")]
        const FLAGS: RecvFlags = RecvFlags::CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        const FLAGS: RecvFlags = RecvFlags::empty();

        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut kind, mut control) = ([0], RecvAncillaryBuffer::new(&mut space));
        recvmsg(
            &self.0,
            &mut [IoSliceMut::new(&mut kind)],
            &mut control,
            FLAGS,
        )?;
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        let socket = socket.ok_or(io::ErrorKind::UnexpectedEof)?;
        fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
        Ok((kind[0], socket))
    }
}
