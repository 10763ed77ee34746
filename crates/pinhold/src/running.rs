//! What the commands that run a gateway share: the runtime, the listener and the signals.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, bail};
use pinhold_config::Config;
use pinhold_gateway::Gateway;
use pinhold_system::signal::{Signal, Signals};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Builder;

use crate::cli::Exit;

/// The system lowers this to its own maximum.
const BACKLOG: u32 = 4096;

/// Runs a listener's work on as many threads as there are cores.
pub fn on_runtime(work: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    pinhold_system::process::raise_open_file_limit();
    // With one core to run on, a scheduler that can steal work only costs time.
    let mut runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let served = runtime.block_on(work);
    runtime.shutdown_background();
    served
}

/// Binds the gateway's address. Off loopback, callers must authenticate, and not in the clear.
pub fn listen(config: &Config, given: Option<&String>) -> anyhow::Result<TcpListener> {
    let (serve, option) = (&config.serve, "--listen");
    let address = resolve(given.unwrap_or(&serve.listen), option)?;
    if !address.ip().is_loopback() {
        if !config.authenticates() {
            bail!(
                "{address} is not a loopback address, and callers do not authenticate; add them \
                 as `[agents.NAME]`, or listen on 127.0.0.1"
            );
        }
        if serve.tls.is_none() && !serve.mutual_tls && !serve.tls_ends_at_proxy {
            bail!(
                "{address} is not a loopback address, so it needs TLS; add `[serve.tls]`, or set \
                 `serve.mutual_tls`, or `serve.tls_ends_at_proxy` if a proxy in front ends it"
            );
        }
    }
    bind(address, option)
}

/// Serves until a signal says to stop, and then until the calls in flight are answered.
pub async fn until_stopped(gateway: &Arc<Gateway>, listener: TcpListener, signals: &mut Signals) {
    let serving = tokio::spawn(gateway.clone().serve_http(listener));
    obey(signals, gateway).await;
    gateway.drain();
    // A second signal does not wait for the calls in flight.
    tokio::select! {
        _ = serving => {}
        () = obey(signals, gateway) => {}
    }
}

/// Reloads on each SIGHUP, and returns when told to stop.
pub async fn obey(signals: &mut Signals, gateway: &Gateway) {
    while signals.next().await == Signal::Reload {
        gateway.reload();
    }
}

pub fn resolve(address: &str, option: &str) -> anyhow::Result<SocketAddr> {
    let found = address
        .to_socket_addrs()
        .ok()
        .and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.with_context(|| {
        format!(
            "`{address}` is not an address; give {option} a host and port, as in 127.0.0.1:7400"
        )
    })
}

pub fn bind(address: SocketAddr, option: &str) -> anyhow::Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|error| {
        anyhow::anyhow!("cannot listen on {address}: {error}; choose another with {option}")
    })
}
