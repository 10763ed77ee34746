//! `pinhold export`: a server's pins as an Anypoint Exchange MCP metadata file.

use std::path::PathBuf;

use pinhold_config::{Protocol, Server};
use pinhold_core::{escape_hidden, visible};
use pinhold_json::Value;

use super::pin::signing;
use super::pin::state::State;
use crate::cli::{Exit, Global};
use crate::{context, output};

#[derive(clap::Args)]
pub struct Args {
    /// The server whose pins to write
    server: String,
    /// Write to this file in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let server = config.server(&args.server)?;
    let seen = State::open(&config)?.serial(&args.server);
    let pins = pinhold_trust::load(&config, &args.server, &signing::trust(&config)?, seen)?;
    for pin in pins.iter() {
        if pin.variants().count() > 1 || !pin.first().volatile.is_empty() {
            let name = visible(&pin.name);
            output::warning(format!(
                "Exchange holds one form of `{name}`, so any other will be drift"
            ));
        }
    }
    let text = escape_hidden(&pins.to_exchange_metadata(transport(server)).pretty()) + "\n";
    match args.output {
        Some(path) => pinhold_system::write_atomic(&path, text.as_bytes())?,
        None => anstream::print!("{text}"),
    }
    Ok(Exit::Clean)
}

/// The kind and the path only: a host, a query or a command could be private.
fn transport(server: &Server) -> Value {
    let Some(address) = &server.url else {
        return Value::object([("kind", "stdio".into())]);
    };
    let kind = if server.protocol == Protocol::Sse {
        "sse"
    } else {
        "streamableHttp"
    };
    let address = pinhold_secrets::mask(address.as_written());
    let path = url::Url::parse(&address).map_or_else(|_| "/mcp".into(), |it| it.path().to_owned());
    Value::object([("kind", kind.into()), ("path", path.into())])
}
