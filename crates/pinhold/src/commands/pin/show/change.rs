//! Word-level diffs. The brackets carry the meaning where there is no colour.

use std::fmt::Write;
use std::io::IsTerminal;

use anstream::adapter::strip_str;
use anstyle::{AnsiColor, Style};
use pinhold_core::diff::{Change, Edit, Segment};
use pinhold_core::{Piece, visible, visible_lines};
use pinhold_json::Value;

use crate::output::{DIM, GOOD};

const REMOVED: Style = AnsiColor::Red.on_default();
const MARKER: Style = Style::new().invert();
const RESET: &str = "\x1b[0m";
/// With the gutter, this fits 80 columns. A row that the terminal broke would have no gutter.
const WIDTH: usize = 74;
/// How many characters of unchanged text are kept on each side of a change.
const CONTEXT: usize = 60;

/// Each change, with its place.
pub fn changes<'a>(changes: impl IntoIterator<Item = &'a Change>) -> String {
    let mut out = String::new();
    for change in changes {
        let body = match &change.edit {
            Edit::Added(new) => added(&written(new)),
            Edit::Removed(old) => removed(&written(old)),
            Edit::Replaced { old, new } => removed(&old.to_string()) + &added(&new.to_string()),
            Edit::Text(segments) => reworded(segments),
        };
        out += &labelled(&place(&change.pointer), &body);
    }
    out
}

fn reworded(segments: &[Segment]) -> String {
    let last = segments.len().saturating_sub(1);
    let pieces = segments
        .iter()
        .enumerate()
        .map(|(index, segment)| match segment {
            Segment::Removed(text) => removed(text),
            Segment::Added(text) => added(text),
            Segment::Same(text) => {
                let kept = |beside_a_change| if beside_a_change { CONTEXT } else { 0 };
                let head = text.ceil_char_boundary(kept(index > 0));
                let tail = text.floor_char_boundary(text.len().saturating_sub(kept(index < last)));
                if tail <= head + CONTEXT / 2 {
                    return plain(text);
                }
                format!(
                    "{}{DIM}…{DIM:#}{}",
                    plain(&text[..head]),
                    plain(&text[tail..])
                )
            }
        });
    pieces.collect()
}

fn removed(text: &str) -> String {
    styled(&format!("[-{text}-]"), REMOVED)
}

fn added(text: &str) -> String {
    styled(&format!("{{+{text}+}}"), GOOD)
}

/// A string as it reads, and anything else as JSON.
pub(super) fn written(value: &Value) -> String {
    match value.as_str() {
        Some(text) if !text.is_empty() => text.to_owned(),
        _ => value.to_string(),
    }
}

pub(super) fn plain(text: &str) -> String {
    styled(text, Style::new())
}

/// Others' text in `style`, with hidden characters marked. No style runs past a line's end.
pub(super) fn styled(text: &str, style: Style) -> String {
    let line = |line: &str| -> String {
        let pieces = visible_lines(line).pieces().map(|piece| match piece {
            Piece::Plain(text) => format!("{style}{text}{style:#}"),
            Piece::Marker(marker) => format!("{MARKER}{marker}{MARKER:#}"),
        });
        pieces.collect()
    };
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// A JSON pointer as people write a path.
pub(super) fn place(pointer: &str) -> String {
    let steps: Vec<_> = pinhold_json::pointer::steps(pointer).collect();
    match steps.is_empty() {
        true => "text".to_owned(),
        false => visible(&steps.join(".")).to_string(),
    }
}

/// A body of one line follows its label; a longer one goes below it.
pub(super) fn labelled(label: &str, body: &str) -> String {
    match body.split_once('\n') {
        None => gutter(&format!("{DIM}{label}:{DIM:#} {body}")),
        Some(_) => gutter(&format!("{DIM}{label}:{DIM:#}\n{body}")),
    }
}

/// Puts each line behind a gutter. Blank lines are counted once there are several, so that they
/// cannot push what came before off the screen.
pub(super) fn gutter(body: &str) -> String {
    let blank = |line: &&str| strip_str(line).all(|it| it.trim().is_empty());
    let lines: Vec<&str> = body.split('\n').collect();
    let width = match std::io::stdout().is_terminal() {
        true => WIDTH,
        false => usize::MAX,
    };
    let mut out = String::new();
    for run in lines.chunk_by(|a, b| blank(a) && blank(b)) {
        let line = match run {
            [line] | [line, _] => wrapped(line, width),
            _ => format!("{MARKER}⟨{} blank lines⟩{MARKER:#}", run.len()),
        };
        for row in line.split('\n') {
            let _ = writeln!(out, "    {DIM}│{DIM:#} {row}");
        }
    }
    out
}

/// Breaks a styled line into rows, after a space where it can, and carries its style over.
fn wrapped(line: &str, width: usize) -> String {
    let columns = |c: char| match c {
        '\t' => 8,
        '\u{1100}'..='\u{115f}' | '\u{2e80}'.. => 2,
        _ => 1,
    };
    let (mut out, mut style, mut column) = (String::new(), String::new(), 0);
    for word in line.split_inclusive(' ') {
        let length: usize = strip_str(word).flat_map(str::chars).map(columns).sum();
        // A word too long for any row starts where it is.
        let mut breaks = column + length > width && length <= width / 2;
        let mut rest = word;
        while let Some(c) = rest.chars().next() {
            // The only escapes left in a styled line are our own colours.
            if c == '\x1b'
                && let Some(end) = rest.find('m')
            {
                match &rest[..=end] {
                    RESET => style.clear(),
                    code => style += code,
                }
                out += &rest[..=end];
                rest = &rest[end + 1..];
                continue;
            }
            if std::mem::take(&mut breaks) || column + columns(c) > width {
                let _ = write!(out, "{RESET}\n  {style}");
                column = 2;
            }
            out.push(c);
            column += columns(c);
            rest = &rest[c.len_utf8()..];
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_keeps_the_colour() {
        let line = added(&format!(
            "one two{}three {}",
            " ".repeat(30),
            "x".repeat(30)
        ));
        let rows = wrapped(&line, 12);
        let shown = strip_str(&rows).to_string();
        assert!(shown.lines().all(|row| row.len() <= 12), "{shown}");
        assert_eq!(shown.replace("\n  ", ""), strip_str(&line).to_string());
        assert!(rows.lines().all(|row| row.contains(&GOOD.to_string())));
    }
}
