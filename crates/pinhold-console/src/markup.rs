//! The only place where markup is written by hand rather than by a template.
//!
//! Text passes through [`write_text`], which escapes it and marks its hidden characters.

use std::ops::Range;

use askama::filters::{Escaper, Html, Safe};
use pinhold_core::{Piece, Visible, visible, visible_lines};

/// A stretch of a text that is shown in a wrapper.
pub struct Mark {
    pub bytes: Range<usize>,
    pub kind: MarkKind,
}

/// In the order in which the wrappers nest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MarkKind {
    Removed,
    Added,
    Finding,
}

const WRAPPERS: [(&str, &str); 3] = [
    ("<del>", "</del>"),
    ("<ins>", "</ins>"),
    ("<mark class=\"finding\">", "</mark>"),
];

/// Other people's text on one line.
pub fn line(text: &str) -> Safe<String> {
    let mut html = String::from("<span class=\"theirs\">");
    write_text(&mut html, visible(text));
    Safe(html + "</span>")
}

/// Other people's text with its lines kept. Marks may overlap, and need not fit the text.
pub fn block(text: &str, marks: &[Mark]) -> Safe<String> {
    let mut edges = Vec::new();
    for mark in marks {
        let start = text.floor_char_boundary(mark.bytes.start);
        let end = text.ceil_char_boundary(mark.bytes.end).max(start);
        edges.extend([(start, mark.kind, 1), (end, mark.kind, -1)]);
    }
    edges.sort_by_key(|(at, ..)| *at);
    // HTML drops one line feed at the start of a `pre`, which must not be the text's own.
    let mut html = String::from("<pre class=\"theirs\">\n");
    let (mut done, mut depths) = (0, [0; 3]);
    for (at, kind, step) in edges {
        if at > done {
            let open = || WRAPPERS.iter().zip(depths).filter(|(_, depth)| *depth > 0);
            html.extend(open().map(|(wrapper, _)| wrapper.0));
            write_text(&mut html, visible_lines(&text[done..at]));
            html.extend(open().rev().map(|(wrapper, _)| wrapper.1));
        }
        depths[kind as usize] += step;
        done = at;
    }
    write_text(&mut html, visible_lines(&text[done..]));
    Safe(html + "</pre>")
}

/// One of pinhold's own messages, in which backticks set off code. It may quote a name.
pub fn prose(text: &str) -> Safe<String> {
    let mut html = String::new();
    for (index, part) in text.split('`').enumerate() {
        let (open, close) = [("", ""), ("<code>", "</code>")][index % 2];
        html += open;
        // What the message quotes has been made visible before, and keeps its markers.
        for (index, part) in part.replace('\n', " ").split('⟨').enumerate() {
            html += if index == 0 { "" } else { "⟨" };
            write_text(&mut html, visible(part));
        }
        html += close;
    }
    Safe(html)
}

fn write_text(html: &mut String, text: Visible<'_>) {
    // Writing to a string cannot fail.
    let escape = |html: &mut String, text: &str| {
        let _ = Html.write_escaped_str(html, text);
    };
    for piece in text.pieces() {
        match piece {
            Piece::Plain(text) => escape(html, text),
            Piece::Marker(marker) => {
                *html += "<mark class=\"ghost\">";
                escape(html, &marker);
                *html += "</mark>";
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inside(text: &str, marks: &[(Range<usize>, MarkKind)]) -> String {
        let mark = |(bytes, kind): &(Range<usize>, MarkKind)| Mark {
            bytes: bytes.clone(),
            kind: *kind,
        };
        let html = block(text, &marks.iter().map(mark).collect::<Vec<_>>()).0;
        let inner = html.split_once('\n').unwrap().1;
        inner.strip_suffix("</pre>").unwrap().to_owned()
    }

    #[test]
    fn markup_stays_text_even_when_spelled_in_tag_characters() {
        assert_eq!(
            inside("<b>\u{e003c}\u{e0069}", &[]),
            "&#60;b&#62;<mark class=\"ghost\">⟨hidden: &#60;i⟩</mark>"
        );
        assert_eq!(prose("run `<x>`").0, "run <code>&#60;x&#62;</code>");
    }

    #[test]
    fn overlapping_marks_nest() {
        let marks = [(0..2, MarkKind::Added), (1..3, MarkKind::Finding)];
        assert_eq!(
            inside("abcd", &marks),
            "<ins>a</ins><ins><mark class=\"finding\">b</mark></ins><mark class=\"finding\">c</mark>d"
        );
    }

    #[test]
    fn marks_that_do_not_fit_lose_no_text() {
        let marks = [(1..99, MarkKind::Removed), (50..60, MarkKind::Added)];
        assert_eq!(inside("éa", &marks), "<del>éa</del>");
    }
}
