//! Turns `read` and `write` into real paths, and refuses those that would undo the sandbox.
//!
//! No grant lets a server change pinhold's own files, or steer where a grant leads next time.

use std::path::{Path, PathBuf};

use pinhold_config::{Config, Sandbox, Template};
use pinhold_core::visible;
use pinhold_policy::{Access, Policy, SelfGuard};

use crate::paths::Traced;
use crate::{Denial, Error};

/// Through these a server would see other processes, and the machine's disks.
const KERNEL: [&str; 3] = ["/dev", "/proc", "/sys"];

pub struct Grant {
    written: String,
    /// Absolute, with its links not yet followed.
    pub named: PathBuf,
    pub path: Traced,
    pub writable: bool,
}

pub struct Grants {
    pub all: Vec<Grant>,
    /// pinhold's own places, and those that the policy hides.
    pub protected: Vec<Traced>,
    /// Where any confined server of this configuration may write.
    exposed: Vec<PathBuf>,
}

impl Grants {
    pub fn new(
        config: &Config,
        name: &str,
        sandbox: &Sandbox,
        policy: &Policy,
    ) -> Result<Self, Error> {
        let reads = sandbox.read.iter().map(|path| (path, false));
        let writes = sandbox.write.iter().map(|path| (path, true));
        let all = reads
            .chain(writes)
            .map(|(path, writable)| Grant::new(config, name, path, writable));
        let hidden = policy
            .hidden_paths(name)
            .map_err(|why| Error::Denied(Denial::by_policy("start", &why)))?;
        let places = own_places(config)?.into_iter().chain(hidden);
        let exposed = config.servers.iter().flat_map(|(name, server)| {
            let writes = server.sandbox.iter().flat_map(|table| &table.write);
            writes.filter_map(|path| Some(Grant::new(config, name, path, true).ok()?.path.real))
        });
        let grants = Self {
            exposed: exposed.collect(),
            all: all.collect::<Result<_, _>>()?,
            protected: (places.map(|place| Traced::new(&place))).collect::<Result<_, _>>()?,
        };
        for grant in &grants.all {
            grants.check(grant)?;
            let path = &*grant.path.real;
            let (verb, access) = match grant.writable {
                true => ("write", Access::Write(path)),
                false => ("read", Access::Read(path)),
            };
            policy.admits(name, &access).map_err(|why| {
                let target = format!("{verb} {}", path.display());
                Error::Denied(Denial::by_policy(&target, &why))
            })?;
        }
        for grant in grants.all.iter().filter(|it| !it.path.real.exists()) {
            if !grant.writable {
                return Err(grant.refuse("it does not exist; create it, or take it out of `read`"));
            }
            std::fs::create_dir_all(&grant.path.real)
                .map_err(|error| grant.refuse(format!("it cannot be created: {error}")))?;
        }
        Ok(grants)
    }

    /// A link on the way to `path` that a server could point elsewhere.
    pub fn steerable<'a>(&self, path: &'a Traced) -> Option<&'a Path> {
        self.exposed.iter().find_map(|folder| path.link_in(folder))
    }

    /// The protected place that `path` is, or is in.
    pub fn within_protected(&self, path: &Path) -> Option<&Path> {
        let mut places = self.protected.iter().map(|place| &*place.real);
        places.find(|place| path.starts_with(place))
    }

    /// The protected places in `folder`.
    pub fn holes_in<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let places = self.protected.iter().map(|place| &*place.real);
        places.filter(move |place| place.starts_with(folder))
    }

    fn check(&self, grant: &Grant) -> Result<(), Error> {
        let real = &grant.path.real;
        if real.parent().is_none() || KERNEL.iter().any(|place| real.starts_with(place)) {
            return Err(grant.refuse("it opens the whole system; name the folders that it needs"));
        }
        if let Some(place) = self.within_protected(real) {
            let place = place.display();
            return Err(grant.refuse(format!("{place} is closed to every server; remove it")));
        }
        if let Some(link) = self.steerable(&grant.path) {
            return Err(grant.refuse(format!(
                "it leads through the link {}, which a server could change; name the real path",
                link.display()
            )));
        }
        if !grant.writable {
            return Ok(());
        }
        let program = std::env::current_exe().ok();
        let linked = self.protected.iter().filter_map(|it| it.link_in(real));
        let program = program.as_deref().filter(|it| it.starts_with(real));
        match self.holes_in(real).chain(linked).chain(program).next() {
            Some(place) => Err(grant.refuse(format!(
                "it holds {}, which no server may change; put it under `read`, and only the \
                 folders in it that the server changes under `write`",
                place.display()
            ))),
            None => Ok(()),
        }
    }
}

impl Grant {
    fn new(config: &Config, name: &str, path: &Template, writable: bool) -> Result<Self, Error> {
        let named = config.locate_for(name, "sandbox", path)?;
        let written = visible(path.as_written()).to_string();
        match Traced::new(&named) {
            Ok(path) => Ok(Self {
                written,
                named,
                path,
                writable,
            }),
            Err(error) => Err(Error::Grant {
                written,
                cause: error.to_string(),
            }),
        }
    }

    pub fn refuse(&self, cause: impl AsRef<str>) -> Error {
        Error::Grant {
            written: self.written.clone(),
            cause: visible(cause.as_ref()).to_string(),
        }
    }
}

/// What the self-guard keeps calls away from, and the user's own configuration besides.
pub fn own_places(config: &Config) -> Result<Vec<PathBuf>, Error> {
    let guarded = SelfGuard::places(config)?.into_iter();
    let places = guarded.map(|(_, place)| place);
    Ok(places.chain(pinhold_system::config_dir().ok()).collect())
}
