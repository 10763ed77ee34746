//! Seeded comparisons with serde_json, on texts that are valid and nearly valid.

use bytes::Bytes;
use pinhold_json::{Cause, Doc, Value};
use proptest::{prelude::*, test_runner::RngSeed};

/// Long enough to cross several 64-byte blocks, and thick with escapes.
const CONTENTS: &str =
    r#"([a-z é😀]{0,70}|(\\\\){1,40}|\\["/bfnrt]|\\u00[0-9a-fA-F]{2}|\\ud83d\\uDE00){0,12}"#;
const NUMBER: &str = r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,5})?([eE][+-]?1?[0-9])?";

fn text() -> impl Strategy<Value = String> {
    let string = || CONTENTS.prop_map(|contents| format!("\"{contents}\""));
    let leaf = prop_oneof![string(), NUMBER, "true|false|null"];
    leaf.prop_recursive(4, 24, 5, |inner| {
        let members = prop::collection::btree_map("[a-cé😀ｚ]{0,3}", inner.clone(), 0..5);
        prop_oneof![
            prop::collection::vec(inner, 0..5)
                .prop_map(|items| format!("[{} ]", items.join(",\n"))),
            members.prop_map(|members| {
                let members = members
                    .iter()
                    .map(|(key, value)| format!("\"{key}\"\t: {value}"));
                format!("{{{}}}", members.collect::<Vec<_>>().join(","))
            }),
        ]
    })
}

fn canonical(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    value.write_canonical(&mut out);
    out
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn valid_text_reads_as_serde_json_reads_it(text in text()) {
        let doc = Doc::parse(text.clone().into(), 16).unwrap();
        for raw in doc.root().descendants() {
            let theirs: serde_json::Value = serde_json::from_slice(raw.bytes()).unwrap();
            prop_assert_eq!(raw.as_str(), theirs.as_str().map(Into::into));
            prop_assert_eq!(raw.has_escapes(), theirs.is_string() && raw.bytes().contains(&b'\\'));
            prop_assert_eq!(raw.items().count(), theirs.as_array().map_or(0, Vec::len));
            let keys = theirs.as_object().into_iter().flat_map(|object| object.keys());
            prop_assert!(raw.members().map(|(key, _)| key.as_str().unwrap()).eq(keys.map(String::as_str)));
        }
    }

    #[test]
    fn damaged_text_is_refused_when_serde_json_refuses_it(
        text in text(),
        place: prop::sample::Index,
        byte in prop::sample::select(b"\"\\u0-.e,:[]{} \n\0\xFFxRB"),
    ) {
        let mut text = text.into_bytes();
        let place = place.index(text.len());
        text[place] = byte;
        let theirs = std::str::from_utf8(&text)
            .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        match Doc::parse(Bytes::from(text), 16) {
            Ok(_) => prop_assert!(theirs),
            Err(error) => prop_assert!(!theirs || error.cause() == Cause::DuplicateKey),
        }
    }

    #[test]
    fn every_form_reads_back_as_the_same_value(text in text()) {
        let value = Value::parse(text.as_bytes()).unwrap();
        for form in [value.to_string().into_bytes(), value.pretty().into_bytes(), canonical(&value)] {
            let again = Value::parse(&form).unwrap();
            prop_assert_eq!(canonical(&again), canonical(&value));
            prop_assert_eq!(&again, &value);
        }
    }

    #[test]
    fn a_float_keeps_its_value_in_canonical_form(float in prop::num::f64::NORMAL) {
        let forms = [format!("{float}"), format!("{float:e}")]
            .map(|text| canonical(&Value::parse(text.as_bytes()).unwrap()));
        prop_assert_eq!(&forms[0], &forms[1]);
        prop_assert_eq!(str::from_utf8(&forms[0]).unwrap().parse(), Ok(float));
    }
}

#[test]
fn every_byte_after_a_backslash_is_judged_alike_at_every_offset_of_a_block() {
    for offset in 0..130 {
        for byte in 0..=u8::MAX {
            let text = [
                b"\"\\n",
                &b"a".repeat(offset)[..],
                &[b'\\', byte],
                &[b'z'; 70],
                b"\"",
            ]
            .concat();
            let valid = b"\"\\/bfnrt".contains(&byte);
            assert_eq!(
                Doc::parse(text.into(), 1).is_ok(),
                valid,
                "{byte} at {offset}"
            );
        }
    }
}

#[test]
fn unicode_escapes_are_judged_and_read_alike_at_every_offset_of_a_block() {
    let whole = [r"\u00e9", r"\u4E2d", r"\ud83d\ude00", r"\\u00e9"];
    let broken = [
        r"\u00g9", r"\u/0e9", r"\u0:e9", r"\u00e`", r"\u00e\n", r"\u@0e9",
    ];
    for escape in whole.into_iter().chain(broken) {
        for offset in 0..140 {
            let (before, after) = ("x".repeat(offset), r"y\u0431".repeat(30));
            let text = format!(r#""\n{before}{escape}{after}""#);
            let ours = Doc::parse(text.clone().into(), 1).ok();
            let ours = ours.and_then(|doc| Some(doc.root().as_str()?.into_owned()));
            assert_eq!(ours, serde_json::from_str(&text).ok(), "{text}");
        }
    }
}
