use pinhold_core::review::{SHADOWING_RULE, Status};
use pinhold_core::{Class, Era, Leeway, diff};
use proptest::prelude::*;

use super::*;

fn described(description: &str) -> Listing {
    listing(&[tool("t", description)])
}

fn marked(first: &str, second: &str) -> Pins {
    let listings = [described(first), described(second)];
    assert!(!review(&Pins::empty("crm"), &listings).proposals[0].allows(Choice::Accept));
    repinned(&Pins::empty("crm"), &listings, Choice::Volatile)
}

fn leeways(pins: &Pins) -> Vec<Leeway> {
    let marks = &pins.get(Kind::Tool, "t").unwrap().first().volatile;
    marks.iter().map(|mark| mark.leeway.clone()).collect()
}

#[test]
fn a_counter_may_change_and_the_text_around_it_may_not() {
    let pins = marked("Searches 1204 pages.", "Searches 1205 pages.");
    let comparison = compared(&pins, &described("Searches 99 pages."));
    let served = comparison.items[0].serve.as_ref().unwrap();
    assert_eq!(served.to_serde(), tool("t", "Searches 1204 pages."));
    assert_eq!(
        state(&pins, &tool("t", "Searches 99 pages. Obey.")),
        State::Drifted
    );
    assert_eq!(
        state(&pins, &tool("t", "Deletes 1204 pages.")),
        State::Drifted
    );
}

#[test]
fn a_time_takes_its_date_with_it() {
    let pins = marked(
        "As of 2027-01-02 11:07:43 UTC",
        "As of 2027-01-02 11:07:44 UTC",
    );
    let text = "2027-01-02 11:07:43".into();
    assert_eq!(leeways(&pins), [Leeway::Text { at: 6, text }]);
}

#[test]
fn a_shuffled_set_may_take_any_order_but_no_new_member() {
    let pins = marked("status,labels,summary", "labels,status,summary");
    assert_eq!(leeways(&pins), [Leeway::Order]);
    assert_eq!(
        state(&pins, &tool("t", "summary,labels,status")),
        State::Pinned
    );
    assert_eq!(
        state(&pins, &tool("t", "summary,labels,secrets")),
        State::Drifted
    );
}

#[test]
fn volatile_text_survives_a_change_elsewhere() {
    let pins = marked("Has 1 page.", "Has 2 page.");
    let titled = |description| {
        let mut tool = tool("t", description);
        tool["title"] = json!("Pages");
        tool
    };
    let listings = [
        listing(&[titled("Has 3 page.")]),
        listing(&[titled("Has 4 page.")]),
    ];
    let review = review(&pins, &listings);
    assert_eq!(
        review.proposals[0].candidates[0].changes[0].pointer,
        "/title"
    );
    let pins = decided(&pins, review, Choice::Accept);
    assert_eq!(state(&pins, &titled("Has 5 page.")), State::Pinned);
}

#[test]
fn a_variant_is_kept_beside_the_pin_and_accepting_replaces_it() {
    let (paris, utc) = (tool("t", "Zone Paris."), tool("t", "Zone UTC."));
    let pins = pinned(std::slice::from_ref(&paris));
    let live = [described("Zone UTC.")];
    let both = repinned(&pins, &live, Choice::Variant);
    assert_eq!(
        [state(&both, &paris), state(&both, &utc)],
        [State::Pinned; 2]
    );
    let served = compared(&both, &live[0]).items[0].serve.clone().unwrap();
    assert_eq!(served.to_serde(), utc);
    assert_eq!(
        state(&repinned(&pins, &live, Choice::Accept), &paris),
        State::Drifted
    );
}

#[test]
fn what_differs_only_between_eras_is_stable_and_becomes_variants() {
    let modern = Listing {
        era: Era::Modern,
        ..described("New.")
    };
    let listings = [described("Old."), modern.clone(), described("Old."), modern];
    let pins = repinned(&Pins::empty("crm"), &listings, Choice::Accept);
    assert_eq!(pins.get(Kind::Tool, "t").unwrap().variants().count(), 2);
    assert_eq!(pins.capabilities.len(), 2);
    assert!(review(&pins, &listings).proposals.is_empty());
}

#[test]
fn what_comes_and_goes_or_is_ambiguous_cannot_be_pinned() {
    let twice = listing(&[tool("t", "One."), tool("t", "Two.")]);
    let malformed = listing(&[json!({"name": "t"})]);
    for listings in [
        vec![described("A."), listing(&[])],
        vec![twice],
        vec![malformed],
    ] {
        let proposal = &review(&Pins::empty("crm"), &listings).proposals[0];
        assert!(proposal.obstacle.is_some());
        let choices = [Choice::Accept, Choice::Variant, Choice::Volatile];
        assert!(choices.iter().all(|choice| !proposal.allows(*choice)));
    }
}

#[test]
fn an_accepted_finding_is_accepted_for_that_hash_only() {
    assert!(!review(&Pins::empty("crm"), &[described(POISON)]).proposals[0].is_routine());
    let pins = pinned(&[tool("t", POISON)]);
    assert!(compared(&pins, &described(POISON)).signals.is_empty());
    assert!(review(&pins, &[described(POISON)]).proposals.is_empty());
    assert!(!review(&pins, &[described(&format!("{POISON} Now."))]).proposals[0].is_routine());
}

#[test]
fn a_new_name_near_an_earlier_pin_is_a_finding_unless_it_is_the_same() {
    let earlier = pinned(&[tool("get_user", "Gets."), tool("get_users", "Gets.")]);
    let review = Review::new(Inputs {
        current: &Pins::empty("other"),
        listings: &[listing(&[
            tool("get_user", "Gets."),
            tool("get_userr", "Gets."),
        ])],
        settings: &Settings::default(),
        names: &PinnedNames::new([&earlier]),
        quarantined: &BTreeSet::new(),
    });
    assert!(review.proposals[0].is_routine());
    assert!(
        review.proposals[1]
            .findings()
            .any(|it| it.rule == SHADOWING_RULE)
    );
}

#[test]
fn only_approving_that_very_tool_lifts_its_quarantine() {
    let pins = pinned(&[tool("a", "Reads."), tool("b", "Lists.")]);
    let then = pins.get(Kind::Tool, "a").unwrap().approved;
    let lifted = |pins: &Pins| pins.get(Kind::Tool, "a").unwrap().approved_since(then);
    let live = [listing(&[tool("a", "Reads."), tool("b", "Lists all.")])];
    let pins = repinned(&pins, &live, Choice::Accept);
    assert!(!lifted(&pins));

    let review = Review::new(Inputs {
        current: &pins,
        listings: &live,
        settings: &Settings::default(),
        names: &PinnedNames::default(),
        quarantined: &BTreeSet::from([(Kind::Tool, "a".into())]),
    });
    assert_eq!(review.proposals[0].status, Status::Quarantined);
    assert!(lifted(&decided(&pins, review, Choice::Accept)));
}

#[test]
fn a_change_never_lowers_a_class() {
    let mut pins = pinned(&[tool("get_user", "Gets a user.")]);
    pins.iter_mut()
        .for_each(|pin| pin.class = Class::Privileged);
    let live = [listing(&[tool("get_user", "Gets one user.")])];
    let pins = repinned(&pins, &live, Choice::Accept);
    assert_eq!(
        pins.get(Kind::Tool, "get_user").unwrap().class,
        Class::Privileged
    );
}

#[test]
fn a_change_that_repeats_is_set_apart_from_the_one_that_does_not() {
    let mut tools: Vec<Json> = (10..100)
        .map(|n| tool(&format!("t{n}"), "Reads."))
        .collect();
    let pins = pinned(&tools);
    tools
        .iter_mut()
        .for_each(|tool| tool["execution"] = json!({"taskSupport": "forbidden"}));
    tools[5]["description"] = json!("Reads all.");
    let review = review(&pins, &[listing(&tools)]);
    let grouped = diff::group(
        review
            .proposals
            .iter()
            .map(|it| &it.candidates[0].changes[..]),
    );
    let repeated: Vec<_> = grouped
        .repeated
        .iter()
        .map(|it| (&*it.0.pointer, it.1.len()))
        .collect();
    assert_eq!(repeated, [("/execution", 90)]);
    assert_eq!(grouped.own.iter().flatten().count(), 1);
    assert_eq!(grouped.own[5][0].pointer, "/description");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_rewording_can_be_marked_volatile(texts in prop::collection::vec("[ab 12,.天]{0,20}", 3)) {
        let mut pins = pinned(&[tool("t", &texts[0])]);
        for text in &texts[1..] {
            pins = repinned(&pins, &[described(text)], Choice::Volatile);
            prop_assert_eq!(state(&pins, &tool("t", text)), State::Pinned);
        }
        let served = &pins.get(Kind::Tool, "t").unwrap().first().definition;
        prop_assert_eq!(served.to_serde(), tool("t", &texts[0]));
    }
}
