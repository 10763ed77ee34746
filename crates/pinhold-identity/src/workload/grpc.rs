//! One gRPC call to the Workload API, on a connection of its own.

use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use http::HeaderMap;
use tokio::io::{AsyncRead, AsyncWrite};

const LARGEST_MESSAGE: usize = 16 << 20;
/// A flag for compression, which we never offer, and the length.
const PREFIX: usize = 5;
const PERMISSION_DENIED: &str = "7";

pub struct Failure {
    pub cause: String,
    /// The API is there, and says that this workload may not have what it asked for.
    pub denied: bool,
}

impl<T: ToString> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self {
            cause: cause.to_string(),
            denied: false,
        }
    }
}

pub struct Stream {
    body: h2::RecvStream,
    buffer: BytesMut,
}

#[derive(Clone)]
pub enum Address {
    #[cfg(unix)]
    Socket(std::path::PathBuf),
    Loopback(SocketAddr),
}

impl Address {
    /// Takes the forms of the standard, and the bare path that SPIRE's own settings have.
    pub fn parse(text: &str) -> Result<Self, String> {
        #[cfg(unix)]
        if let path = text
            .strip_prefix("unix://")
            .or(text.strip_prefix("unix:"))
            .unwrap_or(text)
            && path.starts_with('/')
        {
            return Ok(Self::Socket(path.into()));
        }
        let to = text
            .strip_prefix("tcp://")
            .and_then(|to| to.parse::<SocketAddr>().ok());
        // Keys cross the connection in the clear.
        let to = to.filter(|to| to.ip().is_loopback()).map(Self::Loopback);
        to.ok_or("its address must be unix:///PATH or tcp://127.0.0.1:PORT".into())
    }
}

impl Stream {
    pub async fn open(address: &Address, method: &str, request: &[u8]) -> Result<Self, Failure> {
        match address {
            #[cfg(unix)]
            Address::Socket(path) => {
                let socket = tokio::net::UnixStream::connect(path).await;
                Self::call(socket?, method, request).await
            }
            Address::Loopback(to) => {
                let socket = tokio::net::TcpStream::connect(to).await;
                Self::call(socket?, method, request).await
            }
        }
    }

    async fn call(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        method: &str,
        message: &[u8],
    ) -> Result<Self, Failure> {
        let (client, connection) = h2::client::handshake(socket).await?;
        tokio::spawn(connection);
        let request = http::Request::post(format!("http://localhost/SpiffeWorkloadAPI/{method}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .header("workload.spiffe.io", "true")
            .body(());
        let mut client = client.ready().await?;
        let sent = client.send_request(request?, false);
        let (response, mut body) = sent?;
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
        body.send_data(framed.into(), true)?;
        let (head, body) = response.await?.into_parts();
        if head.headers.contains_key("grpc-status") {
            return Err(ending(&head.headers));
        }
        let buffer = BytesMut::new();
        Ok(Self { body, buffer })
    }

    /// The next message. The end of the stream is an error, since each caller wants another.
    pub async fn next(&mut self) -> Result<Bytes, Failure> {
        loop {
            if let Some(&[_, a, b, c, d]) = self.buffer.first_chunk::<PREFIX>() {
                let length = u32::from_be_bytes([a, b, c, d]) as usize;
                if length > LARGEST_MESSAGE {
                    return Err("it sent a message of over 16 MiB".into());
                } else if self.buffer.len() >= PREFIX + length {
                    self.buffer.advance(PREFIX);
                    return Ok(self.buffer.split_to(length).freeze());
                }
            }
            let Some(piece) = self.body.data().await.transpose()? else {
                let trailers = self.body.trailers().await?;
                return Err(ending(&trailers.unwrap_or_default()));
            };
            _ = self.body.flow_control().release_capacity(piece.len());
            self.buffer.extend_from_slice(&piece);
        }
    }
}

fn ending(headers: &HeaderMap) -> Failure {
    let value = |name| (headers.get(name).and_then(|it| it.to_str().ok())).unwrap_or("none");
    let (status, message) = (value("grpc-status"), value("grpc-message"));
    Failure {
        cause: format!("it ended the call with status {status} and the message `{message:.200}`"),
        denied: status == PERMISSION_DENIED,
    }
}
