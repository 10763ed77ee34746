//! Runs a WASI module or component on this process's standard streams.
//!
//! The guest has the folders and variables of its [`Job`], no sockets, and HTTP only by way of the
//! proxy. The process is the guest's alone, so stopping a guest is ending the process.
#![cfg(unix)]

mod code;
mod limits;
mod web;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pinhold_core::Digest;
use wasmtime::component::{Component, ResourceTable};
use wasmtime::{Engine, Module, Store};
use wasmtime_wasi::cli::AsyncStdinStream;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p2::bindings::Command;
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use code::Code;
use limits::Memory;
use web::Web;

/// Opens a connection to an HTTP proxy.
pub type Dialer = Arc<dyn Fn() -> io::Result<UnixStream> + Send + Sync>;

pub struct Job<'a> {
    pub file: &'a Path,
    /// Only code with this hash is run.
    pub digest: Digest,
    /// A folder for compiled code, which nobody else may be able to write to.
    pub cache: &'a Path,
    pub args: &'a [String],
    pub env: Vec<(String, String)>,
    /// Each folder, what the guest calls it, and whether it is writable.
    pub folders: Vec<(&'a Path, &'a str, bool)>,
    pub memory: usize,
    /// The most CPU time between two reads of standard input.
    pub cpu: Duration,
    pub proxy: Dialer,
}

/// It displays as a clause about the server.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its `wasm` file has changed since it was checked; review it with `pinhold pin`")]
    Changed,
    #[error(
        "its `wasm` file is no WASI command ({0}); build it for wasm32-wasip1 or wasm32-wasip2"
    )]
    Unfit(String),
    #[error("it was stopped: {0}")]
    Stopped(String),
}

impl Error {
    fn unfit(error: wasmtime::Error) -> Self {
        let cause = format!("{error:#}");
        Self::Unfit(cause.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}

/// Runs the guest to its end, and gives its exit status. It must be called on a Tokio runtime.
pub async fn run(job: Job<'_>) -> Result<i32, Error> {
    let mut config = wasmtime::Config::new();
    config.wasm_backtrace_max_frames(None);
    let engine = Engine::new(&config).map_err(Error::unfit)?;
    let code = Code::load(&engine, &job)?;

    let mut wasi = WasiCtxBuilder::new();
    wasi.allow_blocking_current_thread(true)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .stdin(AsyncStdinStream::new(limits::metered_input(job.cpu)?))
        .inherit_stdout()
        .inherit_stderr()
        .arg(job.file.file_name().unwrap_or_default().to_string_lossy())
        .args(job.args)
        .envs(&job.env);
    for &(real, name, writable) in &job.folders {
        let rights = match writable {
            true => FsPerms::ReadWrite,
            false => FsPerms::ReadOnly,
        };
        wasi.preopened_dir(real, name, rights)
            .map_err(|error| io::Error::other(format!("{}: {error:#}", real.display())))?;
    }
    let memory = Memory::new(job.memory);
    let ended = match code {
        Code::Module(module) => run_module(&module, wasi.build_p1(), memory).await?,
        Code::Component(component) => {
            let host = Host {
                wasi: wasi.build(),
                http: WasiHttpCtx::new(),
                table: ResourceTable::new(),
                web: Web::new(job.proxy),
                memory,
            };
            run_component(&component, host).await?
        }
    };
    ended.or_else(|error| match error.downcast_ref::<I32Exit>() {
        Some(exit) => Ok(exit.0),
        None => Err(Error::Stopped(error.root_cause().to_string())),
    })
}

/// How a guest that could be started came to its end.
type Ended = wasmtime::Result<i32>;

async fn run_module(module: &Module, wasi: WasiP1Ctx, memory: Memory) -> Result<Ended, Error> {
    let mut linker = wasmtime::Linker::<(WasiP1Ctx, Memory)>::new(module.engine());
    wasmtime_wasi::p1::add_to_linker_async(&mut linker, |host| &mut host.0)
        .map_err(Error::unfit)?;
    let linked = linker.instantiate_pre(module).map_err(Error::unfit)?;
    if module.get_export("_start").is_none() {
        return Err(Error::Unfit("it exports no `_start`".into()));
    }
    let mut store = Store::new(module.engine(), (wasi, memory));
    store.limiter(|host| &mut host.1);
    let run = async {
        let instance = linked.instantiate_async(&mut store).await?;
        let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
        start.call_async(&mut store, ()).await.map(|()| 0)
    };
    Ok(run.await)
}

async fn run_component(component: &Component, host: Host) -> Result<Ended, Error> {
    let mut linker = wasmtime::component::Linker::new(component.engine());
    let linked = wasmtime_wasi::p2::add_to_linker_async(&mut linker)
        .and_then(|()| wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker))
        .and_then(|()| linker.instantiate_pre(component))
        .and_then(wasmtime_wasi::p2::bindings::CommandPre::new)
        .map_err(Error::unfit)?;
    let mut store = Store::new(component.engine(), host);
    store.limiter(|host| &mut host.memory);
    let run = async {
        let command: Command = linked.instantiate_async(&mut store).await?;
        let outcome = command.wasi_cli_run().call_run(&mut store).await?;
        Ok(i32::from(outcome.is_err()))
    };
    Ok(run.await)
}

struct Host {
    wasi: WasiCtx,
    http: WasiHttpCtx,
    table: ResourceTable,
    web: Web,
    memory: Memory,
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.wasi,
            table: &mut self.table,
        }
    }
}

impl WasiHttpView for Host {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.web,
            table: &mut self.table,
            ctx: &mut self.http,
        }
    }
}
