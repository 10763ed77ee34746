//! What `init` works out before it starts a server: variables, versions and its own path.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinhold_adopt::Plan;
use pinhold_adopt::package::{LookupError, Package};
use pinhold_config::edit::Editor;
use pinhold_config::{Config, Error, Resolved, Template};
use pinhold_core::visible;

use crate::output;

/// Takes the place of a value that only the client can get, such as VS Code's `${input:key}`.
/// Most servers list their tools without checking their key.
const STAND_IN: &str = "pinhold-stand-in";

/// The values of the servers' variables, while their entries are not yet rewritten.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, BTreeMap<String, Option<String>>>);

impl Variables {
    pub fn new(plan: &Plan, config: &Config) -> Self {
        let mut all = Self::default();
        for adoption in &plan.adoptions {
            let values = all.0.entry(adoption.server.clone()).or_default();
            for name in config.servers[&adoption.server].variables() {
                if let Some(value) = adoption.variable(name) {
                    values.entry(name.to_owned()).or_insert(Some(value));
                }
            }
        }
        for server in all.servers() {
            // A stand-in must never choose what is run or contacted.
            while let Err(Error::MissingVariable { setting, variable }) =
                all.lend(config.clone()).resolve(&server)
            {
                let url = config.servers[&server]
                    .url
                    .as_ref()
                    .map(|url| url.as_written());
                let origin = url.and_then(|url| url.split_once("://")?.1.split('/').next());
                let is_harmless = match setting.rsplit('.').next() {
                    Some("command") => false,
                    Some("url") => origin.is_some_and(|origin| !origin.contains("${")),
                    Some("args") => is_option_value(&config.servers[&server].args, &variable),
                    _ => true,
                };
                let value = is_harmless.then(|| STAND_IN.to_owned());
                all.0
                    .entry(server.clone())
                    .or_default()
                    .insert(variable, value);
                if !is_harmless {
                    break;
                }
            }
        }
        all
    }

    pub fn servers(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    pub fn lend(&self, config: Config) -> Config {
        let all = self.0.clone();
        config.with_lender(Arc::new(move |_, server, name| {
            all.get(server)?.get(name)?.clone()
        }))
    }

    /// The server's variables whose values are not known here, as a list in words.
    pub fn lacking(&self, server: &str) -> Option<String> {
        let unknown = self
            .0
            .get(server)?
            .iter()
            .filter(|(_, value)| value.as_deref().is_none_or(|value| value == STAND_IN));
        let names: Vec<&str> = unknown.map(|(name, _)| name.as_str()).collect();
        (!names.is_empty()).then(|| names.join(" and "))
    }

    /// The server's variables whose values are known.
    pub fn of(&self, server: &str) -> impl Iterator<Item = (&String, &String)> {
        let all = self.0.get(server).into_iter().flatten();
        all.filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }
}

/// Whether a server repeated a stand-in in its definitions, which would differ for the client.
pub fn holds_stand_in(pins: &Path) -> bool {
    pinhold_system::read_text(pins).is_ok_and(|text| text.contains(STAND_IN))
}

/// Whether `variable` is used only as the value of options that take a credential. Elsewhere in a
/// command it could be a package's name or a host's.
fn is_option_value(args: &[Template], variable: &str) -> bool {
    let filled: Vec<String> = args
        .iter()
        .map(|arg| {
            arg.expand_with(|name| Some(if name == variable { STAND_IN } else { "x" }.into()))
        })
        .map(Result::unwrap_or_default)
        .collect();
    let masked = pinhold_secrets::mask_args(&filled);
    masked.iter().all(|arg| !arg.contains(STAND_IN))
}

/// Fixes each floating package at the version that it would run now.
pub fn fix_versions(
    servers: &[String],
    config: &Config,
    editor: &mut Editor,
) -> anyhow::Result<()> {
    let floating = servers.iter().filter_map(|name| {
        let package = Package::of(&config.servers[name]).filter(Package::is_floating)?;
        match config.resolve(name) {
            Ok(Resolved::Command(launch)) => Some((name, package, launch)),
            _ => None,
        }
    });
    let floating: Vec<_> = floating.collect();
    for batch in floating.chunks(8) {
        let versions: Vec<_> = std::thread::scope(|scope| {
            let ask = batch
                .iter()
                .map(|(_, package, launch)| scope.spawn(|| package.current(launch)));
            let asked: Vec<_> = ask.collect();
            asked.into_iter().map(|thread| thread.join()).collect()
        });
        for ((name, package, _), version) in batch.iter().zip(versions) {
            let shown = package.to_string();
            match version.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Ok(version) => {
                    editor.set_argument(name, package.index, &package.argument(&version))?;
                    anstream::println!("{name}: fixed {} at {version}", visible(&shown));
                }
                Err(LookupError::Installed) => {}
                Err(why) => output::warning(format_args!(
                    "{name} may run new code at any start, since {} cannot be fixed: {why}",
                    visible(&shown)
                )),
            }
        }
    }
    Ok(())
}

/// The path by which clients start pinhold. A link in `PATH` is better than the file behind it,
/// whose folder a package manager renames at each upgrade.
pub fn own_path() -> io::Result<PathBuf> {
    let real = |path: &Path| pinhold_system::canonical(path).ok();
    let own = std::env::current_exe()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let link =
        pinhold_system::find_program("pinhold", &path).filter(|link| real(link) == real(&own));
    let program = link.unwrap_or(own);
    if program
        .iter()
        .any(|part| part == ".cache" || part == "Caches")
    {
        output::warning(
            "this pinhold runs from a cache that may be emptied. Install it for good (`uv tool \
             install pinhold`); if it moves, `pinhold init` mends the entries",
        );
    }
    Ok(program)
}
