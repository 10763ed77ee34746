//! `pinhold sandbox`: proposes a server's `sandbox` table. It changes nothing.

pub mod denials;

use anstream::{eprintln, println};
use anyhow::bail;
use pinhold_config::{Config, Sandbox, Template};
use pinhold_core::visible;
use serde_json::json;

use super::pin::select::on;
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;
use crate::output::{self, COMMAND};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Propose a table from the server's arguments and the domains that it was refused
    Suggest {
        /// A local server
        server: String,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let Command::Suggest { server, format } = args.command;
    let config = context::load(global)?;
    if let Some(why) = pinhold_sandbox::unsuited(config.server(&server)?) {
        bail!("`{server}` cannot be confined: {why}");
    }
    let refused = block_on(denials::recent(&config, &server))?;
    let table = suggest(&config, &server, &refused)?;
    if format == Format::Json {
        output::json(&json!({"server": server, "sandbox": table}))?;
        return Ok(Exit::Clean);
    }
    println!("{}", toml(&server, &table));
    eprintln!(
        "\nKeep only the domains that you trust with what it reads, and move to `write` what it \
         must change.\nPut the table in {}, then review it: {COMMAND}{}{COMMAND:#}",
        config.path().display(),
        on(&config, "pin", &server)
    );
    if config.servers[&server].wasm.is_none() && !pinhold_sandbox::works_here() {
        output::warning("this system cannot enforce a sandbox, so the server would not start here");
    }
    Ok(Exit::Clean)
}

/// The commands that propose a table, for those of these servers that could have one here.
pub fn offers<'a>(config: &Config, servers: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let could = |name: &&str| {
        let server = config.servers.get(*name);
        server.is_some_and(|it| !it.is_confined() && pinhold_sandbox::unsuited(it).is_none())
    };
    let names = servers.into_iter().filter(could);
    let mut offers: Vec<_> = names.map(|it| on(config, "sandbox suggest", it)).collect();
    if !offers.is_empty() && !pinhold_sandbox::works_here() {
        offers.clear();
    }
    offers
}

/// Prints [`offers`].
pub fn offer<'a>(config: &Config, servers: impl IntoIterator<Item = &'a str>) {
    let offers = offers(config, servers);
    if !offers.is_empty() {
        println!("A pin does not limit what a server's code can reach. To confine it:");
    }
    for command in offers {
        println!("  {COMMAND}{}{COMMAND:#}", visible(&command));
    }
}

/// The server's table as it stands, with what it seems to lack.
fn suggest(config: &Config, server: &str, refused: &[denials::Refused]) -> anyhow::Result<Sandbox> {
    let mut table = config.servers[server].sandbox.clone().unwrap_or_default();
    for path in pinhold_sandbox::suggest_paths(config, server)? {
        let path = Template::try_from(path).map_err(anyhow::Error::msg)?;
        let locate = |path| config.locate_for(server, "sandbox", path);
        let wanted = locate(&path)?;
        let mut granted = table.read.iter().chain(&table.write);
        if !granted.any(|it| locate(it).is_ok_and(|folder| wanted.starts_with(folder))) {
            table.read.push(path);
        }
    }
    for domain in refused.iter().filter_map(denials::Refused::entry) {
        if !table.domains.contains(&domain) {
            table.domains.push(domain);
        }
    }
    Ok(table)
}

fn toml(server: &str, table: &Sandbox) -> String {
    let paths = |key, paths: &[Template]| line(key, paths.iter().map(Template::as_written));
    let mut lines = vec![
        format!("[servers.{}.sandbox]", toml_edit::Key::new(server)),
        paths("read", &table.read),
        paths("write", &table.write),
        line("domains", &table.domains),
    ];
    lines.extend(table.memory.map(|size| format!("memory = \"{size}\"")));
    lines.extend(table.cpu.map(|time| format!("cpu = \"{time}\"")));
    lines.join("\n")
}

fn line(key: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: toml_edit::Array = items.into_iter().map(|item| item.to_string()).collect();
    format!("{key} = {}", visible(&items.to_string()))
}
