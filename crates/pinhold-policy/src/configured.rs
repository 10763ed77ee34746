//! Builds the checks from `pinhold.toml`.

use std::path::{Path, PathBuf};

use pinhold_config::{Config, Resolved};
use url::Host;

use crate::{Folders, Guarded, Policy, PolicyError, SelfGuard, Sources};

impl Policy {
    /// Reads and compiles `[policy]`. Without `files` it touches nothing.
    pub fn load(config: &Config) -> Result<Self, PolicyError> {
        if config.policy.files.is_empty() {
            return Ok(Self::default());
        }
        Self::new(&Sources::of(config)?, config.policy.timeout.get())
    }
}

impl Sources {
    /// The files and inline data of `[policy]`.
    pub fn of(config: &Config) -> Result<Self, PolicyError> {
        let mut sources = Self::read(&policy_paths(config))?;
        let inline = config.policy.data.clone();
        sources.data.push(inline.into_iter().collect());
        Ok(sources)
    }
}

impl SelfGuard {
    /// Guards the configuration, its pins, trust and policy, and pinhold's home.
    pub fn of(config: &Config) -> Result<Self, pinhold_system::Error> {
        Self::places(config).map(Self::new)
    }

    /// What [`Self::of`] guards.
    pub fn places(config: &Config) -> Result<Vec<(Guarded, PathBuf)>, pinhold_system::Error> {
        let mut places = vec![
            (Guarded::Config, config.path().to_owned()),
            (Guarded::Pins, config.pins_dir()),
            (Guarded::Trust, config.trust_dir()),
            (Guarded::Home, pinhold_system::data_dir()?),
        ];
        // Whoever reads a key can be this pinhold, so keys are guarded as its home is.
        let identity = config.identity.iter().flat_map(|it| &it.folder);
        let keys = identity.chain(config.serve.tls.iter().map(|tls| &tls.key));
        places.extend(keys.map(|path| (Guarded::Home, config.locate(path))));
        for path in policy_paths(config) {
            // With `files = ["."]` the folder is the whole project, so guard only what is loaded.
            let guarded = match config.dir().starts_with(&path) {
                true => Sources::files(&[path]).unwrap_or_default(),
                false => vec![path],
            };
            places.extend(guarded.into_iter().map(|path| (Guarded::Policy, path)));
        }
        Ok(places)
    }
}

impl Folders {
    /// Where the named server may start a relative path: its working folder, any folder among
    /// its arguments, and the gateway's own, which is usually the client's root.
    pub fn of(config: &Config, server: &str) -> Self {
        let mut bases = match config.resolve(server) {
            Ok(Resolved::Command(launch)) => {
                let plain = Self::new([]);
                let values = launch.args.iter().filter_map(|arg| arg.rsplit('=').next());
                let named = values.map(|value| launch.cwd.join(plain.expand(value)));
                let mut bases: Vec<PathBuf> = named.filter(|path| path.is_dir()).collect();
                bases.push(launch.cwd);
                bases
            }
            Ok(Resolved::Url(remote)) if !is_loopback(remote.url.host()) => return Self::new([]),
            _ => vec![config.dir().to_owned()],
        };
        bases.push(Path::new(".").into());
        Self::new(bases)
    }
}

fn policy_paths(config: &Config) -> Vec<PathBuf> {
    let files = config.policy.files.iter();
    files.map(|path| config.locate(path)).collect()
}

fn is_loopback(host: Option<Host<&str>>) -> bool {
    match host {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}
