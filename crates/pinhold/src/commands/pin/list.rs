//! Lists servers from fresh connections, several at once, with progress on a terminal.

use std::time::Duration;

use anyhow::Context as _;
use futures_util::{StreamExt, stream};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use pinhold_config::Config;
use pinhold_core::{Era, Kind, Listing, name_of};
use pinhold_gateway::SurveyError;

/// More servers than this starting together would run each other into their time-outs.
const AT_ONCE: usize = 16;

/// Does `work` for each of `servers`, by position, and returns the results in that order.
pub async fn together<T, Work: Future<Output = T>>(
    servers: &[&str],
    work: impl Fn(usize) -> Work,
) -> Vec<T> {
    let progress = MultiProgress::new();
    let style = ProgressStyle::with_template("{spinner:.cyan} {msg} {elapsed:.dim}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
    let one = async |(index, server): (usize, &&str)| {
        let spinner = ProgressBar::new_spinner().with_style(style.clone());
        let spinner = progress.add(spinner.with_message(format!("listing {server}")));
        if !progress.is_hidden() {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        let result = work(index).await;
        spinner.finish_and_clear();
        (index, result)
    };
    let running = stream::iter(servers.iter().enumerate()).map(one);
    let mut results: Vec<_> = running.buffer_unordered(AT_ONCE).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// One listing, in `era` if the server speaks it, without the tools that the configuration hides.
pub async fn once(config: &Config, server: &str, era: Era) -> anyhow::Result<Listing> {
    let listed = pinhold_gateway::survey(config, server, era).await;
    let mut listing = listed.with_context(|| format!("cannot list `{server}`"))?;
    hide(config, server, &mut listing)?;
    Ok(listing)
}

/// Enough listings to tell what is stable: two, and if the eras differ, two of each.
pub async fn twice(config: &Config, server: &str) -> anyhow::Result<Vec<Listing>> {
    let first = once(config, server, Era::Handshake).await?;
    let second = once(config, server, Era::Modern).await?;
    let conclusive = first.era == second.era || first.lists_the_same_as(&second);
    let mut listings = vec![first, second];
    if !conclusive {
        for &era in Era::ALL {
            listings.push(once(config, server, era).await?);
        }
    }
    Ok(listings)
}

/// Drops the tools that the server's `tools` setting does not offer.
pub fn hide(config: &Config, server: &str, listing: &mut Listing) -> anyhow::Result<()> {
    let server = config.server(server)?;
    let tools = &mut listing.tools;
    tools.retain(|tool| server.offers(name_of(Kind::Tool, tool).unwrap_or_default()));
    Ok(())
}

pub fn needs_login(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(SurveyError::needs_login)
}
