//! Every finding points at whole characters of the text that was scanned.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pinhold_json::Value;
use pinhold_scan::{Context, Scanner};

fuzz_target!(|text: &str| {
    let (scanner, context) = (Scanner::default(), Context::new("crm", ["get_user"]));
    if let Ok(definition) = Value::parse(text.as_bytes()) {
        for finding in scanner.scan_definition(&definition, &context) {
            assert!(definition.pointer(&finding.pointer).is_some());
        }
    }
    let findings = scanner.scan_text(text, &context).into_iter();
    for finding in findings.chain(scanner.scan_passage(text, "crm")) {
        assert!(text.get(finding.span).is_some());
    }
});
