use std::time::Duration;

use pinhold_store::{Checkpoint, Retention, Store, Target};

use crate::support::*;

/// Batches 1 to 3 are one writer's, 4 is a change to the state, and 5 to 7 are another writer's.
async fn logged(home: &Home) -> Store {
    let (first, second) = (home.open().await, home.open().await);
    let write = async |store: &Store| {
        for _ in 0..3 {
            for tool in ["get", "put", "get"] {
                store.log().record(&call(tool));
            }
            store.log().flush().await.unwrap();
        }
    };
    write(&first).await;
    first
        .block(
            Target::Agent {
                agent: "bot".into(),
            },
            "ann",
            "",
        )
        .await
        .unwrap();
    write(&second).await;
    assert_eq!(problems(&first, vec![]).await, [""; 0]);
    first
}

async fn problems(store: &Store, kept: Vec<Checkpoint>) -> Vec<&'static str> {
    let report = store.verify(kept).await.unwrap();
    report.problems.iter().map(|problem| problem.kind).collect()
}

#[tokio::test]
async fn each_kind_of_tampering_shows_and_later_writes_do_not_hide_it() {
    let swap = "UPDATE evidence SET id = 99 WHERE id = 1; UPDATE evidence SET id = 1 WHERE id = 2;
                UPDATE evidence SET id = 2 WHERE id = 99";
    let cases = [
        (
            "UPDATE evidence SET events = replace(events, 'put', 'get') WHERE id = 2",
            "edited",
        ),
        (
            "UPDATE evidence SET events = replace(events, 'ann', 'bob')",
            "edited",
        ),
        ("UPDATE evidence SET at = at + 1 WHERE id = 7", "edited"),
        ("UPDATE evidence SET hash = 'none' WHERE id = 7", "edited"),
        (
            "UPDATE evidence SET writer = 'other' WHERE id = 7",
            "edited",
        ),
        (
            "UPDATE evidence SET entries = substr(entries, 23) WHERE id = 2",
            "edited",
        ),
        (
            "UPDATE evidence SET entries = substr(entries, 23) || substr(entries, 1, 22)",
            "edited",
        ),
        (swap, "reordered"),
        ("DELETE FROM evidence WHERE id = 1", "removed"),
        ("DELETE FROM evidence WHERE id = 2", "removed"),
        ("DELETE FROM evidence WHERE id = 7", "removed"),
        (
            "DELETE FROM evidence WHERE id > 4; DELETE FROM evidence_chains WHERE batch > 4",
            "removed",
        ),
        (
            "DELETE FROM evidence; DELETE FROM evidence_chains",
            "removed",
        ),
        (
            "DELETE FROM evidence WHERE id = 7; UPDATE evidence_extent SET next_batch = 7",
            "edited",
        ),
        (
            "DELETE FROM evidence WHERE id = 1; UPDATE evidence_extent SET first_batch = 2",
            "edited",
        ),
        (
            "DELETE FROM evidence; DELETE FROM evidence_extent",
            "edited",
        ),
        ("DELETE FROM evidence_postings WHERE batch = 4", "index"),
        (
            "UPDATE evidence_shapes SET tool = 'other' WHERE tool = 'put'",
            "index",
        ),
        ("UPDATE evidence_minutes SET first_batch = 6", "index"),
    ];
    for (sql, kind) in cases {
        let home = Home::new();
        let store = logged(&home).await;
        home.execute(sql);
        let found = problems(&store, vec![]).await;
        assert!(found.contains(&kind), "{sql}: {found:?}");
        home.open().await.log().admit(&call("get")).await.unwrap();
        assert_ne!(problems(&store, vec![]).await, [""; 0], "{sql}");
    }
}

#[tokio::test]
async fn a_problem_names_its_records() {
    let home = Home::new();
    let store = logged(&home).await;
    home.execute("DELETE FROM evidence WHERE id = 2");
    let report = store.verify(vec![]).await.unwrap();
    assert!(
        report.problems[1]
            .message
            .starts_with("records 4 to 6 of chain ")
    );
}

#[tokio::test]
async fn retention_does_not_clear_tampering_away() {
    let home = Home::new();
    let store = logged(&home).await;
    home.execute("UPDATE evidence SET at = 0 WHERE id < 3");
    let age = Duration::from_secs(86_400);
    store
        .prune(Retention {
            age,
            max_records: None,
        })
        .await
        .unwrap();
    assert_eq!(problems(&store, vec![]).await, ["reported"]);
}

#[tokio::test]
async fn a_kept_checkpoint_shows_a_return_to_an_older_copy() {
    let home = Home::new();
    let store = logged(&home).await;
    home.execute("CREATE TABLE saved AS SELECT * FROM evidence_extent");
    home.open()
        .await
        .log()
        .admit(&call("regret"))
        .await
        .unwrap();
    let line = store
        .checkpoints()
        .await
        .unwrap()
        .pop()
        .unwrap()
        .to_string();
    let kept = Checkpoint::find(&format!("Jan 2 host pinhold[7]: {line}\r"))
        .unwrap()
        .unwrap();
    assert_eq!(
        store
            .verify(vec![kept.clone()])
            .await
            .unwrap()
            .checkpoints_matched,
        1
    );
    let forged = Checkpoint {
        seq: 2,
        ..kept.clone()
    };
    assert_eq!(problems(&store, vec![forged]).await, ["checkpoint"]);

    let undo = "DELETE FROM evidence WHERE id = 8; DELETE FROM evidence_extent;
                INSERT INTO evidence_extent SELECT * FROM saved";
    home.execute(undo);
    assert_eq!(problems(&store, vec![]).await, [""; 0]);
    assert_eq!(problems(&store, vec![kept.clone()]).await, ["checkpoint"]);
    home.open().await.log().admit(&call("get")).await.unwrap();
    assert_eq!(problems(&store, vec![kept]).await, ["checkpoint"]);
}

#[test]
fn an_unreadable_checkpoint_says_why() {
    assert!(Checkpoint::find("an ordinary line").is_none());
    let why = |line| Checkpoint::find(line).unwrap().unwrap_err();
    assert!(why(r#"pinhold-checkpoint {"v":2}"#).contains("upgrade pinhold"));
    assert!(why(r#"pinhold-checkpoint {"v":1,"lo"#).contains("incomplete"));
}
