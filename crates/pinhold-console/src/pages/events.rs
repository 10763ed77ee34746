//! The stream that tells open pages to fetch themselves again. It carries no data of its own.

use std::sync::Arc;
use std::time::Duration;

use pinhold_store::Revision;
use pinhold_trust::Fingerprint;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Visit;
use crate::auth::Watcher;
use crate::reply::{self, Reply};
use crate::server::Console;

/// The least time between two events.
const URGENT_GAP: Duration = Duration::from_millis(200);
/// How often to look at what can wait: new evidence, the pin files and the session.
const ROUND: Duration = Duration::from_secs(2);
const KEEP_ALIVE: Duration = Duration::from_secs(20);

struct Listener {
    console: Arc<Console>,
    session: Watcher,
    changes: watch::Receiver<Revision>,
    told: Option<(Revision, Fingerprint)>,
    spoke: Instant,
}

pub fn stream(visit: &Visit<'_>) -> Reply {
    let listener = Listener {
        console: Arc::clone(visit.console),
        session: visit.login.watcher(),
        changes: visit.store.watch(),
        told: None,
        spoke: Instant::now(),
    };
    let events = futures_util::stream::unfold(listener, |mut listener| async {
        let event = listener.next().await?;
        listener.spoke = Instant::now();
        Some((Ok(event), listener))
    });
    reply::stream("text/event-stream", events)
}

impl Listener {
    /// The first event comes at once, which covers what changed while the page was loading.
    async fn next(&mut self) -> Option<String> {
        loop {
            if let Some((told, _)) = self.told {
                sleep_until(self.spoke + URGENT_GAP).await;
                let urgent = self.changes.wait_for(|now| now.activity != told.activity);
                let _ = timeout_at(Instant::now() + ROUND, urgent).await;
            }
            let (config, store) = ((self.console.config)(), &self.console.store);
            if !self.session.stands(store, &config.console).await {
                return None;
            }
            let now = (store.revision(), pinhold_trust::fingerprint(&config));
            if self.told.replace(now) != Some(now) {
                let revision = serde_json::to_string(&now.0).ok()?;
                return Some(format!("retry: 1000\nevent: change\ndata: {revision}\n\n"));
            }
            if self.spoke.elapsed() > KEEP_ALIVE {
                return Some(":\n\n".into());
            }
        }
    }
}
