//! Colour and messages for the terminal. `anstream` drops the colour for pipes and `NO_COLOR`.

use anstyle::{AnsiColor, Style};

pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Prints why a command could not do its job.
pub fn error(error: &anyhow::Error) {
    anstream::eprintln!("{BAD}error:{BAD:#} {error:#}");
}
