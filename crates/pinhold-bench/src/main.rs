//! An MCP server that answers from ready bytes, for `scripts/bench`.
//!
//! Usage: `pinhold-bench (json|sse|stdio) FOLDER`. Over HTTP it prints its URL.

mod replies;

use std::error::Error;
use std::io::{self, BufRead, Write};

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, TRANSFER_ENCODING};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use replies::Replies;

type Failure = Box<dyn Error + Send + Sync>;

fn main() -> Result<(), Failure> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [transport, folder] = &args[..] else {
        return Err("usage: pinhold-bench (json|sse|stdio) FOLDER".into());
    };
    let (before, after) = match transport.as_str() {
        "json" => ("", ""),
        "sse" => ("event: message\ndata: ", "\n\n"),
        _ => ("", "\n"),
    };
    let replies = Box::leak(Box::new(Replies::new(folder.as_ref(), before, after)?));
    match transport.as_str() {
        "stdio" => serve_stdio(replies),
        _ => serve_http(replies, transport == "sse"),
    }
}

fn serve_stdio(replies: &Replies) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    for line in io::stdin().lock().lines() {
        if let Some(mut reply) = replies.to(line?.as_bytes())? {
            stdout.write_all(&reply.copy_to_bytes(reply.remaining()))?;
        }
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn serve_http(replies: &'static Replies, events: bool) -> Result<(), Failure> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    loop {
        let (socket, _) = listener.accept().await?;
        socket.set_nodelay(true)?;
        let service = service_fn(move |request| respond(replies, events, request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

async fn respond(
    replies: &Replies,
    events: bool,
    request: Request<Incoming>,
) -> Result<Response<Full<Chain<Bytes, Bytes>>>, Failure> {
    let head = Response::builder();
    if request.method() != Method::POST {
        return Ok(head.status(405).body(Full::default())?);
    }
    let Some(reply) = replies.to(&request.collect().await?.to_bytes())? else {
        return Ok(head.status(202).body(Full::default())?);
    };
    let head = if events {
        // As real servers send it: with no length known in advance.
        head.header(CONTENT_TYPE, "text/event-stream")
            .header(TRANSFER_ENCODING, "chunked")
    } else {
        head.header(CONTENT_TYPE, "application/json")
    };
    Ok(head.body(Full::new(reply))?)
}
