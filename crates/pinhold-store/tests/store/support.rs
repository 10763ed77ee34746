use std::path::PathBuf;
use std::time::Duration;

use pinhold_core::{Class, Digest, Kind};
use pinhold_store::{
    Ask, Cursor, Entry, EntryKind, Filter, Limits, Options, Outcome, Quarantine, Reason, Record,
    Request, Shared, Store,
};

pub const HOUR: Duration = Duration::from_secs(3600);

pub struct Home(tempfile::TempDir, Option<String>);

impl Home {
    pub fn new() -> Self {
        let schema = format!("test_{}", hex::encode(pinhold_system::random_bytes::<8>()));
        let url = std::env::var("PINHOLD_TEST_POSTGRES").ok();
        let url = url.map(|url| format!("{url}?options=-csearch_path%3D{schema}"));
        let home = Self(tempfile::tempdir().unwrap(), url);
        if home.1.is_some() {
            home.execute(&format!("CREATE SCHEMA {schema}"));
        }
        home
    }

    pub fn local() -> Self {
        Self(tempfile::tempdir().unwrap(), None)
    }

    pub fn options(&self, id: &str) -> Options {
        let shared = self.1.clone().map(|url| Shared {
            key: url.clone(),
            url,
            ca: None,
            grace: HOUR,
        });
        Options {
            shared,
            ..Options::new(self.0.path(), id)
        }
    }

    /// Changes the database as an intruder, or a later pinhold, would.
    pub fn execute(&self, script: &str) {
        let Some(url) = &self.1 else {
            return self.sql().execute_batch(script).unwrap();
        };
        let psql = std::process::Command::new("psql")
            .args(["-Xqc", script, url])
            .status();
        assert!(psql.unwrap().success(), "{script}");
    }

    pub async fn open(&self) -> Store {
        Store::open(self.options("one")).await.unwrap()
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.0.path().join("state/one/state.db")).unwrap()
    }

    /// Every file and folder of the state.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.0.path().join("state")];
        let mut next = 0;
        while let Some(path) = paths.get(next).cloned() {
            let entries = std::fs::read_dir(path).into_iter().flatten();
            paths.extend(entries.map(|entry| entry.unwrap().path()));
            next += 1;
        }
        paths
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        let files = self.paths().into_iter().flat_map(std::fs::read);
        files
            .into_iter()
            .any(|file| file.windows(bytes.len()).any(|part| part == bytes))
    }
}

pub fn ask(arguments: &str) -> Ask {
    Ask {
        agent: "local".into(),
        server: "dns".into(),
        tool: "override".into(),
        pin_hash: Digest::of(b"pin"),
        class: Class::Privileged,
        arguments: arguments.into(),
        masked_arguments: "{}".into(),
        reasons: vec![Reason::privileged()],
    }
}

pub fn limits(hold: Duration) -> Limits {
    Limits {
        timeout: HOUR,
        hold,
        max_open: 3,
    }
}

/// What happens to a call that does not wait.
pub async fn try_call(store: &Store, ask: &Ask) -> Outcome {
    let limits = limits(Duration::ZERO);
    store
        .hold(ask.clone(), &limits, &["webhook"], |_| ())
        .await
        .unwrap()
}

pub async fn held(store: &Store, ask: &Ask) -> Request {
    match try_call(store, ask).await {
        Outcome::Pending(request) => request,
        other => panic!("not held: {other:?}"),
    }
}

/// Starts a call that waits, and returns once it does.
pub async fn waiting(store: &Store, ask: &Ask) -> (String, tokio::task::JoinHandle<Outcome>) {
    let (store, ask) = (store.clone(), ask.clone());
    let (sender, mut ids) = tokio::sync::mpsc::unbounded_channel();
    let call = tokio::spawn(async move {
        let tell = |request: &Request| drop(sender.send(request.id.clone()));
        store.hold(ask, &limits(HOUR), &[], tell).await.unwrap()
    });
    (ids.recv().await.unwrap(), call)
}

pub fn drifted(tool: &str, live: &str) -> Quarantine {
    Quarantine {
        server: "dns".into(),
        kind: Kind::Tool,
        name: tool.into(),
        pin_hash: Digest::of(b"pin"),
        approved: 1,
        runtime_hash: Digest::of(live.as_bytes()),
        live: live.into(),
        since: jiff::Timestamp::now(),
        acknowledged_by: None,
    }
}

pub fn call(tool: &str) -> Entry<'_> {
    Entry {
        agent: "local",
        server: "crm",
        tool,
        arguments: Some(br#"{"id":"plain-argument"}"#),
        ..Entry::new(EntryKind::Call, "allowed")
    }
}

pub async fn records(store: &Store, filter: &Filter) -> Vec<Record> {
    let page = store.records_after(filter, Cursor::START, usize::MAX).await;
    page.unwrap().records
}

pub async fn decisions(store: &Store) -> Vec<String> {
    let all = records(store, &Filter::default()).await;
    all.into_iter()
        .map(|record| record.event.decision)
        .collect()
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    while !condition().await {
        assert!(
            std::time::Instant::now() < deadline,
            "never happened: {what}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
