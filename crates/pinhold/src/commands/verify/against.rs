//! The base of a pull request. Keys, threshold and serials come from there, so that a change
//! cannot vouch for itself.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use pinhold_config::Config;
use pinhold_core::visible;
use pinhold_policy::Sources;
use pinhold_trust::{Revision, Trust};

pub struct Base {
    revision: Revision,
    /// The base's keys, less those that the change removes or revokes.
    pub trust: Trust,
    /// The settings and policy files that a running gateway would not take from the change.
    pub weakened: Vec<String>,
    pub new_keys: Vec<String>,
}

impl Base {
    /// `trust` is what the work tree trusts.
    pub fn read(config: &Config, reference: &str, trust: &Trust) -> anyhow::Result<Self> {
        let revision = Revision::find(config.dir(), reference)?;
        let name = config.path().file_name().unwrap_or_default();
        let missing = || {
            let name = name.display();
            format!(
                "`{reference}` has no {name} to take trust from; for a first commit, leave out `--against`"
            )
        };
        let found = revision.files(config.dir(), |file| name == file)?.pop();
        let base = Config::parse(&found.with_context(missing)?.1, config.path());
        let base =
            base.with_context(|| format!("cannot use the configuration of `{reference}`"))?;

        let folder = base.trust_dir();
        let base_trust = if revision.holds(&folder) {
            let files = revision.files(&folder, |_| true)?.into_iter();
            let files = files.map(|(name, text)| (name, Ok(text)));
            Trust::from_files(&folder, base.trust.threshold, files)
        } else {
            // A folder that the deployment supplies is beyond a pull request's reach.
            Trust::load(&base)?
        };
        let new_keys = base_trust.added_in(trust).into_iter();
        let mut weakened = base.tighten(config).held_back;
        weakened.extend(changed_policy(&base, &revision)?);
        Ok(Self {
            new_keys: new_keys.map(|key| key.name.clone()).collect(),
            trust: base_trust.tightened(trust),
            weakened,
            revision,
        })
    }

    /// The serial that the server's pins have in the base, or 0.
    pub fn serial(&self, config: &Config, server: &str) -> anyhow::Result<u64> {
        let signed = self.revision.pins(config, server)?;
        let pins = signed.and_then(|it| it.dangerous_unverified_pins(server).ok());
        Ok(pins.map_or(0, |pins| pins.serial))
    }
}

/// The changes that reach the base's policy, directly or through a link. Nothing tells a stricter
/// rule from a weaker one, so each counts.
fn changed_policy(base: &Config, revision: &Revision) -> anyhow::Result<Vec<String>> {
    if base.policy.files.is_empty() {
        return Ok(Vec::new());
    }
    let real = |path: &Path| pinhold_system::canonical(path).unwrap_or_else(|_| path.to_owned());
    let named: Vec<PathBuf> = base.policy.files.iter().map(|it| base.locate(it)).collect();
    let mut places = [Sources::files(&named)?, named].concat();
    places.extend(places.iter().map(|path| real(path)).collect::<Vec<_>>());

    let mut changes = revision.changes()?;
    changes.retain(|change| {
        let (path, target) = (&change.path, real(&change.path));
        let leads_there = |place: &PathBuf| place.starts_with(path) || place.starts_with(&target);
        // What was removed is no longer among the places.
        let name = change.name.rsplit('/').next().unwrap_or_default();
        let was_loaded = |folder: &PathBuf| {
            let is_hidden = |part: &std::ffi::OsStr| part.as_encoded_bytes().starts_with(b".");
            let inside = path.strip_prefix(folder);
            (change.is_submodule || Sources::takes(name))
                && inside.is_ok_and(|inside| !inside.iter().any(is_hidden))
        };
        places
            .iter()
            .any(|place| leads_there(place) || was_loaded(place))
    });
    Ok(changes
        .iter()
        .map(|it| visible(&it.name).to_string())
        .collect())
}
