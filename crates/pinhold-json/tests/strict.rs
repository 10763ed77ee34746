//! What the parser accepts and refuses, and what can be read afterwards.

use bytes::Bytes;
use pinhold_json::{Cause, Doc, Error, Kind, MAX_DEPTH, Value, same_when_folded, unescape};

fn parse(text: impl AsRef<[u8]>) -> Result<Doc, Error> {
    Doc::parse(Bytes::copy_from_slice(text.as_ref()), 8)
}

fn cause(text: impl AsRef<[u8]>) -> Cause {
    parse(text).unwrap_err().cause()
}

#[test]
fn anything_beyond_the_rfc_is_refused() {
    for text in [
        "",
        " ",
        "{",
        "[1,]",
        "[,1]",
        "{,}",
        r#"{"a":1,}"#,
        r#"{"a"}"#,
        "{a:1}",
        "'a'",
        "[1}",
        r#"{"a":1]"#,
        "01",
        "-",
        "1.",
        ".5",
        "+1",
        "1e",
        "1e+",
        "0x1",
        "NaN",
        "tru",
        "True",
        "1 2",
        "{}{}",
        "[1 2]",
        "/**/1",
        "\u{FEFF}{}",
        "\u{C}1",
        "1\0",
        r#""\x41""#,
        r#""\u12""#,
        r#""\u+123""#,
        "\"a\nb\"",
        "\"abc",
        "\"abc\\",
    ] {
        assert!(parse(text).is_err(), "{text:?}");
    }
    assert_eq!(cause(b"\"\xED\xA0\x80\""), Cause::InvalidUtf8);
    assert_eq!(cause(b"\xFF\xFE{\0}\0"), Cause::InvalidUtf8);
}

#[test]
fn an_error_names_the_place_but_not_the_text() {
    let error = parse("{\n  \"é\": secret\n}").unwrap_err();
    assert_eq!(error.to_string(), "expected a value at line 2, column 8");
}

#[test]
fn a_repeated_key_is_refused_however_it_is_spelled() {
    let many: String = (0..100_000).map(|n| format!("\"k{n}\":0,")).collect();
    for text in [
        r#"{"a":1,"a":1}"#,
        r#"{"a":{"a":1},"b":[],"\u0061":2}"#,
        r#"[{"x":{"é":1,"\u00E9":2}}]"#,
        r#"{"😀":1,"\ud83d\ude00":2}"#,
        r#"{"\ud800":1,"\udc00":2}"#,
        &format!("{{{many}\"k77\":1}}"),
    ] {
        assert_eq!(cause(text), Cause::DuplicateKey);
    }
    assert!(parse(format!("{{{many}\"k\":1}}")).is_ok());
    assert!(parse(r#"{"a":{"a":1},"A":{"a":"a"}}"#).is_ok());
}

#[test]
fn nesting_is_bounded_and_the_deepest_value_can_be_walked() {
    let nested = |depth| Bytes::from("{\"a\":".repeat(depth) + "0" + &"}".repeat(depth));
    assert!(parse(nested(8)).is_ok());
    assert_eq!(cause(nested(9)), Cause::TooDeep(8));
    let error = Doc::parse(nested(100_000), usize::MAX).unwrap_err();
    assert_eq!(error.cause(), Cause::TooDeep(MAX_DEPTH));

    let doc = Doc::parse(nested(MAX_DEPTH), usize::MAX).unwrap();
    let mut canonical = Vec::new();
    doc.root().write_canonical(&mut canonical);
    assert_eq!(
        doc.root().to_value().unwrap().to_string().as_bytes(),
        canonical
    );
    assert!(doc.root().to_serde().is_object());
}

#[test]
fn values_are_read_in_place() {
    let doc = parse(r#" {"id": 7, "p\u0061rams": {"list": [1.50, "a\nb", true, null]}} "#).unwrap();
    let list = doc.root().get("params").unwrap().get("list").unwrap();
    assert_eq!(doc.slice(list), r#"[1.50, "a\nb", true, null]"#);
    let items: Vec<_> = doc.at(doc.span(list)).items().collect();
    assert_eq!((items[0].as_f64(), items[0].as_i64()), (Some(1.5), None));
    assert!(items[1].is_str("a\nb") && !items[1].is_str("a\\nb"));
    assert_eq!(
        (items[2].as_bool(), items[3].kind()),
        (Some(true), Kind::Null)
    );
    assert_eq!(doc.root().get("id").unwrap().as_i64(), Some(7));
    assert_eq!(list.members().count() + doc.root().items().count(), 0);
    let strings: Vec<_> = doc
        .root()
        .strings()
        .filter_map(|raw| raw.as_str())
        .collect();
    assert_eq!(strings, ["id", "params", "list", "a\nb"]);
}

#[test]
fn a_lone_surrogate_passes_but_makes_no_tree() {
    let doc = parse(r#""cut \ud83d\u0041""#).unwrap();
    assert_eq!(doc.root().as_str().unwrap(), "cut \u{FFFD}A");
    assert_eq!(
        doc.root().to_value().unwrap_err().cause(),
        Cause::LoneSurrogate
    );
}

#[test]
fn a_fragment_can_be_unescaped() {
    assert_eq!(unescape(br"C:\dir\n\u00e9 \u12\"), "C:\\dir\né \\u12\\");
}

#[test]
fn keys_that_differ_only_by_case_are_found() {
    for (text, first, second) in [
        (r#"{"name":1,"x":2,"NAME":3}"#, "name", "NAME"),
        (r#"{"params":1,"param\u017f":2}"#, "params", "paramſ"),
        (r#"{"\u212Aey":1,"key":2}"#, "\u{212A}ey", "key"),
    ] {
        let doc = parse(text).unwrap();
        let (a, b) = doc.root().case_twins().unwrap();
        assert!(a.is_str(first) && b.is_str(second) && same_when_folded(first, second));
    }
    let doc = parse(r#"{"ß":1,"ss":2,"b":[{"x":1,"X":2}]}"#).unwrap();
    assert!(doc.root().case_twins().is_none());
    let twins = doc.root().descendants().find_map(|raw| raw.case_twins());
    assert!(twins.unwrap().1.is_str("X"));
}

#[test]
fn a_tree_keeps_key_order_and_number_text() {
    let text = r#"{"z":1.0,"a/~":[1E400,-0,{}],"m":12345678901234567890123}"#;
    let value = Value::parse(text.as_bytes()).unwrap();
    assert_eq!(value.to_string(), text);
    assert_eq!(value.pointer("/a~1~0/1").unwrap().to_string(), "-0");
    assert_eq!(value.pointer("/a~1~0/01"), None);
    assert_eq!(value.get("z"), Some(&Value::from(1)));
}

#[test]
fn engines_see_the_value_that_is_on_the_wire() {
    let doc = parse(r#"[{"$serde_json::private::RawValue":"1"},1e400]"#).unwrap();
    let tree = doc.root().to_serde();
    assert_eq!(tree[0]["$serde_json::private::RawValue"], "1");
    assert_eq!(tree[1], f64::MAX);
}
