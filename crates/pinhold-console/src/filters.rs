//! What templates may do to a value. Whatever a server, an agent or a file wrote goes through
//! `line` or `block`.

use std::fmt::Display;

use askama::filters::Safe;
use askama::{Result, Values, filter_fn};
use jiff::Timestamp;

use crate::markup;

#[filter_fn]
pub fn line(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(markup::line(&text.to_string()))
}

#[filter_fn]
pub fn block(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(markup::block(&text.to_string(), &[]))
}

#[filter_fn]
pub fn prose(text: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    Ok(markup::prose(&text.to_string()))
}

/// A time that the script turns into "3 min ago".
#[filter_fn]
pub fn ago(at: &Timestamp, _: &dyn Values) -> Result<Safe<String>> {
    Ok(time(at, "ago", ""))
}

/// A time that the script counts down to.
#[filter_fn]
pub fn left(at: &Timestamp, _: &dyn Values) -> Result<Safe<String>> {
    Ok(time(at, "left", "until "))
}

/// A number with its thousands set off.
#[filter_fn]
pub fn number(count: impl Display, _: &dyn Values) -> Result<String> {
    Ok(grouped(count))
}

/// "1 tool", "5,000 tools".
#[filter_fn]
pub fn of(count: impl Display, _: &dyn Values, noun: &str) -> Result<String> {
    Ok(counted(count, noun))
}

/// A word for a state, in the colour that goes with it.
#[filter_fn]
pub fn pill(word: impl Display, _: &dyn Values) -> Result<Safe<String>> {
    let word = word.to_string();
    let shown = markup::line(&word.replace('_', " ")).0;
    Ok(Safe(format!(
        "<span class=\"pill {}\">{shown}</span>",
        tone(&word)
    )))
}

/// The class that colours a state, a decision or a severity.
pub fn tone(word: &str) -> &'static str {
    match word {
        "verified" | "pinned" | "allowed" | "approved" | "used" | "granted" | "intact" | "ok"
        | "stopped" | "released" | "accepted" => "good",
        "warning" | "unpinned" | "unreachable" | "pending" | "held" | "annotated" | "added"
        | "malformed" | "privileged" | "observe" | "warn" => "warn",
        "critical" | "drifted" | "shadowing" | "quarantined" | "blocked" | "stripped"
        | "refused" | "rejected" | "denied" | "damaged" | "got_through" => "bad",
        "internal-write" => "info",
        _ => "plain",
    }
}

pub fn counted(count: impl Display, noun: &str) -> String {
    let count = grouped(count);
    let plural = if count == "1" { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

fn grouped(count: impl Display) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

fn time(at: &Timestamp, show: &str, before: &str) -> Safe<String> {
    let plain = at.strftime("%F %T UTC");
    Safe(format!(
        "<time datetime=\"{at:.3}\" data-show=\"{show}\" title=\"{plain}\">{before}{plain}</time>"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_read_as_people_write_them() {
        assert_eq!(counted(1, "tool"), "1 tool");
        assert_eq!(counted(999, "tool"), "999 tools");
        assert_eq!(counted(1_001_000, "record"), "1,001,000 records");
    }
}
