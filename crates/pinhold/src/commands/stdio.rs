//! `pinhold stdio`: the gateway as a client's own server. Standard output carries only MCP.

use pinhold_gateway::{Gateway, LOCAL_AGENT, Role};
use pinhold_system::signal::Signals;

use crate::cli::{Exit, Global, block_on};
use crate::context;
use crate::running::obey;

#[derive(clap::Args)]
pub struct Args {
    /// Serve this server under its own names [default: all, as SERVER__NAME]
    server: Option<String>,
    /// The caller's name in approvals, policy and evidence
    #[arg(long, value_name = "NAME", default_value = LOCAL_AGENT)]
    agent: String,
}

pub fn run(Args { server, agent }: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = match server {
        Some(_) => context::load_for_client(global)?,
        None => context::load(global)?,
    };
    block_on(async {
        let mut signals = Signals::take_over()?;
        let gateway = Gateway::start(config, Role::Stdio { agent, server }).await?;
        tokio::select! {
            () = gateway.clone().serve_stdio() => {}
            () = obey(&mut signals, &gateway) => {}
        }
        gateway.close().await?;
        Ok(Exit::Clean)
    })
}
