//! Just enough blocking HTTP/1.1 to send and answer anything, well-formed or not.
//!
//! Also for tests of webhooks, the console and OAuth: [`get`], [`Request`] and [`Server`].

mod framing;
mod server;
mod tls;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub use server::Server;
pub(crate) use server::{Listener, Responder};
pub(crate) use tls::Authority;

use crate::DEADLINE;
use framing::Body;

/// Header fields in the order sent.
#[derive(Clone, Debug, Default)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    /// The first field of this name, in any letter case.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(n, _)| n.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Replaces any fields of this name.
    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.0.push((name.into(), value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(n, _)| !n.eq_ignore_ascii_case(name));
    }
}

/// A request to send, or one that a server received.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query.
    pub target: String,
    pub headers: Headers,
    pub body: String,
    address: String,
}

/// Sends a `GET`.
#[track_caller]
pub fn get(url: &str) -> Response {
    Request::new("GET", url).send()
}

impl Request {
    /// A request to an `http://` URL.
    pub fn new(method: &str, url: &str) -> Self {
        let rest = url.strip_prefix("http://").expect("an http:// URL");
        let (address, target) = rest.find('/').map_or((rest, "/"), |at| rest.split_at(at));
        Self {
            method: method.into(),
            target: target.into(),
            headers: Headers(vec![("Host".into(), address.into())]),
            body: String::new(),
            address: address.into(),
        }
    }

    /// A `POST` of JSON, with no other header.
    pub fn post(url: &str, json: impl ToString) -> Self {
        Self::new("POST", url).with_body("application/json", json)
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.set(name, value);
        self
    }

    pub fn with_body(mut self, content_type: &str, body: impl ToString) -> Self {
        self.body = body.to_string();
        self.with_header("Content-Type", content_type)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        parse(&self.body)
    }

    /// Sends it and reads the whole response.
    #[track_caller]
    pub fn send(&self) -> Response {
        let response = self.connect().and_then(Incoming::read);
        match response.and_then(Incoming::finish) {
            Ok(response) => response,
            Err(error) => panic!("{} {}: {error}", self.method, self.target),
        }
    }

    /// Sends it on a new connection and reads nothing. `Content-Length` is added unless the
    /// request has its own framing header.
    pub fn connect(&self) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect(&self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(DEADLINE))?;
        socket.set_write_timeout(Some(DEADLINE))?;
        let mut headers = self.headers.clone();
        if headers
            .get("Content-Length")
            .or(headers.get("Transfer-Encoding"))
            .is_none()
        {
            headers.set("Content-Length", &self.body.len().to_string());
        }
        let line = format!("{} {} HTTP/1.1", self.method, self.target);
        // A server may refuse and close before it has read everything; its answer still counts.
        let _ = socket.write_all((framing::head(&line, &headers) + &self.body).as_bytes());
        Ok(socket)
    }
}

/// A whole response.
#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub headers: Headers,
    pub body: String,
}

impl Response {
    /// A response with no body.
    pub fn new(status: u16) -> Self {
        Self {
            status,
            headers: Headers::default(),
            body: String::new(),
        }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.set(name, value);
        self
    }

    pub fn with_body(mut self, content_type: &str, body: impl ToString) -> Self {
        self.body = body.to_string();
        self.with_header("Content-Type", content_type)
    }

    pub fn with_json(self, json: impl ToString) -> Self {
        self.with_body("application/json", json)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        parse(&self.body)
    }
}

/// A response whose body is still arriving.
pub struct Incoming {
    pub status: u16,
    pub headers: Headers,
    body: BufReader<Body<BufReader<TcpStream>>>,
}

impl Incoming {
    /// Reads the head of the response to [`Request::connect`].
    pub fn read(socket: TcpStream) -> io::Result<Self> {
        let mut reader = BufReader::new(socket);
        let (line, headers) = framing::read_head(&mut reader)?;
        let status = line.split(' ').nth(1).and_then(|code| code.parse().ok());
        let status = status.ok_or_else(|| io::Error::other(format!("not HTTP: {line}")))?;
        let unframed = if matches!(status, 204 | 304) {
            0
        } else {
            u64::MAX
        };
        let body = BufReader::new(Body::new(reader, &headers, unframed));
        Ok(Self {
            status,
            headers,
            body,
        })
    }

    pub fn is_event_stream(&self) -> bool {
        let kind = self.headers.get("Content-Type");
        kind.is_some_and(|kind| kind.starts_with("text/event-stream"))
    }

    /// The body's next line, without its ending; `None` at the end.
    pub fn next_line(&mut self) -> io::Result<Option<String>> {
        (&mut self.body).lines().next().transpose()
    }

    /// The data of the next server-sent event that has any; `None` at the end.
    pub fn next_event(&mut self) -> io::Result<Option<String>> {
        let mut data = Vec::new();
        while let Some(line) = self.next_line()? {
            if let Some(part) = line.strip_prefix("data:") {
                data.push(part.strip_prefix(' ').unwrap_or(part).to_owned());
            } else if line.is_empty() {
                let event = std::mem::take(&mut data).join("\n");
                if !event.is_empty() {
                    return Ok(Some(event));
                }
            }
        }
        Ok(None)
    }

    /// Reads the rest of the body.
    pub fn finish(mut self) -> io::Result<Response> {
        let mut body = Vec::new();
        self.body.read_to_end(&mut body)?;
        Ok(Response {
            status: self.status,
            headers: self.headers,
            body: String::from_utf8_lossy(&body).into_owned(),
        })
    }
}

#[track_caller]
pub(crate) fn parse(text: &str) -> Value {
    match serde_json::from_str(text) {
        Ok(value) => value,
        Err(error) => panic!("not JSON ({error}): {text}"),
    }
}
