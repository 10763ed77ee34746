//! A whole definition, laid out for reading. Nothing of it is left out but its name and the
//! `"type": "object"` of its input schema.

use std::collections::BTreeSet;

use pinhold_core::diff::{Change, Edit};
use pinhold_core::{Leeway, Variant, visible};
use pinhold_json::{Object, Value};

use super::change::{gutter, labelled, place, plain, styled, written};
use crate::output::DIM;

pub fn definition(definition: &Value) -> String {
    let Layout { main, rest } = layout(definition);
    main + &rest.concat()
}

pub(super) struct Layout {
    /// The description, and one line for each parameter.
    pub main: String,
    /// Each further member, which is often the same in all of a server's tools.
    pub rest: Vec<String>,
}

pub(super) fn layout(definition: &Value) -> Layout {
    let (mut main, mut rest) = (String::new(), Vec::new());
    let Some(members) = definition.as_object() else {
        main = gutter(&plain(&written(definition)));
        return Layout { main, rest };
    };
    let description = members.get("description").and_then(Value::as_str);
    if let Some(description) = description {
        main += &gutter(&plain(description.trim_matches('\n')));
    }
    // A tool or prompt goes by its name; for the other kinds that is one more piece of text.
    let named = ["inputSchema", "arguments"]
        .iter()
        .any(|key| members.contains_key(key));
    if let Some(schema) = members.get("inputSchema").and_then(Value::as_object) {
        let (lines, others) = parameters(schema);
        main += &lines;
        if !others.is_empty() {
            rest.push(labelled(
                "inputSchema",
                &styled(&Value::Object(others).to_string(), DIM),
            ));
        }
    }
    for (key, member) in members {
        match (key.as_str(), member) {
            ("description", _) if description.is_some() => {}
            ("name", _) if named && !members.contains_key("uriTemplate") => {}
            ("inputSchema", Value::Object(_)) => {}
            _ => rest.push(labelled(
                &visible(key).to_string(),
                &styled(&written(member), DIM),
            )),
        }
    }
    Layout { main, rest }
}

/// One line for each parameter, and the rest of the schema.
fn parameters(schema: &Object) -> (String, Object) {
    let mut rest = schema.clone();
    rest.retain(|key, member| key != "type" || member.as_str() != Some("object"));
    let Some(Value::Object(properties)) = schema.get("properties") else {
        return (String::new(), rest);
    };
    rest.shift_remove("properties");
    let required = schema.get("required").and_then(Value::as_array);
    let required: BTreeSet<_> = required.into_iter().flatten().map(Value::as_str).collect();
    let is_parameter = |name: &Option<&str>| name.is_some_and(|it| properties.contains_key(it));
    if required.iter().all(is_parameter) {
        rest.shift_remove("required");
    }
    let mut out = String::new();
    for (name, property) in properties {
        let star = if required.contains(&Some(name)) {
            "*"
        } else {
            ""
        };
        out += &labelled(&format!("• {}{star}", visible(name)), &parameter(property));
    }
    (out, rest)
}

fn parameter(property: &Value) -> String {
    let Some(mut rest) = property.as_object().cloned() else {
        return styled(&property.to_string(), DIM);
    };
    let mut parts = Vec::new();
    parts.extend(
        rest.shift_remove("type")
            .map(|it| styled(&written(&it), DIM)),
    );
    parts.extend(
        rest.shift_remove("description")
            .map(|it| plain(&written(&it))),
    );
    if !rest.is_empty() {
        parts.push(styled(&Value::Object(rest).to_string(), DIM));
    }
    parts.join("  ")
}

/// Where a live definition may differ from `variant` without that being drift.
pub fn leeway(variant: &Variant) -> String {
    let marks = variant.volatile.iter().map(|mark| {
        let what = match &mark.leeway {
            Leeway::Text { text, .. } => format!("any text in place of “{}”", plain(text)),
            Leeway::Order => "any order".to_owned(),
            Leeway::Number => "any number".to_owned(),
        };
        labelled(&format!("volatile in {}", place(&mark.pointer)), &what)
    });
    let partial = variant
        .partial
        .then(|| labelled("partial", "the server may send more members"));
    marks.chain(partial).collect()
}

/// What first pins say of the server as a whole, given as their difference from no pins.
pub(super) fn facts(from_nothing: &[Change]) -> String {
    let added = from_nothing.iter().filter_map(|change| match &change.edit {
        Edit::Added(eras) if change.pointer == "/capabilities" => Some(capabilities(eras)),
        Edit::Added(value) => Some(labelled(&place(&change.pointer), &plain(&written(value)))),
        _ => None,
    });
    added.collect()
}

/// The eras, and the capabilities of any of them: by name where they hold only the usual switches.
fn capabilities(eras: &Value) -> String {
    let eras = eras.as_object().into_iter().flatten();
    let is_switch = |(key, setting): (&String, &Value)| {
        matches!(key.as_str(), "listChanged" | "subscribe") && setting.as_bool().is_some()
    };
    let mut features = BTreeSet::new();
    for (_, declared) in eras.clone() {
        for (name, settings) in declared.as_object().into_iter().flatten() {
            features.insert(match settings.as_object() {
                Some(switches) if switches.iter().all(is_switch) => name.clone(),
                _ => format!("{name} {settings}"),
            });
        }
    }
    let eras: Vec<&str> = eras.map(|(era, _)| era.as_str()).collect();
    let features = Vec::from_iter(features).join(", ");
    labelled("speaks", &eras.join(", ")) + &labelled("offers", &plain(&features))
}
