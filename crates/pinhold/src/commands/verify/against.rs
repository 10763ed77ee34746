//! The base of a pull request. Keys, threshold and serials come from there, so that a change
//! cannot vouch for itself.

use anyhow::Context as _;
use pinhold_config::Config;
use pinhold_trust::{Revision, Trust};

pub struct Base {
    revision: Revision,
    /// The base's keys, less those that the change removes or revokes.
    pub trust: Trust,
    /// The settings that a running gateway would not take from the change.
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
        Ok(Self {
            new_keys: new_keys.map(|key| key.name.clone()).collect(),
            trust: base_trust.tightened(trust),
            weakened: base.tighten(config).held_back,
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
