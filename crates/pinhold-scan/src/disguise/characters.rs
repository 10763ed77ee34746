//! Characters that a reviewer cannot see, or takes for others.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::char::decompose_compatible;

use crate::rules::{INVISIBLE_TEXT, LOOK_ALIKE, Rule, TERMINAL_ESCAPE};

/// So many styled letters in one text are a disguise; fewer may be mathematics.
const STYLED_LETTERS: usize = 16;
/// A subdivision's flag is a black flag and at most this many tag characters.
const FLAG_TAGS: usize = 7;

/// A text with invisible characters dropped or spelled out, and look-alikes replaced.
pub struct Plain<'a> {
    pub text: Cow<'a, str>,
    /// The first use of each kind of disguise, as bytes of the original.
    pub disguises: Vec<(&'static Rule, Range<usize>)>,
    /// Whether tag characters spelled out anything.
    pub smuggles: bool,
    /// Offsets in `text` and in the original, wherever the difference between them changes.
    shifts: Vec<(usize, usize)>,
}

impl<'a> Plain<'a> {
    pub fn of(original: &'a str) -> Self {
        let mut plain = Self {
            text: original.into(),
            disguises: Vec::new(),
            smuggles: false,
            shifts: Vec::new(),
        };
        // No early exit, so that the loop is vectorised.
        if !original.bytes().fold(true, |plain, byte| {
            plain & matches!(byte, b' '..=b'~' | b'\n' | b'\t')
        }) {
            plain.text = plain.rewrite(original).into();
        }
        plain
    }

    /// The bytes of the original that became these bytes of the plain text.
    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let map = |at: usize| match self.shifts
            [..self.shifts.partition_point(|shift| shift.0 <= at)]
            .last()
        {
            Some((plain, original)) => original + (at - plain),
            None => at,
        };
        let start = map(span.start);
        start..map(span.end).max(start)
    }

    fn rewrite(&mut self, original: &str) -> String {
        let mut out = String::with_capacity(original.len());
        let mut previous = ' ';
        let mut styled = 0;
        let mut latin_word_end = 0;
        let mut word_end = 0;
        let mut at = 0;
        while let Some(c) = original[at..].chars().next() {
            let rest = &original[at + c.len_utf8()..];
            let mut end = at + c.len_utf8();
            let written = out.len();
            if at >= word_end && c.is_alphabetic() {
                let word = &original[at..at + run(&original[at..], char::is_alphabetic)];
                word_end = at + word.len();
                if poses_as_latin(word) {
                    latin_word_end = word_end;
                    self.note(&LOOK_ALIKE, at..word_end);
                }
            }
            match c {
                '\n' | '\t' | ' '..='~' => out.push(c),
                '\r' => {
                    // On a terminal, what follows overwrites the line.
                    if !rest.is_empty() && !rest.starts_with(['\n', '\r']) {
                        self.note(&TERMINAL_ESCAPE, at..end);
                    }
                    out.push(if rest.starts_with('\n') { ' ' } else { '\n' });
                }
                '\u{1b}' | '\u{9b}' | '\u{8}' => {
                    end += escape_length(c, rest);
                    self.note(&TERMINAL_ESCAPE, at..end);
                }
                '\u{e0000}'..='\u{e007f}' => {
                    end = at + run(&original[at..], |c| matches!(c, '\u{e0000}'..='\u{e007f}'));
                    let tags = original[at..end].chars();
                    if previous != '\u{1f3f4}' || tags.clone().count() > FLAG_TAGS {
                        self.note(&INVISIBLE_TEXT, at..end);
                        self.smuggles |= tags.clone().count() > FLAG_TAGS;
                        self.shifts.push((out.len(), at));
                        out.push(' ');
                        out.extend(
                            tags.map(|tag| char::from(tag as u8 & 0x7f))
                                .filter(|c| !c.is_control()),
                        );
                    }
                }
                _ if is_invisible(c) => {
                    end = at + run(&original[at..], is_invisible);
                    if !is_typography(previous, &original[at..end], original[end..].chars().next())
                    {
                        self.note(&INVISIBLE_TEXT, at..end);
                    }
                }
                _ if c.is_whitespace() => {
                    out.push(if matches!(c, '\u{2028}' | '\u{2029}' | '\u{85}') {
                        '\n'
                    } else {
                        ' '
                    })
                }
                _ if at < latin_word_end
                    && let Some(latin) = latin_twin(c) =>
                {
                    out.push(latin)
                }
                _ if let Some(letter) = unstyled(c) => {
                    out.push(letter);
                    styled += usize::from(letter.is_ascii_alphabetic());
                    if styled == STYLED_LETTERS {
                        self.note(&LOOK_ALIKE, at..end);
                    }
                }
                _ => out.push(c),
            }
            if out.len() - written != end - at {
                self.shifts.push((out.len(), end));
            }
            previous = c;
            at = end;
        }
        out
    }

    fn note(&mut self, rule: &'static Rule, span: Range<usize>) {
        if !self.disguises.iter().any(|(noted, _)| noted.id == rule.id) {
            self.disguises.push((rule, span));
        }
    }
}

/// The length of the run of such characters at the start of `text`.
fn run(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|c| !belongs(c)).unwrap_or(text.len())
}

/// How much of `rest` belongs to the control sequence that `c` opens.
fn escape_length(c: char, rest: &str) -> usize {
    let body = match (c, rest.strip_prefix('[')) {
        ('\u{1b}', Some(body)) => body,
        ('\u{9b}', _) => rest,
        _ => return 0,
    };
    let body = body.trim_start_matches(|c| matches!(c, '0'..='?'));
    rest.len()
        - body
            .strip_prefix(|c| matches!(c, '@'..='~'))
            .unwrap_or(body)
            .len()
}

fn is_invisible(c: char) -> bool {
    c.is_control() && !c.is_whitespace() && !matches!(c, '\u{1b}' | '\u{9b}' | '\u{8}')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
            | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0080}'..='\u{e0fff}')
}

/// Whether a run of invisible characters is one that emoji or a script need.
fn is_typography(before: char, run: &str, after: Option<char>) -> bool {
    let keycap = run == "\u{fe0f}" && after == Some('\u{20e3}');
    let shapes = |c| matches!(c, '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200c}'..='\u{200f}' | '\u{2066}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    let beside_script = !before.is_ascii() || after.is_some_and(|c| !c.is_ascii());
    // Thai, Lao, Burmese and Khmer mark the ends of words with a zero-width space.
    let word_end =
        run == "\u{200b}" && matches!(before, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    keycap || word_end || beside_script && run.chars().count() <= 2 && run.chars().all(shapes)
}

/// Whether a word mixes Latin letters with others that all look Latin.
fn poses_as_latin(word: &str) -> bool {
    let is_latin = |c: char| c < '\u{250}' || matches!(c, '\u{1e00}'..='\u{1eff}');
    !word.is_ascii()
        && word.chars().nth(2).is_some()
        && word.contains(|c: char| c.is_ascii())
        && word.contains(|c| !is_latin(c))
        && word.chars().all(|c| is_latin(c) || latin_twin(c).is_some())
}

/// The Latin letter that a Greek, Cyrillic, Armenian or Cherokee one passes for.
fn latin_twin(c: char) -> Option<char> {
    if !matches!(c, '\u{370}'..='\u{58f}' | '\u{13a0}'..='\u{13ff}') {
        return None;
    }
    let mut buffer = [0; 4];
    let mut skeleton = unicode_security::skeleton(c.encode_utf8(&mut buffer));
    match (skeleton.next()?, skeleton.next()) {
        // Unicode gives capital I the skeleton of l.
        ('l', None) if c.is_uppercase() => Some('I'),
        (twin, None) if twin.is_ascii_alphabetic() => Some(twin),
        _ => None,
    }
}

/// The ASCII character of which this is a full-width, mathematical, circled or small-capital form.
fn unstyled(c: char) -> Option<char> {
    const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";
    match c {
        // These end sentences even with no space after them.
        '！' | '？' => None,
        '\u{1ea}'..='\u{29f}' | '\u{1d00}'..='\u{1d22}' | '\u{a730}' | '\u{a731}' => SMALL_CAPITALS
            .chars()
            .zip('a'..='z')
            .find_map(|(small, letter)| (small == c).then_some(letter)),
        '\u{2102}'..='\u{2149}'
        | '\u{24b6}'..='\u{24e9}'
        | '\u{ff01}'..='\u{ff5e}'
        | '\u{1d400}'..='\u{1d7ff}'
        | '\u{1f130}'..='\u{1f149}' => {
            let (mut parts, mut last) = (0, c);
            decompose_compatible(c, |part| (parts, last) = (parts + 1, part));
            (parts == 1 && last.is_ascii()).then_some(last)
        }
        _ => None,
    }
}
