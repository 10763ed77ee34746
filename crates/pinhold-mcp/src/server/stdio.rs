//! Serves one client over a pair of byte streams, a message a line.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::calls::Calls;
use super::exchange::Exchange;
use super::front::is_modern;
use super::{Client, Front, Scope};
use crate::backlog::Backlog;
use crate::lines::{Line, Lines, Salvage};
use crate::{Invalid, Message, Payload, RpcError, Shape};

/// With this much unread by the client, no request is read and none makes progress.
const BACKLOG: usize = 8 << 20;
const MOST_REQUESTS: usize = 4096;
/// How long requests may go on once the input has ended, as it does for `echo … | pinhold stdio`.
const LINGER: Duration = Duration::from_secs(10);

struct Peer {
    front: Front,
    scope: Scope,
    session: u64,
    greeted: Option<Arc<Client>>,
    calls: Arc<Calls>,
}

/// Returns when the client has closed its end and has all its replies.
pub async fn serve(
    front: Front,
    scope: Scope,
    mut input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) {
    let mut lines = Lines::new(0);
    let session = super::client::mint();
    let mut peer = Peer {
        front,
        scope,
        session,
        greeted: None,
        calls: Arc::default(),
    };
    let mut exchanges = SelectAll::<Exchange>::new();
    let mut backlog = Backlog::default();
    let mut sweeps = tokio::time::interval(Duration::from_secs(60));
    let mut linger = std::pin::pin!(tokio::time::sleep(LINGER));
    let (mut reading, mut unflushed) = (true, false);

    while reading || !exchanges.is_empty() || backlog.len() > 0 || unflushed {
        lines.set_limit(peer.front.handler.limits().message);
        let room = backlog.len() < BACKLOG;
        let pushed = peer.greeted.as_ref().map(|client| &client.mailbox);
        let pushed = poll_fn(|cx| pushed.map_or(std::task::Poll::Pending, |m| m.poll_next(cx)));
        // Writing comes last, so that replies which are ready together leave together.
        tokio::select! {
            biased;
            step = exchanges.next(), if room && !exchanges.is_empty() => {
                step.into_iter().for_each(|step| backlog.push_line(step.message));
            }
            Some(message) = pushed, if room => backlog.push_line(message),
            line = lines.read(&mut input), if room && reading => match line {
                Some(line) => match peer.receive(line, exchanges.len()) {
                    Ok(exchange) => exchanges.extend(exchange),
                    Err(refusal) => backlog.push_line(refusal),
                },
                None => {
                    reading = false;
                    peer.calls.abandon();
                    linger.as_mut().reset(tokio::time::Instant::now() + LINGER);
                }
            },
            written = write(&mut output, &mut backlog), if backlog.len() > 0 || unflushed => {
                match written {
                    Ok(more) => unflushed = more,
                    Err(_) => break,
                }
            }
            _ = sweeps.tick() => peer.front.sweep(),
            () = &mut linger, if !reading => break,
        }
    }
    peer.calls.cancel_all();
    peer.greeted.inspect(|client| client.close());
}

/// Writes some of the backlog, or flushes when there is none. Says whether a flush is due.
async fn write(
    output: &mut (impl AsyncWrite + Unpin),
    backlog: &mut Backlog,
) -> std::io::Result<bool> {
    match backlog.len() {
        0 => output.flush().await.map(|()| false),
        _ => output.write_buf(backlog).await.map(|_| true),
    }
}

impl Peer {
    fn receive(&mut self, line: Line, in_flight: usize) -> Result<Option<Exchange>, Payload> {
        let limits = self.front.handler.limits();
        let message = match line {
            Line::TooLong(salvage) => {
                return Err(refuse(salvage, &Invalid::TooLarge(limits.message)));
            }
            Line::Whole(line) if line.trim_ascii().is_empty() => return Ok(None),
            Line::Whole(line) => Message::parse(line.clone(), limits)
                .map_err(|invalid| refuse(Salvage::of(&line), &invalid))?,
        };
        match (message.shape(), &self.greeted) {
            (Shape::Request, _) => {
                let id = message.id().map_or(&b"null"[..], |id| id.bytes());
                let client = self.client(&message, in_flight);
                let client = client.map_err(|error| Payload::reply(id, &Err(error)))?;
                return Ok(Some(self.front.start(
                    client,
                    message,
                    None,
                    Some(&self.calls),
                )));
            }
            (Shape::Notification, _) if message.method() == "notifications/cancelled" => {
                self.calls.cancel(&message);
            }
            (Shape::Notification, Some(client)) => {
                self.front.handler.clone().notified(client, message)
            }
            (_, Some(client)) => client.answered(message),
            (_, None) => {}
        }
        Ok(None)
    }

    fn client(&mut self, request: &Message, in_flight: usize) -> Result<Arc<Client>, RpcError> {
        if in_flight >= MOST_REQUESTS {
            let message = format!("{MOST_REQUESTS} requests are in flight; wait for some to end");
            return Err(RpcError::internal(message));
        }
        if is_modern(request) {
            return self
                .front
                .modern(&self.scope, request.get("_meta"), None, Some(self.session));
        }
        if request.method() == "initialize" {
            let client = self.front.greet(&self.scope, request, self.session)?;
            self.greeted
                .replace(client)
                .inspect(|earlier| earlier.close());
        }
        match &self.greeted {
            Some(client) => Ok(client.clone()),
            None => self.front.stranger(&self.scope, Some(self.session)),
        }
    }
}

fn refuse(salvage: Salvage, invalid: &Invalid) -> Payload {
    let id = salvage.id.filter(|_| salvage.is_call != Some(false));
    Payload::reply(id.as_deref().unwrap_or(b"null"), &Err(invalid.into()))
}
