//! The canonical form against the rules of RFC 8785, and its two departures.

use bytes::Bytes;
use pinhold_json::Doc;

fn canonical(text: &str) -> String {
    let doc = Doc::parse(Bytes::copy_from_slice(text.as_bytes()), 8).unwrap();
    let mut out = Vec::new();
    doc.root().write_canonical(&mut out);
    if let Ok(value) = doc.root().to_value() {
        let mut from_tree = Vec::new();
        value.write_canonical(&mut from_tree);
        assert_eq!(from_tree, out, "{text}");
    }
    String::from_utf8(out).unwrap()
}

#[test]
fn numbers_take_ecmascripts_layout() {
    for (text, form) in [
        ("-0.0e5", "0"),
        ("0e99999999999999999999", "0"),
        ("7.250", "7.25"),
        ("12E2", "1200"),
        ("-1200e-2", "-12"),
        ("0.00314e+3", "3.14"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("25e-7", "0.0000025"),
        ("0.00000025", "2.5e-7"),
        ("5e-324", "5e-324"),
        ("17976931348623157e292", "1.7976931348623157e+308"),
    ] {
        assert_eq!(canonical(text), form);
    }
}

#[test]
fn numbers_that_a_float_would_round_stay_exact() {
    for (text, form) in [
        ("9007199254740993", "9007199254740993"),
        ("0.100000000000000000010", "0.10000000000000000001"),
        ("123456789012345678901234", "1.23456789012345678901234e+23"),
        ("10e399", "1e+400"),
        ("1e-400", "1e-400"),
        ("1e99999999999999999999", "1e99999999999999999999"),
    ] {
        assert_eq!(canonical(text), form);
    }
}

#[test]
fn strings_take_the_fewest_escapes() {
    assert_eq!(
        canonical(r#""\u0041\/\u000A\u001F\u0022\\\u007f\u00e9\uD83D\uDE00""#),
        "\"A/\\n\\u001f\\\"\\\\\u{7F}é😀\""
    );
}

#[test]
fn lone_surrogates_stay_apart() {
    assert_eq!(
        canonical(r#"["\uD800", "\udc00", "\ufffd"]"#),
        "[\"\\ud800\",\"\\udc00\",\"\u{FFFD}\"]"
    );
}

#[test]
fn keys_sort_by_utf16_code_units() {
    assert_eq!(
        canonical(
            r#"{"ｚ":1, "🔑":2, "b":{"y":[2, 1],"x":null}, "\t":3, "B":4, "":5, "10":6, "9":7}"#
        ),
        r#"{"":5,"\t":3,"10":6,"9":7,"B":4,"b":{"x":null,"y":[2,1]},"🔑":2,"ｚ":1}"#
    );
}
