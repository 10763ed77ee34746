use pinhold_core::{Class, Pin, Variant};
use proptest::prelude::*;

use super::*;

fn names(names: &[impl AsRef<str>]) -> PinnedNames {
    let mut pins = Pins::empty("crm");
    for name in names.iter().map(AsRef::as_ref) {
        let variant = Variant::new(tool(name, "").into());
        pins.insert(Pin::with_class(
            Kind::Tool,
            name,
            variant,
            Class::ReadOnly,
            "",
        ));
    }
    PinnedNames::new([&pins])
}

#[test]
fn look_alikes_shadow_at_any_distance() {
    let pinned = names(&["list_files", "get_user"]);
    for name in [
        "gеt_usеr",
        "ｇｅｔ＿ｕｓｅｒ",
        "GET-USER",
        "g\u{200b}e\u{200b}t_user",
    ] {
        assert_eq!(
            pinned.shadowed_by(name, 0).unwrap().name,
            "get_user",
            "{name}"
        );
    }
    for name in ["LIST_FILES", "Iist_fiIes"] {
        assert_eq!(
            pinned.shadowed_by(name, 0).unwrap().name,
            "list_files",
            "{name}"
        );
    }
    assert_eq!(pinned.shadowed_by("get_team", 2), None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn finds_the_nearest_name_as_plain_levenshtein_would(
        pinned in prop::collection::vec("[abc]{0,7}", 1..12),
        name in "[abc]{0,7}",
        limit in 0usize..4,
    ) {
        let distance = |other: &String| strsim::levenshtein(other, &name);
        let nearest = pinned.iter().map(distance).min().filter(|it| *it <= limit);
        let found = names(&pinned).shadowed_by(&name, limit);
        prop_assert_eq!(found.map(|it| distance(&it.name)), nearest);
    }
}
