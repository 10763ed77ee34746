//! pinhold's TLS settings, in the form that the PostgreSQL client takes.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use aws_lc_rs::digest;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Socket;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_rustls::TlsConnector;

use crate::error::Result;

#[derive(Clone)]
pub(super) struct Tls {
    connector: TlsConnector,
    host: String,
    /// Only on request: the certificate is checked anyway, and binding fails behind some proxies.
    binds: bool,
}

/// With whether to bind the login to it.
pub(super) struct Stream(tokio_rustls::client::TlsStream<Socket>, bool);

impl Tls {
    pub fn new(ca: Option<&Path>, binds: bool) -> Result<Self> {
        let mut config = pinhold_system::tls::client_config(ca)?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self {
            connector: Arc::new(config).into(),
            host: String::new(),
            binds,
        })
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = Stream;
    type TlsConnect = Self;
    type Error = io::Error;

    fn make_tls_connect(&mut self, host: &str) -> io::Result<Self> {
        Ok(Self {
            host: host.to_owned(),
            ..self.clone()
        })
    }
}

impl TlsConnect<Socket> for Tls {
    type Stream = Stream;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Stream>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let name = self.host.try_into().map_err(io::Error::other)?;
            Ok(Stream(
                self.connector.connect(name, socket).await?,
                self.binds,
            ))
        })
    }
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> ChannelBinding {
        let chain = self.0.get_ref().1.peer_certificates().filter(|_| self.1);
        let hash = chain.and_then(|chain| end_point(chain.first()?));
        hash.map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

/// RFC 5929 §4.1: the certificate under its own signature's hash, or SHA-256 if that is weaker.
fn end_point(certificate: &[u8]) -> Option<Vec<u8>> {
    let (_signed_part, rest) = der(der(certificate)?.0)?;
    let (algorithm, _) = der(der(rest)?.0)?;
    // The ends of the identifiers for RSA and for ECDSA with these hashes.
    let hash = match algorithm {
        [.., 0x0d, 1, 1, 12] | [.., 0x3d, 4, 3, 3] => &digest::SHA384,
        [.., 0x0d, 1, 1, 13] | [.., 0x3d, 4, 3, 4] => &digest::SHA512,
        _ => &digest::SHA256,
    };
    Some(digest::digest(hash, certificate).as_ref().to_vec())
}

/// The contents of the first DER value, and what follows it.
fn der(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match bytes {
        [_, length @ ..=0x7f, rest @ ..] | [_, 0x81, length, rest @ ..] => {
            (u16::from(*length), rest)
        }
        [_, 0x82, high, low, rest @ ..] => (u16::from_be_bytes([*high, *low]), rest),
        _ => return None,
    };
    rest.split_at_checked(length.into())
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
