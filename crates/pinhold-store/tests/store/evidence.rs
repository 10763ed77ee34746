use std::time::Duration;

use jiff::Timestamp;
use pinhold_store::{Entry, EntryKind, Error, Filter, Record, Retention, Store};

use crate::support::*;

/// 3,000 records of several shapes, in 30 batches from two writers.
async fn filled(home: &Home) -> Store {
    let stores = [home.open().await, home.open().await];
    for n in 0..3000_usize {
        let log = stores[n / 100 % 2].log();
        let tool = ["get_user", "getXuser", "Élan \"100%\""][n % 3];
        let kind = [EntryKind::Call, EntryKind::Refusal][usize::from(n % 7 == 0)];
        log.record(&Entry {
            kind,
            agent: if n == 1234 { "rare" } else { "local" },
            would_stop: n % 500 == 0,
            ..call(tool)
        });
        if n % 100 == 99 {
            log.flush().await.unwrap();
        }
    }
    stores[0].clone()
}

#[tokio::test]
async fn searches_agree_with_reading_everything() {
    let home = Home::new();
    let store = filled(&home).await;
    let all = records(&store, &Filter::default()).await;
    assert_eq!(
        (all.len(), store.record_count().await.unwrap()),
        (3000, 3000)
    );
    let (middle, none) = (all[1500].time, Filter::default);
    let text = |text: &str| Filter {
        text: Some(text.into()),
        ..none()
    };
    type Wanted<'a> = &'a dyn Fn(&Record) -> bool;
    let cases: [(Filter, Wanted); 10] = [
        (none(), &|_| true),
        (
            Filter {
                agent: Some("rare".into()),
                ..none()
            },
            &|r| r.event.agent == "rare",
        ),
        (
            Filter {
                server: Some("' OR 1=1 --".into()),
                ..none()
            },
            &|_| false,
        ),
        (
            Filter {
                tool: Some("Élan \"100%\"".into()),
                ..none()
            },
            &|r| r.event.tool.contains('%'),
        ),
        (
            Filter {
                would_stop: true,
                ..none()
            },
            &|r| r.event.would_stop,
        ),
        (
            Filter {
                since: Some(middle),
                ..none()
            },
            &|r| r.time >= middle,
        ),
        (
            Filter {
                until: Some(middle),
                ..none()
            },
            &|r| r.time < middle,
        ),
        (text("CRM:GET_"), &|r| r.event.tool == "get_user"),
        (text("éLAN refusal"), &|r| {
            r.event.tool.contains('%') && r.event.kind == EntryKind::Refusal
        }),
        (
            Filter {
                kinds: vec![EntryKind::Refusal],
                ..none()
            },
            &|r| r.event.kind == EntryKind::Refusal,
        ),
    ];
    for (filter, wanted) in cases {
        let expected: Vec<_> = all
            .iter()
            .filter(|record| wanted(record))
            .cloned()
            .collect();
        assert_eq!(records(&store, &filter).await, expected, "{filter:?}");
        let (mut paged, mut cursor) = (Vec::new(), None);
        loop {
            let page = store.records_before(&filter, cursor, 170).await.unwrap();
            paged.extend(page.records);
            let Some(next) = page.next else { break };
            cursor = Some(next);
        }
        paged.reverse();
        assert_eq!(paged, expected, "{filter:?}");
    }

    let stopped = store
        .tally(&Filter {
            would_stop: true,
            ..none()
        })
        .await
        .unwrap();
    assert_eq!(stopped.iter().map(|tally| tally.records).sum::<i64>(), 6);
    let chart = store
        .activity(Timestamp::now() - HOUR, HOUR / 6)
        .await
        .unwrap();
    let totals = chart
        .iter()
        .fold((0, 0), |sum, at| (sum.0 + at.calls, sum.1 + at.refusals));
    assert_eq!(totals, (2571, 429));
}

#[tokio::test]
async fn arguments_are_kept_only_as_a_keyed_hash() {
    let (home, other) = (Home::new(), Home::new());
    let mut hashes = Vec::new();
    for home in [&home, &home, &other] {
        let store = home.open().await;
        store.log().admit(&call("get")).await.unwrap();
        let last = records(&store, &Filter::default()).await.pop().unwrap();
        hashes.push(last.arguments_hash.unwrap());
    }
    assert!(hashes[0] == hashes[1] && hashes[1] != hashes[2]);
    assert!(!home.holds(b"plain-argument"));
}

#[tokio::test]
async fn every_admitted_call_is_written_by_closing() {
    let home = Home::new();
    let store = home.open().await;
    for _ in 0..20_000 {
        store.log().admit(&call("get")).await.unwrap();
    }
    store.close().await.unwrap();
    assert!(store.log().admit(&call("get")).await.is_err());
    let report = home.open().await.verify(vec![]).await.unwrap();
    assert_eq!((report.records, report.problems), (20_000, vec![]));
}

#[tokio::test]
async fn calls_are_refused_while_nothing_can_be_written() {
    let home = Home::new();
    let store = home.open().await;
    let mut admitted = 0;
    for _ in 0..100 {
        store.log().admit(&call("get")).await.unwrap();
        admitted += 1;
    }
    home.execute("ALTER TABLE evidence_minutes RENAME TO elsewhere");
    eventually("a refusal", async || {
        let result = store.log().admit(&call("get")).await;
        admitted += i64::from(result.is_ok());
        matches!(result, Err(Error::Unrecorded(cause)) if cause.contains("evidence_minutes"))
    })
    .await;
    assert!(store.log().admit(&call("refused")).await.is_err());
    assert!(store.log().admit_durably(&call("refused")).await.is_err());
    assert!(store.log().failure().is_some());

    home.execute("ALTER TABLE elsewhere RENAME TO evidence_minutes");
    eventually("recovery without a call", async || {
        store.log().failure().is_none()
    })
    .await;
    store.log().admit_durably(&call("get")).await.unwrap();
    let report = store.verify(vec![]).await.unwrap();
    assert_eq!((report.records, report.problems), (admitted + 1, vec![]));
}

#[tokio::test]
async fn what_overflows_the_queue_is_counted() {
    let home = Home::local();
    let (store, sql) = (home.open().await, home.sql());
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    let detail = serde_json::json!(1);
    for _ in 0..33_000 {
        store.log().record(&call("get").with_detail(&detail));
    }
    assert!(store.log().admit(&call("get")).await.is_err());
    sql.execute_batch("COMMIT").unwrap();
    store.close().await.unwrap();
    let notices = Filter {
        kinds: vec![EntryKind::Notice],
        ..Filter::default()
    };
    let lost = records(&store, &notices).await.into_iter();
    let lost = lost.map(|record| record.event.detail.unwrap()["records"].as_i64().unwrap());
    assert_eq!(lost.sum::<i64>(), 33_000 - 32_768);
}

#[tokio::test]
async fn retention_leaves_a_log_that_verifies() {
    let home = Home::new();
    let store = filled(&home).await;
    let kept = store.checkpoints().await.unwrap();
    store
        .prune(Retention {
            age: HOUR,
            max_records: None,
        })
        .await
        .unwrap();
    assert_eq!(store.record_count().await.unwrap(), 3000);

    store
        .prune(Retention {
            age: HOUR,
            max_records: Some(1000),
        })
        .await
        .unwrap();
    let report = store.verify(kept.clone()).await.unwrap();
    assert_eq!(
        (report.records, report.checkpoints_matched, report.problems),
        (1001, 2, vec![])
    );

    store
        .prune(Retention {
            age: Duration::ZERO,
            max_records: None,
        })
        .await
        .unwrap();
    store.log().admit(&call("get")).await.unwrap();
    let report = store.verify(kept).await.unwrap();
    assert_eq!((report.checkpoints_expired, report.problems), (2, vec![]));
    assert!(report.records <= 3);
}

#[tokio::test]
async fn any_name_can_be_recorded_and_found() {
    let home = Home::new();
    let store = home.open().await;
    for name in ["nul\0", "?1 $1 '; --", "line\nbreak", "\u{10ffff}"] {
        store.log().admit_durably(&call(name)).await.unwrap();
        let filter = Filter {
            tool: Some(name.into()),
            ..Filter::default()
        };
        assert_eq!(records(&store, &filter).await[0].event.tool, name);
    }
    store
        .log()
        .admit_durably(&call(&"é".repeat(1 << 20)))
        .await
        .unwrap();
    let last = records(&store, &Filter::default()).await.pop().unwrap();
    assert_eq!(last.event.tool.len(), 256);
    assert_eq!(store.verify(vec![]).await.unwrap().problems, []);
}
