//! Opens a byte stream to an origin: TCP, through the environment's proxy if it names one, and TLS.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderName, HeaderValue, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::{Position, Url};

use super::bad_url;
use crate::backlog::Backlog;
use crate::upstream::Fault;

const CONNECT_TIME: Duration = Duration::from_secs(15);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

type Error = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Dialer {
    origin: Uri,
    proxy: Option<Intercept>,
    tls: Arc<ClientConfig>,
}

impl Dialer {
    pub fn new(url: &Url, tls: Arc<ClientConfig>) -> Result<Dialer, Fault> {
        let origin: Uri = url
            .origin()
            .ascii_serialization()
            .parse()
            .map_err(|_| bad_url())?;
        let local = pinhold_system::http::is_local(url);
        let proxy = (!local)
            .then(|| Matcher::from_env().intercept(&origin))
            .flatten();
        Ok(Dialer { origin, proxy, tls })
    }

    /// The proxy that plain HTTP requests are handed to. HTTPS is tunnelled.
    fn forwarder(&self) -> Option<&Intercept> {
        self.proxy.as_ref().filter(|_| !is_https(&self.origin))
    }

    pub fn proxy_header(&self) -> Option<(HeaderName, HeaderValue)> {
        Some((PROXY_AUTHORIZATION, self.forwarder()?.basic_auth()?.clone()))
    }

    pub fn target(&self, url: &Url) -> Option<Uri> {
        let path = &url[Position::BeforePath..Position::AfterQuery];
        match self.forwarder() {
            Some(_) => format!("{}{path}", url.origin().ascii_serialization())
                .parse()
                .ok(),
            None => path.parse().ok(),
        }
    }

    pub async fn dial(&self) -> Result<Box<dyn Io>, Fault> {
        let dialled = tokio::time::timeout(CONNECT_TIME, self.connect()).await;
        dialled.unwrap_or_else(|_| Err("no answer".into())).map_err(|error| {
            let route = if self.proxy.is_some() { " through the proxy" } else { "" };
            let cause = match error.downcast_ref::<std::io::Error>().and_then(|e| e.get_ref()) {
                // Its own message would repeat the names in the certificate.
                Some(inner) if matches!(inner.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))) => {
                    "its certificate is not trusted for that name; for a private authority, set `ca`".into()
                }
                _ => error.to_string(),
            };
            Fault::Unreachable(format!("cannot connect to {}{route}: {cause}", authority(&self.origin)))
        })
    }

    async fn connect(&self) -> Result<Box<dyn Io>, Error> {
        let first_hop = self.proxy.as_ref().map_or(&self.origin, Intercept::uri);
        if !matches!(first_hop.scheme_str(), Some("http" | "https")) {
            return Err("only http and https proxies are supported".into());
        }
        let socket = TcpStream::connect(authority(first_hop)).await?;
        socket.set_nodelay(true)?;
        let stream = self.secure(Box::new(socket), first_hop).await?;
        match &self.proxy {
            Some(proxy) if is_https(&self.origin) => {
                self.secure(self.tunnel(stream, proxy).await?, &self.origin)
                    .await
            }
            _ => Ok(stream),
        }
    }

    async fn secure(&self, stream: Box<dyn Io>, peer: &Uri) -> Result<Box<dyn Io>, Error> {
        if !is_https(peer) {
            return Ok(stream);
        }
        let name = peer
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']'])
            .to_owned();
        let connector = tokio_rustls::TlsConnector::from(self.tls.clone());
        Ok(Box::new(
            connector
                .connect(ServerName::try_from(name)?, stream)
                .await?,
        ))
    }

    async fn tunnel(&self, stream: Box<dyn Io>, proxy: &Intercept) -> Result<Box<dyn Io>, Error> {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let authority = authority(&self.origin);
        let mut request = http::Request::connect(&authority).header(HOST, &authority);
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let response = sender
            .send_request(request.body(Backlog::default())?)
            .await?;
        if !response.status().is_success() {
            return Err(format!("the proxy answered HTTP {}", response.status()).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
    }
}

/// The `Authorization` header that a user name in the URL stands for.
pub(super) fn credentials(url: &Url) -> Option<HeaderValue> {
    let user = Some(url.username()).filter(|user| !user.is_empty())?;
    let pair = format!("{user}:{}", url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
    format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(pair)
    )
    .parse()
    .ok()
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn authority(uri: &Uri) -> String {
    let port = uri
        .port_u16()
        .unwrap_or(if is_https(uri) { 443 } else { 80 });
    format!("{}:{port}", uri.host().unwrap_or_default())
}
