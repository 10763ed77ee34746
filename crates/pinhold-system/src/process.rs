//! Child processes that never outlive us, and our own standard streams without threads.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// How long a child gets to leave once its input is closed, and then once it is told to.
const AFTER_INPUT: Duration = Duration::from_millis(250);
const AFTER_SIGNAL: Duration = Duration::from_secs(2);

/// A child with all that it starts. Dropping it, or our own death, ends them all.
pub struct Child {
    child: tokio::process::Child,
    group: platform::Group,
}

pub struct Pipes {
    pub input: ChildStdin,
    pub output: ChildStdout,
    pub errors: ChildStderr,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<(Child, Pipes)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (mut child, group) = platform::Group::spawn(command)?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(input), Some(output), Some(errors)) => Ok((
                Child { child, group },
                Pipes {
                    input,
                    output,
                    errors,
                },
            )),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }

    /// Returns if the child fails. One that succeeds may be a launcher whose work goes on.
    pub async fn failure(&mut self) {
        if self.child.wait().await.is_ok_and(|status| status.success()) {
            std::future::pending().await
        }
    }

    /// Ends the child, whose input the caller has closed. Gives its status if it left by itself.
    pub async fn stop(mut self) -> Option<ExitStatus> {
        let left = timeout(AFTER_INPUT, self.child.wait()).await;
        if left.is_err() {
            self.group.terminate();
            _ = timeout(AFTER_SIGNAL, self.child.wait()).await;
        }
        self.group.kill().await;
        _ = self.child.kill().await;
        left.ok()?.ok()
    }
}

pub type Input = Box<dyn AsyncRead + Send + Unpin>;
pub type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Our standard input and output. Pipes and sockets are polled by the runtime itself, which
/// saves two thread switches for each message.
pub fn standard_streams() -> (Input, Output) {
    (
        platform::polled_input().unwrap_or_else(|| Box::new(tokio::io::stdin())),
        platform::polled_output().unwrap_or_else(|| Box::new(tokio::io::stdout())),
    )
}

/// Lets a child write more at a time, which spares large messages most of their task switches.
/// It is not for every child: Linux limits what all of a user's pipes may hold.
pub fn widen(output: &ChildStdout) {
    platform::widen(output);
}

/// Lets this process hold as many sockets as the system allows it.
pub fn raise_open_file_limit() {
    platform::raise_open_file_limit();
}

#[cfg(unix)]
mod platform {
    use std::io::{self, PipeWriter, Write};
    use std::os::fd::{AsFd, OwnedFd};
    use std::process::Stdio;

    use rustix::fs::FileType;
    use rustix::process::{Pid, Resource, Signal};
    use tokio::net::{UnixStream, unix::pipe};
    use tokio::process::{Child, Command};

    /// A killed process runs no clean-up, and a parent-death signal does not reach grandchildren
    /// such as the server behind `npx`. So a shell waits on a pipe that only we hold open.
    const WATCHDOG: &str = "read group || exit; read _; \
        kill -s TERM -- -$group && { /bin/sleep 1 || sleep 1; kill -s KILL -- -$group; }";

    pub struct Group {
        leader: Option<Pid>,
        watchdog: Option<Child>,
        _lifeline: PipeWriter,
    }

    impl Group {
        pub fn spawn(mut command: Command) -> io::Result<(Child, Group)> {
            let (end, mut lifeline) = io::pipe()?;
            let mut shell = Command::new("/bin/sh");
            shell
                .args(["-c", WATCHDOG, "pinhold-watchdog"])
                .env_clear()
                .current_dir("/");
            shell
                .stdin(end)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0);
            let watchdog = match shell.spawn() {
                // Only a container lacks a shell, and its processes end together.
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                spawned => Some(spawned?),
            };
            let child = command.process_group(0).spawn()?;
            let leader = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
            if let (Some(leader), Some(_)) = (leader, &watchdog) {
                lifeline.write_all(format!("{}\n", leader.as_raw_nonzero()).as_bytes())?;
            }
            Ok((
                child,
                Group {
                    leader,
                    watchdog,
                    _lifeline: lifeline,
                },
            ))
        }

        pub fn terminate(&self) {
            self.signal(Signal::TERM);
        }

        pub async fn kill(&mut self) {
            self.signal(Signal::KILL);
            if let Some(watchdog) = &mut self.watchdog {
                _ = watchdog.kill().await;
            }
        }

        fn signal(&self, signal: Signal) {
            if let Some(leader) = self.leader {
                _ = rustix::process::kill_process_group(leader, signal);
            }
        }
    }

    pub fn polled_input() -> Option<super::Input> {
        Some(match duplicate(io::stdin())? {
            (fd, FileType::Fifo) => Box::new(pipe::Receiver::from_owned_fd(fd).ok()?),
            (fd, FileType::Socket) => Box::new(socket(fd)?),
            _ => return None,
        })
    }

    pub fn polled_output() -> Option<super::Output> {
        // With `2>&1`, making the pipe non-blocking would let writes to standard error fail.
        let inode = |stream| rustix::fs::fstat(stream).ok().map(|stat| stat.st_ino);
        if inode(io::stdout().as_fd()) == inode(io::stderr().as_fd()) {
            return None;
        }
        Some(match duplicate(io::stdout())? {
            (fd, FileType::Fifo) => {
                widen(&fd);
                Box::new(pipe::Sender::from_owned_fd(fd).ok()?)
            }
            (fd, FileType::Socket) => Box::new(socket(fd)?),
            _ => return None,
        })
    }

    pub fn widen(_pipe: impl AsFd) {
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 256 << 10);
    }

    fn duplicate(stream: impl AsFd) -> Option<(OwnedFd, FileType)> {
        let kind = FileType::from_raw_mode(rustix::fs::fstat(&stream).ok()?.st_mode);
        Some((stream.as_fd().try_clone_to_owned().ok()?, kind))
    }

    /// Node gives its children socket pairs in place of pipes.
    fn socket(fd: OwnedFd) -> Option<UnixStream> {
        let socket = std::os::unix::net::UnixStream::from(fd);
        socket.set_nonblocking(true).ok()?;
        UnixStream::from_std(socket).ok()
    }

    pub fn raise_open_file_limit() {
        let mut limit = rustix::process::getrlimit(Resource::Nofile);
        // Children inherit the limit, and some close every possible descriptor as they start.
        let wanted = limit.maximum.map_or(1 << 17, |most| most.min(1 << 17));
        limit.current = limit.current.map(|current| current.max(wanted));
        _ = rustix::process::setrlimit(Resource::Nofile, limit);
    }
}

#[cfg(not(unix))]
mod platform {
    use tokio::process::{Child, Command};

    /// Here only the child itself is ended, and only if we get to run our clean-up.
    pub struct Group;

    impl Group {
        pub fn spawn(mut command: Command) -> std::io::Result<(Child, Group)> {
            Ok((command.kill_on_drop(true).spawn()?, Group))
        }

        pub fn terminate(&self) {}

        pub async fn kill(&mut self) {}
    }

    pub fn polled_input() -> Option<super::Input> {
        None
    }

    pub fn polled_output() -> Option<super::Output> {
        None
    }

    pub fn widen<T>(_: T) {}

    pub fn raise_open_file_limit() {}
}
