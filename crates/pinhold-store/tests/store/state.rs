use std::time::Duration;

use pinhold_core::{Kind, Mode, Pins, SignalClass};
use pinhold_store::{Error, Message, NewMark, Outgoing, Seen, ServerCheck, Signal, Store, Target};

use crate::support::*;

fn alert() -> Outgoing {
    Outgoing {
        channel: "slack".into(),
        server: "dns".into(),
        message: Message::Alert("drift".into()),
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn processes_that_start_together_share_one_state() {
    let home = Home::new();
    let opening = (0..8).map(|_| Store::open(home.options("one")));
    let stores = tokio::task::JoinSet::from_iter(opening).join_all().await;
    let stores: Vec<_> = stores.into_iter().map(Result::unwrap).collect();
    assert!(
        stores
            .iter()
            .all(|store| store.mark_key() == stores[0].mark_key())
    );

    let tool = Target::Tool {
        server: "dns".into(),
        tool: "set".into(),
    };
    let mut changes = stores[1].watch();
    assert!(stores[0].block(tool, "ann", "incident").await.unwrap());
    assert!(
        stores[0]
            .snapshot()
            .block("any", "dns", Some("set"))
            .is_some()
    );
    changes.changed().await.unwrap();
    let snapshot = stores[1].snapshot();
    assert_eq!(
        snapshot.block("any", "dns", Some("set")).unwrap().note,
        "incident"
    );
    assert!(snapshot.block("any", "dns", Some("get")).is_none());
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_user_can_read_the_state() {
    use std::os::unix::fs::PermissionsExt;
    let home = Home::local();
    let store = home.open().await;
    store.marks_since(0).await.unwrap();
    assert!(home.paths().len() >= 8);
    for path in home.paths() {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let home = Home::new();
    home.open().await;
    home.execute("UPDATE versions SET version = 99");
    let error = Store::open(home.options("one")).await.err().unwrap();
    assert!(matches!(error, Error::Newer { found: 99, .. }));
    assert!(error.to_string().contains("upgrade pinhold"));
}

#[tokio::test]
async fn serials_only_rise_and_looking_creates_nothing() {
    let home = Home::new();
    let options = home.options("one");
    assert_eq!(Seen::load(&options).unwrap().serial("dns"), 0);
    assert!(!home.paths()[0].exists());
    assert_eq!(Seen::raise_serial(&options, "dns", 7).unwrap(), 7);
    let store = home.open().await;
    assert_eq!(store.raise_serial("dns", 5).await.unwrap(), 7);
    assert_eq!(store.raise_serial("dns", 9).await.unwrap(), 9);
    assert_eq!(Seen::load(&options).unwrap().serial("dns"), 9);
}

#[test]
fn each_configuration_has_its_own_state() {
    let home = Home::local();
    for (id, serial) in [("one", 9), ("two", 3)] {
        let highest = Seen::raise_serial(&home.options(id), "dns", serial);
        assert_eq!(highest.unwrap(), serial);
    }
}

#[tokio::test]
async fn a_quarantine_lasts_until_it_is_released() {
    let home = Home::new();
    let first = drifted("set", "[1]");
    let store = home.open().await;
    store
        .quarantine(vec![first.clone(), first.clone()])
        .await
        .unwrap();
    assert!(
        store
            .acknowledge("dns", Kind::Tool, "set", "ann")
            .await
            .unwrap()
    );
    store.quarantine(vec![drifted("set", "[2]")]).await.unwrap();

    let overtaken = store.release_approved("dns", Kind::Tool, "set", 0, "pins");
    assert!(!overtaken.await.unwrap());

    let store = home.open().await;
    assert!(
        store
            .snapshot()
            .quarantine("dns", Kind::Tool, "set")
            .is_some()
    );
    assert!(
        store
            .snapshot()
            .quarantine("dns", Kind::Prompt, "set")
            .is_none()
    );
    let held = store
        .release("dns", Kind::Tool, "set", "ann")
        .await
        .unwrap()
        .unwrap();
    assert_eq!(
        (&*held.live, held.since, held.acknowledged_by),
        ("[2]", first.since, None)
    );
    assert_eq!(store.snapshot().quarantines("dns").count(), 0);
    assert_eq!(
        decisions(&store).await,
        ["quarantined", "kept", "quarantined", "released"]
    );
}

#[tokio::test]
async fn a_signal_is_new_once_per_change() {
    let home = Home::new();
    let (one, two) = (home.open().await, home.open().await);
    let report = async |store: &Store, view, details: &[&str]| {
        let signal = pinhold_core::Signal::new(SignalClass::PinUnavailable, &Pins::empty("dns"));
        let signals = (details.iter())
            .map(|detail| Signal::of(&signal.clone().with_detail(detail), Mode::Enforce, None));
        let new = store.report_signals("dns", view, signals.collect(), |_| vec![alert()]);
        new.await.unwrap().len()
    };
    assert_eq!(report(&one, "a", &["x", "x"]).await, 1);
    assert_eq!(report(&two, "a", &["x"]).await, 0);
    assert_eq!(report(&two, "b", &["x"]).await, 0);
    assert_eq!(report(&two, "b", &[]).await, 0);
    assert_eq!(report(&one, "a", &["x", "y"]).await, 1);
    assert_eq!(one.signals().await.unwrap().len(), 2);
    assert_eq!(report(&one, "a", &[]).await, 0);
    assert_eq!(report(&one, "a", &["x"]).await, 1);
    assert_eq!(decisions(&one).await.len(), 3);
    assert_eq!(one.lease_deliveries(9, HOUR).await.unwrap().len(), 3);
}

#[tokio::test]
async fn a_failed_check_keeps_what_was_known() {
    let home = Home::new();
    let store = home.open().await;
    let good = ServerCheck {
        server: "dns".into(),
        at: jiff::Timestamp::UNIX_EPOCH,
        error: None,
        last_success: None,
        protocol: None,
        version: None,
        items: vec![pinhold_store::ItemState {
            kind: Kind::Tool,
            name: "set".into(),
            state: "served".into(),
            class: None,
        }],
    };
    store.save_check(good.clone()).await.unwrap();
    let at = jiff::Timestamp::now();
    let bad = ServerCheck {
        at,
        error: Some("down".into()),
        items: vec![],
        ..good.clone()
    };
    store.save_check(bad).await.unwrap();
    let check = store.checks().await.unwrap().remove(0);
    assert_eq!(
        (check.at, check.last_success, check.items),
        (at, Some(good.at), good.items)
    );
}

#[tokio::test]
async fn marks_keep_their_first_origin_across_configurations() {
    let home = Home::local();
    let (one, two) = (
        home.open().await,
        Store::open(home.options("two")).await.unwrap(),
    );
    let marks = |bytes: std::ops::Range<u8>| {
        let mark = |byte| NewMark {
            hash: [byte; 16],
            kind: "key".into(),
            probe: u64::MAX,
        };
        bytes.map(mark).collect::<Vec<_>>()
    };
    assert_eq!(two.marks_stamp().unwrap(), 0);
    one.add_marks("db", marks(0..1), 3).await.unwrap();
    assert_ne!(two.marks_stamp().unwrap(), 0);
    let (_, cursor) = two.marks_since(0).await.unwrap();

    two.add_marks("db", marks(0..100), 3).await.unwrap();
    let (mut first, _) = two.marks_since(0).await.unwrap();
    first.retain(|mark| mark.hash[0] <= 1);
    assert_eq!(first.len(), 1);
    assert_eq!((&*first[0].config, first[0].probe), ("one", u64::MAX));
    let (later, _) = one.marks_since(cursor).await.unwrap();
    assert_eq!(
        later.iter().map(|mark| mark.hash[0]).collect::<Vec<_>>(),
        [97, 98, 99]
    );
}

#[tokio::test]
async fn zone_marks_expire_or_are_cleared() {
    let home = Home::new();
    let (one, two) = (home.open().await, home.open().await);
    one.mark_zone("bot", "hr", HOUR).await.unwrap();
    one.mark_zone("bot", "old", Duration::ZERO).await.unwrap();
    assert_eq!(two.zone_marks(Some("bot")).await.unwrap().len(), 1);
    assert_eq!(two.zone_marks(Some("other")).await.unwrap().len(), 0);
    assert_eq!(one.snapshot().zone_marks("bot").count(), 1);
    assert_eq!(one.clear_zone_marks("bot", "ann").await.unwrap(), 1);
    assert_eq!(one.snapshot().zone_marks("bot").count(), 0);
}

#[tokio::test]
async fn a_message_has_one_sender_and_is_retried_after_a_restart() {
    let home = Home::new();
    let store = home.open().await;
    store.enqueue(vec![alert()]).await.unwrap();
    // A lease of no length is one whose holder has died.
    let first = store
        .lease_deliveries(9, Duration::ZERO)
        .await
        .unwrap()
        .remove(0);
    let second = store.lease_deliveries(9, HOUR).await.unwrap().remove(0);
    assert_eq!((&second.id, second.attempt), (&first.id, 2));
    assert!(
        home.open()
            .await
            .lease_deliveries(9, HOUR)
            .await
            .unwrap()
            .is_empty()
    );
    store
        .undelivered(&first, "refused", Some(Duration::ZERO))
        .await
        .unwrap();

    let store = home.open().await;
    eventually("the retry", async || {
        !store.lease_deliveries(9, HOUR).await.unwrap().is_empty()
    })
    .await;
    store.delivered(&first).await.unwrap();
    assert_eq!(store.next_delivery().await.unwrap(), None);
    assert_eq!(decisions(&store).await, ["delayed"]);
}

#[tokio::test]
async fn records_expire_and_are_taken_once() {
    let home = Home::new();
    let store = home.open().await;
    store.put("login", "a", "1", Some(HOUR)).await.unwrap();
    store
        .put("login", "b", "2", Some(Duration::ZERO))
        .await
        .unwrap();
    store.put("report", "a", "3", None).await.unwrap();
    assert_eq!(
        store.list("login").await.unwrap(),
        [("a".into(), "1".into())]
    );
    assert_eq!(store.take("login", "b").await.unwrap(), None);
    assert_eq!(
        store.take("login", "a").await.unwrap().as_deref(),
        Some("1")
    );
    assert_eq!(store.take("login", "a").await.unwrap(), None);
    assert_eq!(
        store.get("report", "a").await.unwrap().as_deref(),
        Some("3")
    );
}

#[tokio::test]
async fn no_process_can_miss_a_mark_that_was_added() {
    let home = Home::new();
    let (one, two) = (home.open().await, home.open().await);
    let (mut stamp, mut cursor) = (two.marks_stamp().unwrap(), 0);
    for byte in 0..5 {
        let mark = NewMark {
            hash: [byte; 16],
            kind: "key".into(),
            probe: 0,
        };
        one.add_marks("db", vec![mark], 2).await.unwrap();
        let before = std::mem::replace(&mut stamp, two.marks_stamp().unwrap());
        assert_ne!(stamp, before);
        let new;
        (new, cursor) = two.marks_since(cursor).await.unwrap();
        assert_eq!(new[0].hash, [byte; 16]);
    }
    assert_eq!(two.marks_since(0).await.unwrap().0.len(), 2);
}
