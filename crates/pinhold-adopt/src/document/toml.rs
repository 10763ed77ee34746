//! TOML, changed through `toml_edit`, with the comments of what is removed put back.

use serde_json::Value;
use toml_edit::{Decor, DocumentMut, InlineTable, Item, Key, RawString, TableLike};

use super::{Action, Edit};

pub(super) fn parse(text: &str) -> Result<Value, (usize, String)> {
    toml::from_str(text).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        (at, format!("this is not valid TOML ({})", error.message()))
    })
}

pub(super) fn edit(text: &str, entry: &[String], edits: &[Edit]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut comments = String::new();
    for edit in edits {
        let (name, parent) = edit.key.split_last()?;
        let table = table_at(document.as_item_mut(), &[entry, parent].concat())?;
        match &edit.action {
            Action::Set(value) => set(table, name, to_toml(value)?, &mut comments),
            Action::Rename(new) => rename(table, name, new),
            Action::Remove => {
                if let Some((key, item)) = table.get_key_value(name) {
                    collect_member(key, item, &mut comments);
                }
                table.remove(name);
            }
        }
    }
    if !comments.is_empty() {
        keep_comments(&mut document, entry, &comments)?;
    }
    let mut new = document.to_string();
    if !text.ends_with('\n') && new.ends_with('\n') {
        new.pop();
    }
    Some(pinhold_config::edit::with_line_ends_of(text, &new))
}

fn table_at<'a>(root: &'a mut Item, key: &[String]) -> Option<&'a mut dyn TableLike> {
    key.iter()
        .try_fold(root.as_table_like_mut()?, |table, name| {
            table.get_mut(name)?.as_table_like_mut()
        })
}

fn set(table: &mut dyn TableLike, name: &str, mut value: toml_edit::Value, comments: &mut String) {
    match table.get_mut(name) {
        Some(Item::Value(old)) => {
            collect_inside(old, comments);
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        _ => drop(table.insert(name, value.into())),
    }
}

/// A table cannot rename in place, so every member is taken out and put back in order.
fn rename(table: &mut dyn TableLike, from: &str, to: &str) {
    let keys: Vec<Key> = table
        .iter()
        .filter_map(|(name, _)| table.key(name).cloned())
        .collect();
    for mut key in keys {
        let item = table.remove(key.get()).unwrap_or_default();
        if key.get() == from {
            key = Key::new(to).with_leaf_decor(key.leaf_decor().clone());
        }
        table.entry_format(&key).or_insert(item);
    }
}

/// Puts comments above the entry's first value or, if the entry is inline, above the entry.
fn keep_comments(document: &mut DocumentMut, entry: &[String], comments: &str) -> Option<()> {
    let (name, section) = entry.split_last()?;
    let section = table_at(document.as_item_mut(), section)?;
    let mut key = match section.get(name)?.is_table() {
        true => {
            let mut members = section.get_mut(name)?.as_table_mut()?.iter_mut();
            members.find(|(_, item)| item.is_value())?.0
        }
        false => section.key_mut(name)?,
    };
    let above = key
        .leaf_decor()
        .prefix()
        .and_then(RawString::as_str)
        .unwrap_or_default();
    let above = format!("{above}{comments}");
    key.leaf_decor_mut().set_prefix(above);
    Some(())
}

fn collect_member(key: &Key, item: &Item, out: &mut String) {
    collect_decor(key.leaf_decor(), out);
    match item {
        Item::Value(value) => {
            collect_inside(value, out);
            collect_decor(value.decor(), out);
        }
        Item::Table(table) => {
            collect_decor(table.decor(), out);
            collect_members(table, out);
        }
        _ => {}
    }
}

fn collect_members(table: &dyn TableLike, out: &mut String) {
    for (key, item) in table
        .iter()
        .filter_map(|(name, _)| table.get_key_value(name))
    {
        collect_member(key, item, out);
    }
}

fn collect_inside(value: &toml_edit::Value, out: &mut String) {
    match value {
        toml_edit::Value::Array(items) => {
            for item in items {
                collect_decor(item.decor(), out);
                collect_inside(item, out);
            }
            collect_raw(items.trailing(), out);
        }
        toml_edit::Value::InlineTable(table) => {
            collect_members(table, out);
            collect_raw(table.trailing(), out);
        }
        _ => {}
    }
}

fn collect_decor(decor: &Decor, out: &mut String) {
    for raw in [decor.prefix(), decor.suffix()].into_iter().flatten() {
        collect_raw(raw, out);
    }
}

fn collect_raw(raw: &RawString, out: &mut String) {
    let lines = raw.as_str().unwrap_or_default().lines().map(str::trim);
    out.extend(
        lines
            .filter(|line| line.starts_with('#'))
            .flat_map(|line| [line, "\n"]),
    );
}

fn to_toml(value: &Value) -> Option<toml_edit::Value> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some((*flag).into()),
        Value::Number(number) => number.to_string().parse().ok(),
        Value::String(text) => Some(text.into()),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => {
            let members = members
                .iter()
                .map(|(name, value)| Some((name, to_toml(value)?)));
            members.collect::<Option<InlineTable>>().map(Into::into)
        }
    }
}
