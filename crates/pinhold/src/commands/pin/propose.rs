//! Unsigned candidates in `pins/proposed/`, each with a Markdown diff for a pull request.
//!
//! A gateway never reads that folder, so proposing changes nothing until someone signs.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anstream::{print, println};
use anyhow::Context as _;
use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::review::Review;
use pinhold_core::{Pins, visible};
use pinhold_system::{read_text, user_name, write_atomic};

use super::select::{self, label};
use super::{Outcome, Session, flags, show};
use crate::output::{BOLD, COMMAND, quoted};

fn path(config: &Config, server: &str, extension: &str) -> PathBuf {
    let name = format!("{server}.{extension}");
    config.pins_dir().join("proposed").join(name)
}

/// The candidate for `server`, if there is one. Nobody has signed it.
pub fn read(config: &Config, server: &str) -> anyhow::Result<Option<Pins>> {
    let path = path(config, server, "json");
    let text = match read_text(&path) {
        Err(error) if error.is_not_found() => return Ok(None),
        text => text?,
    };
    let unusable = || {
        format!(
            "{} is unusable; delete it, or propose again",
            path.display()
        )
    };
    let pins = Pins::parse(&text).with_context(unusable)?;
    anyhow::ensure!(pins.server == server, unusable());
    Ok(Some(pins))
}

pub fn remove(config: &Config, server: &str) -> anyhow::Result<()> {
    for path in ["json", "md"].map(|extension| path(config, server, extension)) {
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.map_err(pinhold_system::Error::io("remove", &path))?,
        }
    }
    Ok(())
}

pub(super) fn write(
    config: &Config,
    session: &Session<'_>,
    current: &Pins,
    mut pins: Pins,
    review: &Review,
) -> anyhow::Result<Outcome> {
    let server = &current.server;
    let left: Vec<_> = review
        .proposals
        .iter()
        .filter(|it| !it.is_taken())
        .collect();
    let difference = pins.difference_from(current);
    let about = difference.server;
    // A new version number alone is not worth a pull request.
    let in_passing = about.iter().all(|change| change.pointer == "/version");
    if !review.approves_anything() && in_passing {
        remove(config, server)?;
        println!("{BOLD}{server}{BOLD:#}: nothing to propose");
        flags::print_left(config, session.args, server, false, review);
        return Ok(if left.is_empty() {
            Outcome::Unchanged
        } else {
            Outcome::Declined
        });
    }
    let all: Vec<_> = review.proposals.iter().collect();
    let mut report = show::heading(&pins, review, &about) + &show::proposals(&all);
    for proposal in left {
        let (label, cause) = (label(proposal.kind, &proposal.name), flags::cause(proposal));
        report += &format!("  Not proposed: {}: {cause}\n", visible(&label));
    }
    print!("{report}");

    // A scheduled job must not rewrite the same candidate with a new date on every run.
    let earlier = read(config, server).ok().flatten();
    let standing = earlier.filter(|earlier| earlier.serial > current.serial);
    if !standing.is_some_and(|earlier| pins.difference_from(&earlier).is_empty()) {
        pins.stamp(&user_name(), Timestamp::now(), current.serial);
        write_atomic(&path(config, server, "json"), pins.to_text().as_bytes())?;
    }
    let sign = select::on(config, "sign", server);
    let markdown = markdown(server, &report);
    write_atomic(&path(config, server, "md"), markdown.as_bytes())?;
    println!("  Proposed in {}", path(config, server, "json").display());
    println!("  To approve it: {COMMAND}{sign}{COMMAND:#}");
    Ok(Outcome::Declined)
}

/// The server's text goes into a fence longer than any run of backticks in it, so it stays text.
fn markdown(server: &str, report: &str) -> String {
    let sign = format!("pinhold sign {}", quoted(server));
    let report = anstream::adapter::strip_str(report).to_string();
    let longest_run = report.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    format!(
        "## Proposed pins for `{server}`\n\n\
         Nothing here is in force. To approve it, run `{sign}` and commit the result.\n\
         Removed words are shown as `[-old-]`, and added ones as `{{+new+}}`.\n\n\
         {fence}text\n{}\n{fence}\n",
        report.trim_matches('\n')
    )
}
