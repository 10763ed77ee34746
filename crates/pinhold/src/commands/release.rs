//! `pinhold release`: lifts a quarantine. It approves nothing: an item that still differs from its
//! pin goes straight back.

use anyhow::Context;
use pinhold_core::visible;

use super::explain::split;
use super::pin::select::{label, on};
use crate::cli::{Exit, Global, block_on};
use crate::context;

#[derive(clap::Args)]
pub struct Args {
    /// A tool, or another item as in `crm:@prompt/NAME`
    #[arg(value_name = "SERVER:TOOL")]
    subject: String,
}

pub fn run(Args { subject }: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let (server, wanted) = split(&config, &subject)?;
    block_on(async {
        let store = context::store(&config).await?;
        let snapshot = store.snapshot();
        let held = snapshot
            .quarantines(server)
            .find(|held| label(held.kind, &held.name) == wanted);
        let held = held.with_context(|| {
            format!(
                "{subject} is not in quarantine; `{}` says how it stands",
                on(&config, "explain", &subject)
            )
        })?;
        store
            .release(server, held.kind, &held.name, &pinhold_system::user_name())
            .await?;
        store.close().await?;
        anstream::println!(
            "Released {}. It is served again if it matches its pin, and quarantined again if not.",
            visible(&subject)
        );
        Ok(Exit::Clean)
    })
}
