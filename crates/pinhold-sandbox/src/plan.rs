//! Decides all that a confined server will see, before anything is started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use pinhold_config::{Config, Launch, Sandbox};
use pinhold_core::visible;
use pinhold_policy::Policy;

use crate::Error;
use crate::grants::Grants;
use crate::paths::Traced;
use crate::runtime::Runtime;
use crate::spec::{Folder, Guest, Module, Mount, Native, Spec};

/// Where the proxy is, in the server's own network.
pub const PROXY: &str = "127.0.0.1:3128";

const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

pub fn spec(
    config: &Config,
    name: &str,
    sandbox: &Sandbox,
    mut launch: Launch,
    policy: &Policy,
) -> Result<Spec, Error> {
    let server = config.server(name)?;
    let grants = Grants::new(config, name, sandbox, policy)?;
    let guest = match server.module_digest() {
        Some(digest) => {
            launch.env.retain(|key, _| server.env.contains_key(key));
            Guest::Wasm(Module {
                digest: digest.map_err(|cause| Error::NoModule {
                    path: launch.program.clone(),
                    cause,
                })?,
                file: launch.program,
                folders: folders(&grants, &launch.cwd)?,
                memory: sandbox.memory().get(),
                cpu: sandbox.cpu().get(),
                cache: pinhold_system::data_dir()?.join("cache/wasm-1"),
            })
        }
        None if cfg!(target_os = "linux") => Guest::Native(native(&mut launch, &grants)?),
        None => return Err(needs_linux()),
    };
    Ok(Spec {
        args: launch.args,
        env: launch.env,
        guest,
        channel: None,
    })
}

pub fn needs_linux() -> Error {
    let cause =
        "a `command` can be confined only on Linux; use a `wasm` server, or remove the table";
    Error::Unenforceable(cause.into())
}

/// A sandbox around a program that does nothing.
pub fn trial() -> Spec {
    let mut native = Native::new("/bin/sh".into(), "/".into());
    for path in Runtime::system().installed {
        native.mount(path, Mount::Read);
    }
    Spec {
        args: vec!["-c".into(), ":".into()],
        env: BTreeMap::new(),
        guest: Guest::Native(native),
        channel: None,
    }
}

/// A guest finds a folder by its absolute path, and by its path from the working folder.
fn folders(grants: &Grants, cwd: &Path) -> Result<Vec<Folder>, Error> {
    let mut folders = Vec::new();
    for grant in &grants.all {
        let real = &grant.path.real;
        if !real.is_dir() {
            return Err(grant.refuse("WebAssembly is granted whole folders; name a folder"));
        }
        if let Some(place) = grants.holes_in(real).next() {
            return Err(grant.refuse(format!(
                "it holds {}, which is closed to every server; name the folders beside that",
                place.display()
            )));
        }
        let relative = grant.named.strip_prefix(cwd).ok();
        let relative = relative.map(|path| Path::new(".").join(path));
        for name in [grant.named.clone()].into_iter().chain(relative) {
            let name = name.to_string_lossy().trim_end_matches('/').to_owned();
            folders.retain(|earlier: &Folder| earlier.name != name);
            folders.push(Folder {
                real: real.clone(),
                name,
                writable: grant.writable,
            });
        }
    }
    Ok(folders)
}

fn native(launch: &mut Launch, grants: &Grants) -> Result<Native, Error> {
    let wanted = launch.program.to_string_lossy();
    let search = launch.env.get("PATH").cloned().unwrap_or_default();
    let program = match launch.program.is_absolute() {
        true => Some(launch.program.clone()).filter(|path| path.is_file()),
        false => pinhold_system::find_program(&wanted, &search),
    };
    let program = program.ok_or_else(|| Error::NoProgram(visible(&wanted).to_string()))?;
    let runtime = Runtime::of(launch, &program);
    let cwd = Traced::existing(&launch.cwd).ok_or_else(|| {
        let folder = launch.cwd.display();
        std::io::Error::other(format!("its working folder {folder} does not exist"))
    })?;
    let mut native = Native::new(program, cwd.real);
    native.links.extend(cwd.links);
    for grant in &grants.all {
        native.mount(grant.path.clone(), Mount::granted(grant.writable));
    }
    native.anchor_read_only_parts();

    let home = launch.env.get("HOME").map(PathBuf::from);
    let home = home.filter(|home| home.is_absolute());
    // A link that the server could have planted must not open what it points to.
    let usable = |path: &Traced| {
        grants.steerable(path).is_none() && grants.within_protected(&path.real).is_none()
    };
    for path in runtime.installed.into_iter().chain(runtime.files) {
        if usable(&path) {
            native.fill(path, Mount::Read);
        }
    }
    let mut scratch: Vec<PathBuf> = TEMPORARY.map(PathBuf::from).into();
    scratch.extend(home.iter().map(|home| home.join(".cache")));
    if let Some((runner, home)) = runtime.runner.zip(home) {
        for cache in runner.caches.iter().map(|cache| home.join(cache)) {
            match Traced::existing(&cache) {
                Some(path) if usable(&path) && grants.holes_in(&path.real).next().is_none() => {
                    native.cache(path);
                }
                Some(_) => {}
                None => scratch.push(cache),
            }
        }
        for &(name, value) in runner.offline {
            launch
                .env
                .entry(name.into())
                .or_insert_with(|| value.into());
        }
    }

    let holes = native.mounts.keys().flat_map(|it| grants.holes_in(it));
    native.holes = holes.map(Path::to_owned).collect();
    for folder in scratch.iter().filter_map(|it| Traced::new(it).ok()) {
        // The right to write to a folder would reach into a hole below it.
        let above_hole = native.holes.iter().any(|it| it.starts_with(&folder.real));
        if !above_hole && native.covering(&folder.real).is_none() {
            native.links.extend(folder.links);
            native.scratch.push(folder.real);
        }
    }
    native.links.sort();
    native.links.dedup();
    set_variables(&mut launch.env, &native);
    Ok(native)
}

fn set_variables(env: &mut BTreeMap<String, OsString>, native: &Native) {
    for name in ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"] {
        env.insert(name.into(), format!("http://{PROXY}").into());
    }
    env.retain(|name, _| !name.eq_ignore_ascii_case("no_proxy"));
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    if let Some(folder) = native.scratch.first() {
        env.entry("TMPDIR".into()).or_insert_with(|| folder.into());
    }
}

impl Mount {
    fn granted(writable: bool) -> Self {
        if writable { Self::Write } else { Self::Read }
    }
}

impl Native {
    fn new(program: PathBuf, cwd: PathBuf) -> Self {
        Self {
            program,
            cwd,
            mounts: BTreeMap::new(),
            links: Vec::new(),
            holes: Vec::new(),
            scratch: Vec::new(),
        }
    }

    fn mount(&mut self, path: Traced, mount: Mount) {
        self.links.extend(path.links);
        self.mounts.insert(path.real, mount);
    }

    /// A read-only part of a writable folder could be moved aside with a folder above it, unless
    /// each of those is a mount too.
    fn anchor_read_only_parts(&mut self) {
        let read_only = self
            .mounts
            .iter()
            .filter(|(_, mount)| **mount == Mount::Read);
        let above: Vec<PathBuf> = read_only
            .flat_map(|(path, _)| path.ancestors())
            .filter(|folder| self.covering(folder) == Some(Mount::Write))
            .map(Path::to_owned)
            .collect();
        self.mounts
            .extend(above.into_iter().map(|folder| (folder, Mount::Write)));
    }

    /// Mounts `path` unless it can be seen already.
    fn fill(&mut self, path: Traced, mount: Mount) {
        match self.covering(&path.real) {
            Some(_) => self.links.extend(path.links),
            None => self.mount(path, mount),
        }
    }

    fn cache(&mut self, path: Traced) {
        match self.covering(&path.real) {
            Some(Mount::Write) => self.links.extend(path.links),
            _ => self.mount(path, Mount::Cache),
        }
    }

    fn covering(&self, path: &Path) -> Option<Mount> {
        path.ancestors().find_map(|it| self.mounts.get(it).copied())
    }
}
