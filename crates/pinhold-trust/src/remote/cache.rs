//! The last good pins from a remote source, in one private file that is replaced in one step.

use std::path::PathBuf;

use pinhold_config::{Config, Source};
use pinhold_core::Digest;
use pinhold_system::{Error, read_text, write_private};
use serde::{Deserialize, Serialize};

use crate::Reason;

const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cached {
    format: u64,
    /// The text of the pin file.
    pub pins: String,
    pub signatures: Vec<String>,
    /// Empty unless the source is Exchange.
    pub asset_version: String,
}

#[derive(Deserialize)]
struct Header {
    format: u64,
}

impl Cached {
    pub fn new(pins: String, signatures: Vec<String>, asset_version: String) -> Self {
        Self {
            format: FORMAT,
            pins,
            signatures,
            asset_version,
        }
    }

    pub fn read(config: &Config, server: &str, source: &Source) -> Result<Self, Reason> {
        let path = path(config, server, source).map_err(Reason::Unreadable)?;
        let text = read_text(&path).map_err(|error| match error.is_not_found() {
            true => Reason::NotFetched,
            false => Reason::Unreadable(error),
        })?;
        match serde_json::from_str::<Self>(&text) {
            Ok(cached) if cached.format == FORMAT => Ok(cached),
            _ if serde_json::from_str(&text).is_ok_and(|it: Header| it.format > FORMAT) => {
                Err(Reason::Unreadable(Error::UnknownFormat { path }))
            }
            // The next refresh replaces a damaged copy.
            _ => Err(Reason::NotFetched),
        }
    }

    pub fn write(&self, config: &Config, server: &str, source: &Source) -> Result<(), Error> {
        let path = path(config, server, source)?;
        let text = serde_json::json!(self).to_string();
        if read_text(&path).is_ok_and(|kept| kept == text) {
            return Ok(());
        }
        write_private(&path, text.as_bytes())
    }
}

/// Named after the source, so that pins from one are never served as those of another. An asset's
/// version is no part of the name: the last good one holds until the next has been fetched.
fn path(config: &Config, server: &str, source: &Source) -> Result<PathBuf, Error> {
    let origin = match (&source.exchange, &source.url) {
        (Some(it), _) => vec![it.base_url.as_written(), &it.group_id, &it.asset_id],
        (None, url) => Vec::from_iter(url.as_ref().map(|url| url.as_written())),
    };
    let origin = Digest::of(origin.join("\n").as_bytes()).short();
    let state = config.state_dir().map_err(|_| Error::NoHome)?;
    Ok(state
        .join("sources")
        .join(format!("{server}.{origin}.json")))
}
