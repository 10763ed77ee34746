//! What makes two definitions the same, and what makes one unusable.

use std::borrow::Cow;

use pinhold_json::Value;

use crate::{Digest, Era, Kind};

/// Deeper definitions are refused, which leaves room for a pin file to hold any other.
const MAX_DEPTH: usize = 100;
/// Longer names are refused. The protocol suggests 128 characters, and clients allow fewer.
const MAX_NAME_BYTES: usize = 1024;

/// The hash of a whole definition: SHA-256 of its canonical form, with `required` lists sorted.
pub fn hash(definition: &Value) -> Digest {
    let mut canonical = Vec::with_capacity(2048);
    with_sorted_required(definition).write_canonical(&mut canonical);
    Digest::of(&canonical)
}

/// `value` with each `required` list in byte order. Many servers keep those in a set.
pub(crate) fn with_sorted_required(value: &Value) -> Cow<'_, Value> {
    fn unsorted(key: &str, member: &Value) -> bool {
        matches!(member, Value::Array(names) if key == "required"
            && names.iter().all(|name| name.as_str().is_some())
            && !names.is_sorted_by_key(Value::as_str))
    }
    fn has_unsorted(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(has_unsorted),
            Value::Object(members) => members
                .iter()
                .any(|(key, member)| unsorted(key, member) || has_unsorted(member)),
            _ => false,
        }
    }
    fn sort(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(sort),
            Value::Object(members) => {
                for (key, member) in members.iter_mut() {
                    if unsorted(key, member)
                        && let Value::Array(names) = member
                    {
                        names.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                    }
                    sort(member);
                }
            }
            _ => {}
        }
    }
    let mut value = Cow::Borrowed(value);
    if has_unsorted(&value) {
        sort(value.to_mut());
    }
    value
}

/// The name under which a definition is pinned.
pub fn name_of(kind: Kind, definition: &Value) -> Option<&str> {
    let key = match kind {
        Kind::Identity | Kind::Instructions => return Some(kind.as_str()),
        Kind::Tool | Kind::Prompt => "name",
        Kind::Template => "uriTemplate",
        Kind::Page => "uri",
    };
    definition.get(key)?.as_str()
}

/// What is pinned of an MCP Apps page, given the `contents` that `resources/read` returned:
/// everything, but with a hash in place of each body.
pub fn page_definition(uri: &str, contents: &Value) -> Value {
    let mut contents = contents.clone();
    if let Value::Array(parts) = &mut contents {
        for part in parts {
            let Value::Object(members) = part else {
                continue;
            };
            for (key, member) in members.iter_mut() {
                if matches!(key.as_str(), "text" | "blob") {
                    *member = Value::String(hash(member).to_string());
                }
            }
        }
    }
    Value::object([("uri", Value::from(uri)), ("contents", contents)])
}

/// Why clients of `era` would reject a whole list that held this definition, if they would.
///
/// An optional member that is `null` passes: Python and Rust clients take it, and
/// [`without_nulls`] mends it for the others.
pub fn malformed(kind: Kind, definition: &Value, era: Era) -> Option<String> {
    check(kind, definition, era).err()
}

/// A definition without the optional members that are `null`, which TypeScript clients reject.
pub fn without_nulls(definition: &Value) -> Value {
    let Value::Object(members) = definition else {
        return definition.clone();
    };
    let kept = members.iter().filter(|(_, member)| !member.is_null());
    Value::object(kept.map(|(key, member)| match (key.as_str(), member) {
        ("annotations" | "execution", _) => (key, without_nulls(member)),
        ("arguments" | "icons", Value::Array(items)) => {
            (key, Value::Array(items.iter().map(without_nulls).collect()))
        }
        _ => (key, member.clone()),
    }))
}

/// A shape that a member must have, and its name in a message.
type Shape = (fn(&Value) -> bool, &'static str);

const TEXT: Shape = (|value| matches!(value, Value::String(_)), "a string");
const FLAG: Shape = (|value| matches!(value, Value::Bool(_)), "true or false");
const OBJECT: Shape = (|value| matches!(value, Value::Object(_)), "an object");
const TEXTS: Shape = (|value| all(value, TEXT.0), "a list of strings");
const OBJECTS: Shape = (|value| all(value, OBJECT.0), "a list of objects");
const TASK_SUPPORT: Shape = (
    |value| matches!(value.as_str(), Some("required" | "optional" | "forbidden")),
    "required, optional or forbidden",
);

fn all(list: &Value, test: fn(&Value) -> bool) -> bool {
    matches!(list, Value::Array(items) if items.iter().all(test))
}

/// The member at `pointer`, if it is there; an error if it has another shape.
fn optional<'a>(
    parent: &'a Value,
    pointer: &str,
    (fits, shape): Shape,
) -> Result<Option<&'a Value>, String> {
    match parent.pointer(pointer).filter(|member| !member.is_null()) {
        Some(member) if !fits(member) => Err(format!("{} is not {shape}", dotted(pointer))),
        member => Ok(member),
    }
}

fn required<'a>(parent: &'a Value, pointer: &str, shape: Shape) -> Result<&'a Value, String> {
    optional(parent, pointer, shape)?.ok_or_else(|| format!("{} is missing", dotted(pointer)))
}

fn dotted(pointer: &str) -> String {
    format!("`{}`", pointer[1..].replace('/', "."))
}

/// Checks that each entry of the optional list at `pointer` has `members`, the first without fail.
fn entries(parent: &Value, pointer: &str, members: &[(&str, Shape)]) -> Result<(), String> {
    let Some(Value::Array(list)) = optional(parent, pointer, OBJECTS)? else {
        return Ok(());
    };
    for index in 0..list.len() {
        required(parent, &format!("{pointer}/{index}/{}", members[0].0), TEXT)?;
        for (key, shape) in members {
            optional(parent, &format!("{pointer}/{index}/{key}"), *shape)?;
        }
    }
    Ok(())
}

fn check(kind: Kind, definition: &Value, era: Era) -> Result<(), String> {
    if deeper_than(definition, MAX_DEPTH) {
        return Err(format!("it nests more than {MAX_DEPTH} levels deep"));
    }
    if name_of(kind, definition).is_some_and(|name| name.len() > MAX_NAME_BYTES) {
        return Err(format!("its name is longer than {MAX_NAME_BYTES} bytes"));
    }
    if matches!(kind, Kind::Instructions | Kind::Page) {
        return Ok(());
    }
    required(definition, "/name", TEXT)?;
    optional(definition, "/title", TEXT)?;
    optional(definition, "/description", TEXT)?;
    optional(definition, "/_meta", OBJECT)?;
    optional(definition, "/annotations", OBJECT)?;
    let icon = [("src", TEXT), ("mimeType", TEXT), ("sizes", TEXTS)];
    entries(definition, "/icons", &icon)?;
    match kind {
        Kind::Tool => check_tool(definition, era),
        Kind::Prompt => {
            let argument = [("name", TEXT), ("description", TEXT), ("required", FLAG)];
            entries(definition, "/arguments", &argument)
        }
        Kind::Template => {
            required(definition, "/uriTemplate", TEXT)?;
            optional(definition, "/mimeType", TEXT).map(drop)
        }
        Kind::Identity | Kind::Instructions | Kind::Page => Ok(()),
    }
}

fn check_tool(tool: &Value, era: Era) -> Result<(), String> {
    required(tool, "/inputSchema", OBJECT)?;
    check_schema(tool, "/inputSchema", era)?;
    // Since 2026-07-28 an output schema may describe any value.
    if optional(tool, "/outputSchema", OBJECT)?.is_some() && era == Era::Handshake {
        check_schema(tool, "/outputSchema", era)?;
    }
    optional(tool, "/execution", OBJECT)?;
    optional(tool, "/execution/taskSupport", TASK_SUPPORT)?;
    if optional(tool, "/annotations", OBJECT)?.is_some() {
        optional(tool, "/annotations/title", TEXT)?;
        for hint in ["readOnly", "destructive", "idempotent", "openWorld"] {
            optional(tool, &format!("/annotations/{hint}Hint"), FLAG)?;
        }
    }
    Ok(())
}

fn check_schema(tool: &Value, schema: &str, era: Era) -> Result<(), String> {
    let object_type: Shape = (|value| value.as_str() == Some("object"), "\"object\"");
    required(tool, &format!("{schema}/type"), object_type)?;
    optional(tool, &format!("{schema}/required"), TEXTS)?;
    let pointer = format!("{schema}/properties");
    if let Some(Value::Object(properties)) = optional(tool, &pointer, OBJECT)? {
        // `true` is a valid schema, but the handshake-era TypeScript client rejects it here.
        let fits = |property: &Value| match property {
            Value::Object(_) | Value::Array(_) => true,
            Value::Bool(_) => era == Era::Modern,
            _ => false,
        };
        if !properties.values().all(fits) {
            return Err(format!("a member of {} is not an object", dotted(&pointer)));
        }
    }
    Ok(())
}

fn deeper_than(value: &Value, depth: usize) -> bool {
    let below = |child| depth == 0 || deeper_than(child, depth - 1);
    match value {
        Value::Array(items) => items.iter().any(below),
        Value::Object(members) => members.iter().any(|(_, member)| below(member)),
        _ => false,
    }
}
