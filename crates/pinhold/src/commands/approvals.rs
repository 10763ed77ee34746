//! `pinhold approvals`: held calls, and what people have allowed.

mod show;
mod standing;
mod watch;

use anyhow::bail;
use pinhold_config::{Config, Time};
use pinhold_core::visible;
use pinhold_store::{State, Store, Verdict};

use super::identity::approve;
use super::pin::select::on;
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Include the decided and expired requests of the last week
    #[arg(long)]
    all: bool,
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the calls that wait for a decision (the default)
    List {
        /// Include the decided and expired requests of the last week
        #[arg(long)]
        all: bool,
    },
    /// Show a request with its exact arguments
    Show {
        /// The id, or its first four or more digits
        id: String,
    },
    /// Let the call run once
    Approve {
        /// The id, or its first four or more digits
        id: String,
        /// Instead, let this agent call this tool with any arguments for a time, such as 1h
        #[arg(long = "for", value_name = "TIME")]
        time: Option<Time>,
        /// Also let the call's credentials go to this server from now on
        #[arg(long, conflicts_with = "time")]
        allow_credential: bool,
        /// A person's signature on the call, from `pinhold identity approve`
        #[arg(long, value_name = "JWS", conflicts_with = "time")]
        signature: Option<String>,
    },
    /// Print what a person must sign, for a call that needs a signed approval
    Statement {
        /// The id, or its first four or more digits
        id: String,
    },
    /// Refuse the call
    Reject {
        /// The id, or its first four or more digits
        id: String,
        /// What to tell the agent
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Show requests as they arrive and, in a terminal, ask about each
    Watch,
    /// List standing grants, allowed credentials and zone marks
    Grants,
    /// End a grant, an allowed credential or an unused approval
    Revoke {
        /// The id, or its first four or more digits
        id: String,
    },
    /// Forget that an agent has read from private servers
    ClearZones {
        /// The agent's name
        #[arg(default_value = "local")]
        agent: String,
    },
    /// Print the secret that signs webhooks when `webhook_secret` is not set
    WebhookSecret,
}

/// What every action works with.
struct Desk {
    config: Config,
    store: Store,
    format: Format,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    block_on(async {
        let desk = Desk {
            store: context::store(&config).await?,
            config,
            format: args.format,
        };
        match args.action.unwrap_or(Action::List { all: false }) {
            Action::List { all } => desk.list(all || args.all).await?,
            Action::Show { id } => desk.show(&desk.find(&id).await?).await?,
            Action::Approve {
                id,
                time,
                allow_credential,
                signature,
            } => {
                let verdict = match time {
                    Some(time) if time.get().is_zero() => bail!("`--for` needs a time above 0"),
                    Some(time) => Verdict::Grant(time.get()),
                    None if allow_credential => Verdict::AllowCredential,
                    None => Verdict::Approve,
                };
                let id = desk.find(&id).await?;
                approve::attach(&desk.config, &desk.store, &id, signature.as_deref()).await?;
                desk.decide(&id, verdict).await?;
            }
            Action::Statement { id } => {
                let id = desk.find(&id).await?;
                anstream::println!(
                    "{}",
                    approve::statement(&desk.config, &desk.store, &id).await?
                );
            }
            Action::Reject { id, reason } => {
                let id = desk.find(&id).await?;
                desk.decide(&id, Verdict::Reject(reason)).await?;
            }
            Action::Watch => desk.watch().await?,
            Action::Grants => desk.grants().await?,
            Action::Revoke { id } => desk.revoke(&id).await?,
            Action::ClearZones { agent } => desk.clear_zones(&agent).await?,
            Action::WebhookSecret => {
                anstream::println!("{}", pinhold_notify::default_webhook_secret(&desk.store));
            }
        }
        Ok(Exit::Clean)
    })
}

impl Desk {
    /// The request that `typed` names.
    async fn find(&self, typed: &str) -> anyhow::Result<String> {
        let requests = self.store.recent_requests(usize::MAX).await?;
        let list = self.command("list", "");
        match complete(typed, requests.into_iter().map(|it| it.id), &list)? {
            Some(id) => Ok(id),
            None => bail!(
                "there is no request `{}` for {}; `{list}` shows those that wait",
                visible(typed),
                self.config.path().display()
            ),
        }
    }

    async fn decide(&self, id: &str, verdict: Verdict) -> anyhow::Result<()> {
        let by = pinhold_system::user_name();
        let request = self.store.decide(id, verdict.clone(), &by).await?;
        if self.format == Format::Json {
            return crate::output::json(&request);
        }
        let (agent, call) = (visible(&request.agent), show::target(&request));
        let news = match (verdict, request.state) {
            (Verdict::Reject(_), _) => format!("Rejected the call to {call}."),
            (Verdict::Grant(time), State::Granted) => format!(
                "{agent} may call {call} for {}. To end that sooner: {}",
                show::span(time.as_secs().cast_signed()),
                self.command("revoke", id)
            ),
            (Verdict::Grant(_), _) => format!(
                "Approved one call to {call}. Calls that name pinhold's own files are always asked."
            ),
            (Verdict::AllowCredential, _) => format!(
                "Approved the call to {call}, and its credentials may go to {} from now on.",
                visible(&request.server)
            ),
            (Verdict::Approve, _) => format!(
                "Approved one call to {call}. If {agent} has stopped waiting, it has {} to retry.",
                show::until(request.expires)
            ),
        };
        anstream::println!("{news}");
        Ok(())
    }

    fn command(&self, action: &str, id: &str) -> String {
        match id {
            "" => on(&self.config, "approvals", action),
            id => on(&self.config, &format!("approvals {action}"), id),
        }
    }
}

/// The one of `ids` that `typed` is, or that its four or more digits start. `list` shows them.
fn complete(
    typed: &str,
    ids: impl Iterator<Item = String>,
    list: &str,
) -> anyhow::Result<Option<String>> {
    let start = typed.trim().to_ascii_lowercase();
    let mut fitting = ids.filter(|id| start.len() >= 4 && id.starts_with(&start));
    let first = fitting.next();
    if fitting.any(|other| Some(&other) != first.as_ref()) {
        bail!("several ids start with `{start}`; give the whole one from `{list}`");
    }
    Ok(first)
}
