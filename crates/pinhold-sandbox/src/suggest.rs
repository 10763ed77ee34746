//! Guesses from a server's arguments which paths it needs. A person decides.

use std::path::{Path, PathBuf};

use pinhold_config::{Config, ConfigPath, Resolved, Server, Template};

use crate::Error;
use crate::grants::own_places;
use crate::paths::Traced;
use crate::runtime::{name, script};

/// These only ask a daemon to do the work, and that would be outside the sandbox.
const CLIENTS: [&str; 4] = ["docker", "podman", "nerdctl", "ssh"];

/// Why a table would do this server no good, if so.
pub fn unsuited(server: &Server) -> Option<&'static str> {
    let program = server.command.as_ref().map(Template::as_written);
    if server.url.is_some() {
        Some("it is a remote server, whose code runs elsewhere")
    } else if program.is_some_and(|it| CLIENTS.contains(&name(Path::new(it)))) {
        Some("its command hands the work to a process outside any sandbox")
    } else {
        None
    }
}

/// Entries for `read`: the paths among the server's arguments and variables, as they are written
/// there, and the folder of its script.
pub fn suggest_paths(config: &Config, server: &str) -> Result<Vec<String>, Error> {
    let Resolved::Command(launch) = config.resolve(server)? else {
        return Ok(Vec::new());
    };
    let (settings, script, own) = (config.server(server)?, script(&launch), own_places(config)?);
    let mut paths = Vec::new();
    for template in settings.args.iter().chain(settings.env.values()) {
        let written = value(template.as_written());
        let expanded = config.expand_for(server, "args", template)?;
        let expanded = value(&expanded);
        let is_relative = Path::new(expanded).is_relative() && !expanded.starts_with('~');
        let (mut path, mut entry) = match is_relative {
            true => (launch.cwd.join(expanded), PathBuf::from(written)),
            false => (config.locate(&ConfigPath::new(expanded)), written.into()),
        };
        if let Some(cwd) = settings.cwd.as_ref().filter(|_| is_relative) {
            entry = Path::new(cwd.as_written()).join(entry);
        }
        if Some(&path) == script.as_ref() {
            if path.iter().any(|part| part == "node_modules") {
                continue;
            }
            path.pop();
            entry = match entry.parent().filter(|_| !written.ends_with('}')) {
                Some(folder) if folder.as_os_str().is_empty() => ".".into(),
                Some(folder) => folder.into(),
                None => entry.join(".."),
            };
        }
        let grantable = Traced::existing(&path).is_some_and(|it| {
            it.real.parent().is_some() && !own.iter().any(|place| it.real.starts_with(place))
        });
        let entry = entry.to_string_lossy().into_owned();
        if grantable && !expanded.is_empty() && !paths.contains(&entry) {
            paths.push(entry);
        }
    }
    Ok(paths)
}

/// What follows the `=` of an option, or else the whole argument.
fn value(argument: &str) -> &str {
    let option = argument
        .split_once('=')
        .filter(|_| argument.starts_with('-'));
    option.map_or(argument, |(_, value)| value)
}
