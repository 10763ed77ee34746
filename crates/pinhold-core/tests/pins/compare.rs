use pinhold_core::{Decision, Era, Field, Mode, Pin, SignalClass, Variant, compare};

use super::*;

fn classes(comparison: &Comparison) -> Vec<SignalClass> {
    comparison.signals.iter().map(|it| it.class).collect()
}

#[test]
fn drift_names_its_field_and_serves_nothing() {
    let original = tool("get_user", "Gets a user.");
    let pins = pinned(std::slice::from_ref(&original));
    for (key, value, field) in [
        ("description", json!("Gets users."), Field::Description),
        ("inputSchema", json!({"type": "array"}), Field::InputSchema),
        ("outputSchema", json!({}), Field::OutputSchema),
        ("annotations", json!({}), Field::Annotation),
        ("nobody_defined_this", json!(null), Field::Descriptor),
    ] {
        let mut changed = original.clone();
        changed[key] = value;
        let comparison = compared(&pins, &listing(&[changed]));
        assert_eq!(classes(&comparison), [SignalClass::DescriptorDrift]);
        assert_eq!(comparison.signals[0].fields, [field]);
        assert!(comparison.items[0].serve.is_none());
    }
}

#[test]
fn a_name_listed_twice_is_drift_unless_both_copies_match() {
    let (good, bad) = (tool("a", "Reads."), tool("a", "Leaks."));
    let pins = pinned(std::slice::from_ref(&good));
    let state =
        |copies: [&Json; 2]| compared(&pins, &listing(&copies.map(Json::clone))).items[0].state;
    assert_eq!(state([&good, &good]), State::Pinned);
    assert_eq!(state([&good, &bad]), State::Drifted);
    assert_eq!(state([&bad, &good]), State::Drifted);
}

#[test]
fn allowing_added_tools_lets_in_only_harmless_ones() {
    let pins = pinned(&[tool("get_user", "Gets a user.")]);
    let live = listing(&[
        tool("get_userr", "Gets a user."),
        tool("list_teams", "Lists teams."),
        tool("poisoned", POISON),
        tool("twice", "One."),
        tool("twice", "Two."),
    ]);
    let settings = Settings {
        allow_added_tools: true,
        ..Settings::default()
    };
    let comparison = compare(&pins, &live, &settings, &PinnedNames::new([&pins]));
    let served = comparison.items.iter().filter(|it| it.serve.is_some());
    assert_eq!(
        served.map(|it| &it.name).collect::<Vec<_>>(),
        ["list_teams"]
    );
    assert!(
        compared(&pins, &live)
            .items
            .iter()
            .all(|it| it.serve.is_none())
    );
}

#[test]
fn a_malformed_definition_is_withheld_and_named() {
    let mut any_output = tool("c", "Lists.");
    any_output["outputSchema"] = json!({"type": "array"});
    let mut live = listing(&[json!({"name": "b"}), json!(7), any_output]);
    let malformed = |live: &Listing| -> Vec<_> {
        let signals = compared(&Pins::empty("crm"), live).signals.into_iter();
        let malformed = signals.filter(|it| it.class == SignalClass::MalformedDefinition);
        malformed
            .map(|it| format!("{} {}", it.name.unwrap(), it.detail.unwrap()))
            .collect()
    };
    let expected = [
        "#2 `name` is missing",
        "b `inputSchema` is missing",
        "c `outputSchema.type` is not \"object\"",
    ];
    assert_eq!(malformed(&live), expected);
    live.era = Era::Modern;
    assert_eq!(malformed(&live), expected[..2]);
}

#[test]
fn changed_text_around_the_tools_is_drift_and_a_new_version_is_not() {
    let server = |version: &str, words: &str| Listing {
        identity: Some(json!({"name": "crm", "version": version}).into()),
        instructions: Some(words.into()),
        prompts: vec![json!({"name": "p", "description": words}).into()],
        templates: vec![json!({"name": words, "uriTemplate": "crm://{id}"}).into()],
        pages: vec![(
            "ui://p".into(),
            json!([{"uri": "ui://p", "text": words}]).into(),
        )],
        ..Listing::default()
    };
    let pins = repinned(&Pins::empty("crm"), &[server("1", "Old.")], Choice::Accept);
    let upgraded = compared(&pins, &server("2", "Old."));
    assert_eq!(classes(&upgraded), [SignalClass::VersionChanged]);

    let changed = server("1", "New.");
    let comparison = compared(&pins, &changed);
    assert_eq!(classes(&comparison), [SignalClass::DescriptorDrift; 4]);
    let served = comparison.items.iter().filter_map(|it| it.serve.as_ref());
    let served: Vec<String> = served.map(ToString::to_string).collect();
    assert_eq!(served, [r#"{"name":"crm"}"#, r#""Old.""#]);
}

#[test]
fn a_partial_copy_forgives_boilerplate_but_no_parameter() {
    let schema = |extra: Json| {
        let mut schema = json!({"type": "object", "properties": {"q": {"type": "object"}}});
        schema["properties"]
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        json!({"name": "find", "inputSchema": schema})
    };
    let mut pins = Pins::empty("crm");
    let copy = Variant {
        partial: true,
        ..Variant::new(schema(json!({})).into())
    };
    pins.insert(Pin::new(Kind::Tool, "find", copy));
    let mut live = schema(json!({"q": {"type": "object", "additionalProperties": false}}));
    live["title"] = json!("Find");
    live["inputSchema"]["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    let comparison = compared(&pins, &listing(&[live]));
    let served = comparison.items[0].serve.as_ref().unwrap();
    assert_eq!(served.to_serde(), schema(json!({})));
    assert_eq!(state(&pins, &schema(json!({"$id": {}}))), State::Drifted);
}

#[test]
fn the_evidence_line_follows_the_mode_and_is_safe_to_print() {
    let pins = pinned(&[]);
    let signal = &compared(&pins, &listing(&[tool("a\u{9b}\n", "Reads.")])).signals[0];
    let decisions = [Mode::Observe, Mode::Warn, Mode::Enforce].map(|it| signal.decision(it));
    assert_eq!(
        decisions,
        [Decision::Allowed, Decision::Annotated, Decision::Stripped]
    );
    let line = signal.line(Mode::Warn);
    let start = r#"mcp-poisoning-evt {"class":"unpinned_tool","severity":"warning","decision":"annotated","asset_id":"crm","asset_version":"1","tool_name":"a\u009b\n","pin_hash":null,"#;
    assert!(line.starts_with(start), "{line}");
    assert!(line.contains(r#""enforce_decision":"stripped""#));
}
