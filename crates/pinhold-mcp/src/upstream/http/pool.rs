//! Kept-alive HTTP/1.1 connections to one origin.
//!
//! A connection has no task of its own: the request that holds it drives it. That saves two task
//! switches for each call, and dropping a request closes its connection at once.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;

use super::dial::{Dialer, Io};
use crate::backlog::Backlog;
use crate::collect::{Unread, collect};
use crate::upstream::Fault;

const MOST_IDLE: usize = 128;
/// Firewalls forget a quiet connection without telling either end.
const LONGEST_IDLE: Duration = Duration::from_secs(50);
const DRAIN_TIME: Duration = Duration::from_secs(2);

pub(super) struct Pool {
    pub dialer: Dialer,
    idle: Mutex<Vec<(Box<Line>, Instant)>>,
}

struct Line {
    sender: http1::SendRequest<Backlog>,
    /// `None` once it has ended.
    driver: Option<http1::Connection<TokioIo<Box<dyn Io>>, Backlog>>,
}

pub(super) struct Response {
    pub head: http::response::Parts,
    body: Incoming,
    line: Box<Line>,
    pool: Arc<Pool>,
}

impl Line {
    fn drive(&mut self, cx: &mut Context<'_>) {
        if self
            .driver
            .as_mut()
            .is_some_and(|driver| driver.poll_unpin(cx).is_ready())
        {
            self.driver = None;
        }
    }

    async fn run<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|cx| {
            self.drive(cx);
            work.as_mut().poll(cx)
        })
        .await
    }

    /// Lets it notice that the server has closed it. This needs no system call.
    async fn is_ready(&mut self) -> bool {
        self.run(std::future::ready(())).await;
        self.driver.is_some() && self.sender.is_ready()
    }
}

impl Pool {
    pub fn new(dialer: Dialer) -> Pool {
        Pool {
            dialer,
            idle: Mutex::default(),
        }
    }

    pub async fn send(
        self: &Arc<Self>,
        mut request: http::Request<Backlog>,
    ) -> Result<Response, Fault> {
        loop {
            let idle = self.idle.lock().pop();
            let reused = idle.is_some();
            let mut line = match idle {
                Some((mut line, since)) => {
                    match since.elapsed() < LONGEST_IDLE && line.is_ready().await {
                        true => line,
                        false => continue,
                    }
                }
                None => Box::pin(self.connect()).await?,
            };
            let sending = line.sender.try_send_request(request);
            match line
                .run(sending)
                .await
                .map_err(|mut error| error.take_message())
            {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    return Ok(Response {
                        head,
                        body,
                        line,
                        pool: self.clone(),
                    });
                }
                Err(Some(unsent)) if reused => request = unsent,
                Err(_) => return Err(Fault::Broken),
            }
        }
    }

    async fn connect(&self) -> Result<Box<Line>, Fault> {
        let stream = TokioIo::new(self.dialer.dial().await?);
        let (sender, driver) = http1::handshake(stream).await.map_err(|_| Fault::Broken)?;
        Ok(Box::new(Line {
            sender,
            driver: Some(driver),
        }))
    }

    fn keep(&self, line: Box<Line>) {
        let mut idle = self.idle.lock();
        if line.driver.is_some() && idle.len() < MOST_IDLE {
            idle.push((line, Instant::now()));
        }
    }
}

impl Response {
    pub async fn whole(mut self, limit: usize) -> Result<Bytes, Fault> {
        let bytes =
            self.line
                .run(collect(self.body, limit))
                .await
                .map_err(|unread| match unread {
                    Unread::TooLarge => Fault::TooLarge(limit),
                    Unread::Broken => Fault::Broken,
                })?;
        self.pool.keep(self.line);
        Ok(bytes)
    }

    /// The next piece of the body, or `None` once it has ended or broken.
    pub async fn piece(&mut self) -> Option<Bytes> {
        let frame = self.line.run(self.body.frame()).await?.ok()?;
        Some(frame.into_data().unwrap_or_default())
    }

    /// Reads off what is left, if that is little and comes soon, to use the connection again.
    pub async fn finish(mut self) {
        let next = poll_fn(|cx| Poll::Ready(pin!(self.piece()).poll(cx))).await;
        if next == Poll::Ready(None) {
            return self.pool.keep(self.line);
        }
        tokio::spawn(tokio::time::timeout(DRAIN_TIME, self.whole(1 << 16)));
    }
}
