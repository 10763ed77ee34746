//! Colour, messages and questions for the terminal.
//!
//! Print through `anstream`, which drops the colour for pipes and `NO_COLOR`, and pass text that
//! others wrote through `pinhold_core::visible` first. Everything here but [`json`] and [`table`]
//! writes to standard error, which keeps standard output for reports and for MCP.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use pinhold_core::{escape_hidden, visible_lines};
pub use pinhold_system::quoted;

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
/// A command for the user to run.
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Prints why a command could not do its job.
pub fn error(error: &anyhow::Error) {
    let text = format!("{error:#}");
    anstream::eprintln!("{BAD}error:{BAD:#} {}", visible_lines(&text));
}

/// Prints something that went wrong without stopping the command.
pub fn warning(message: impl Display) {
    let text = message.to_string();
    anstream::eprintln!("{WARN}warning:{WARN:#} {}", visible_lines(&text));
}

/// Prints a report for `--format json`.
pub fn json(report: &impl serde::Serialize) -> anyhow::Result<()> {
    json_text(&serde_json::to_string_pretty(report)?);
    Ok(())
}

/// Prints JSON with hidden characters as escapes, since it holds what servers and agents wrote.
pub fn json_text(json: &str) {
    anstream::println!("{}", escape_hidden(json.trim_end()));
}

/// Prints rows in aligned columns under a heading. Cells may be styled.
pub fn table<const N: usize>(heading: [&str; N], rows: &[[String; N]]) {
    let width = |cell: &str| {
        anstream::adapter::strip_str(cell)
            .to_string()
            .chars()
            .count()
    };
    let heading = heading.map(|title| format!("{DIM}{title}{DIM:#}"));
    let all = || std::iter::once(&heading).chain(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| all().map(|row| width(&row[column])).max().unwrap_or(0));
    for row in all() {
        let padded = |(cell, full): (&String, usize)| {
            format!("{cell}{}", " ".repeat(full - width(cell) + 2))
        };
        let line: String = row.iter().zip(widths).map(padded).collect();
        anstream::println!("{}", line.trim_end());
    }
}

/// "1 tool", "2 tools".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether a person is there to answer. Without one, nothing may prompt.
pub fn interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks for a line, and returns it trimmed; `None` without a terminal or at the end of input.
pub fn ask(question: &str) -> io::Result<Option<String>> {
    if !interactive() {
        return Ok(None);
    }
    anstream::eprint!("{BOLD}{question}{BOLD:#} ");
    io::stderr().flush()?;
    let mut line = String::new();
    Ok(match io::stdin().read_line(&mut line)? {
        0 => None,
        _ => Some(line.trim().to_owned()),
    })
}

/// Asks a yes-or-no question. Only a typed yes is a yes.
pub fn confirm(question: &str) -> io::Result<bool> {
    loop {
        let answer = ask(&format!("{question} [y/N]"))?.unwrap_or_default();
        match answer.to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "" | "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}

pub fn local_time(time: Timestamp) -> String {
    let zoned = time.to_zoned_datetime(jiff::tz::TimeZone::system());
    zoned.strftime("%Y-%m-%d %H:%M:%S").to_string()
}
