//! `pinhold serve`: the HTTP gateway, and the console beside it.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use anyhow::{Context, bail};
use pinhold_config::Config;
use pinhold_gateway::{Gateway, Role};
use pinhold_system::signal::Signals;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Builder;

use super::stdio::obey;
use crate::cli::{Exit, Global};
use crate::context;

/// The system lowers this to its own maximum.
const BACKLOG: u32 = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// The gateway's address [default: `serve.listen`, or 127.0.0.1:7400]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The address of the console, metrics and approval routes [default: `serve.admin_listen`, or 127.0.0.1:7401]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<String>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    pinhold_system::process::raise_open_file_limit();
    // With one core to run on, a scheduler that can steal work only costs time.
    let mut runtime = match std::thread::available_parallelism().map_or(1, usize::from) {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build()?;
    let served = runtime.block_on(serve(args, global, config));
    runtime.shutdown_background();
    served
}

async fn serve(args: Args, global: &Global, config: Config) -> anyhow::Result<Exit> {
    let address = resolve(
        args.listen.as_ref().unwrap_or(&config.serve.listen),
        "--listen",
    )?;
    if !address.ip().is_loopback() {
        bail!(
            "{address} is not a loopback address, and callers do not authenticate; listen on 127.0.0.1"
        );
    }
    let admin = args
        .admin_listen
        .as_ref()
        .unwrap_or(&config.serve.admin_listen);
    let listener = bind(address, "--listen")?;
    let admin = bind(resolve(admin, "--admin-listen")?, "--admin-listen")?;

    let mut signals = Signals::take_over()?;
    let gateway = Gateway::start(config, Role::Serve).await?;
    let current = gateway.clone();
    let options = pinhold_console::Options {
        config: Arc::new(move || current.config()),
        store: gateway.store().clone(),
        metrics: Some(gateway.metrics().clone()),
        signer: None,
    };
    let console = pinhold_console::start(admin.into_std()?, options)?;
    let console_url = console.url().to_string();
    gateway.set_console_url(console_url.clone());
    anstream::eprintln!("listening on http://{}/mcp", listener.local_addr()?);
    anstream::eprintln!("console on {console_url}");
    anstream::eprintln!(
        "log in to it with `{}`",
        context::command(global, "dashboard")
    );

    let serving = tokio::spawn(gateway.clone().serve_http(listener));
    obey(&mut signals, &gateway).await;
    gateway.drain();
    // A second signal does not wait for the calls in flight.
    tokio::select! {
        _ = serving => {}
        () = obey(&mut signals, &gateway) => {}
    }
    drop(console);
    gateway.close().await?;
    Ok(Exit::Clean)
}

fn resolve(address: &str, option: &str) -> anyhow::Result<SocketAddr> {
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

fn bind(address: SocketAddr, option: &str) -> anyhow::Result<TcpListener> {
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
