//! The background task that posts batches to the collector.
//!
//! Its queue is bounded: when the collector is slow or away, records are dropped and no call waits.

use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Client, Url};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout_at};

use super::wire;

pub const QUEUE: usize = 16_384;
const BATCH: usize = 1024;
const LINGER: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

pub enum Item {
    Span(Vec<u8>),
    Log(Vec<u8>),
    Flush(oneshot::Sender<()>),
}

pub struct Sender {
    pub client: Client,
    pub headers: HeaderMap,
    pub service: String,
    pub traces: Url,
    pub logs: Url,
}

struct Failure {
    cause: String,
    passing: bool,
}

impl Sender {
    pub async fn run(self, mut queue: mpsc::Receiver<Item>) {
        let mut failing = [false; 2];
        while let Some(first) = queue.recv().await {
            let (mut spans, mut logs, mut flushed) = (Vec::new(), Vec::new(), None);
            let deadline = Instant::now() + LINGER;
            let mut next = Some(first);
            while let Some(item) = next.take() {
                match item {
                    Item::Span(span) => spans.push(span),
                    Item::Log(log) => logs.push(log),
                    Item::Flush(done) => flushed = Some(done),
                }
                if flushed.is_none() && spans.len() + logs.len() < BATCH {
                    next = timeout_at(deadline, queue.recv()).await.ok().flatten();
                }
            }
            self.send(&self.traces, &spans, &mut failing[0]).await;
            self.send(&self.logs, &logs, &mut failing[1]).await;
            if let Some(done) = flushed {
                let _ = done.send(());
            }
        }
    }

    /// Says so once when exports start to fail, and does not retry while they do.
    async fn send(&self, url: &Url, records: &[Vec<u8>], failing: &mut bool) {
        if records.is_empty() {
            return;
        }
        let body = wire::request(&self.service, records);
        let mut result = self.post(url, &body).await;
        for pause in RETRY_AFTER {
            if *failing || !result.as_ref().is_err_and(|failure| failure.passing) {
                break;
            }
            sleep(pause).await;
            result = self.post(url, &body).await;
        }
        if let (Err(failure), false) = (&result, *failing) {
            eprintln!(
                "pinhold: dropping telemetry for {}: {}. Check telemetry.otlp_endpoint and the collector.",
                url.path(),
                failure.cause
            );
        }
        *failing = result.is_err();
    }

    async fn post(&self, url: &Url, body: &[u8]) -> Result<(), Failure> {
        let request = self
            .client
            .post(url.clone())
            .headers(self.headers.clone())
            .header(CONTENT_TYPE, "application/x-protobuf")
            .timeout(REQUEST_TIMEOUT)
            .body(body.to_vec());
        match request.send().await {
            Ok(reply) if reply.status().is_success() => Ok(()),
            Ok(reply) => Err(Failure {
                cause: format!("the collector answered {}", reply.status()),
                // The statuses that OTLP/HTTP calls retryable.
                passing: matches!(reply.status().as_u16(), 429 | 502..=504),
            }),
            Err(error) => Err(Failure {
                cause: error.without_url().to_string(),
                passing: true,
            }),
        }
    }
}
