//! Servers that a runner such as `npx`, `uvx` or `docker` fetches at each start.
//!
//! Without an exact version, that is new code whenever its author publishes.

mod registry;
mod runners;

use std::fmt;

use pinhold_config::{Server, Template};

pub use registry::LookupError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecosystem {
    Npm,
    PyPi,
    Image,
    /// A repository or archive address, whose newest version pinhold cannot look up.
    Source,
}

/// The package that a command runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// Its name, with any Python extras or image tag.
    pub name: String,
    /// What follows the name: a version, a range, a tag such as `latest`, or an image's digest.
    pub requested: Option<String>,
    /// Which of the command's arguments names it.
    pub index: usize,
    /// What stands before the name in that argument, such as `--package=`.
    prefix: String,
    /// What joins the name and an exact version for this runner.
    joiner: &'static str,
    runner: String,
    /// Whether the runner prefers an installed program of this name.
    may_be_installed: bool,
}

impl Package {
    /// The package that a configured server runs, if its command is a known runner.
    pub fn of(server: &Server) -> Option<Self> {
        let args: Vec<&str> = server.args.iter().map(Template::as_written).collect();
        Self::find(server.command.as_ref()?.as_written(), &args)
    }

    /// The package in a command line. One that is named by a variable or a local path is none.
    pub fn find(command: &str, args: &[&str]) -> Option<Self> {
        runners::find(command, args).filter(|package| !args[package.index].contains("${"))
    }

    /// Whether a later start may run other code.
    pub fn is_floating(&self) -> bool {
        self.version().is_none()
    }

    /// The exact version, digest or commit that it is fixed at.
    pub fn version(&self) -> Option<&str> {
        let requested = self.requested.as_deref()?;
        let version = requested.trim_start_matches('=');
        is_exact(self.ecosystem, version).then_some(version)
    }

    /// The text for argument [`index`](Self::index) that fixes it at `version`. Save it with
    /// `pinhold_config::edit::Editor::set_argument`.
    pub fn argument(&self, version: &str) -> String {
        format!("{}{}{}{version}", self.prefix, self.name, self.joiner)
    }
}

/// The name alone, or nothing for an address, which may hold a credential.
impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ecosystem {
            Ecosystem::Source => f.write_str("the package at an address"),
            _ => f.write_str(&self.name),
        }
    }
}

fn is_exact(ecosystem: Ecosystem, version: &str) -> bool {
    let is_hex = |text: &str, length| {
        text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let plain = version
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-+!".contains(c));
    match ecosystem {
        Ecosystem::Npm => {
            // `1.2` and `1.2.x` are ranges.
            let release = version.split(['-', '+']).next().unwrap_or_default();
            let numbers: Vec<_> = release.trim_start_matches('v').split('.').collect();
            plain && numbers.len() == 3 && numbers.iter().all(|n| n.parse::<u64>().is_ok())
        }
        Ecosystem::PyPi => plain && version.starts_with(|c: char| c.is_ascii_digit()),
        Ecosystem::Image => version
            .strip_prefix("sha256:")
            .is_some_and(|hex| is_hex(hex, 64)),
        Ecosystem::Source => is_hex(version, 40),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(line: &str) -> Option<(Package, Vec<&str>)> {
        let mut words = line.split(' ');
        let (command, args) = (words.next()?, words.collect::<Vec<_>>());
        Some((Package::find(command, &args)?, args))
    }

    #[test]
    fn floating_packages_are_fixed_in_place() {
        for (line, was, fixed) in [
            (
                "npx -y @scope/server /srv",
                "@scope/server",
                "@scope/server@V",
            ),
            ("/usr/bin/npx server@latest", "server@latest", "server@V"),
            (
                "npx --registry https://r.example server@^1.2",
                "server@^1.2",
                "server@V",
            ),
            (
                "npx --package=server@1.2 bin",
                "--package=server@1.2",
                "--package=server@V",
            ),
            ("npx -p server bin -p 80", "server", "server@V"),
            ("cmd /c npx.cmd -y server", "server", "server@V"),
            ("pnpm dlx server", "server", "server@V"),
            ("npm exec -- server", "server", "server@V"),
            ("uvx --python 3.12 server --from x", "server", "server@V"),
            ("uvx server@latest", "server@latest", "server@V"),
            (
                "uvx --from server[a,b]>=1 bin",
                "server[a,b]>=1",
                "server[a,b]==V",
            ),
            ("uv --directory x tool run server", "server", "server@V"),
            ("pipx run server", "server", "server==V"),
            (
                "docker run -i --rm -e KEY -v a:b ghcr.io/o/s:1 x",
                "ghcr.io/o/s:1",
                "ghcr.io/o/s:1@V",
            ),
            (
                "podman run -ie KEY --name=x --init host:5000/s",
                "host:5000/s",
                "host:5000/s@V",
            ),
        ] {
            let (package, args) = find(line).expect(line);
            assert!(package.is_floating(), "{line}");
            assert_eq!((args[package.index], &*package.argument("V")), (was, fixed));
        }
    }

    #[test]
    fn exact_versions_do_not_float() {
        let (digest, commit) = (format!("sha256:{}", "a".repeat(64)), "b".repeat(40));
        for (line, version) in [
            ("npx -y @scope/server@2026.8.31", "2026.8.31"),
            ("npx server@1.0.0-rc.1", "1.0.0-rc.1"),
            ("uvx server@0.6", "0.6"),
            ("uvx --from=server==0.6.2 bin", "0.6.2"),
            (&format!("docker run -i s:1@{digest}"), &digest),
            (
                &format!("uvx --from git+https://h.example/o/s@{commit} bin"),
                &commit,
            ),
        ] {
            assert_eq!(find(line).expect(line).0.version(), Some(version));
        }
    }

    #[test]
    fn addresses_float_and_local_code_is_no_package() {
        for line in [
            "npx github:o/s",
            "npx o/s",
            "uvx --from git+https://u:pw@h.example/s bin",
        ] {
            let (package, _) = find(line).expect(line);
            assert!(package.is_floating() && !package.to_string().contains("pw"));
            assert_eq!(package.ecosystem, Ecosystem::Source);
        }
        for line in [
            "node server.js",
            "npx ./server",
            "npx --no-install server",
            "npx ${PACKAGE}",
            "uvx --from . bin",
            "uv run server",
            "docker exec -i box server",
            "npx",
        ] {
            assert_eq!(find(line), None, "{line}");
        }
    }
}
