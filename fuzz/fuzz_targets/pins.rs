//! A pin file that can be read is written back as one that reads the same.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pinhold_core::{Manifest, Pins, hash};
use pinhold_json::Value;

fuzz_target!(|text: &str| {
    if let Ok(value) = Value::parse(text.as_bytes()) {
        let _ = Manifest::read(&value, "crm");
        hash(&value);
    }
    match Pins::parse(text) {
        Ok(pins) => {
            let written = pins.to_text();
            assert_eq!(Pins::parse(&written).unwrap().to_text(), written);
        }
        Err(error) => assert!(!error.to_string().contains(['\u{1b}', '\u{202e}'])),
    }
});
