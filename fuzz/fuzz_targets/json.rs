//! The strict parser agrees with serde_json, and every form that it writes reads back the same.

#![no_main]

use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use pinhold_json::{Cause, Doc, Value};

fuzz_target!(|data: &[u8]| {
    pinhold_json::unescape(data);
    let grammatical = str::from_utf8(data)
        .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
    let doc = match Doc::parse(Bytes::copy_from_slice(data), 32) {
        Ok(doc) => doc,
        Err(error) => {
            assert!(
                !grammatical || matches!(error.cause(), Cause::DuplicateKey | Cause::TooDeep(_))
            );
            return;
        }
    };
    assert!(grammatical);
    for string in doc.root().strings() {
        assert_eq!(string.has_escapes(), string.bytes().contains(&b'\\'));
        // serde_json refuses lone surrogates.
        if let Ok(theirs) = serde_json::from_slice::<String>(string.bytes()) {
            assert!(string.is_str(&theirs));
        }
    }
    doc.root()
        .descendants()
        .for_each(|raw| _ = raw.case_twins());
    doc.root().to_serde();

    let form = canonical(&doc);
    assert_eq!(
        canonical(&Doc::parse(form.clone().into(), 32).unwrap()),
        form
    );
    if let Ok(value) = doc.root().to_value() {
        assert_eq!(
            value.as_object().map_or(0, |object| object.len()),
            doc.root().members().count()
        );
        for text in [
            form,
            value.to_string().into_bytes(),
            value.pretty().into_bytes(),
        ] {
            assert_eq!(Value::parse(&text).unwrap(), value);
        }
    }
});

fn canonical(doc: &Doc) -> Vec<u8> {
    let mut out = Vec::new();
    doc.root().write_canonical(&mut out);
    out
}
