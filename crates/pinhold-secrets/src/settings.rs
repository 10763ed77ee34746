//! Credentials in values whose names are known apart: variables, headers and options.

use std::ops::Range;

use crate::{
    Found, context, find,
    finder::tidy,
    names::{self, Strength},
    values::{self, Setting},
};

/// The credentials in the value of the variable, header or field called `name`.
pub fn find_named(name: &str, value: &str) -> Vec<Found> {
    let mut all = Vec::new();
    if let Some((range, strength)) = under_secret_name(name, value)
        && values::is_secret(value[range.clone()].as_bytes(), strength, Setting::Literal)
    {
        all.push(Found {
            range,
            kind: strength.kind(),
        });
    }
    all.extend(find(value));
    tidy(all)
}

/// The credentials in each of a command's arguments. `--token VALUE` is understood.
pub fn find_in_args(args: &[impl AsRef<str>]) -> Vec<Vec<Found>> {
    named_args(args)
        .map(|(name, arg, start)| {
            let mut all = find_named(name, &arg[start..]);
            for found in &mut all {
                found.range = start + found.range.start..start + found.range.end;
            }
            all.extend(find(arg));
            tidy(all)
        })
        .collect()
}

/// The part of `value` after any scheme such as `Bearer`, if `name` is a secret's.
pub(crate) fn under_secret_name(name: &str, value: &str) -> Option<(Range<usize>, Strength)> {
    let strength = match name {
        "--key" => Strength::Doubtful,
        _ => names::strength(name.as_bytes(), b"")?,
    };
    let start = value.len() - value.trim_start().len();
    let start = start + context::scheme_length(&value.as_bytes()[start..]);
    Some((start..value.trim_end().len().max(start), strength))
}

/// For each argument: the name of its value, the argument, and where the value starts in it.
pub(crate) fn named_args(args: &[impl AsRef<str>]) -> impl Iterator<Item = (&str, &str, usize)> {
    let mut option = "";
    args.iter().map(move |arg| {
        let arg = arg.as_ref();
        let is_option = arg.starts_with("--") || (arg.starts_with('-') && option.is_empty());
        let before = std::mem::take(&mut option);
        let name = arg
            .bytes()
            .take_while(|&byte| names::is_name_byte(byte))
            .count();
        if !is_option && under_secret_name(before, arg).is_some() {
            (before, arg, 0)
        } else if arg[name..].starts_with(['=', ':']) && !arg[name..].starts_with("://") {
            (&arg[..name], arg, name + 1)
        } else {
            if arg.starts_with('-') && name == arg.len() {
                option = arg;
            }
            ("", arg, 0)
        }
    })
}
