//! Finds what a command needs in order to start: the system, its interpreter and its packages.
//!
//! Only code is found this way. Of an installation it takes the program and library folders,
//! since what lies beside them (`~/.local/share`, `~/.cargo/credentials.toml`) is the user's data.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use pinhold_config::Launch;

use crate::paths::Traced;

/// `/etc` is not given whole: to a server that runs as root it would show every key there.
const SYSTEM: &[&str] = &[
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/sbin",
    "/usr",
    "/nix/store",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];

const INSTALLED: [&str; 6] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "ssl/cacert.pem",
];
const INTERPRETERS: [&str; 7] = ["node", "python", "bun", "deno", "ruby", "bash", "sh"];
const VERSION_MANAGERS: [&str; 5] = [".pyenv", ".asdf", ".nodenv", ".rbenv", "mise"];
const MANAGED: [&str; 9] = [
    "bin", "installs", "lib", "libexec", "plugins", "pyenv.d", "shims", "version", "versions",
];
const MOST_INTERPRETERS: usize = 4;

/// A program that fetches a package and runs it.
pub struct Runner {
    names: [&'static str; 2],
    interpreter: &'static str,
    /// Below the home folder.
    pub caches: &'static [&'static str],
    /// The variables that make it do with its cache, unless the server's `env` sets them.
    pub offline: &'static [(&'static str, &'static str)],
}

const RUNNERS: [Runner; 2] = [
    Runner {
        names: ["npx", "npm"],
        interpreter: "node",
        caches: &[".npm"],
        offline: &[
            ("npm_config_offline", "true"),
            ("npm_config_update_notifier", "false"),
        ],
    },
    Runner {
        names: ["uvx", "uv"],
        interpreter: "python3",
        caches: &[
            ".cache/uv",
            ".local/share/uv/python",
            ".local/share/uv/tools",
        ],
        offline: &[("UV_OFFLINE", "true")],
    },
];

#[derive(Default)]
pub struct Runtime {
    /// Folders of installed code.
    pub installed: Vec<Traced>,
    /// The program, its script and its interpreter, each of which could be any file at all.
    pub files: Vec<Traced>,
    pub runner: Option<&'static Runner>,
}

impl Runtime {
    pub fn system() -> Self {
        let found = SYSTEM
            .iter()
            .filter_map(|it| Traced::existing(Path::new(it)));
        Self {
            installed: found.collect(),
            ..Self::default()
        }
    }

    /// `program` is where `launch.program` was found.
    pub fn of(launch: &Launch, program: &Path) -> Self {
        let mut runtime = Self::system();
        let search = launch.env.get("PATH").map_or(OsStr::new(""), |path| path);
        runtime.program(program, search, MOST_INTERPRETERS);
        if let Some(script) = script(launch).and_then(|path| Traced::existing(&path)) {
            runtime.packages(&script.real);
            runtime.files.push(script);
        }
        runtime.runner = RUNNERS.iter().find(|it| it.names.contains(&name(program)));
        let interpreter = runtime.runner.map(|runner| runner.interpreter);
        if let Some(found) = interpreter.and_then(|it| pinhold_system::find_program(it, search)) {
            runtime.program(&found, search, MOST_INTERPRETERS);
        }
        runtime
    }

    /// A server's author may have shipped `part` as a link, so it must lead to something of its
    /// own kind, and as a rule nearby.
    fn add(&mut self, folder: &Path, part: &str) {
        let Some((path, folder)) =
            Traced::existing(&folder.join(part)).zip(Traced::existing(folder))
        else {
            return;
        };
        let is_honest = match part {
            "node_modules" => path.real.ends_with(part),
            "lib64" => [part, "lib"]
                .iter()
                .any(|it| path.real == folder.real.join(it)),
            _ => path.real == folder.real.join(part),
        };
        self.installed.extend(is_honest.then_some(path));
    }

    fn program(&mut self, path: &Path, search: &OsStr, depth: usize) {
        let Some(traced) = Traced::existing(path).filter(|it| it.real.is_file()) else {
            return;
        };
        // A virtual environment's `python` is a link, and both its ends are installations.
        let places = traced.links.iter().map(|link| &link.at);
        for place in places.chain([&traced.real]) {
            self.installation(place);
        }
        if traced.real.iter().any(|part| part == "node_modules") {
            self.packages(&traced.real);
        }
        if depth > 0 {
            for interpreter in interpreters(&traced.real, search) {
                self.program(&interpreter, search, depth - 1);
            }
        }
        self.files.push(traced);
    }

    fn installation(&mut self, program: &Path) {
        let Some((folder, prefix)) = program.parent().and_then(|it| Some((it, it.parent()?)))
        else {
            return;
        };
        let is_home = pinhold_system::home_dir().is_ok_and(|home| home.starts_with(prefix));
        if name(folder) == "bin" && !is_home {
            INSTALLED.iter().for_each(|it| self.add(prefix, it));
        } else if name(folder) == "shims" && VERSION_MANAGERS.contains(&name(prefix)) {
            MANAGED.iter().for_each(|it| self.add(prefix, it));
        }
    }

    /// Where Node looks for what `script` imports.
    fn packages(&mut self, script: &Path) {
        for folder in script.ancestors().skip(1) {
            self.add(folder, "node_modules");
            self.add(folder, "package.json");
        }
    }
}

/// The file that an interpreter is told to run.
pub fn script(launch: &Launch) -> Option<PathBuf> {
    let program = name(&launch.program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let first = launch.args.iter().find(|arg| !arg.starts_with('-'))?;
    let path = launch.cwd.join(first);
    (INTERPRETERS.contains(&program) && path.is_file()).then_some(path)
}

/// What a script's first line names. The server's author wrote that, so it must not become a way
/// to name any file that is then not run.
fn interpreters(script: &Path, search: &OsStr) -> Vec<PathBuf> {
    let mut head = Vec::new();
    _ = std::fs::File::open(script).and_then(|file| file.take(1024).read_to_end(&mut head));
    let head = String::from_utf8_lossy(head.strip_prefix(b"#!").unwrap_or_default());
    let mut words = head.lines().next().unwrap_or_default().split_whitespace();
    let Some(first) = words
        .next()
        .map(PathBuf::from)
        .filter(|it| it.is_absolute())
    else {
        return Vec::new();
    };
    let second = match name(&first) {
        "env" => words
            .find(|word| *word != "-S")
            .filter(|word| !word.contains('/'))
            .and_then(|word| pinhold_system::find_program(word, search)),
        // pip and uv start the neighbouring Python by way of the shell if its path is long.
        "sh" if head.contains("'''exec'") => Some(script.with_file_name("python")).filter(|it| {
            it.canonicalize()
                .is_ok_and(|real| name(&real).starts_with("python"))
        }),
        _ => None,
    };
    [first].into_iter().chain(second).collect()
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_servers_own_files_cannot_lead_the_search_to_a_secret() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (secret, bin) = (root.join("secrets/key"), root.join("server/bin"));
        for folder in [&root.join("secrets"), &bin] {
            std::fs::create_dir_all(folder).unwrap();
        }
        std::fs::write(&secret, "").unwrap();
        symlink(&secret, bin.join("python")).unwrap();
        symlink(root.join("secrets"), root.join("server/lib")).unwrap();
        let by_option = format!("#!/usr/bin/env -S -u {} sh", secret.display());
        for script in [&*by_option, "#!/bin/sh\n'''exec'"] {
            std::fs::write(bin.join("run"), script).unwrap();
            let mut runtime = Runtime::default();
            runtime.program(&bin.join("run"), OsStr::new("/usr/bin"), MOST_INTERPRETERS);
            let found: Vec<_> = runtime.installed.iter().chain(&runtime.files).collect();
            assert!(found.iter().any(|it| it.real == bin));
            assert!(
                !found.iter().any(|it| secret.starts_with(&it.real)),
                "{script}"
            );
        }
    }
}
