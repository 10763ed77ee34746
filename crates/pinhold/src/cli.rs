//! The list of commands, and what they all share.

use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand, ValueEnum};

use crate::commands;

/// A security gateway for the Model Context Protocol
#[derive(Parser)]
#[command(name = "pinhold", version)]
pub struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

/// Options that every command takes.
#[derive(clap::Args)]
pub struct Global {
    /// The configuration [default: $PINHOLD_CONFIG, ./pinhold.toml, then your config folder]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
}

/// The exit status. Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Clean = 0,
    /// Findings, or something left unpinned.
    Findings = 1,
    /// Could not check, or wrong usage.
    Failed = 2,
}

/// The `--format` of a command that reports.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// See the whole story on bundled example servers
    Demo(commands::demo::Args),
    /// Put the servers of your MCP clients behind pinhold
    Init(commands::init::Args),
    /// Add a server to the configuration
    Add(commands::add::Args),
    /// Remove a server from the configuration, with its pins
    Remove(commands::remove::Args),
    /// Log in to a remote server with OAuth
    Login(commands::login::Args),
    /// Review what servers offer, then write and sign the pins
    Pin(commands::pin::Args),
    /// Compare live servers with their pins; writes nothing
    Audit(commands::audit::Args),
    /// Scan saved tool lists for poisoned definitions
    Scan(commands::scan::Args),
    /// Run the HTTP gateway and the console
    Serve(commands::serve::Args),
    /// Run the gateway as a client's stdio server
    Stdio(commands::stdio::Args),
    /// Show what is served, and what is not
    Status(commands::status::Args),
    /// Say why a tool is not served, and how to mend that
    Explain(commands::explain::Args),
    /// Lift a tool's quarantine
    Release(commands::release::Args),
    /// Set a tool's class and sign the pins again
    Classify(commands::classify::Args),
    /// Check pins and signatures offline
    Verify(commands::verify::Args),
    /// Show the pins as they stand, and add your signature
    Sign(commands::sign::Args),
    /// List, approve and reject held calls
    Approvals(commands::approvals::Args),
    /// Read and verify the evidence log
    Log(commands::log::Args),
    /// Stop a server, a tool or an agent at once
    Block(commands::block::Args),
    /// Lift a block
    Unblock(commands::unblock::Args),
    /// Write the starter Rego rules, and test policies
    Policy(commands::policy::Args),
    /// Propose the files and domains to confine a server to
    Sandbox(commands::sandbox::Args),
    /// Open the console without running the HTTP gateway
    Dashboard(commands::dashboard::Args),
    /// List, add and remove trusted keys
    Trust(commands::trust::Args),
    /// Write a server's pins as an Exchange MCP metadata file
    Export(commands::export::Args),
    /// Write the review of a third-party server
    Intake(commands::intake::Args),
    /// Run attacks against a staging copy of your set-up
    Drill(commands::drill::Args),
    /// Issue SPIFFE certificates, and make and check signatures on calls
    Identity(commands::identity::Args),
    /// Run an auditor, which votes on calls for a quorum
    Auditor(commands::auditor::Args),
    /// Print shell completions, man pages or the configuration's JSON Schema
    Generate(commands::generate::Args),
    #[command(hide = true, name = pinhold_sandbox::SUBCOMMAND)]
    Confined,
    #[command(hide = true)]
    StandIn(commands::stand_in::Args),
}

impl Cli {
    /// Reads the command line, or exits with its mistake.
    pub fn read() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            // The usual tip is to put `--` before the option, which is too late for a command.
            let usage = error.get(ContextKind::Usage).map(ToString::to_string);
            if error.kind() == ErrorKind::UnknownArgument && usage.is_some_and(|it| it.contains("pinhold add")) {
                let tip = "put `--` before a server's command, as in `pinhold add NAME -- npx -y PACKAGE`";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        })
    }

    pub fn run(self) -> anyhow::Result<Exit> {
        let global = &self.global;
        match self.command {
            Command::Demo(args) => commands::demo::run(args, global),
            Command::Init(args) => commands::init::run(args, global),
            Command::Add(args) => commands::add::run(args, global),
            Command::Remove(args) => commands::remove::run(args, global),
            Command::Login(args) => commands::login::run(args, global),
            Command::Pin(args) => commands::pin::run(args, global),
            Command::Audit(args) => commands::audit::run(args, global),
            Command::Scan(args) => commands::scan::run(args, global),
            Command::Serve(args) => commands::serve::run(args, global),
            Command::Stdio(args) => commands::stdio::run(args, global),
            Command::Status(args) => commands::status::run(args, global),
            Command::Explain(args) => commands::explain::run(args, global),
            Command::Release(args) => commands::release::run(args, global),
            Command::Classify(args) => commands::classify::run(args, global),
            Command::Verify(args) => commands::verify::run(args, global),
            Command::Sign(args) => commands::sign::run(args, global),
            Command::Approvals(args) => commands::approvals::run(args, global),
            Command::Log(args) => commands::log::run(args, global),
            Command::Block(args) => commands::block::run(args, global),
            Command::Unblock(args) => commands::unblock::run(args, global),
            Command::Policy(args) => commands::policy::run(args, global),
            Command::Sandbox(args) => commands::sandbox::run(args, global),
            Command::Confined => commands::confined::run(),
            Command::Dashboard(args) => commands::dashboard::run(args, global),
            Command::Trust(args) => commands::trust::run(args, global),
            Command::Export(args) => commands::export::run(args, global),
            Command::Intake(args) => commands::intake::run(args, global),
            Command::Drill(args) => commands::drill::run(args, global),
            Command::Identity(args) => commands::identity::run(args, global),
            Command::Auditor(args) => commands::auditor::run(args, global),
            Command::StandIn(args) => commands::stand_in::run(args, global),
            Command::Generate(args) => commands::generate::run(args, global),
        }
    }
}

/// Runs a command's asynchronous work on the calling thread.
pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A blocked read of standard input must not keep the process alive.
    runtime.shutdown_background();
    result
}
