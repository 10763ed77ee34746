//! `pinhold dashboard`: lets a person into the console, starting one if none runs.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anstream::{eprintln, println};
use anyhow::Context;
use pinhold_config::{Config, Time};
use pinhold_console::{CurrentConfig, LINK_LIFETIME, Role};
use pinhold_store::Store;
use pinhold_system::signal::Signals;
use pinhold_trust::{Signer, Trust};

use crate::cli::{Exit, Global, block_on};
use crate::context;
use crate::output::{self, DIM, count};

#[derive(clap::Args)]
pub struct Args {
    /// Start a console here, even if one runs already [default: serve.admin_listen]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Let the console accept changed tools, signing with your personal key
    #[arg(long, conflicts_with = "ssh_key")]
    sign: bool,
    /// The same with this SSH key, or the public half of one in ssh-agent
    #[arg(long, value_name = "FILE")]
    ssh_key: Option<PathBuf>,
    /// What the login may do: viewer, approver or admin [default: admin; viewer for an API token]
    #[arg(long)]
    role: Option<Role>,
    /// Print the link without opening a browser
    #[arg(long)]
    no_open: bool,
    /// Print a bearer token for the JSON API that lasts this long, and exit
    #[arg(
        long,
        value_name = "TIME",
        num_args = 0..=1,
        default_missing_value = "30d",
        conflicts_with_all = ["listen", "sign", "ssh_key"]
    )]
    api_token: Option<Time>,
    /// End every session, API token and unused link, and exit
    #[arg(long, conflicts_with_all = ["listen", "sign", "ssh_key", "role", "api_token"])]
    log_out_all: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    block_on(async {
        let store = context::store(&config).await?;
        if args.log_out_all {
            let ended = pinhold_console::end_all_logins(&store).await?;
            println!("Ended {}.", count(ended, "login"));
        } else if let Some(lifetime) = args.api_token {
            let role = args.role.unwrap_or(Role::Viewer);
            println!(
                "{}",
                pinhold_console::api_token(&store, role, lifetime.get()).await?
            );
        } else {
            enter(&args, config, &store).await?;
        }
        store.close().await?;
        Ok(Exit::Clean)
    })
}

async fn enter(args: &Args, config: Config, store: &Store) -> anyhow::Result<()> {
    let signer = match &args.ssh_key {
        Some(path) => Some(Signer::ssh_key(path)?),
        None => args.sign.then(Signer::personal).transpose()?,
    };
    if let Some(signer) = &signer {
        signer.check_trusted(&Trust::load(&config)?)?;
    } else if args.listen.is_none()
        && let Some(base) = pinhold_console::running_at(&config)?
    {
        return invite(args, store, &base).await;
    }
    let wanted = args.listen.as_ref().unwrap_or(&config.serve.admin_listen);
    let listener = match TcpListener::bind(wanted) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && args.listen.is_none() => {
            output::warning(format!(
                "{wanted} is taken, so this console uses a free port"
            ));
            TcpListener::bind("127.0.0.1:0")
        }
        bound => bound,
    };
    let listener = listener.with_context(|| {
        format!("cannot listen on {wanted}; give another address with --listen")
    })?;
    let mut signals = Signals::take_over()?;
    let options = pinhold_console::Options {
        config: following(config),
        store: store.clone(),
        metrics: None,
        signer,
    };
    let console = pinhold_console::start(listener, options)?;
    invite(args, store, console.link_base()).await?;
    eprintln!(
        "{DIM}The console runs on {} until you press Ctrl-C.{DIM:#}",
        console.url()
    );
    signals.next().await;
    Ok(())
}

/// Prints the link alone on standard output, so that a script can take it.
async fn invite(args: &Args, store: &Store, base: &str) -> anyhow::Result<()> {
    let role = args.role.unwrap_or(Role::Admin);
    let link = || pinhold_console::login_link(store, base, role);
    // The browser gets a link of its own, which leaves the printed one for another.
    let opened = !args.no_open
        && output::interactive()
        && pinhold_system::desktop::open_in_browser(&link().await?).is_ok();
    let lead = if opened {
        "The console is opening in your browser. If it does not, this"
    } else {
        "This"
    };
    let minutes = LINK_LIFETIME.as_secs() / 60;
    eprintln!("{lead} link logs you in, once, within {minutes} minutes:");
    println!("{}", link().await?);
    Ok(())
}

/// The configuration as a running gateway would have it: tightened, but never loosened, by edits.
fn following(config: Config) -> CurrentConfig {
    let kept = Mutex::new((None, Arc::new(config)));
    Arc::new(move || {
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        let (stamp, config) = &mut *kept;
        let file = config.path().metadata().ok();
        let now = file.map(|file| (file.len(), file.modified().ok()));
        if std::mem::replace(stamp, now) != now {
            match config.reread() {
                Ok(new) => *config = Arc::new(config.tighten(&new).config),
                Err(error) => output::warning(format!("keeping the last good settings: {error}")),
            }
        }
        Arc::clone(config)
    })
}
