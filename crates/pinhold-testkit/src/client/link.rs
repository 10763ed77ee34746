//! A client's transport: sending, and sorting what comes back into replies and the inbox.
//!
//! Reader threads hold the link weakly, so dropping the client ends its connections.

use std::io::{self, BufRead, BufReader};
use std::net::{Shutdown, TcpStream};
use std::process::ChildStdout;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::dial::{Answerer, Dial, Target};
use super::response::{Pending, Response, Slot};
use crate::http::{self, Incoming};
use crate::{Era, Message, Process};

pub struct Link {
    pub era: Era,
    pub version: String,
    pub info: Value,
    pub capabilities: Value,
    pub ids: AtomicU64,
    pub inbox: Mutex<Vec<Message>>,
    answerer: Option<Answerer>,
    way: Way,
    headers: Mutex<http::Headers>,
    /// Stdio requests in flight, oldest first.
    waiting: Mutex<Vec<(Value, Slot)>>,
    sockets: Mutex<Vec<Weak<TcpStream>>>,
}

enum Way {
    Http(String),
    Stdio(Box<Process>),
}

impl Link {
    #[track_caller]
    pub fn new(dial: Dial, era: Era) -> Arc<Self> {
        let (way, stdout) = match dial.target {
            Target::Url(url) => (Way::Http(url), None),
            Target::Command(mut command) => {
                let (process, stdout) = Process::spawn_keeping_stdout(&mut command);
                (Way::Stdio(Box::new(process)), Some(stdout))
            }
        };
        let link = Arc::new(Self {
            era,
            version: dial.version.unwrap_or_else(|| era.version().into()),
            info: json!({"name": dial.name, "version": "1.0.0"}),
            capabilities: dial.capabilities,
            ids: AtomicU64::new(1),
            inbox: Mutex::default(),
            answerer: dial.answerer,
            way,
            headers: Mutex::new(dial.headers),
            waiting: Mutex::default(),
            sockets: Mutex::default(),
        });
        if let Some(stdout) = stdout {
            let link = Arc::downgrade(&link);
            thread::spawn(move || read_stdout(&link, stdout));
        }
        link
    }

    pub fn process(&self) -> Option<&Process> {
        match &self.way {
            Way::Stdio(process) => Some(process),
            Way::Http(_) => None,
        }
    }

    pub fn join_session(&self, opening: &Response) {
        let mut headers = self.headers.lock();
        if let Some(session) = opening.headers.get("Mcp-Session-Id") {
            headers.set("Mcp-Session-Id", session);
        }
        if let Some(version) = opening.result()["protocolVersion"].as_str() {
            headers.set("MCP-Protocol-Version", version);
        }
    }

    fn http(&self, method: &str) -> http::Request {
        let Way::Http(url) = &self.way else {
            panic!("a stdio client sends no HTTP");
        };
        let mut request = http::Request::new(method, url)
            .with_header("Accept", "application/json, text/event-stream");
        for (name, value) in &self.headers.lock().0 {
            request.headers.set(name, value);
        }
        request
    }

    pub fn post(&self, message: &Message) -> http::Request {
        let mut request = self
            .http("POST")
            .with_body("application/json", &message.raw);
        if self.era == Era::Modern {
            request.headers.set("MCP-Protocol-Version", &self.version);
            request.headers.set("Mcp-Method", message.method());
            if !message.name().is_empty() {
                request.headers.set("Mcp-Name", message.name());
            }
        }
        request
    }

    /// Sends a message that has no reply.
    #[track_caller]
    pub fn tell(&self, message: &Value) {
        if let Some(process) = self.process() {
            process.write(format!("{message}\n"));
        } else {
            let response = self.post(&Message::parse(message.to_string())).send();
            assert_eq!(response.status, 202, "{message} got {response:?}");
        }
    }

    pub fn start(link: &Arc<Self>, message: Message) -> Pending {
        let slot = Slot::default();
        let mut socket = Weak::new();
        if let Some(process) = link.process() {
            link.waiting
                .lock()
                .push((message.id().clone(), slot.clone()));
            if !process.write(format!("{}\n", message.raw)) {
                let _ = slot.set(Err("the process closed its stdin".into()));
            }
        } else {
            let connection = link.connect(&link.post(&message));
            socket = Arc::downgrade(&connection);
            let (link, slot) = (Arc::downgrade(link), slot.clone());
            thread::spawn(move || {
                let incoming = connection.try_clone().and_then(Incoming::read);
                let reply = incoming.and_then(|incoming| read_reply(&link, incoming));
                let _ = slot.set(reply.map_err(|error| error.to_string()));
            });
        }
        Pending::new(link.clone(), message, slot, socket)
    }

    /// Opens a legacy HTTP session's stream for messages that belong to no request.
    pub fn open_stream(link: &Arc<Self>) {
        if link.process().is_none() {
            let connection = link.connect(&link.http("GET"));
            let incoming = connection.try_clone().and_then(Incoming::read);
            let incoming = incoming.expect("a response to GET");
            assert!(incoming.is_event_stream(), "GET got {}", incoming.status);
            let link = Arc::downgrade(link);
            thread::spawn(move || {
                let _ = read_reply(&link, incoming);
                drop(connection);
            });
        }
    }

    fn connect(&self, request: &http::Request) -> Arc<TcpStream> {
        let socket = Arc::new(request.connect().expect("the server accepts connections"));
        let mut sockets = self.sockets.lock();
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.push(Arc::downgrade(&socket));
        socket
    }

    pub fn answers_questions(&self) -> bool {
        self.answerer.is_some()
    }

    /// Records a question and answers it.
    pub fn answer(&self, question: Message) -> Value {
        self.inbox.lock().push(question.clone());
        match &self.answerer {
            Some(answerer) if question.method() != "ping" => answerer(&question),
            _ => json!({}),
        }
    }

    /// Takes a message that is nobody's reply.
    fn hear(link: Arc<Self>, message: Message) {
        let is_question = !message.method().is_empty() && !message.id().is_null();
        if is_question && (link.answers_questions() || message.method() == "ping") {
            thread::spawn(move || {
                let id = message.id().clone();
                link.tell(&json!({"jsonrpc": "2.0", "id": id, "result": link.answer(message)}));
            });
        } else {
            link.inbox.lock().push(message);
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        for socket in self.sockets.get_mut().iter().filter_map(Weak::upgrade) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

fn read_reply(link: &Weak<Link>, mut incoming: Incoming) -> io::Result<Response> {
    if !incoming.is_event_stream() {
        let http::Response {
            status,
            headers,
            body,
        } = incoming.finish()?;
        return Ok(Response {
            message: Message::parse(body),
            status,
            headers,
        });
    }
    while let Some(event) = incoming.next_event()? {
        let message = Message::parse(event);
        if message.method().is_empty() {
            let (status, headers) = (incoming.status, incoming.headers);
            return Ok(Response {
                message,
                status,
                headers,
            });
        }
        if let Some(link) = link.upgrade() {
            Link::hear(link, message);
        }
    }
    Err(io::Error::other("the event stream ended with no reply"))
}

fn read_stdout(link: &Weak<Link>, stdout: ChildStdout) {
    for line in BufReader::new(stdout).lines().map_while(Result::ok) {
        let Some(link) = link.upgrade() else { return };
        let message = Message::parse(line);
        let is_reply = message.method().is_empty() && !message.json.is_null();
        let mut waiting = link.waiting.lock();
        // An error with no id is about the last thing sent.
        let owner = match message.id() {
            Value::Null => waiting.len().checked_sub(1),
            id => waiting.iter().position(|(own, _)| own == id),
        };
        let slot = owner.filter(|_| is_reply).map(|at| waiting.remove(at).1);
        drop(waiting);
        match slot {
            Some(slot) => {
                let headers = http::Headers::default();
                let _ = slot.set(Ok(Response {
                    message,
                    status: 200,
                    headers,
                }));
            }
            None => Link::hear(link, message),
        }
    }
    if let Some(link) = link.upgrade() {
        for (_, slot) in link.waiting.lock().drain(..) {
            let _ = slot.set(Err("the process closed its stdout".into()));
        }
    }
}
