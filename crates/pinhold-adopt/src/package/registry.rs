//! Asking for a package's version. The user's own tools do the asking, so their registries,
//! logins and proxies apply, and none of the package's code runs.

use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use pinhold_config::Launch;
use serde_json::Value;

use super::{Ecosystem, Package, is_exact};

/// Long enough to pull an image.
const PATIENCE: Duration = Duration::from_secs(300);

/// The tools' own messages are left out: they repeat registry addresses with their passwords.
#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error("it is fetched from an address; put a commit id in that address to fix it")]
    Source,
    #[error("it is installed on this machine, so it is not fetched at each start")]
    Installed,
    #[error("cannot run {tool} to look up its version: {cause}")]
    Run { tool: String, cause: io::Error },
    #[error("{tool} found no version of it; check its name, and that its registry is in reach")]
    NoVersion { tool: String },
}

impl Package {
    /// The version that `launch` would run now. It blocks while the registry answers.
    pub fn current(&self, launch: &Launch) -> Result<String, LookupError> {
        if let Some(version) = self.version() {
            return Ok(version.to_owned());
        }
        if self.may_be_installed && self.is_installed(launch) {
            return Err(LookupError::Installed);
        }
        match self.ecosystem {
            // `docker run` prefers the image that it already has.
            Ecosystem::Image => self.digest(launch).or_else(|_| self.latest(launch)),
            _ => self.look_up(launch, self.requested.as_deref()),
        }
    }

    /// The newest version, for an upgrade; for an image, the one that its tag now names.
    pub fn latest(&self, launch: &Launch) -> Result<String, LookupError> {
        self.look_up(launch, None)
    }

    fn look_up(&self, launch: &Launch, requested: Option<&str>) -> Result<String, LookupError> {
        let requested = requested.filter(|&text| text != "latest");
        match self.ecosystem {
            Ecosystem::Source => Err(LookupError::Source),
            Ecosystem::Image => {
                run(launch, &self.runner, &["pull", "--quiet", &self.name], "")?;
                self.digest(launch)
            }
            Ecosystem::Npm => {
                let spec = format!("{}@{}", self.name, requested.unwrap_or("latest"));
                let mut args = vec!["view", "--json"];
                args.extend(self.options(launch, "--registry --userconfig"));
                args.extend(["--", &spec, "version"]);
                let reply = serde_json::from_str(&run(launch, "npm", &args, "")?);
                let version = match reply.unwrap_or_default() {
                    // The matches of a range come in the order in which they were published.
                    Value::Array(all) => all.into_iter().max_by_key(release).unwrap_or_default(),
                    version => version,
                };
                self.checked("npm", version.as_str())
            }
            Ecosystem::PyPi => {
                let spec = format!("{}{}", self.name, requested.unwrap_or_default());
                if self.runner == "pipx" {
                    return self.ask_pip(launch, &spec);
                }
                let mut args = vec![
                    "pip",
                    "compile",
                    "--no-deps",
                    "--no-header",
                    "--no-annotate",
                ];
                args.extend(self.options(
                    launch,
                    "-i --index --index-url --default-index --extra-index-url -f --find-links \
                     --index-strategy --prerelease --exclude-newer --config-file",
                ));
                args.push("-");
                let reply = run(launch, "uv", &args, &spec)?;
                self.checked(
                    "uv",
                    reply
                        .lines()
                        .find_map(|line| Some(line.split_once("==")?.1)),
                )
            }
        }
    }

    fn ask_pip(&self, launch: &Launch, spec: &str) -> Result<String, LookupError> {
        let mut args = vec![
            "install",
            "--dry-run",
            "--no-deps",
            "--ignore-installed",
            "--quiet",
        ];
        args.extend([
            "--break-system-packages",
            "--only-binary=:all:",
            "--report=-",
        ]);
        args.extend(self.options(launch, "-i --index-url"));
        args.extend(["--", spec]);
        let reply = run(launch, "pip3", &args, "")?;
        let report: Value = serde_json::from_str(&reply).unwrap_or_default();
        self.checked("pip3", report["install"][0]["metadata"]["version"].as_str())
    }

    fn digest(&self, launch: &Launch) -> Result<String, LookupError> {
        let args = [
            "image",
            "inspect",
            "--format={{index .RepoDigests 0}}",
            &self.name,
        ];
        let reply = run(launch, &self.runner, &args, "")?;
        self.checked(
            &self.runner,
            reply.rsplit_once('@').map(|(_, digest)| digest),
        )
    }

    /// A registry's answer goes into a command line, so it must be a version and nothing else.
    fn checked(&self, tool: &str, version: Option<&str>) -> Result<String, LookupError> {
        version
            .map(str::trim)
            .filter(|version| is_exact(self.ecosystem, version))
            .map(str::to_owned)
            .ok_or_else(|| LookupError::NoVersion { tool: tool.into() })
    }

    /// Those of the runner's options, with their values, that are among `wanted`.
    fn options<'a>(&self, launch: &'a Launch, wanted: &str) -> Vec<&'a str> {
        let mut found = Vec::new();
        let mut args = launch.args.iter().take(self.index).map(String::as_str);
        while let Some(arg) = args.next() {
            let option = arg.split('=').next();
            if wanted.split_whitespace().any(|name| Some(name) == option) {
                found.push(arg);
                if !arg.contains('=') {
                    found.extend(args.next());
                }
            }
        }
        found
    }

    /// `npx NAME` runs a program that is already installed. Adding a version would make it fetch
    /// whatever the registry has under that name instead.
    fn is_installed(&self, launch: &Launch) -> bool {
        let in_project = launch.cwd.ancestors().any(|folder| {
            let modules = folder.join("node_modules");
            modules.join(&self.name).exists() || modules.join(".bin").join(&self.name).exists()
        });
        in_project || find_tool(launch, &self.name).is_some()
    }
}

/// An npm version's three numbers, and whether it is more than a pre-release.
fn release(version: &Value) -> (Vec<u64>, bool) {
    let text = version.as_str().unwrap_or_default();
    let numbers = text.split(['.', '-', '+']).take(3).flat_map(str::parse);
    (numbers.collect(), !text.contains('-'))
}

/// Looks beside the runner first, because clients' files often name one that is not in `PATH`.
fn find_tool(launch: &Launch, tool: &str) -> Option<PathBuf> {
    let beside = launch.program.parent().map(|folder| folder.as_os_str());
    let path = launch.env.get("PATH").map(|path| path.as_os_str());
    [beside, path]
        .into_iter()
        .flatten()
        .find_map(|path| pinhold_system::find_program(tool, path))
}

/// What `tool` prints. Files stand in for pipes, so that it cannot block on either.
fn run(launch: &Launch, tool: &str, args: &[&str], input: &str) -> Result<String, LookupError> {
    let attempt = || {
        let program = find_tool(launch, tool).ok_or(io::ErrorKind::NotFound)?;
        let (mut stdin, mut stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input.as_bytes())?;
        stdin.rewind()?;
        let mut child = Command::new(program)
            .args(args)
            .envs(&launch.env)
            .current_dir(&launch.cwd)
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        let deadline = Instant::now() + PATIENCE;
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(20)),
                None => {
                    child.kill()?;
                    child.wait()?;
                    return Err(io::ErrorKind::TimedOut.into());
                }
            }
        };
        let mut reply = String::new();
        stdout.rewind()?;
        stdout.take(1 << 24).read_to_string(&mut reply)?;
        Ok(status.success().then_some(reply))
    };
    let tool = tool.to_owned();
    match attempt() {
        Ok(reply) => reply.ok_or(LookupError::NoVersion { tool }),
        Err(cause) => Err(LookupError::Run { tool, cause }),
    }
}
