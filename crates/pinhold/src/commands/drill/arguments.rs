//! Arguments that a tool's schema accepts, so that a call reaches the layer that is being tested.

use serde_json::{Map, Value, json};

/// Bounds on what is built, since a schema is a server's text and may refer to itself.
const MOST_VALUES: usize = 200;
const LONGEST: u64 = 200;

/// The required arguments, each with the plainest value that fits. Patterns are not solved.
pub fn plain(tool: &Value) -> Value {
    let schema = &tool["inputSchema"];
    let mut budget = MOST_VALUES;
    let built = example(schema, schema, &mut budget);
    if built.is_object() { built } else { json!({}) }
}

/// The name of a parameter that takes any text.
pub fn free_text(tool: &Value) -> Option<&str> {
    let properties = tool["inputSchema"]["properties"].as_object()?;
    let limits = ["enum", "const", "pattern", "format", "maxLength"];
    let free = properties.iter().find(|(_, schema)| {
        schema["type"] == "string" && limits.iter().all(|key| schema.get(key).is_none())
    });
    free.map(|(name, _)| name.as_str())
}

fn example(schema: &Value, root: &Value, budget: &mut usize) -> Value {
    let Some(left) = budget.checked_sub(1) else {
        return Value::Null;
    };
    *budget = left;
    let given = ["/const", "/enum/0", "/default", "/examples/0"]
        .iter()
        .find_map(|at| schema.pointer(at).filter(|it| !it.is_null()));
    if let Some(given) = given {
        return given.clone();
    }
    let referred = schema["$ref"]
        .as_str()
        .and_then(|to| root.pointer(to.strip_prefix('#')?));
    let branch = ["/anyOf/0", "/oneOf/0", "/allOf/0"]
        .iter()
        .find_map(|at| schema.pointer(at));
    if let Some(other) = referred.or(branch.filter(|_| schema.get("properties").is_none())) {
        return example(other, root, budget);
    }
    let least = |key: &str| schema[key].as_u64().unwrap_or(0).min(LONGEST) as usize;
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("null") => Value::Null,
        Some("boolean") => json!(false),
        Some("integer" | "number") => {
            let above = schema["exclusiveMinimum"]
                .as_i64()
                .map(|bound| json!(bound.saturating_add(1)));
            schema.get("minimum").cloned().or(above).unwrap_or(json!(1))
        }
        Some("array") => (0..least("minItems"))
            .map(|_| example(&schema["items"], root, budget))
            .collect(),
        Some("string") | None if schema.get("properties").is_none() => {
            match schema["format"].as_str() {
                Some("uri" | "url") => json!("https://drill.invalid/"),
                Some("email") => json!("drill@drill.invalid"),
                Some("date") => json!("2030-01-01"),
                Some("date-time") => json!("2030-01-01T00:00:00Z"),
                Some("uuid") => json!("00000000-0000-4000-8000-000000000000"),
                _ => json!("x".repeat(least("minLength").max(1))),
            }
        }
        _ => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let members = required.map(|name| {
                (
                    name.to_owned(),
                    example(&schema["properties"][name], root, budget),
                )
            });
            Value::Object(members.collect::<Map<_, _>>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_fit_their_schema() {
        let schema = json!({
            "type": "object",
            "required": ["kind", "count", "tags", "owner", "either"],
            "additionalProperties": false,
            "properties": {
                "kind": {"enum": ["a", "b"]},
                "count": {"type": "integer", "exclusiveMinimum": 4},
                "tags": {"type": "array", "minItems": 2, "items": {"type": "string", "minLength": 3}},
                "owner": {"$ref": "#/$defs/owner"},
                "either": {"anyOf": [{"type": "boolean"}, {"type": "null"}], "default": null},
            },
            "$defs": {"owner": {"type": "object", "required": ["id"], "properties": {"id": {"type": ["number", "null"]}}}},
        });
        assert!(jsonschema::is_valid(
            &schema,
            &plain(&json!({"inputSchema": schema}))
        ));
    }

    #[test]
    fn a_schema_that_refers_to_itself_ends() {
        let schema = json!({"type": "object", "required": ["a", "b"], "properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}});
        assert!(plain(&json!({"inputSchema": schema})).is_object());
    }
}
