//! `pinhold unblock`: lifts one block.

use anyhow::bail;
use pinhold_core::visible;
use pinhold_store::Target;

use super::block::{self, Subject};
use crate::cli::{Exit, Format, Global, block_on};
use crate::context;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    subject: Subject,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let (config, _) = context::load_or_locate(global)?;
    block_on(async {
        let store = context::store(&config).await?;
        let Some(target) = args.subject.target() else {
            return block::list(&store, args.format);
        };
        let name = visible(&target.to_string()).to_string();
        if !store
            .unblock(target.clone(), &pinhold_system::user_name())
            .await?
        {
            bail!("there is no block on {name}; `pinhold block` lists those in force");
        }
        if args.format == Format::Json {
            return block::list(&store, args.format);
        }
        anstream::println!("Unblocked {name}.");
        if let Target::Tool { server, .. } = target
            && store.snapshot().blocks().iter().any(|block| {
                block.target
                    == Target::Server {
                        server: server.clone(),
                    }
            })
        {
            anstream::println!("Its whole server is still blocked.");
        }
        Ok(Exit::Clean)
    })
}
