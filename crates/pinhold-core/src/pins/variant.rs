//! One approved form of a definition, and how far a live one may differ from it.

use std::borrow::Cow;
use std::sync::Arc;

use pinhold_json::Value;

use crate::definition::hash;
use crate::diff::{Change, diff};
use crate::{Digest, Volatile, volatile};

/// A definition that a person approved. It is always this that is served, never the live one.
#[derive(Debug, Clone)]
pub struct Variant {
    pub hash: Digest,
    pub definition: Arc<Value>,
    /// The places in which a change is not drift.
    pub volatile: Vec<Volatile>,
    /// The definition is a registry's copy, which may lack members and schema boilerplate that
    /// the server sends.
    pub partial: bool,
    /// The scanner rules whose findings a person accepted, for this hash only.
    pub accepted_findings: Vec<String>,
}

impl Variant {
    pub fn new(definition: Value) -> Self {
        Self {
            hash: hash(&definition),
            definition: Arc::new(definition),
            volatile: Vec::new(),
            partial: false,
            accepted_findings: Vec::new(),
        }
    }

    /// How `live` differs from this variant, apart from what it may differ in.
    pub fn changes(&self, live: &Value) -> Vec<Change> {
        let (pinned, live) = self.comparable(live);
        diff(&pinned, &live)
    }

    /// Whether `live`, though it has another hash, differs only where it may.
    pub(crate) fn tolerates(&self, live: &Value) -> bool {
        if self.volatile.is_empty() && !self.partial {
            return false;
        }
        let (pinned, live) = self.comparable(live);
        hash(&pinned) == hash(&live)
    }

    fn comparable(&self, live: &Value) -> (Cow<'_, Value>, Value) {
        let (live, _) = volatile::align(&self.definition, &self.volatile, live);
        if !self.partial {
            return (Cow::Borrowed(&self.definition), live);
        }
        let pinned = &*self.definition;
        (Cow::Owned(essence(pinned, pinned)), essence(&live, pinned))
    }
}

/// The members of `definition` that `copy` has too, with no boilerplate in their schemas.
fn essence(definition: &Value, copy: &Value) -> Value {
    let Value::Object(members) = definition else {
        return definition.clone();
    };
    let shared = members.iter().filter(|(key, _)| copy.get(key).is_some());
    Value::object(shared.map(|(key, member)| match key.as_str() {
        "inputSchema" | "outputSchema" => (key, bare_schema(member)),
        _ => (key, member.clone()),
    }))
}

/// Drops keywords only where a schema stands, so a parameter named `$id` is still compared.
fn bare_schema(schema: &Value) -> Value {
    let members = match schema {
        Value::Object(members) => members,
        Value::Array(schemas) => return Value::Array(schemas.iter().map(bare_schema).collect()),
        other => return other.clone(),
    };
    Value::object(members.iter().filter_map(|(key, member)| {
        let kept = match (key.as_str(), member) {
            ("$schema" | "$id" | "$comment", _) | ("additionalProperties", Value::Bool(false)) => {
                return None;
            }
            ("const" | "default" | "enum" | "examples", _) => member.clone(),
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(named),
            ) => Value::object(named.iter().map(|(name, it)| (name, bare_schema(it)))),
            _ => bare_schema(member),
        };
        Some((key, kept))
    }))
}
