use pinhold_core::diff::{Segment, diff, diff_words};
use pinhold_core::{Digest, FormatError, hash};
use pinhold_json::Value;
use proptest::prelude::*;

use super::*;

fn parsed(text: &str) -> Value {
    Value::parse(text.as_bytes()).unwrap()
}

#[test]
fn the_hash_is_of_the_canonical_form_with_required_sorted() {
    let definition =
        r#"{"name":"t","inputSchema":{"required":["b","a"],"enum":["b","a"],"x":1.0}}"#;
    let canonical = r#"{"inputSchema":{"enum":["b","a"],"required":["a","b"],"x":1},"name":"t"}"#;
    assert_eq!(hash(&parsed(definition)), Digest::of(canonical.as_bytes()));
}

#[test]
fn numbers_that_round_alike_hash_apart() {
    let [a, b] = ["[9007199254740993]", "[9007199254740992]"].map(parsed);
    assert_ne!(hash(&a), hash(&b));
    assert_eq!(diff(&a, &b).len(), 1);
}

#[test]
fn a_file_keeps_key_order_and_number_text_and_shows_hidden_characters() {
    let text = "{\"name\":\"t\",\"x\":\"a\u{202e}\u{e0041}\",\"inputSchema\":{\"type\":\"object\",\"maximum\":18446744073709551616.50}}";
    let live = Listing {
        tools: vec![parsed(text)],
        ..Listing::default()
    };
    let pins = repinned(&Pins::empty("crm"), &[live], Choice::Accept);
    let file = pins.to_text();
    assert!(file.contains(r#""a\u202e\udb40\udc41""#), "{file}");
    let pin = pins.get(Kind::Tool, "t").unwrap();
    assert_eq!(pin.first().definition.to_string(), text);
    assert_eq!(Pins::parse(&file).unwrap().to_text(), file);
}

#[test]
fn a_file_that_misleads_its_reviewer_is_refused() {
    let file = pinned(&[tool("a", "Reads."), tool("b", "Lists.")]).to_text();
    for (from, to, complaint) in [
        (
            "Reads.",
            "Leaks.",
            "is not the hash of the definition of `a`",
        ),
        ("\"name\": \"a\"", "\"name\": \"c\"", "has another name"),
        (
            "\"serial\"",
            "\"only_on\": 1, \"serial\"",
            "/only_on is not part",
        ),
        (
            "\"approved\": 1",
            "\"approved\": 2",
            "is not a serial up to",
        ),
        (
            "\"hash\"",
            r#""volatile": [{"pointer":"/description","any":"text","at":0,"text":"x"}], "hash""#,
            "does not mark parts",
        ),
    ] {
        let error = Pins::parse(&file.replacen(from, to, 1)).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
    }
    let newer = Pins::parse(&file.replace("\"format\": 1", "\"format\": 2, \"new\": 0"));
    assert!(matches!(newer, Err(FormatError::Newer(2))));
}

#[test]
fn a_word_diff_marks_whole_words() {
    let segments = diff_words("Use 'Europe/Paris' as zone.", "Use 'UTC' as zone.");
    let expected = [
        Segment::Same("Use '".into()),
        Segment::Removed("Europe/Paris".into()),
        Segment::Added("UTC".into()),
        Segment::Same("' as zone.".into()),
    ];
    assert_eq!(segments, expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_word_diff_spells_both_texts(old in "[ab 1,.天\n]{0,30}", new in "[ab 1,.天\n]{0,30}") {
        let (mut from, mut to) = (String::new(), String::new());
        for segment in diff_words(&old, &new) {
            match segment {
                Segment::Same(text) => { from += &text; to += &text }
                Segment::Removed(text) => from += &text,
                Segment::Added(text) => to += &text,
            }
        }
        prop_assert_eq!((from, to), (old, new));
    }
}
