//! `pinhold intake`: the review of a third-party server, and the answers only a person can give.
//!
//! It lists the server and calls nothing. It approves nothing either: signing the answers leaves
//! every pinned definition as it was.

mod answers;
mod combinations;
mod definitions;
mod endpoint;
mod report;

use anyhow::Context;
use pinhold_core::review::{Inputs, Review};
use pinhold_core::{PinnedNames, Pins};
use pinhold_trust::Reason;

use self::report::Report;
use super::pin::{list, select, signing, state::State};
use super::scan::opinion;
use crate::cli::{Exit, Global, block_on};
use crate::{context, output};

#[derive(clap::Args)]
pub struct Args {
    /// The server to review
    server: String,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    #[command(flatten)]
    answers: answers::Answers,
    #[command(flatten)]
    key: signing::KeyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Markdown,
    Json,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    let (name, server) = (&*args.server, config.server(&args.server)?);
    let (trust, mut state) = (signing::trust(&config)?, State::open(&config)?);
    let load = |name: &str| pinhold_trust::load(&config, name, &trust, state.serial(name));
    let pinned = match load(name) {
        Err(refusal) if matches!(refusal.reason, Reason::Missing) => None,
        pins => Some(pins?),
    };
    if let Some(pins) = &pinned {
        pins.check_endpoint(server)?;
    }
    let others: Vec<_> = config
        .servers
        .keys()
        .filter(|other| *other != name)
        .filter_map(|other| load(other).ok())
        .collect();
    let can_keep = pinned.is_some() && server.source.is_none();
    anyhow::ensure!(
        can_keep || args.answers.given().is_empty(),
        "answers are kept with the pins, and `{name}` has none here; run `{}` first",
        select::on(&config, "pin", name)
    );

    let settings = pinhold_trust::settings_of(&config)?;
    let (listings, review) = block_on(async {
        let listings = list::twice(&config, name).await?;
        // As if for the first time, so that findings which someone has accepted show too.
        let mut review = Review::new(Inputs {
            current: &Pins::empty(name),
            listings: &listings,
            settings: &settings,
            names: &PinnedNames::new(others.iter().map(|pins| &**pins)),
            quarantined: &Default::default(),
        });
        opinion::add_to(&config, name, &mut review).await?;
        Ok((listings, review))
    })?;

    let pins = pinned.as_deref();
    let mut kept = pins.map(|pins| pins.intake.clone()).unwrap_or_default();
    if can_keep {
        let new = args.answers.completed(&kept)?;
        if new
            .iter()
            .any(|(question, answer)| kept.get(question) != Some(answer))
        {
            kept.extend(new);
            answers::keep(&config, name, &kept, &args.key, &trust, &mut state)
                .context("the answers were not kept")?;
        }
    }
    let checks = vec![
        endpoint::package(server),
        endpoint::transport(server),
        endpoint::variables(server),
        endpoint::confinement(server).with(
            super::sandbox::offers(&config, [name])
                .iter()
                .map(|command| format!("to confine it: {command}")),
        ),
        definitions::stability(&review, pins, &listings),
        definitions::findings(&review),
        definitions::look_alikes(&review),
        definitions::classes(&review, pins),
        combinations::check(&config, name, &listings, &others),
        answers::check(&kept),
    ];
    let report = Report::new(name, checks, kept);
    if let Err(error) = block_on(context::save_report(
        &config,
        &format!("intake/{name}"),
        &report,
    )) {
        output::warning(format!("the console will not show this review: {error:#}"));
    }
    match args.format {
        Format::Markdown => anstream::print!("{}", report.markdown()),
        Format::Json => output::json(&report)?,
    }
    Ok(if report.is_clean() {
        Exit::Clean
    } else {
        Exit::Findings
    })
}
