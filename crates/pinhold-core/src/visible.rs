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
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{a0}' | '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{1680}'
            | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2000}'..='\u{200f}'
            | '\u{2028}'..='\u{202f}' | '\u{205f}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{e000}'..='\u{f8ff}' | '\u{fdd0}'..='\u{fdef}' | '\u{fe00}'..='\u{fe0f}'
            | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffc}' | '\u{fffe}' | '\u{ffff}'
            | '\u{13430}'..='\u{1343f}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..)
}

/// The ASCII letter that a Unicode tag character spells. Models read these; people see nothing.
fn tag_letter(c: char) -> Option<char> {
    char::from_u32(u32::from(c).checked_sub(0xe0000)?).filter(|c| matches!(c, ' '..='~'))
}

impl Visible<'_> {
    fn write(&self, out: &mut impl Write) -> fmt::Result {
        let mut chars = self.text.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '\n' | '\t' if self.keep_lines => out.write_char(c)?,
                '\n' => out.write_str("⟨LF⟩")?,
                '\t' => out.write_str("⟨TAB⟩")?,
                '\r' => out.write_str("⟨CR⟩")?,
                '\x1b' => out.write_str("⟨ESC⟩")?,
                _ if let Some(first) = tag_letter(c) => {
                    write!(out, "⟨hidden: {first}")?;
                    while let Some(letter) = chars.peek().copied().and_then(tag_letter) {
                        out.write_char(letter)?;
                        chars.next();
                    }
                    out.write_char('⟩')?;
                }
                _ if c == '⟨' || is_hidden(c) => write!(out, "⟨U+{:04X}⟩", u32::from(c))?,
                _ => out.write_char(c)?,
            }
        }
        Ok(())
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
