//! Starting the console, and finding one that runs.
//!
//! It has a thread of its own, so that no page, however large, delays a call.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use pinhold_config::Config;
use pinhold_store::Store;
use pinhold_system::FileLock;
use pinhold_telemetry::Metrics;
use pinhold_trust::Signer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;
use url::Url;

use crate::{picture, router};

const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD: usize = 64 * 1024;
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);

/// Gives the configuration that is in force. It is asked at each request.
pub type CurrentConfig = Arc<dyn Fn() -> Arc<Config> + Send + Sync>;

pub struct Options {
    pub config: CurrentConfig,
    pub store: Store,
    /// Without them there is no `/metrics`.
    pub metrics: Option<Metrics>,
    /// The key with which to accept changes, in place of `console.signing_key`.
    pub signer: Option<Signer>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start the console: {0}")]
    Start(#[from] io::Error),
    #[error(
        "approvals.public_url is not a web address; write it as in https://pinhold.example.com"
    )]
    PublicUrl,
    #[error(
        "the console's address, {0}, is not on loopback, so it needs TLS; add `[serve.tls]`, or \
         set `serve.tls_ends_at_proxy` if a proxy in front ends it"
    )]
    InTheClear(SocketAddr),
    #[error(transparent)]
    Tls(#[from] pinhold_identity::Error),
    #[error("console.signing_key: {0}")]
    Key(#[from] pinhold_trust::Error),
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    Store(#[from] pinhold_store::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
}

/// A console that answers until this is dropped.
pub struct Running {
    url: String,
    link_base: String,
    _stop: oneshot::Sender<()>,
    _announcement: Option<FileLock>,
}

impl Running {
    /// Where it listens, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Where a person should open it: off loopback, that is `approvals.public_url` if set.
    pub fn link_base(&self) -> &str {
        &self.link_base
    }
}

/// What all requests share.
pub(crate) struct Console {
    pub config: CurrentConfig,
    pub store: Store,
    pub metrics: Option<Metrics>,
    pub signer: Option<Arc<Signer>>,
    pub public_url: Option<Url>,
    pub tls: Option<TlsAcceptor>,
    /// The public address, or else the listener's.
    pub address: String,
    pub pictures: picture::Cache,
}

/// Starts the console on `listener`.
pub fn start(listener: std::net::TcpListener, options: Options) -> Result<Running, Error> {
    let config = (options.config)();
    let bound = listener.local_addr()?;
    let tls = tls(&config, bound)?;
    let scheme = if tls.is_some() { "https" } else { "http" };
    let url = format!("{scheme}://{}", reachable(bound));
    let public_url = public_url(&config)?;
    let address = public_url.as_ref().map_or(&*url, Url::as_str);
    let address = address.trim_end_matches('/').to_owned();
    let link_base = if bound.ip().is_loopback() {
        url.clone()
    } else {
        address.clone()
    };
    let signer = match (options.signer, &config.console.signing_key) {
        (None, Some(key)) => Some(Signer::ssh_key(&config.locate(key))?),
        (given, _) => given,
    };
    let console = Arc::new(Console {
        config: options.config,
        store: options.store,
        metrics: options.metrics,
        signer: signer.map(Arc::new),
        public_url,
        tls,
        address,
        pictures: picture::Cache::default(),
    });

    let announcement = announce(&config, &link_base)?;
    listener.set_nonblocking(true)?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let listener = {
        let _inside = runtime.enter();
        TcpListener::from_std(listener)?
    };
    let (stop, stopped) = oneshot::channel();
    runtime.spawn(accept(listener, console));
    std::thread::Builder::new()
        .name("console".into())
        .spawn(move || runtime.block_on(stopped))?;
    Ok(Running {
        url,
        link_base,
        _stop: stop,
        _announcement: announcement,
    })
}

/// The [`Running::link_base`] of a console that runs for this configuration, in any process.
///
/// The address counts only while its lock is held, so a login link is never made for whatever
/// took over the port of a console that has gone.
pub fn running_at(config: &Config) -> Result<Option<String>, Error> {
    let (lock, address) = announcement_files(config)?;
    if FileLock::try_acquire(&lock)?.is_some() {
        return Ok(None);
    }
    Ok(Some(pinhold_system::read_text(&address)?))
}

/// Of several consoles, the first is the one that is found.
fn announce(config: &Config, link_base: &str) -> Result<Option<FileLock>, Error> {
    let (lock, address) = announcement_files(config)?;
    let lock = FileLock::try_acquire(&lock)?;
    if lock.is_some() {
        pinhold_system::write_private(&address, link_base.as_bytes())?;
    }
    Ok(lock)
}

fn announcement_files(config: &Config) -> Result<(PathBuf, PathBuf), Error> {
    let folder = config.state_dir()?;
    Ok((folder.join("console.lock"), folder.join("console.url")))
}

/// Logins, approval tokens and held calls' arguments never cross a network in the clear.
fn tls(config: &Config, bound: SocketAddr) -> Result<Option<TlsAcceptor>, Error> {
    if bound.ip().to_canonical().is_loopback() {
        return Ok(None);
    }
    match pinhold_identity::tls::console(config)? {
        Some(tls) => Ok(Some(Arc::new(tls).into())),
        None if config.serve.tls_ends_at_proxy => Ok(None),
        None => Err(Error::InTheClear(bound)),
    }
}

fn public_url(config: &Config) -> Result<Option<Url>, Error> {
    let Some(written) = &config.approvals.public_url else {
        return Ok(None);
    };
    let url = Url::parse(&config.expand("approvals.public_url", written)?).ok();
    url.filter(Url::has_host).map(Some).ok_or(Error::PublicUrl)
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}

async fn accept(listener: TcpListener, console: Arc<Console>) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&room).acquire_owned().await {
        let Ok((socket, peer)) = listener.accept().await else {
            // Most likely the process is out of descriptors, which passes.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = socket.set_nodelay(true);
        let console = Arc::clone(&console);
        tokio::spawn(async move {
            match &console.tls {
                None => converse(&console, peer, socket).await,
                Some(tls) => {
                    let handshake = tokio::time::timeout(HEAD_TIMEOUT, tls.accept(socket));
                    if let Ok(Ok(stream)) = handshake.await {
                        converse(&console, peer, stream).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn converse(
    console: &Arc<Console>,
    peer: SocketAddr,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) {
    let service = service_fn(|request| async move {
        io::Result::Ok(router::answer(console, peer, request).await)
    });
    let _ = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
