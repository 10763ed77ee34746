//! Editing one member of a JSON-RPC message leaves the others as they were, and an id that is
//! salvaged from a broken message is safe to write back.

#![no_main]

use bytes::Bytes;
use libfuzzer_sys::fuzz_target;
use pinhold_json::{Doc, Raw};
use pinhold_mcp::{Capabilities, Limits, Message, Payload, lines::Salvage};

const LIMITS: Limits = Limits {
    message: 4096,
    nesting: 16,
};

fuzz_target!(|data: &[u8]| {
    if let Some(id) = Salvage::of(data).id {
        Doc::parse(id.into(), 1).unwrap();
    }
    let Ok(message) = Message::parse(Bytes::copy_from_slice(data), LIMITS) else {
        return;
    };
    assert!(!message.is_reply() || message.method().is_empty());
    message.error_code();
    Capabilities::of(message.get("capabilities"));

    let edits = [("name", Some(Payload::string("new"))), ("_meta", None)];
    let edited = Doc::parse(message.edited(&edits).into_bytes(), LIMITS.nesting).unwrap();
    assert!(edited.root().get("name").unwrap().is_str("new"));
    assert!(edited.root().get("_meta").is_none());
    assert_eq!(untouched(Some(edited.root())), untouched(message.body()));
});

fn untouched(object: Option<Raw<'_>>) -> Vec<(&[u8], &[u8])> {
    let members = object.into_iter().flat_map(Raw::members);
    let others = members.filter(|(key, _)| !key.is_str("name") && !key.is_str("_meta"));
    others
        .map(|(key, value)| (key.bytes(), value.bytes()))
        .collect()
}
