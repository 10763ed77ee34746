//! The password, or the token in place of a user, in a URL.

use crate::{
    Found,
    bytes::ByteSet,
    escapes::run,
    found::URL_PASSWORD,
    names::Strength,
    values::{self, Setting},
};

pub(crate) const ANCHOR: &str = "://";

/// The longest user and password that are looked for.
const LONGEST: usize = 256;

static ENDS_URL: ByteSet = ByteSet::of(b"\"\\`").and(0, b' ');
static ENDS_USER: ByteSet = ByteSet::of(b"\"\\`:/?[").and(0, b' ');

/// The credential in the URL whose `://` is at `anchor`.
pub(crate) fn recognise(text: &[u8], anchor: usize) -> Option<Found> {
    let (range, is_password) = user_information(text, anchor)?;
    let value = &text[range.clone()];
    let secret = if is_password {
        values::is_secret(value, Strength::Password, Setting::Literal)
    } else {
        // Sentry's publishable address has 32 hexadecimal digits here.
        value.len() > 32 && values::is_secret(value, Strength::Doubtful, Setting::Literal)
    };
    secret.then_some(Found {
        range,
        kind: URL_PASSWORD,
    })
}

/// The place of the password and `true`, or of a lone user name and `false`.
pub(crate) fn user_information(
    text: &[u8],
    anchor: usize,
) -> Option<(std::ops::Range<usize>, bool)> {
    let start = anchor + ANCHOR.len();

    let user = run(&text[start..], LONGEST, |byte| !ENDS_USER.has(byte));
    if text.get(start + user) != Some(&b':') {
        let length = memchr::memrchr(b'@', &text[start..start + user])?;
        return Some((start..start + length, false));
    }
    let start = start + user + 1;
    let rest = &text[start..];
    let port = run(rest, 6, |byte| byte.is_ascii_digit());
    if rest.get(port).is_none_or(|byte| b"/?,".contains(byte))
        && (port > 0 || rest.starts_with(b"//"))
    {
        return None;
    }
    // People leave `/` and `@` in passwords unescaped, so it ends at the last `@` before a host.
    let rest = &rest[..run(rest, LONGEST, |byte| !ENDS_URL.has(byte))];
    let first = memchr::memchr(b'@', rest)?;
    let host_end = first + run(&rest[first..], LONGEST, |byte| !b"/?,'".contains(&byte));
    Some((
        start..start + memchr::memrchr(b'@', &rest[..host_end])?,
        true,
    ))
}
