//! The cells under a secret's name in a table, as database servers print them: CSV, tab-separated,
//! or drawn with bars as in Markdown and `psql`.

use std::ops::Range;

use crate::{
    Found,
    bytes::ByteSet,
    escapes::{Atom, run},
    names::{self, Strength, is_name_byte},
    values::{self, Setting},
};

/// How far from the anchor the row of names may start and end.
const HEADER_REACH: usize = 512;
/// One bit of a `u64` stands for each column.
const COLUMNS: usize = 64;

static IN_HEADER: ByteSet = ByteSet::of(b"_- .,|\t").and_alphanumerics();

#[derive(Clone, Copy)]
struct Layout {
    separator: u8,
    /// How many backslashes a line break has. A quote with fewer ends the string around the table.
    line_backslashes: usize,
}

/// If the name with an anchor at `anchor` heads a column, reports the credentials in all of the
/// table's columns. Returns how far the text has been read, and need not be read again.
#[inline]
pub(crate) fn recognise(text: &[u8], anchor: usize, report: &mut dyn FnMut(Found)) -> usize {
    let end = anchor + run(&text[anchor..], 40, is_name_byte);
    let ends_cell = match text[end..] {
        [b',', b' ', ..] | [b'\\', b'"', ..] => false,
        [b' ', next, ..] => matches!(next, b' ' | b'|' | b'\\' | b'\r' | b'\n'),
        [next, ..] => matches!(next, b',' | b'|' | b'\t' | b'\\' | b'\r' | b'\n'),
        [] => false,
    };
    if ends_cell {
        read_table(text, anchor, report)
    } else {
        anchor
    }
}

fn read_table(text: &[u8], anchor: usize, report: &mut dyn FnMut(Found)) -> usize {
    let Some((start, layout)) = header(text, anchor) else {
        return anchor + run(&text[anchor..], usize::MAX, |byte| IN_HEADER.has(byte));
    };
    let (mut passwords, mut secrets, mut doubtful) = (0u64, 0u64, 0u64);
    let (columns, mut at) = row(text, start, layout, |column, cell| {
        let cell = &text[cell];
        let (before, name) = cell.split_at(memchr::memrchr(b' ', cell).unwrap_or(0));
        match names::strength(name, before) {
            Some(Strength::Password) => passwords |= 1 << column,
            Some(Strength::Secret) => secrets |= 1 << column,
            Some(Strength::Doubtful) => doubtful |= 1 << column,
            None => {}
        }
    });
    let mut first = true;
    while passwords | secrets | doubtful != 0 && at < text.len() {
        let (count, next) = row(text, at, layout, |_, _| {});
        // The rule under the names is drawn with other signs.
        if !(std::mem::take(&mut first) && matches!(text[at], b'-' | b'+')) {
            if count != columns {
                break;
            }
            row(text, at, layout, |column, range| {
                let strength = match 1 << column {
                    bit if passwords & bit != 0 => Strength::Password,
                    bit if secrets & bit != 0 => Strength::Secret,
                    bit if doubtful & bit != 0 => Strength::Doubtful,
                    _ => return,
                };
                let cell = &text[range.clone()];
                if !cell.contains(&b' ') && values::is_secret(cell, strength, Setting::Bare) {
                    report(Found {
                        range,
                        kind: strength.kind(),
                    });
                }
            });
        }
        at = next;
    }
    at
}

/// Where the line around `anchor` starts and how it is written, if it holds only names.
fn header(text: &[u8], anchor: usize) -> Option<(usize, Layout)> {
    let mut start = anchor;
    loop {
        match text[..start] {
            _ if anchor - start > HEADER_REACH => return None,
            [] | [.., b'\n' | b'"'] | [.., b'\\', b'n'] => break,
            [.., b'\\'] if Atom::at(text, start - 1)?.byte == b'\t' => start -= 1,
            [.., byte] if IN_HEADER.has(byte) => start -= 1,
            _ => return None,
        }
    }
    let (mut at, mut separator) = (start, None);
    while at < anchor + HEADER_REACH {
        let atom = Atom::at(text, at)?;
        match atom.byte {
            // A program's list has one name to a line, or is indented.
            b'\r' | b'\n'
                if separator == Some(b',') && (text[start] == b' ' || text[at - 1] == b',') =>
            {
                break;
            }
            b'\r' | b'\n' => {
                return Some((
                    start,
                    Layout {
                        separator: separator?,
                        line_backslashes: atom.backslashes,
                    },
                ));
            }
            b',' | b'|' | b'\t' => separator = separator.or(Some(atom.byte)),
            byte if IN_HEADER.has(byte) => {}
            _ => break,
        }
        at += atom.width();
    }
    None
}

/// Gives `cell` the first cells of the line at `start`, without padding or quotes. Returns how
/// many cells the line has, and where the next line starts.
fn row(
    text: &[u8],
    start: usize,
    layout: Layout,
    mut cell: impl FnMut(usize, Range<usize>),
) -> (usize, usize) {
    let (mut at, mut count, mut quoted) = (start, 0, false);
    let mut contents: Option<Range<usize>> = None;
    loop {
        let atom = Atom::at(text, at).unwrap_or(Atom {
            byte: b'\n',
            backslashes: 0,
        });
        let next = text.len().min(at + atom.width());
        let ends_string = atom.byte == b'"' && atom.backslashes < layout.line_backslashes;
        let ends_line = atom.byte == b'\n' || ends_string;
        if ends_line || (atom.byte == layout.separator && !quoted) {
            if let Some(range) = contents.take().filter(|_| count < COLUMNS) {
                cell(count, range);
            }
            count += 1;
            if ends_line {
                return (count, if ends_string { at } else { next });
            }
        } else if atom.byte == b'"' && layout.separator == b',' {
            quoted = !quoted;
        } else if atom.byte > b' ' {
            contents.get_or_insert(at..at).end = next;
        }
        at = next;
    }
}
