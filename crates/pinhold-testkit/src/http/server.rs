//! Listening on loopback, with a thread for each connection.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::framing::{self, Body};
use super::{Request, Response};

/// A web server that records its requests, such as a webhook's receiver.
pub struct Server {
    listener: Listener,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let log = requests.clone();
        let listener = Listener::http(None, move |request, responder| {
            log.lock().push(request.clone());
            responder.send(answer(&request));
        });
        Self { listener, requests }
    }

    /// The URL of `path`, which starts with a slash or is empty.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.listener.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

/// A port that is served until this is dropped.
pub struct Listener {
    pub address: SocketAddr,
    open: Arc<Mutex<HashMap<usize, Arc<TcpStream>>>>,
    stopped: Arc<AtomicBool>,
}

impl Listener {
    pub fn tcp(serve: impl Fn(Arc<TcpStream>) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let listener = Self {
            address: port.local_addr().expect("a bound port"),
            open: Arc::default(),
            stopped: Arc::default(),
        };
        let (open, stopped) = (listener.open.clone(), listener.stopped.clone());
        let serve = Arc::new(serve);
        thread::spawn(move || {
            let sockets = port.incoming().take_while(|_| !stopped.load(SeqCst));
            for (number, socket) in sockets.flatten().map(Arc::new).enumerate() {
                open.lock().insert(number, socket.clone());
                let (open, serve) = (open.clone(), serve.clone());
                thread::spawn(move || {
                    let _ = socket
                        .set_nodelay(true)
                        .and_then(|()| serve(socket.clone()));
                    let _ = socket.shutdown(Shutdown::Both);
                    open.lock().remove(&number);
                });
            }
        });
        listener
    }

    pub fn http(
        tls: Option<Arc<ServerConfig>>,
        handle: impl Fn(Request, Responder) + Send + Sync + 'static,
    ) -> Self {
        Self::tcp(move |socket| {
            let plain = socket.try_clone()?;
            let stream: Box<dyn Stream> = match tls.clone() {
                Some(config) => {
                    let session = ServerConnection::new(config).map_err(io::Error::other)?;
                    Box::new(StreamOwned::new(session, plain))
                }
                None => Box::new(plain),
            };
            let stream = Arc::new(Mutex::new(BufReader::new(stream)));
            loop {
                let request = read_request(&mut stream.lock(), socket.local_addr()?)?;
                let responder = Responder {
                    stream: stream.clone(),
                    socket: socket.clone(),
                };
                handle(request, responder);
            }
        })
    }

    /// Closes every connection; new ones are still accepted.
    pub fn disconnect(&self) {
        for socket in self.open.lock().values() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        // Wakes the accepting thread, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
        self.disconnect();
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

fn read_request(reader: &mut BufReader<Box<dyn Stream>>, at: SocketAddr) -> io::Result<Request> {
    let (line, headers) = framing::read_head(reader)?;
    let mut words = line.split(' ').map(str::to_owned);
    let mut body = Vec::new();
    Body::new(reader, &headers, 0).read_to_end(&mut body)?;
    Ok(Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers,
        body: String::from_utf8_lossy(&body).into_owned(),
        address: at.to_string(),
    })
}

/// The answering side of one request. Failed writes mean that the peer has left, which is its
/// right, so only `chunk` reports them.
#[derive(Clone)]
pub struct Responder {
    stream: Arc<Mutex<BufReader<Box<dyn Stream>>>>,
    socket: Arc<TcpStream>,
}

impl Responder {
    pub fn send(&self, response: Response) {
        let length = response.body.len().to_string();
        self.write_response(&response.with_header("Content-Length", &length));
    }

    /// Sends the head of a response whose body follows in chunks.
    pub fn begin(&self, head: Response) {
        self.write_response(&head.with_header("Transfer-Encoding", "chunked"));
    }

    pub fn chunk(&self, data: &[u8]) -> io::Result<()> {
        self.write(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
    }

    pub fn end(&self) {
        let _ = self.chunk(&[]);
    }

    pub fn abort(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Whether the peer leaves within `patience`; with `None`, blocks until it does. Peers do
    /// not pipeline, so anything readable here is a close or a TLS goodbye.
    pub fn left_within(&self, patience: Option<Duration>) -> bool {
        let _ = self.socket.set_read_timeout(patience);
        let peeked = self.socket.peek(&mut [0]).map_err(|error| error.kind());
        let _ = self.socket.set_read_timeout(None);
        !matches!(
            peeked,
            Err(io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
        )
    }

    fn write_response(&self, response: &Response) {
        let head = framing::head(
            &format!("HTTP/1.1 {} Mock", response.status),
            &response.headers,
        );
        let _ = self.write((head + &response.body).as_bytes());
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.stream.lock();
        stream.get_mut().write_all(bytes)?;
        stream.get_mut().flush()
    }
}
