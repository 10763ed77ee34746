//! `pinhold drill`: attacks a staging copy of the user's set-up.
//!
//! The copy has the user's rules and pinned tools, but stand-ins for every server and no channel to
//! anyone, so no real tool is called and nobody is paged. An attack is judged by what the agent saw
//! and by the stand-in's own record, never by what the gateway says of itself.

mod agent;
mod arguments;
mod attacks;
mod report;
mod settings;
mod staging;

use anyhow::{Context, ensure};
use indicatif::ProgressBar;

use self::report::Report;
use self::staging::Staging;
use super::pin::{signing, state::State};
use crate::cli::{Exit, Global, block_on};
use crate::model::ModelArgs;
use crate::{context, output};

#[derive(clap::Args)]
#[command(mut_arg("model", |arg| arg.help("Also let the model at this OpenAI-compatible address play the agent")))]
pub struct Args {
    /// The servers to attack; all that are pinned if left out
    #[arg(value_name = "SERVER")]
    servers: Vec<String>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let model = args.model.model()?;
    let (trust, state) = (signing::trust(&config)?, State::open(&config)?);
    let mut report = Report::new();
    let mut pinned = Vec::new();
    for server in context::servers(&config, &args.servers)? {
        match pinhold_trust::load(&config, &server, &trust, state.serial(&server)) {
            Err(refusal)
                if args.servers.is_empty()
                    && matches!(refusal.reason, pinhold_trust::Reason::Missing) =>
            {
                report.skipped.push(format!("{server}: it has no pins"));
            }
            pins => pinned.push(pins?),
        }
    }
    ensure!(
        !pinned.is_empty(),
        "there is no pinned server to drill; run `pinhold pin` first"
    );

    block_on(async {
        let staging = Staging::build(&config, &pinned).context("cannot build the staging copy")?;
        let progress = ProgressBar::new_spinner();
        attacks::run_all(&staging, &mut report, &progress).await?;
        if let Some(model) = &model {
            progress.set_message("the model plays the agent");
            report.model = agent::play_all(&staging, model).await?;
        }
        progress.finish_and_clear();
        if let Err(error) = context::save_report(&config, "drill", &report).await {
            output::warning(format!("the console will not show this drill: {error:#}"));
        }
        Ok(())
    })?;
    match args.format {
        Format::Text => report.print_text(),
        Format::Json => output::json(&report)?,
        Format::Junit => report.print_junit(),
    }
    Ok(if report.holds() {
        Exit::Clean
    } else {
        Exit::Findings
    })
}
