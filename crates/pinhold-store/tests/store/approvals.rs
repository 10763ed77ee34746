use std::time::Duration;

use pinhold_core::Digest;
use pinhold_store::{Action, Ask, Error, Limits, Outcome, Reason, State, Target, Verdict};

use crate::support::*;

fn spend(outcome: Outcome) {
    match outcome {
        Outcome::Approved(claim) => claim.spend(),
        other => panic!("not approved: {other:?}"),
    }
}

#[tokio::test]
async fn an_approval_is_for_one_identical_call() {
    let home = Home::new();
    let (store, call) = (home.open().await, ask("[1]"));
    let request = held(&store, &call).await;
    assert_eq!(held(&store, &call).await.id, request.id);
    assert_eq!(store.lease_deliveries(9, HOUR).await.unwrap().len(), 1);
    store
        .decide(&request.id, Verdict::Approve, "ann")
        .await
        .unwrap();

    let changes: [fn(&mut Ask); 5] = [
        |ask| ask.agent = "other".into(),
        |ask| ask.server = "other".into(),
        |ask| ask.tool = "other".into(),
        |ask| ask.pin_hash = Digest::of(b"other"),
        |ask| ask.arguments = "[2]".into(),
    ];
    for change in changes {
        let mut other = call.clone();
        change(&mut other);
        let id = held(&store, &other).await.id;
        store
            .decide(&id, Verdict::Reject(None), "ann")
            .await
            .unwrap();
    }
    spend(try_call(&store, &call).await);
    assert_ne!(held(&store, &call).await.id, request.id);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_racing_calls_and_approvers_one_each_wins() {
    let home = Home::new();
    let stores = [home.open().await, home.open().await, home.open().await];
    let (mut calls, mut id) = (Vec::new(), String::new());
    for store in stores.iter().cycle().take(50) {
        let call;
        (id, call) = waiting(store, &ask("[]")).await;
        calls.push(call);
    }
    let mut approvers = tokio::task::JoinSet::new();
    for store in stores.iter().cycle().take(50) {
        let (store, id) = (store.clone(), id.clone());
        approvers.spawn(async move { store.decide(&id, Verdict::Approve, "ann").await.is_ok() });
    }
    assert_eq!(
        approvers
            .join_all()
            .await
            .iter()
            .filter(|&&won| won)
            .count(),
        1
    );

    eventually("the others ask again", async || {
        !stores[0].pending().await.unwrap().is_empty()
    })
    .await;
    let again = stores[0].pending().await.unwrap();
    assert_eq!(again.len(), 1);
    stores[1]
        .decide(&again[0].id, Verdict::Reject(None), "ann")
        .await
        .unwrap();
    let mut ran = 0;
    for call in calls {
        match call.await.unwrap() {
            Outcome::Rejected(_) => {}
            outcome => (ran, ()) = (ran + 1, spend(outcome)),
        }
    }
    assert_eq!(ran, 1);
}

#[tokio::test]
async fn a_caller_that_leaves_uses_nothing_up() {
    let home = Home::new();
    let (store, call) = (home.open().await, ask("[]"));
    let (id, waiter) = waiting(&store, &call).await;
    waiter.abort();
    store.decide(&id, Verdict::Approve, "ann").await.unwrap();

    // It leaves after taking the approval, and then at every point before that.
    drop(try_call(&store, &call).await);
    for micros in (0..4000).step_by(200) {
        let _ = tokio::time::timeout(Duration::from_micros(micros), try_call(&store, &call)).await;
        eventually("it is handed back", async || {
            store.put("turn", "of", "the writer", None).await.unwrap();
            store.approval(&id).await.unwrap().request.state == State::Approved
        })
        .await;
    }
    spend(try_call(&store, &call).await);
}

#[tokio::test]
async fn an_approval_is_not_handed_back_after_drift() {
    let home = Home::new();
    let (store, call) = (home.open().await, ask("[]"));
    let id = held(&store, &call).await.id;
    store.decide(&id, Verdict::Approve, "ann").await.unwrap();
    let taken = try_call(&store, &call).await;
    store
        .quarantine(vec![drifted("override", "{}")])
        .await
        .unwrap();
    drop(taken);
    assert_ne!(held(&store, &call).await.id, id);
}

#[tokio::test]
async fn a_rejection_stands_and_is_not_decided_again() {
    let home = Home::new();
    let (store, call) = (home.open().await, ask("[]"));
    let (id, waiter) = waiting(&store, &call).await;
    let no = Verdict::Reject(Some("not today".into()));
    home.open().await.decide(&id, no, "ann").await.unwrap();
    for outcome in [waiter.await.unwrap(), try_call(&store, &call).await] {
        let Outcome::Rejected(request) = outcome else {
            panic!("{outcome:?}")
        };
        assert_eq!(request.note.as_deref(), Some("not today"));
    }
    let again = store.decide(&id, Verdict::Approve, "bob").await;
    assert!(matches!(
        again,
        Err(Error::Decided {
            state: State::Rejected,
            ..
        })
    ));
}

#[tokio::test]
async fn requests_expire_with_a_record() {
    let home = Home::new();
    let store = home.open().await;
    let brief = Limits {
        timeout: Duration::from_millis(50),
        ..limits(HOUR)
    };
    let outcome = store.hold(ask("[]"), &brief, &[], |_| ()).await.unwrap();
    let Outcome::Expired(request) = outcome else {
        panic!("{outcome:?}")
    };
    assert!(
        store
            .decide(&request.id, Verdict::Approve, "ann")
            .await
            .is_err()
    );
    eventually("a record", async || {
        decisions(&store).await == ["held", "expired"]
    })
    .await;
}

#[tokio::test]
async fn open_requests_are_capped_per_agent() {
    let home = Home::new();
    let store = home.open().await;
    for arguments in ["[1]", "[2]", "[3]", "[1]"] {
        held(&store, &ask(arguments)).await;
    }
    assert!(matches!(
        try_call(&store, &ask("[4]")).await,
        Outcome::TooMany
    ));
    held(
        &store,
        &Ask {
            agent: "other".into(),
            ..ask("[4]")
        },
    )
    .await;
}

#[tokio::test]
async fn drift_ends_requests_approvals_and_grants() {
    let home = Home::new();
    let store = home.open().await;
    let (approved, granted) = (
        held(&store, &ask("[1]")).await,
        held(&store, &ask("[2]")).await,
    );
    let (_, waiter) = waiting(
        &store,
        &Ask {
            agent: "other".into(),
            ..ask("[3]")
        },
    )
    .await;
    store
        .decide(&approved.id, Verdict::Approve, "ann")
        .await
        .unwrap();
    store
        .decide(&granted.id, Verdict::Grant(HOUR), "ann")
        .await
        .unwrap();

    home.open()
        .await
        .quarantine(vec![drifted("override", "{}")])
        .await
        .unwrap();
    assert!(matches!(waiter.await.unwrap(), Outcome::Withdrawn(_)));
    held(&store, &ask("[1]")).await;
    held(&store, &ask("[2]")).await;
}

#[tokio::test]
async fn a_block_ends_the_wait_and_the_approval() {
    let home = Home::new();
    let store = home.open().await;
    let approved = held(&store, &ask("[1]")).await;
    store
        .decide(&approved.id, Verdict::Approve, "ann")
        .await
        .unwrap();
    let (_, waiter) = waiting(&store, &ask("[2]")).await;
    let agent = Target::Agent {
        agent: "local".into(),
    };
    store.block(agent.clone(), "ann", "").await.unwrap();
    assert!(matches!(waiter.await.unwrap(), Outcome::Withdrawn(_)));
    assert!(matches!(
        try_call(&store, &ask("[1]")).await,
        Outcome::Blocked
    ));
    store.unblock(agent, "ann").await.unwrap();
    held(&store, &ask("[1]")).await;
}

#[tokio::test]
async fn a_grant_answers_only_what_the_approver_saw() {
    let home = Home::new();
    let store = home.open().await;
    let id = held(&store, &ask("[1]")).await.id;
    store
        .decide(&id, Verdict::Grant(HOUR), "ann")
        .await
        .unwrap();
    for arguments in ["[1]", "[1]", "[2]"] {
        assert!(matches!(
            try_call(&store, &ask(arguments)).await,
            Outcome::Granted(_)
        ));
    }

    let mut leak = ask("[4]");
    leak.reasons.push(Reason::credential(&[1; 16], "key", "db"));
    held(&store, &leak).await;
    held(
        &store,
        &Ask {
            pin_hash: Digest::of(b"new"),
            ..ask("[1]")
        },
    )
    .await;
    held(
        &store,
        &Ask {
            agent: "other".into(),
            ..ask("[1]")
        },
    )
    .await;

    assert!(store.revoke(&id, "ann").await.unwrap());
    assert!(!store.revoke(&id, "ann").await.unwrap());
    held(&store, &ask("[1]")).await;
}

#[tokio::test]
async fn no_grant_covers_our_own_files() {
    let home = Home::new();
    let store = home.open().await;
    let call = Ask {
        reasons: vec![Reason::own_files("the pins")],
        ..ask("[]")
    };
    let id = held(&store, &call).await.id;
    store
        .decide(&id, Verdict::Grant(HOUR), "ann")
        .await
        .unwrap();
    spend(try_call(&store, &call).await);
    held(&store, &call).await;
}

#[tokio::test]
async fn a_credential_is_allowed_to_one_server() {
    let home = Home::new();
    let store = home.open().await;
    let carrying = |byte, arguments| Ask {
        reasons: vec![Reason::credential(&[byte; 16], "key", "db")],
        ..ask(arguments)
    };
    let id = held(&store, &carrying(1, "[1]")).await.id;
    store
        .decide(&id, Verdict::AllowCredential, "ann")
        .await
        .unwrap();
    assert!(matches!(
        try_call(&store, &carrying(1, "[2]")).await,
        Outcome::Granted(_)
    ));
    assert!(store.snapshot().credential_allowed(&[1; 16], "dns"));
    held(&store, &carrying(2, "[3]")).await;
    held(
        &store,
        &Ask {
            server: "other".into(),
            ..carrying(1, "[1]")
        },
    )
    .await;

    let plain = held(&store, &ask("[9]")).await.id;
    let refused = store.decide(&plain, Verdict::AllowCredential, "ann").await;
    assert!(matches!(refused, Err(Error::NoCredential(_))));
    let allowance = store.allowances().await.unwrap().remove(0);
    assert!(store.revoke(&allowance.id, "ann").await.unwrap());
    assert!(!store.snapshot().credential_allowed(&[1; 16], "dns"));
}

#[tokio::test]
async fn arguments_are_encrypted_and_then_erased() {
    let home = Home::local();
    let store = home.open().await;
    let id = held(&store, &ask(r#"["hunter2-hunter2"]"#)).await.id;
    let shown = store.approval(&id).await.unwrap().arguments;
    assert_eq!(shown.as_deref(), Some(r#"["hunter2-hunter2"]"#));
    let sql = home.sql();
    let read = sql.query_row("SELECT arguments FROM approvals", [], |row| row.get(0));
    let sealed: Vec<u8> = read.unwrap();
    assert!(home.holds(&sealed) && !home.holds(b"hunter2"));

    store.decide(&id, Verdict::Approve, "ann").await.unwrap();
    assert_eq!(store.approval(&id).await.unwrap().arguments, None);
    eventually("the ciphertext is gone", async || !home.holds(&sealed)).await;
}

#[tokio::test]
async fn a_token_does_one_thing_once() {
    let home = Home::new();
    let store = home.open().await;
    let (id, other) = (
        held(&store, &ask("[1]")).await.id,
        held(&store, &ask("[2]")).await.id,
    );
    let (yes, no) = (
        store.token(&id, Action::Approve),
        store.token(&id, Action::Reject),
    );
    let foreign = Home::new().open().await.token(&id, Action::Approve);
    for bad in [
        &no,
        &yes.replace(&id, &other),
        &foreign,
        &yes[1..],
        "",
        "pht1.",
    ] {
        let result = store.decide_by_token(bad, Action::Approve, "link").await;
        assert!(matches!(result, Err(Error::Token)), "{bad}");
    }
    let seen = store.peek_token(&yes, Action::Approve).await.unwrap();
    assert_eq!(seen.request.state, State::Pending);
    store
        .decide_by_token(&yes, Action::Approve, "link")
        .await
        .unwrap();
    assert!(
        store
            .decide_by_token(&yes, Action::Approve, "link")
            .await
            .is_err()
    );
    assert!(
        store
            .decide_by_token(&no, Action::Reject, "link")
            .await
            .is_err()
    );
    assert!(!home.holds(yes.as_bytes()));
}

#[tokio::test]
async fn a_taking_that_failed_does_not_hand_back_anothers() {
    let home = Home::local();
    let (one, two, call) = (home.open().await, home.open().await, ask("[]"));
    let id = held(&one, &call).await.id;
    one.decide(&id, Verdict::Approve, "ann").await.unwrap();

    // The first taking is undone, as if its commit had failed, and a second one runs the call.
    home.execute("CREATE TABLE saved AS SELECT * FROM approvals");
    let undone = try_call(&one, &call).await;
    home.execute(
        "DELETE FROM records; DELETE FROM approvals; INSERT INTO approvals SELECT * FROM saved",
    );
    spend(try_call(&two, &call).await);
    drop(undone);
    assert_ne!(held(&one, &call).await.id, id);
}
