//! A component's `wasi:http` requests, each through a tunnel that the proxy has agreed to.

use std::sync::Arc;

use http::uri::{PathAndQuery, Scheme};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use crate::Dialer;

type Work<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;
/// A response, and the work that delivers its body.
type Answer = (Response<WasiBody>, Work<()>);

pub struct Web(Dialer);

impl Web {
    pub fn new(proxy: Dialer) -> Self {
        Self(proxy)
    }
}

impl WasiHttpHooks for Web {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Work<()>,
    ) -> Work<Answer> {
        let sending = send(self.0.clone(), request);
        Box::new(async move {
            match options.and_then(|options| options.first_byte_timeout) {
                Some(patience) => tokio::time::timeout(patience, sending)
                    .await
                    .map_err(|_| Error::HttpResponseTimeout)?,
                None => sending.await,
            }
        })
    }
}

async fn send(proxy: Dialer, mut request: Request<WasiBody>) -> Result<Answer, Error> {
    let path = request.uri().path_and_query().cloned();
    let path = Uri::from(path.unwrap_or(PathAndQuery::from_static("/")));
    let uri = std::mem::replace(request.uri_mut(), path);
    let is_secure = uri.scheme() != Some(&Scheme::HTTP);
    let host = uri.host().ok_or(Error::HttpRequestUriInvalid)?;
    let port = uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 });
    let stream = tunnel(&proxy, &format!("{host}:{port}")).await?;
    if !is_secure {
        return exchange(stream, request).await;
    }
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
        .map_err(|_| Error::HttpRequestUriInvalid)?;
    let settings =
        pinhold_system::tls::client_config(None).map_err(|_| Error::ConfigurationError)?;
    let secured = TlsConnector::from(Arc::new(settings)).connect(name, stream);
    exchange(secured.await.map_err(Error::Tls)?, request).await
}

async fn tunnel(proxy: &Dialer, target: &str) -> Result<TokioIo<Upgraded>, Error> {
    let stream = proxy().and_then(|stream| {
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    });
    let stream = TokioIo::new(stream.map_err(Error::Connect)?);
    let (mut sender, connection) = http1::handshake(stream).await?;
    tokio::spawn(connection.with_upgrades());
    let request = Request::connect(target).body(Empty::<Bytes>::new());
    let request = request.map_err(|_| Error::HttpRequestUriInvalid)?;
    let response = sender.send_request(request).await?;
    match response.status() {
        StatusCode::OK => Ok(TokioIo::new(hyper::upgrade::on(response).await?)),
        StatusCode::FORBIDDEN => Err(Error::HttpRequestDenied),
        _ => Err(Error::DestinationUnavailable),
    }
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<WasiBody>,
) -> Result<Answer, Error> {
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // The connection ends by itself once the response, or the wait for it, is dropped.
    let connection = tokio::spawn(connection);
    let response = sender.send_request(request).await?;
    let rest = async {
        Ok(connection
            .await
            .map_err(|_| Error::ConnectionTerminated)??)
    };
    let response = response.map(|body| body.map_err(Error::from).boxed_unsync());
    Ok((response, Box::new(rest)))
}
