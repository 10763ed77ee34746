//! Packages that `npx`, `uvx` and the like run: fixing a floating one, and moving to the newest.

use anstream::println;
use anyhow::Context as _;
use pinhold_adopt::package::Package;
use pinhold_config::edit::Editor;
use pinhold_config::{Config, Launch, Resolved};

use super::select;
use crate::context;
use crate::output::{self, COMMAND};

/// A change to a server's package argument, which is saved only once the pins are signed.
pub struct Move {
    server: String,
    package: Package,
    version: String,
}

/// The move to the newest version; none if the server runs no package, or that version already.
pub fn upgrade(config: &Config, server: &str) -> anyhow::Result<Option<Move>> {
    let Some((package, launch)) = package_of(config, server)? else {
        println!("{server}: it runs no package that pinhold can upgrade");
        return Ok(None);
    };
    let latest = package.latest(&launch);
    let version = latest.with_context(|| format!("cannot upgrade {package}"))?;
    if package.version() == Some(&version) {
        println!("{server}: {package} is the newest version");
        return Ok(None);
    }
    Ok(Some(Move::new(server, package, version)))
}

/// Offers to fix a floating package at the version that runs now; only notes it if not `asks`.
pub fn offer(config: &Config, server: &str, asks: bool) -> anyhow::Result<Option<Move>> {
    let floating = package_of(config, server)?.filter(|(package, _)| package.is_floating());
    let Some((package, launch)) = floating else {
        return Ok(None);
    };
    println!("{server}: {package} has no fixed version, so any start may run new code.");
    if !asks {
        let upgrade = select::on(config, "pin --upgrade", server);
        println!("  To fix it at the newest: {COMMAND}{upgrade}{COMMAND:#}");
        return Ok(None);
    }
    if !output::confirm("Fix it at the version that runs now?")? {
        return Ok(None);
    }
    match package.current(&launch) {
        Ok(version) => Ok(Some(Move::new(server, package, version))),
        Err(error) => {
            output::warning(format!("cannot fix {package}: {error}"));
            Ok(None)
        }
    }
}

fn package_of(config: &Config, server: &str) -> anyhow::Result<Option<(Package, Launch)>> {
    let Some(package) = Package::of(config.server(server)?) else {
        return Ok(None);
    };
    Ok(match config.resolve(server)? {
        Resolved::Command(launch) => Some((package, launch)),
        Resolved::Url(_) => None,
    })
}

impl Move {
    fn new(server: &str, package: Package, version: String) -> Self {
        let server = server.to_owned();
        Self {
            server,
            package,
            version,
        }
    }

    /// The configuration as it would be after the move.
    pub fn preview(&self, config: &Config) -> anyhow::Result<Config> {
        let editor = self.make(Editor::preview(config.path())?)?;
        Ok(context::lend(editor.config()?))
    }

    pub fn save(&self, config: &Config) -> anyhow::Result<()> {
        self.make(Editor::open(config.path())?)?.save()?;
        Ok(())
    }

    fn make(&self, mut editor: Editor) -> anyhow::Result<Editor> {
        let argument = self.package.argument(&self.version);
        editor.set_argument(&self.server, self.package.index, &argument)?;
        Ok(editor)
    }
}
