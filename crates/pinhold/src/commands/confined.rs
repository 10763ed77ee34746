//! The hidden command that a confined server is started through: it becomes the sandbox.

use pinhold_sandbox::{Guest, Module, Spec};

use crate::cli::Exit;

/// It leaves with the server's own exit status.
pub fn run() -> anyhow::Result<Exit> {
    let spec = Spec::given()?;
    std::process::exit(match &spec.guest {
        Guest::Native(native) => pinhold_sandbox::run_native(&spec, native)?,
        Guest::Wasm(module) => run_wasm(&spec, module)?,
    })
}

#[cfg(all(unix, feature = "wasm"))]
fn run_wasm(spec: &Spec, module: &Module) -> anyhow::Result<i32> {
    use anyhow::Context;

    let channel = pinhold_sandbox::Channel::inherited(spec).context("it has no proxy")?;
    let job = pinhold_wasm::Job {
        file: &module.file,
        digest: module.digest,
        cache: &module.cache,
        args: &spec.args,
        env: (spec.env.iter())
            .map(|(name, value)| (name.clone(), value.to_string_lossy().into_owned()))
            .collect(),
        folders: (module.folders.iter())
            .map(|folder| (&*folder.real, &*folder.name, folder.writable))
            .collect(),
        memory: module.memory,
        cpu: module.cpu,
        proxy: std::sync::Arc::new(move || channel.connect()),
    };
    crate::cli::block_on(async { Ok(pinhold_wasm::run(job).await?) })
}

#[cfg(not(all(unix, feature = "wasm")))]
fn run_wasm(_: &Spec, _: &Module) -> anyhow::Result<i32> {
    anyhow::bail!("this pinhold cannot run WebAssembly; install one built with the `wasm` feature")
}
