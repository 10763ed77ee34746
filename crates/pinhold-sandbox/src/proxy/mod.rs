//! A sandbox's only way out: an HTTP proxy for `CONNECT` and for plain requests.
//!
//! It connects to exactly the addresses that [`Rules`] passed, so a name cannot lead elsewhere
//! between the check and the use. After the first request's head it only copies bytes.

mod local;
mod request;
mod rules;

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Denial, Witness};
use request::Request;
use rules::Refusal;
pub use rules::Rules;

const HEAD_TIME: Duration = Duration::from_secs(30);
const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long an address is tried while another is left.
const FALLBACK_TIME: Duration = Duration::from_secs(3);

/// In each period, so many different denials are worth recording.
const PERIOD: Duration = Duration::from_secs(60);
const MOST_RECORDED: usize = 100;

pub struct Proxy {
    rules: Rules,
    witness: Witness,
    recent: Mutex<(Instant, HashSet<String>)>,
}

impl Proxy {
    pub fn new(rules: Rules, witness: Witness) -> Self {
        Self {
            rules,
            witness,
            recent: Mutex::new((Instant::now(), HashSet::new())),
        }
    }

    pub async fn answer(
        self: Arc<Self>,
        mut client: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let Some(request) = timeout(HEAD_TIME, Request::read(&mut client)).await?? else {
            let text = "this proxy takes CONNECT, and requests for whole http:// addresses";
            return fail(client, "400 Bad Request", text).await;
        };
        let (proxy, host, port) = (self.clone(), request.host, request.port);
        let judged = tokio::task::spawn_blocking(move || proxy.rules.judge(&host, port)).await?;
        let connected = match judged {
            Ok(addresses) => connect(&addresses).await,
            Err(Refusal::Unresolved(error)) => Err(error),
            Err(Refusal::Denied(denial)) => {
                // The policy's reasons and the addresses of private names are the operator's.
                let text = format!(
                    "pinhold's sandbox does not let this server reach {}; `pinhold explain` says why",
                    denial.target
                );
                self.report(denial);
                return fail(client, "403 Forbidden", &text).await;
            }
        };
        let mut origin = match connected {
            Ok(origin) => origin,
            Err(error) => return fail(client, "502 Bad Gateway", &error.to_string()).await,
        };
        origin.set_nodelay(true)?;
        if request.is_tunnel {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        origin.write_all(&request.onward).await?;
        tokio::io::copy_bidirectional(&mut client, &mut origin).await?;
        Ok(())
    }

    fn report(&self, mut denial: Denial) {
        let mut recent = self.recent.lock();
        if recent.0.elapsed() > PERIOD {
            *recent = (Instant::now(), HashSet::new());
        }
        denial.redundant =
            recent.1.len() >= MOST_RECORDED || !recent.1.insert(denial.target.clone());
        drop(recent);
        (self.witness)(&denial);
    }
}

async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::NotFound)?;
    for address in others {
        if let Ok(Ok(stream)) = timeout(FALLBACK_TIME, TcpStream::connect(address)).await {
            return Ok(stream);
        }
    }
    timeout(CONNECT_TIME, TcpStream::connect(last)).await?
}

async fn fail(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    status: &str,
    text: &str,
) -> io::Result<()> {
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{text}",
        text.len()
    );
    client.write_all(response.as_bytes()).await?;
    client.shutdown().await?;
    // Closing on an unread body would reset the connection, and lose the answer.
    let mut nowhere = tokio::io::sink();
    timeout(FALLBACK_TIME, tokio::io::copy(&mut client, &mut nowhere)).await??;
    Ok(())
}
