//! Shows other people's text so that it can neither hide anything nor drive a terminal.
//!
//! Whatever would not be seen becomes a marker in angle brackets, such as `⟨ESC⟩` or `⟨U+200B⟩`.
//! The opening bracket is itself marked, so two different texts never look alike for that reason.
//! This is not HTML escaping: a page must still escape the result.

use std::fmt::{self, Write};

/// Text that displays with its hidden characters marked. Honours width and precision.
#[derive(Debug, Clone, Copy)]
pub struct Visible<'a> {
    text: &'a str,
    keep_lines: bool,
}

/// `text` on one line: line breaks and tabs are marked too.
pub fn visible(text: &str) -> Visible<'_> {
    Visible {
        text,
        keep_lines: false,
    }
}

/// `text` with its line feeds and tabs kept. Indent each line, so that it cannot pose as ours.
pub fn visible_lines(text: &str) -> Visible<'_> {
    Visible {
        text,
        keep_lines: true,
    }
}

/// Whether `c` is a control, has no glyph, reorders text, or passes for a plain space.
#[inline]
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || !c.is_ascii()
            && matches!(c,
            '\u{a0}' | '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{1680}'
            | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2000}'..='\u{200f}'
            | '\u{2028}'..='\u{202f}' | '\u{205f}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{e000}'..='\u{f8ff}' | '\u{fdd0}'..='\u{fdef}' | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffc}' | '\u{fffe}' | '\u{ffff}'
            | '\u{13430}'..='\u{1343f}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..)
}

/// JSON text with the hidden characters in its strings written as `\u` escapes. It means the same.
pub fn escape_hidden(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    let mut copied = 0;
    // Inside a string the first controls are escapes already, so any that are left are layout.
    for (at, c) in json
        .char_indices()
        .filter(|&(_, c)| c > '~' && is_hidden(c))
    {
        escaped += &json[copied..at];
        for unit in c.encode_utf16(&mut [0; 2]) {
            escaped += &format!("\\u{unit:04x}");
        }
        copied = at + c.len_utf8();
    }
    escaped + &json[copied..]
}

/// The ASCII letter that a Unicode tag character spells. Models read these; people see nothing.
fn tag_letter(c: char) -> Option<char> {
    char::from_u32(u32::from(c).checked_sub(0xe0000)?).filter(|c| matches!(c, ' '..='~'))
}

/// A stretch of [`Visible`] text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piece<'a> {
    Plain(&'a str),
    /// What stands for one hidden character, or for a run of tag characters.
    Marker(String),
}

impl<'a> Visible<'a> {
    /// The text in pieces, for a renderer that highlights the markers.
    pub fn pieces(self) -> impl Iterator<Item = Piece<'a>> {
        let marked = move |c: char| {
            (c == '⟨' || is_hidden(c)) && !(self.keep_lines && matches!(c, '\n' | '\t'))
        };
        let mut rest = self.text;
        std::iter::from_fn(move || {
            let first = rest.chars().next()?;
            let end = if tag_letter(first).is_some() {
                rest.find(|c| tag_letter(c).is_none())
            } else if marked(first) {
                Some(first.len_utf8())
            } else {
                rest.find(marked)
            };
            let run;
            (run, rest) = rest.split_at(end.unwrap_or(rest.len()));
            if !marked(first) {
                return Some(Piece::Plain(run));
            }
            let label = match first {
                '\n' => "LF".to_owned(),
                '\t' => "TAB".to_owned(),
                '\r' => "CR".to_owned(),
                '\x1b' => "ESC".to_owned(),
                _ if tag_letter(first).is_some() => {
                    let spelled: String = run.chars().filter_map(tag_letter).collect();
                    format!("hidden: {spelled}")
                }
                _ => format!("U+{:04X}", u32::from(first)),
            };
            Some(Piece::Marker(format!("⟨{label}⟩")))
        })
    }

    fn write(self, out: &mut impl Write) -> fmt::Result {
        self.pieces().try_for_each(|piece| match piece {
            Piece::Plain(text) => out.write_str(text),
            Piece::Marker(marker) => out.write_str(&marker),
        })
    }
}

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.width().is_none() && f.precision().is_none() {
            return self.write(f);
        }
        let mut text = String::new();
        self.write(&mut text)?;
        f.pad(&text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_what_would_not_be_seen() {
        for (text, shown) in [
            ("naïve 天気 🙂", "naïve 天気 🙂"),
            ("a\x1b[8mb\u{9b}", "a⟨ESC⟩[8mb⟨U+009B⟩"),
            ("a\r\n\tb", "a⟨CR⟩⟨LF⟩⟨TAB⟩b"),
            ("get\u{200b}_\u{202e}x", "get⟨U+200B⟩_⟨U+202E⟩x"),
            ("ok\u{e0068}\u{e0069}!", "ok⟨hidden: hi⟩!"),
            ("⟨LF⟩", "⟨U+27E8⟩LF⟩"),
        ] {
            assert_eq!(visible(text).to_string(), shown);
        }
    }

    #[test]
    fn keeps_lines_on_request_but_never_a_carriage_return() {
        assert_eq!(visible_lines("a\r\n\tb").to_string(), "a⟨CR⟩\n\tb");
    }

    #[test]
    fn pads_by_what_is_shown() {
        assert_eq!(format!("{:6}|", visible("\n")), "⟨LF⟩  |");
    }
}
