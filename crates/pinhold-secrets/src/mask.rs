//! Replaces credentials in what is shown, logged or committed.
//!
//! Masking errs further than recognising does: whatever stands under a password's or a secret's
//! name is hidden, even a weak one. A reference such as `${TOKEN}` is never hidden.

use std::{borrow::Cow, ops::Range};

use pinhold_json::{Doc, MAX_DEPTH, Object, Value};

use crate::{
    find, find_named,
    names::Strength,
    settings::{named_args, under_secret_name},
    urls, values,
};

/// What stands in place of a credential.
pub const MASK: &str = "[masked]";

/// `text` with each credential replaced by [`MASK`].
pub fn mask(text: &str) -> Cow<'_, str> {
    replace(text, hidden("", text))
}

/// The value of the variable, header or field called `name`, masked.
pub fn mask_named<'a>(name: &str, value: &'a str) -> Cow<'a, str> {
    replace(value, hidden(name, value))
}

/// A command's arguments, masked. `--token VALUE` is understood.
pub fn mask_args(args: &[impl AsRef<str>]) -> Vec<String> {
    named_args(args)
        .map(|(name, arg, start)| {
            let in_value = hidden(name, &arg[start..]).into_iter();
            let in_value = in_value.map(|range| start + range.start..start + range.end);
            let in_whole = find(arg).into_iter().map(|found| found.range);
            replace(arg, in_value.chain(in_whole).collect()).into_owned()
        })
        .collect()
}

/// `json` with the credentials in its keys and strings masked, as compact JSON.
///
/// Text that is not JSON is masked as text.
pub fn mask_json(json: &str) -> String {
    match Doc::parse(json.to_owned().into(), MAX_DEPTH) {
        Ok(doc) => mask_value(&doc.root().to_value_lossy()).to_string(),
        Err(_) => mask(json).into_owned(),
    }
}

/// `value` with the credentials in its keys and strings masked.
pub fn mask_value(value: &Value) -> Value {
    mask_member("", value)
}

fn mask_member(name: &str, value: &Value) -> Value {
    match value {
        Value::String(text) => mask_named(name, text).into_owned().into(),
        Value::Array(items) => {
            let args: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
            match args.filter(|_| under_secret_name(name, "").is_none()) {
                Some(args) => mask_args(&args).into_iter().collect(),
                None => items.iter().map(|item| mask_member(name, item)).collect(),
            }
        }
        Value::Object(object) => {
            let label = ["name", "Name", "key", "Key"]
                .iter()
                .find_map(|key| value.get(key)?.as_str());
            let mut masked = Object::new();
            for (position, (key, member)) in object.iter().enumerate() {
                let name = label
                    .filter(|_| key.eq_ignore_ascii_case("value"))
                    .unwrap_or(key);
                let mut shown = mask(key).into_owned();
                // Two masked keys must not become one, or a member would go unseen.
                while masked.contains_key(&shown) {
                    shown = format!("{shown} {position}");
                }
                // No name is this long, and each item of an array is judged by it.
                let name = if name.len() > 128 { "" } else { name };
                masked.insert(shown, mask_member(name, member));
            }
            masked.into()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => value.clone(),
    }
}

fn hidden(name: &str, value: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = find_named(name, value)
        .into_iter()
        .map(|found| found.range)
        .collect();
    let named = under_secret_name(name, value)
        .filter(|&(_, strength)| strength != Strength::Doubtful || is_token_setting(name))
        .map(|(range, _)| range);
    let in_urls = memchr::memmem::find_iter(value.as_bytes(), urls::ANCHOR)
        .filter_map(|anchor| urls::user_information(value.as_bytes(), anchor))
        .filter_map(|(range, is_password)| is_password.then_some(range));
    ranges.extend(named.into_iter().chain(in_urls).filter(|range| {
        let text = &value[range.clone()];
        !matches!(text, "" | "true" | "false") && !values::is_reference(text.as_bytes())
    }));
    ranges
}

/// Among options and variables, unlike in a program's data, a plain `token` is a credential.
fn is_token_setting(name: &str) -> bool {
    name == "TOKEN" || (name.starts_with('-') && name.ends_with("token"))
}

fn replace(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut masked, mut copied) = (String::new(), 0);
    for range in ranges {
        if range.start >= copied {
            masked += &text[copied..range.start];
            masked += MASK;
        }
        copied = copied.max(range.end);
    }
    Cow::Owned(masked + &text[copied..])
}
