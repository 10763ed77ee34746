//! `pinhold serve`: the HTTP gateway, and the console beside it.

use std::sync::Arc;

use pinhold_config::Config;
use pinhold_gateway::{Gateway, Role};
use pinhold_system::signal::Signals;

use crate::cli::{Exit, Global};
use crate::context;
use crate::running::{bind, listen, on_runtime, resolve, until_stopped};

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
    on_runtime(serve(args, global, config))
}

async fn serve(args: Args, global: &Global, config: Config) -> anyhow::Result<Exit> {
    let listener = listen(&config, args.listen.as_ref())?;
    let admin = args
        .admin_listen
        .as_ref()
        .unwrap_or(&config.serve.admin_listen);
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
    let scheme = if gateway.has_tls() { "https" } else { "http" };
    anstream::eprintln!("listening on {scheme}://{}/mcp", listener.local_addr()?);
    anstream::eprintln!("console on {console_url}");
    anstream::eprintln!(
        "log in to it with `{}`",
        context::command(global, "dashboard")
    );

    until_stopped(&gateway, listener, &mut signals).await;
    drop(console);
    gateway.close().await?;
    Ok(Exit::Clean)
}
