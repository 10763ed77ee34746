use pinhold_policy::ArgumentCheck;
use serde_json::{Value, json};

use crate::doc;

fn refusal(schema: &Value, arguments: impl ToString) -> Option<String> {
    let check = ArgumentCheck::new(schema.clone().into());
    assert_eq!(check.problem(), None);
    let refusal = check.check(Some(doc(arguments).root())).err();
    refusal.map(|refusal| refusal.to_string())
}

fn fits(schema: &Value, arguments: impl ToString) -> bool {
    refusal(schema, arguments).is_none()
}

fn of_x(schema: Value) -> Value {
    json!({ "type": "object", "properties": { "x": schema } })
}

#[test]
fn a_refusal_names_each_place_and_quotes_no_value() {
    let schema = json!({
        "type": "object",
        "required": ["title"],
        "additionalProperties": false,
        "properties": {
            "title": { "type": "string" },
            "state": { "enum": ["open", "closed", "draft", "stale"] },
            "size": { "anyOf": [{ "type": "integer" }, { "type": "null" }] },
        },
    });
    let text = refusal(
        &schema,
        json!({ "state": "hunter2", "size": "hunter2", "extra": 1 }),
    )
    .unwrap();
    for part in [
        r#""title" is a required property"#,
        r#"at /state, the value must be one of ["open","closed","draft","stale"]"#,
        r#"at /size, the value is not of type "integer""#,
        "'extra' was unexpected",
    ] {
        assert!(text.contains(part), "{part} is not in: {text}");
    }
    assert!(!text.contains("hunter2"), "{text}");
}

#[test]
fn absent_and_null_arguments_are_an_empty_object() {
    let check = |schema: Value| ArgumentCheck::new(schema.into());
    let null = doc("null");
    for arguments in [None, Some(null.root())] {
        assert!(check(json!({ "type": "object" })).check(arguments).is_ok());
        assert!(
            check(json!({ "required": ["a"] }))
                .check(arguments)
                .is_err()
        );
    }
}

#[test]
fn both_dialects_are_read_whether_or_not_they_are_declared() {
    let tuple = [json!({ "type": "string" }), json!({ "type": "integer" })];
    let mut declared = of_x(json!({ "items": tuple }));
    declared["$schema"] = "https://json-schema.org/draft-07/schema".into();
    for schema in [
        declared,
        of_x(json!({ "items": tuple })),
        of_x(json!({ "prefixItems": tuple })),
    ] {
        assert!(fits(&schema, r#"{"x":["a",1]}"#), "{schema}");
        assert!(!fits(&schema, r#"{"x":[1,"a"]}"#), "{schema}");
    }
    let draft4 = of_x(json!({ "minimum": 0, "exclusiveMinimum": true }));
    assert!(fits(&draft4, r#"{"x":1}"#) && !fits(&draft4, r#"{"x":0}"#));
}

#[test]
fn local_references_are_followed_through_recursion() {
    let node = json!({ "type": "object", "properties": { "next": { "$ref": "#/$defs/node" } } });
    let schema = json!({ "$ref": "#/$defs/node", "$defs": { "node": node } });
    assert!(fits(&schema, r#"{"next":{"next":{}}}"#));
    assert!(!fits(&schema, r#"{"next":{"next":1}}"#));
    assert!(fits(&json!({ "$ref": "#" }), "{}"));
}

#[test]
fn a_reference_to_a_file_is_reported_and_not_read() {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("schema.json");
    std::fs::write(&file, "false").unwrap();
    let url = url::Url::from_file_path(file).unwrap();
    for schema in [
        json!({ "$ref": url }),
        json!({ "$ref": "#/missing" }),
        json!({ "type": "text" }),
    ] {
        let check = ArgumentCheck::new(schema.into());
        assert!(check.problem().is_some());
        assert_eq!(check.check(Some(doc("{}").root())), Ok(()));
    }
}

#[test]
fn values_are_judged_and_not_their_spelling() {
    let schema = json!({
        "propertyNames": { "maxLength": 1 },
        "properties": {
            "x": { "type": "integer", "maximum": 9007199254740992_u64 },
            "y": { "const": "é", "maxLength": 1 },
            "z": { "uniqueItems": true },
        },
    });
    assert!(fits(
        &schema,
        r#"{"\u0078":1.0e2,"y":"\u00e9","z":[1,"1"]}"#
    ));
    for bad in [
        r#"{"\u0078":1.5}"#,
        r#"{"x":9007199254740993}"#,
        r#"{"x":1e400}"#,
        r#"{"z":[1,1.0]}"#,
        r#"{"xy":1}"#,
        r#"{"y":{"$serde_json::private::RawValue":"\"é\""}}"#,
    ] {
        assert!(!fits(&schema, bad), "{bad}");
    }
}

#[test]
fn loose_labels_do_not_refuse_honest_calls() {
    assert!(fits(
        &of_x(json!({ "type": "string", "nullable": true })),
        r#"{"x":null}"#
    ));
    let mut labelled = of_x(json!({ "format": "date-time", "contentEncoding": "base64" }));
    labelled["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    assert!(fits(&labelled, r#"{"x":"next week!"}"#));
}

#[test]
fn look_around_works_on_short_and_long_text() {
    let not_blank = of_x(json!({ "pattern": r"^(?!\s*$).+" }));
    assert!(fits(&not_blank, json!({ "x": "a" })));
    assert!(fits(&not_blank, json!({ "x": "a".repeat(200_000) })));
    let text = refusal(&not_blank, json!({ "x": "  " })).unwrap();
    assert!(text.contains("does not match the pattern"), "{text}");
}

#[test]
fn no_pattern_runs_away() {
    for (pattern, length) in [
        ("^(a+)+$", 100_000),
        (r"^(a|a(?=a))+\1$", 60),
        ("(?=.*b)a", 500_000),
    ] {
        let text = format!("{}!", "a".repeat(length));
        assert!(
            !fits(&of_x(json!({ "pattern": pattern })), json!({ "x": text })),
            "{pattern}"
        );
    }
}

#[test]
fn many_faults_make_a_short_refusal() {
    let schema = of_x(json!({ "items": { "type": "string" } }));
    for count in [1000, 200_000] {
        assert!(
            refusal(&schema, json!({ "x": vec![0; count] }))
                .unwrap()
                .len()
                < 500
        );
    }
}
