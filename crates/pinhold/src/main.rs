//! The `pinhold` command line.

mod cli;
mod commands;
mod context;
mod model;
mod output;
mod running;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let exit = cli::Cli::read().run().unwrap_or_else(|error| {
        output::error(&error);
        cli::Exit::Failed
    });
    ExitCode::from(exit as u8)
}
