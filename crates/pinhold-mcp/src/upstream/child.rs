//! The stdio transport: a child process, a message a line.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use pinhold_system::process::{Child, Pipes, widen};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::{ChildStdout, Command};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::mux::{Mux, Sink};
use super::wire::Wire;
use super::{Fault, Options};
use crate::Payload;
use crate::backlog::Backlog;
use crate::lines::{Line, Lines};

const QUEUED_MESSAGES: usize = 32;
const USUAL_PIPE: usize = 64 << 10;
const LAST_REPLIES: Duration = Duration::from_millis(500);
const LAST_WORDS: usize = 2048;

pub(super) fn start(command: Command, options: &Options) -> Result<Arc<Wire>, Fault> {
    let program = command
        .as_std()
        .get_program()
        .to_string_lossy()
        .into_owned();
    let folder = command.as_std().get_current_dir().map(ToOwned::to_owned);
    let (child, pipes) = Child::spawn(command).map_err(|error| {
        Fault::Unreachable(match (error.kind(), folder.filter(|folder| !folder.is_dir())) {
            (_, Some(folder)) => format!("its working folder {} does not exist", folder.display()),
            (ErrorKind::NotFound, _) if program.contains(' ') => format!(
                "the command `{program}` was not found; give only the program as `command`, and \
                 its arguments as `args`"
            ),
            (ErrorKind::NotFound, _) => format!(
                "the command `{program}` was not found; install it, or give its full path as `command`"
            ),
            _ => format!("the command `{program}` cannot be started: {error}"),
        })
    })?;
    let (sender, queue) = mpsc::channel(QUEUED_MESSAGES);
    let wire = Mux::wire(Sink::Pipe(sender), options);
    wire.tasks
        .spawn(supervise(wire.clone(), child, pipes, queue));
    Ok(wire)
}

async fn supervise(
    wire: Arc<Wire>,
    mut child: Child,
    pipes: Pipes,
    queue: mpsc::Receiver<Payload>,
) {
    let Pipes {
        input,
        mut output,
        errors,
    } = pipes;
    let last_words = tokio::spawn(keep_tail(errors));
    let input_closed = CancellationToken::new();
    let writer = tokio::spawn(write(input, queue, input_closed.clone().drop_guard()));
    // A process that it started may keep the output open after it has died.
    let died = async {
        tokio::select! {
            () = child.failure() => {}
            () = input_closed.cancelled() => {}
        }
        tokio::time::sleep(LAST_REPLIES).await;
    };
    tokio::select! {
        () = read(&wire, &mut output) => {}
        () = died => {}
        () = wire.closed.cancelled() => {}
    }

    wire.closed.cancel();
    writer.abort();
    _ = writer.await;
    let status = child.stop().await.map(|status| status.to_string());
    let stop_reading = last_words.abort_handle();
    let last_words = tokio::time::timeout(Duration::from_millis(100), last_words).await;
    stop_reading.abort();
    let last_words = last_words.ok().and_then(Result::ok).unwrap_or_default();
    wire.end(Fault::Exited { status, last_words }).await;
}

async fn read(wire: &Arc<Wire>, output: &mut ChildStdout) {
    let mut lines = Lines::new(wire.limits.message);
    let mut narrow = true;
    while let Some(line) = lines.read(output).await {
        match line {
            Line::Whole(line) => {
                if line.len() > USUAL_PIPE && std::mem::take(&mut narrow) {
                    widen(output);
                }
                wire.receive(line).await;
            }
            Line::TooLong(salvage) => wire.fail(&salvage, Fault::TooLarge(wire.limits.message)),
        }
    }
}

async fn write(
    mut input: impl AsyncWrite + Unpin,
    mut queue: mpsc::Receiver<Payload>,
    _ended: DropGuard,
) {
    let mut backlog = Backlog::default();
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, QUEUED_MESSAGES).await > 0 {
        batch
            .drain(..)
            .for_each(|message| backlog.push_line(message));
        if input.write_all_buf(&mut backlog).await.is_err() {
            return;
        }
    }
}

/// Drains standard error, so that the server never blocks on it. It is not relayed.
async fn keep_tail(mut errors: impl AsyncRead + Unpin) -> String {
    let mut tail = Vec::with_capacity(4 * LAST_WORDS);
    while errors.read_buf(&mut tail).await.unwrap_or(0) > 0 {
        if let Some(excess) = tail.len().checked_sub(LAST_WORDS) {
            // Whole lines only: half a credential would escape masking.
            let cut = memchr::memchr(b'\n', &tail[excess..]).map_or(tail.len(), |at| excess + at);
            tail.drain(..cut);
        }
    }
    String::from_utf8_lossy(tail.trim_ascii()).into_owned()
}
