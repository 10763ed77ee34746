//! Finds the value that follows a secret's name, in the ways that files and programs write it:
//! `NAME=value`, `"name": "value"`, `name: value`, `<name>value`, `--name value`, a table's row,
//! and a pair of `name` and `value` fields.

use std::ops::Range;

use crate::{
    Found, MIN_LENGTH,
    bytes::ByteSet,
    escapes::{Atom, ends_word, run},
    formats,
    literals::starts_with,
    names::{self, Strength, is_name_byte},
    values::{self, JUDGED, Setting},
};

/// The most bytes of a name that are read on either side of its anchor.
const NAME_REACH: usize = 40;

static CLOSERS: ByteSet = ByteSet::of(b"\"'`*]");
static SPACES: ByteSet = ByteSet::of(b" \t");
static BLANKS: ByteSet = ByteSet::of(b" \t\r\n");
static BETWEEN_FIELDS: ByteSet = ByteSet::of(b", \t\r\n\"'");

pub(crate) const BEARER: &str = "bearer ";

/// The credential under the name that has an anchor at `anchor`.
#[inline]
pub(crate) fn named(text: &[u8], anchor: usize) -> Option<Found> {
    let end = anchor + run(&text[anchor..], NAME_REACH, is_name_byte);
    // Nearly every anchor is an ordinary word, so the cheapest reasons to stop come first.
    let may_link = match text[end..] {
        [b' ', next, ..] if next.is_ascii_alphanumeric() && !matches!(next | 0x20, b'i' | b'v') => {
            text[word_start(text, anchor)] == b'-'
        }
        [next, ..] => const { &ByteSet::of(b" \t\r\n\\\"'`*]=:|>,") }.has(next),
        [] => false,
    };
    if may_link {
        linked(text, anchor, end)
    } else {
        None
    }
}

/// The credential under the name that ends at `end`.
fn linked(text: &[u8], anchor: usize, end: usize) -> Option<Found> {
    let mut cursor = Cursor { text, at: end };
    let link = cursor.link()?;
    if cursor.is_at_short_word() {
        return None;
    }

    let start = word_start(text, anchor);
    let (before, name) = (&text[..start], &text[start..end]);
    let option = name.starts_with(b"--");
    let variable = names::is_variable(name);
    let strength = match before {
        [.., b'?' | b'&'] if name == b"key" => Strength::Doubtful,
        // Part of a longer name, such as an ARN.
        [.., b':'] if text[end..].starts_with(b":") || before.ends_with(b"::") => return None,
        [prose @ .., b' '] => names::strength(name, &prose[word_start(prose, prose.len())..])?,
        _ => names::strength(name, b"")?,
    };
    let (strength, setting) = match link {
        Link::Tag if before.ends_with(b"<") => (strength, Setting::Literal),
        Link::Space | Link::Comma if option => (strength, Setting::Bare),
        // As in SQL.
        Link::Space
            if strength == Strength::Password
                && cursor.quote().is_some_and(|quote| quote.byte == b'\'') =>
        {
            (strength, Setting::Literal)
        }
        Link::Tag | Link::Space => return None,
        // A list of names looks just like a row of a name and its value.
        Link::Comma if !(variable && before.iter().rev().take(9).any(|&byte| byte == b'(')) => {
            (Strength::Doubtful, Setting::Bare)
        }
        Link::Tight if variable || option || before.ends_with(b";") => (strength, Setting::Literal),
        Link::Tight | Link::Comma | Link::Loose => (strength, Setting::Bare),
    };
    let spaces =
        strength == Strength::Password && (variable || starts_with(&text[anchor..], b"passph"));
    cursor.value(strength, setting, spaces, link == Link::Tag)
}

/// The token after the word "Bearer" at `anchor`.
pub(crate) fn bearer(text: &[u8], anchor: usize) -> Option<Found> {
    Cursor {
        text,
        at: anchor + BEARER.len(),
    }
    .value(Strength::Doubtful, Setting::Bare, false, false)
}

/// The length of the authentication scheme that `value` starts with, space included.
pub(crate) fn scheme_length(value: &[u8]) -> usize {
    [BEARER, "basic ", "token ", "apikey ", "bot "]
        .iter()
        .find(|scheme| starts_with(value, scheme.as_bytes()))
        .map_or(0, |scheme| scheme.len())
}

fn word_start(text: &[u8], inside: usize) -> usize {
    let back = text[..inside].iter().rev().take(NAME_REACH);
    let start = inside - back.take_while(|&&byte| is_name_byte(byte)).count();
    // The `n` of a `\n` is no part of the name.
    let escape = start < inside && text[..start].ends_with(b"\\") && ends_word(&text[..=start]);
    start + usize::from(escape)
}

/// What joins a name to its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Link {
    /// `=` with nothing around it.
    Tight,
    /// Any other sign or word of assignment.
    Loose,
    Tag,
    Comma,
    Space,
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// Steps over at most `limit` of `bytes`, and says whether there was one.
    #[inline(always)]
    fn skip(&mut self, bytes: &ByteSet, limit: usize) -> bool {
        let start = self.at;
        for _ in 0..limit {
            match Atom::at(self.text, self.at) {
                Some(atom) if bytes.has(atom.byte) => self.at += atom.width(),
                _ => break,
            }
        }
        self.at > start
    }

    /// Steps from the end of a name to the start of its value.
    #[inline]
    fn link(&mut self) -> Option<Link> {
        let quoted = self.skip(&CLOSERS, 4);
        let spaced = self.skip(&SPACES, JUDGED);
        let (link, length) = match self.rest() {
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b'=', b'>', ..] | [b':', b'=', ..] => (Link::Loose, 2),
            // Spaces after it would make the next variable the value of an empty one.
            [b'=', ..] if !spaced && !quoted => {
                self.at += 1;
                return Some(Link::Tight);
            }
            [b'=' | b':', ..] => (Link::Loose, 1),
            // A table's cell, unless it is a union of string types.
            [b'|', b' ', next, ..] if !matches!(next, b'\'' | b'"' | b'\\') => (Link::Loose, 1),
            [b'i', b's', b':', ..] | [b'i', b's', b' ', ..] if spaced => (Link::Loose, 3),
            [b'>', ..] => (Link::Tag, 1),
            _ if self.value_field() => (Link::Loose, 0),
            [b',', ..] if quoted => (Link::Comma, 1),
            _ if spaced && !quoted => return Some(Link::Space),
            _ => return None,
        };
        self.at += length;
        if self.rest().starts_with(b"** ") {
            self.at += 2;
        }
        self.skip(if quoted { &BLANKS } else { &SPACES }, JUDGED);
        if !quoted {
            self.skip_type();
        }
        (link != Link::Comma || self.quote().is_some()).then_some(link)
    }

    /// Steps over the `str = ` of a declaration such as `API_KEY: str = "…"`.
    fn skip_type(&mut self) {
        let length = run(self.rest(), 8, |byte| {
            byte.is_ascii_alphabetic() || byte == b'&'
        });
        if length > 0 && self.rest()[length..].starts_with(b" = ") {
            self.at += length + 3;
        }
    }

    /// Steps over the `, "value":` of a pair such as Kubernetes writes for a variable.
    fn value_field(&mut self) -> bool {
        let mut ahead = *self;
        ahead.skip(&BETWEEN_FIELDS, JUDGED);
        if !starts_with(ahead.rest(), b"value") {
            return false;
        }
        ahead.at += "value".len();
        ahead.skip(&CLOSERS, 1);
        let found = ahead.skip(const { &ByteSet::of(b":=") }, 1);
        if found {
            *self = ahead;
        }
        found
    }

    /// Whether the value is too short to be worth reading the name for.
    #[inline]
    fn is_at_short_word(&self) -> bool {
        let quote = self.quote();
        let start = self.at + quote.map_or(0, Atom::width);
        let length = run(&self.text[start..], MIN_LENGTH, is_name_byte);
        let ends = |next: Atom| match quote {
            Some(quote) => (next.byte, next.backslashes) == (quote.byte, quote.backslashes),
            None => next.byte <= b' ' && scheme_length(self.rest()) == 0,
        };
        length < MIN_LENGTH && Atom::at(self.text, start + length).is_none_or(ends)
    }

    #[inline]
    fn quote(&self) -> Option<Atom> {
        Atom::at(self.text, self.at).filter(|atom| matches!(atom.byte, b'"' | b'\'' | b'`'))
    }

    fn value(
        mut self,
        strength: Strength,
        setting: Setting,
        spaces: bool,
        tag: bool,
    ) -> Option<Found> {
        let quote = self.quote();
        self.at += quote.map_or(0, Atom::width);
        self.at += scheme_length(self.rest());
        let setting = if quote.is_some() {
            Setting::Literal
        } else {
            setting
        };
        let extent = |limit| match quote {
            Some(quote) => self.quoted(quote, spaces, limit),
            None => Some(self.bare(setting, tag, limit)),
        };
        let head = &self.text[extent(JUDGED)?];

        // That quote closed a string, and did not open one.
        let is_structure = matches!(head.first(), Some(b',' | b'}' | b']' | b')'));
        if is_structure
            || !values::is_secret(head, strength, setting)
            || formats::is_publishable_jwt(self.rest())
        {
            return None;
        }
        Some(Found {
            range: extent(usize::MAX)?,
            kind: strength.kind(),
        })
    }

    /// Up to the quote that matches `open`. `None` if that is a sentence rather than a value.
    fn quoted(&self, open: Atom, spaces: bool, limit: usize) -> Option<Range<usize>> {
        let mut end = self.at;
        while let Some(atom) = Atom::at(self.text, end).filter(|_| end - self.at < limit) {
            if atom.byte == open.byte {
                // Backslashes beyond those of the opening quote escape it, or pair up before it.
                let extra = atom.backslashes.saturating_sub(open.backslashes);
                if extra % (2 * open.width()) == 0 {
                    return Some(self.at..end + extra);
                }
            } else if atom.byte < b' ' || (atom.byte == b' ' && !spaces) {
                // Past the judged part it is too late to refuse, so the value ends here.
                return (end - self.at >= JUDGED).then_some(self.at..end);
            }
            end += atom.width();
        }
        Some(self.at..end)
    }

    /// Up to white space, a quote or the next `name=`, less the punctuation of a sentence.
    fn bare(&self, setting: Setting, tag: bool, limit: usize) -> Range<usize> {
        let mut end = self.at;
        while let Some(atom) = Atom::at(self.text, end).filter(|_| end - self.at < limit) {
            let after = &self.text[end + atom.width()..];
            let stops = match atom.byte {
                0..=b' ' | 0x7F.. | b'"' | b'\'' | b'`' => true,
                b'<' => tag || after.starts_with(b"/"),
                b'\\' => after.starts_with(b"u00"),
                b'&' | b';' | b',' => {
                    let name = run(after, 24, |byte| is_name_byte(byte) || byte == b' ');
                    name > 0 && after.get(name) == Some(&b'=')
                }
                _ => false,
            };
            if stops {
                break;
            }
            end += atom.width();
        }
        let punctuation: &[u8] = if setting == Setting::Bare {
            b",;.:)]}*"
        } else {
            b",;"
        };
        let value = self.text[self.at..end].iter().rev();
        self.at..end - value.take_while(|byte| punctuation.contains(byte)).count()
    }
}
