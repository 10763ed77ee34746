//! `pinhold remove`: takes one server out of the configuration, with its pins.

use anyhow::bail;
use pinhold_config::edit::Editor;
use pinhold_core::visible;
use pinhold_trust::PinFile;

use super::add::check_unsaved;
use super::pin::propose;
use crate::cli::{Exit, Global};
use crate::context;
use crate::output::GOOD;

#[derive(clap::Args)]
pub struct Args {
    /// The server to remove
    server: String,
    /// Leave its pins and signatures, as for a folder that other configurations use
    #[arg(long)]
    keep_pins: bool,
}

pub fn run(Args { server, keep_pins }: Args, global: &Global) -> anyhow::Result<Exit> {
    let config = context::load(global)?;
    config.server(&server)?;
    if let Some(entry) = pinhold_adopt::entries_of(&config, &server).first() {
        bail!(
            "`{}` in {} still runs `{server}` through pinhold, and would stop working\n  next: \
             delete that entry first, or restore your clients' own entries with `{}`",
            visible(entry.name()),
            entry.file.path.display(),
            context::command(global, "init --undo")
        );
    }
    let mut editor = Editor::open(config.path())?;
    editor.remove_server(&server);
    check_unsaved(&editor)?;
    editor.save()?;
    anstream::println!(
        "{GOOD}Removed{GOOD:#} {server} from {}",
        config.path().display()
    );

    let pins = PinFile::new(&config, &server);
    if !keep_pins {
        propose::remove(&config, &server)?;
        if pins.remove()? {
            anstream::println!("Deleted {} and its signatures.", pins.path().display());
        }
    }
    Ok(Exit::Clean)
}
