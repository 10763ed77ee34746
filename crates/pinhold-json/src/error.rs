//! Why a text was refused, and where. An error never quotes the input, which may be hostile.

/// A refusal, with its place in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at line {line}, column {column}")]
pub struct Error {
    cause: Cause,
    line: usize,
    column: usize,
}

/// What was wrong with a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error("the text is not valid UTF-8")]
    InvalidUtf8,
    #[error("the JSON ends too early")]
    UnexpectedEnd,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("more text follows the JSON value")]
    TrailingText,
    #[error("a number is malformed")]
    InvalidNumber,
    #[error("a string has an invalid escape")]
    InvalidEscape,
    #[error("a string has an unescaped control character")]
    ControlCharacter,
    #[error("a string has half of a surrogate pair")]
    LoneSurrogate,
    #[error("an object has a duplicate key")]
    DuplicateKey,
    #[error("values are nested more than {0} deep")]
    TooDeep(usize),
    #[error("the JSON is 4 GiB or larger")]
    TooLarge,
}

impl Error {
    #[cold]
    pub(crate) fn new(cause: Cause, text: &[u8], offset: usize) -> Self {
        let before = &text[..offset.min(text.len())];
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
        let starts_character = |byte: &&u8| **byte & 0xC0 != 0x80;
        Self {
            cause,
            line: memchr::memchr_iter(b'\n', before).count() + 1,
            column: before[line_start..].iter().filter(starts_character).count() + 1,
        }
    }

    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

/// A cause and its byte offset, before lines are counted.
pub(crate) type Fault = (Cause, usize);
