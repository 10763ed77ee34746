//! `pinhold pin`: list, scan, show, ask, sign.
//!
//! The submodules that are public also serve `audit`, `sign`, `classify`, `explain` and `demo`.

mod ask;
mod flags;
mod from;
mod job;
pub mod list;
mod package;
pub mod propose;
pub mod select;
pub mod show;
pub mod signing;
pub mod state;

use std::path::PathBuf;

use anyhow::{Context as _, bail};
use pinhold_config::{Config, Time};
use pinhold_core::{PinnedNames, Settings};
use pinhold_trust::{Signer, Trust};

use crate::cli::{Exit, Global, block_on};
use crate::{context, output};
use job::Job;
use select::Selector;

#[derive(clap::Args, Default)]
pub struct Args {
    /// What to review; everything if left out. TOOL may be a glob
    #[arg(value_name = "SERVER[:TOOL]", value_parser = Selector::server_or_item)]
    targets: Vec<Selector>,
    /// Ask nothing, and pin what is stable and has no findings in a server's first list
    #[arg(long, short)]
    yes: bool,
    /// Approve a change or addition. A glob will do, but a finding needs the exact name
    #[arg(long, value_name = "SERVER:TOOL")]
    accept: Vec<Selector>,
    /// Approve what the server shows now, and keep the pinned form too
    #[arg(long, value_name = "SERVER:TOOL")]
    variant: Vec<Selector>,
    /// Let the text that differs change freely; the pinned text is still what is served
    #[arg(long, value_name = "SERVER:TOOL")]
    volatile: Vec<Selector>,
    /// Sign nothing: write candidates and a Markdown diff to pins/proposed/, for `pinhold sign`
    #[arg(long, conflicts_with = "upgrade")]
    propose: bool,
    /// Take one server's definitions from a manifest, a saved list or an mcp-pinned-registry.json
    #[arg(long, value_name = "FILE", conflicts_with = "upgrade")]
    from: Option<PathBuf>,
    /// Move each server's package to its newest version, and review what that changes
    #[arg(long)]
    upgrade: bool,
    /// Make the pins expire after this long, as in 90d, or `never`
    #[arg(long, value_name = "TIME", value_parser = expiry)]
    expires: Option<Expiry>,
    #[command(flatten)]
    key: signing::KeyArgs,
}

#[derive(Clone, Copy)]
enum Expiry {
    After(Time),
    Never,
}

fn expiry(text: &str) -> Result<Expiry, String> {
    match text {
        "never" => Ok(Expiry::Never),
        _ => text
            .parse()
            .map(Expiry::After)
            .map_err(|why| format!("it {why}")),
    }
}

/// What became of one server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// New pins were signed; `left` items were not approved.
    Pinned {
        left: usize,
    },
    /// The pins need no change.
    Unchanged,
    /// Something needs approval, and nothing was signed.
    Declined,
    Failed {
        reason: String,
        needs_login: bool,
    },
}

/// What the servers of one run share.
struct Session<'a> {
    args: &'a Args,
    /// Whether a person is asked.
    asks: bool,
    trust: Trust,
    /// There is none when only proposing.
    signer: Option<Signer>,
    settings: Settings,
    /// The tools that were pinned before this run.
    names: PinnedNames,
    state: state::State,
    started: jiff::Timestamp,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let servers = select::servers(&config, &args.targets)?;
    if servers.is_empty() {
        bail!("there is no server to pin; add one with `pinhold add` or `pinhold init`");
    }
    for selector in args.decisions() {
        selector.check(&config)?;
        if !servers.iter().any(|server| selector.is_for(server)) {
            bail!("`{selector}` is for a server that is not being pinned; name that server too");
        }
    }
    if args.from.is_some() && servers.len() > 1 {
        bail!("`--from` needs the server that the file is for: `pinhold pin SERVER --from FILE`");
    }
    let outcomes = review(&config, &servers, &args, true)?;
    let exits = outcomes.iter().map(|(_, outcome)| match outcome {
        Outcome::Pinned { left: 0 } | Outcome::Unchanged => Exit::Clean,
        Outcome::Pinned { .. } | Outcome::Declined => Exit::Findings,
        Outcome::Failed { .. } => Exit::Failed,
    });
    Ok(exits.max().unwrap_or(Exit::Clean))
}

/// Pins the named servers as `pinhold pin [--yes]` does, but offers no change to the configuration.
pub fn pin_servers(
    config: &Config,
    names: &[String],
    yes: bool,
) -> anyhow::Result<Vec<(String, Outcome)>> {
    let args = Args {
        yes,
        ..Args::default()
    };
    review(config, names, &args, false)
}

fn review(
    config: &Config,
    servers: &[String],
    args: &Args,
    offers_versions: bool,
) -> anyhow::Result<Vec<(String, Outcome)>> {
    let trust = signing::trust(config)?;
    let signer = (!args.propose).then(|| args.key.signer()).transpose()?;
    if let Some(signer) = &signer {
        signer.check_trusted(&trust)?;
    }
    let mut session = Session {
        args,
        asks: output::interactive() && !args.propose && !args.decides_by_flags(),
        signer,
        settings: pinhold_trust::settings_of(config)?,
        names: pinhold_trust::pinned_names(config, &trust),
        state: state::State::open(config).context("cannot read pinhold's state")?,
        started: jiff::Timestamp::now(),
        trust,
    };

    let mut outcomes = Vec::new();
    let mut jobs = Vec::new();
    for server in servers {
        match Job::prepare(&session, config, server, offers_versions) {
            Ok(Ok(job)) => jobs.push(job),
            Ok(Err(outcome)) => outcomes.push((server.clone(), outcome)),
            Err(error) => outcomes.push((server.clone(), failed(&error, false))),
        }
    }
    let surveys = block_on(async {
        let names: Vec<&str> = jobs.iter().map(Job::server).collect();
        let (jobs, session) = (&jobs, &session);
        Ok(list::together(&names, |index| jobs[index].survey(session)).await)
    })?;
    for (job, survey) in jobs.into_iter().zip(surveys) {
        let server = job.server().to_owned();
        let outcome = match survey {
            Ok(review) => job.finish(&mut session, review),
            Err(error) => Err(error),
        };
        let outcome = outcome.unwrap_or_else(|error| failed(&error, list::needs_login(&error)));
        outcomes.push((server, outcome));
    }
    outcomes.sort_by_key(|(server, _)| servers.iter().position(|it| it == server));
    Ok(outcomes)
}

/// One server's failure does not stop the others.
fn failed(error: &anyhow::Error, needs_login: bool) -> Outcome {
    output::error(error);
    Outcome::Failed {
        reason: format!("{error:#}"),
        needs_login,
    }
}

impl Args {
    fn decisions(&self) -> impl Iterator<Item = &Selector> {
        self.accept
            .iter()
            .chain(&self.variant)
            .chain(&self.volatile)
    }

    fn decides_by_flags(&self) -> bool {
        self.yes || self.decisions().next().is_some()
    }
}
