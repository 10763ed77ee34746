//! Joins the configuration to comparing and reviewing, and approves one definition that a gateway
//! saw, by the same review as `pinhold pin`.

use std::collections::BTreeSet;

use pinhold_config::Config;
use pinhold_core::review::{Choice, Inputs, Review};
use pinhold_core::{Digest, Kind, PinnedNames, Settings, hash, name_of};
use pinhold_json::Value;

use crate::{Edit, Error, Saved, Signer, Trust, load};

/// The configuration's settings for comparing and reviewing.
pub fn settings_of(config: &Config) -> Result<Settings, Error> {
    let scanner = config.scan.scanner();
    Ok(Settings {
        allow_added_tools: config.enforce.allow_added_tools,
        allow_removed_tools: config.enforce.allow_removed_tools,
        max_edit_distance: config.shadowing.max_edit_distance,
        scanner: scanner.map_err(|error| Error::Settings(error.to_string()))?,
        scan_pinned: true,
    })
}

/// The tool names in all of the configuration's pins that trusted keys have signed.
pub fn pinned_names(config: &Config, trust: &Trust) -> PinnedNames {
    let servers = config.servers.keys();
    let pins: Vec<_> = servers.flat_map(|it| load(config, it, trust, 0)).collect();
    PinnedNames::new(pins.iter().map(|pins| &**pins))
}

/// A person's approval of one definition, with any findings in it.
pub struct Acceptance<'a> {
    pub server: &'a str,
    pub kind: Kind,
    /// As in [`pinhold_core::Item::live`].
    pub definition: &'a Value,
    /// The hash that the person was shown.
    pub shown: Digest,
    pub choice: Choice,
    pub who: &'a str,
}

/// Pins one definition and signs again, which also lifts its quarantine. `seen` is the highest
/// serial seen for the server; record the new one afterwards.
pub fn accept(
    config: &Config,
    acceptance: &Acceptance<'_>,
    signer: &Signer,
    trust: &Trust,
    seen: u64,
) -> Result<Saved, Error> {
    let Acceptance {
        server,
        kind,
        definition,
        ..
    } = *acceptance;
    let refuse = |cause: &str| Error::NotAcceptable {
        server: server.to_owned(),
        cause: cause.to_owned(),
    };
    if hash(definition) != acceptance.shown {
        return Err(refuse("it has changed again since it was shown"));
    }
    let name = name_of(kind, definition).ok_or_else(|| refuse("it has no name"))?;
    let edit = Edit::open(config, server, trust, seen, Some(signer))?;
    if edit.is_first() {
        return Err(refuse("the server has no pins yet"));
    }
    let inputs = Inputs {
        current: edit.current(),
        listings: &[],
        settings: &settings_of(config)?,
        names: &pinned_names(config, trust),
        quarantined: &BTreeSet::from([(kind, name.to_owned())]),
    };
    let proposal = Review::of_one(inputs, kind, name, definition);
    let mut proposal = proposal.ok_or_else(|| refuse("it is pinned already"))?;
    if !proposal.choose(acceptance.choice) {
        let obstacle = proposal.obstacle.as_deref();
        return Err(refuse(obstacle.unwrap_or("that choice does not fit it")));
    }
    let mut pins = edit.current().clone();
    proposal.apply(&mut pins);
    edit.commit_as(acceptance.who, pins, signer, trust)
}
