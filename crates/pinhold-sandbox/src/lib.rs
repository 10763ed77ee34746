//! Confines a server to the files and domains that it is granted.
//!
//! A confined server is still a child that speaks on its standard streams. [`command`] decides
//! what it may see and gives a command that runs pinhold itself, which takes the [`Spec`] and
//! either builds the native sandbox or runs the WebAssembly guest. The only way out of either is
//! the proxy, which stays in the process that called [`command`].
//!
//! Whatever cannot be enforced is an error: a server never starts with less than was asked for.

#[cfg(unix)]
mod channel;
mod denial;
mod grants;
#[cfg(target_os = "linux")]
mod linux;
mod paths;
mod plan;
mod proxy;
mod runtime;
mod spec;
mod suggest;

use std::path::PathBuf;
use std::sync::Arc;

use pinhold_config::{Config, Launch};
use pinhold_policy::{Access, Policy};

#[cfg(unix)]
pub use channel::Channel;
pub use denial::{Cause, Denial, Witness};
pub use spec::{Folder, Guest, Module, Native, SUBCOMMAND, Spec};
pub use suggest::{suggest_paths, unsuited};

/// Why a server was not started. It displays as a clause about the server.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error("its sandbox cannot grant `{written}`: {cause}")]
    Grant { written: String, cause: String },
    #[error("{}", .0.why)]
    Denied(Denial),
    #[error("the command `{0}` was not found; install it, or give its full path as `command`")]
    NoProgram(String),
    #[error("its `wasm` file {} cannot be read: {cause}", .path.display())]
    NoModule { path: PathBuf, cause: String },
    #[error("this system cannot enforce its sandbox: {0}")]
    Unenforceable(String),
    #[error("its sandbox cannot be set up: {0}")]
    Io(#[from] std::io::Error),
}

/// The command that starts a local server: confined if its settings say so, and in any case only
/// within the policy's ceiling. It must be called on a Tokio runtime, where the server's proxy
/// then runs until the server has gone.
pub fn command(
    config: &Config,
    name: &str,
    launch: Launch,
    policy: &Arc<Policy>,
    witness: Witness,
) -> Result<tokio::process::Command, Error> {
    let made = match config.server(name)?.confinement() {
        Some(sandbox) => plan::spec(config, name, &sandbox, launch, policy).and_then(|spec| {
            let rules = proxy::Rules::new(config, name, &sandbox, policy.clone());
            confined(spec, proxy::Proxy::new(rules, witness.clone()))
        }),
        None => match policy.admits(name, &Access::Unconfined) {
            Ok(()) => Ok(plain(launch)),
            Err(why) => Err(Error::Denied(Denial::by_policy("unconfined", &why))),
        },
    };
    if let Err(Error::Denied(denial)) = &made {
        witness(denial);
    }
    made
}

fn plain(launch: Launch) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(launch.program);
    command
        .args(launch.args)
        .env_clear()
        .envs(launch.env)
        .current_dir(launch.cwd);
    command
}

#[cfg(unix)]
fn confined(mut spec: Spec, proxy: proxy::Proxy) -> Result<tokio::process::Command, Error> {
    let (ours, theirs) = channel::pair()?;
    spec.channel = Some(theirs.number());
    let mut command = spec.command()?;
    theirs.pass_to(&mut command);
    tokio::spawn(ours.serve(Arc::new(proxy)));
    Ok(command.into())
}

#[cfg(not(unix))]
fn confined(_: Spec, _: proxy::Proxy) -> Result<tokio::process::Command, Error> {
    Err(Error::Unenforceable(
        "servers can be confined only on Linux and macOS; use WSL".into(),
    ))
}

/// Whether this system can confine a `command`. It finds out by confining one.
pub fn works_here() -> bool {
    let run = || plan::trial().command().ok()?.output().ok();
    run().is_some_and(|output| output.status.success())
}

/// Builds the sandbox around this process, which must have one thread, and runs the server in it.
/// Gives the server's exit status.
pub fn run_native(spec: &Spec, native: &Native) -> Result<i32, Error> {
    #[cfg(target_os = "linux")]
    return linux::run(spec, native);
    #[cfg(not(target_os = "linux"))]
    {
        _ = (spec, native);
        Err(plan::needs_linux())
    }
}
