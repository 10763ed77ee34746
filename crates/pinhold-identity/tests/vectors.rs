//! The published test vectors, whose signatures another JOSE library made.

use pinhold_identity::Bundles;
use pinhold_identity::signed::{Call, hash_arguments};
use pinhold_json::Doc;
use serde_json::Value;

fn vectors() -> Value {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../docs/signed-calls.vectors.json"
    );
    serde_json::from_str(&pinhold_system::read_text(path.as_ref()).unwrap()).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn arguments_hash_as_published() {
    for case in vectors()["arguments"].as_array().unwrap() {
        let sent = Doc::parse(text(&case["sent"]).to_owned().into(), 8).unwrap();
        assert_eq!(
            hash_arguments(Some(sent.root())).to_string(),
            case["args"],
            "{case}"
        );
    }
}

#[test]
fn signatures_have_their_published_outcomes() {
    let (all, file) = (vectors(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, text(&all["bundle"])).unwrap();
    let bundles = Bundles::read(text(&all["trust_domain"]), file.path()).unwrap();
    let at = all["at"].as_u64().unwrap();
    let open = |case: &Value| bundles.open::<Call>(text(&case["token"]), at);
    for case in all["calls"].as_array().unwrap() {
        let outcome = open(case).map_or_else(|why| why.word(), |_| "valid");
        assert_eq!(outcome, case["outcome"], "{}", case["case"]);
    }
    let [first, second] = [0, 1].map(|index| open(&all["calls"][index]).unwrap());
    let (vote, approval) = (
        &all["vote_on_the_first_call"],
        &all["approval_of_the_first_call"],
    );
    assert!(
        bundles
            .open_vote(text(vote), &first, at)
            .unwrap()
            .statement
            .approve
    );
    assert!(bundles.open_vote(text(vote), &second, at).is_err());
    assert!(bundles.open_approval(text(approval), &first, at).is_ok());

    let token = first.token.as_bytes();
    for place in (0..token.len()).step_by(7) {
        let mut changed = token.to_vec();
        changed[place] = if token[place] == b'A' { b'B' } else { b'A' };
        let changed = String::from_utf8(changed).unwrap();
        assert!(bundles.open::<Call>(&changed, at).is_err(), "byte {place}");
        assert!(bundles.open::<Call>(&first.token[..place], at).is_err());
    }
}
