//! Takes a server's drift and signals to the store, in order, however long the store is away.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use pinhold_store::Signal;

use super::quarantine;
use crate::Gateway;
use crate::world::Slot;

const RETRY: Duration = Duration::from_millis(250);
/// Of a server that keeps changing meanwhile, the first changes and the last are kept.
const MOST_REPORTS: usize = 64;

/// The signals of each point of view. A task is at work on them whenever there are any.
#[derive(Default)]
pub struct Backlog(VecDeque<(String, Vec<Signal>)>);

pub fn add(gateway: &Arc<Gateway>, slot: &Arc<Slot>, viewpoint: &str, signals: Vec<Signal>) {
    let Backlog(reports) = &mut *slot.upstream.backlog.lock();
    if reports.is_empty() {
        gateway.workers.spawn(store(gateway.clone(), slot.clone()));
    }
    let earlier = reports.iter().rposition(|(other, _)| other == viewpoint);
    if let Some(earlier) = earlier.filter(|&at| at >= MOST_REPORTS) {
        reports.remove(earlier);
    }
    reports.push_back((viewpoint.to_owned(), signals));
}

async fn store(gateway: Arc<Gateway>, slot: Arc<Slot>) {
    let backlog = &slot.upstream.backlog;
    let mut next = backlog.lock().0.front().cloned();
    while let Some((viewpoint, signals)) = &next {
        let attempt = async {
            quarantine::impose(&gateway, &slot, []).await?;
            let notifier = &gateway.notifier;
            notifier
                .report(&slot.name, viewpoint, signals.clone())
                .await
        };
        if attempt.await.is_ok() {
            let Backlog(reports) = &mut *backlog.lock();
            reports.pop_front();
            next = reports.front().cloned();
        } else if gateway.stopped.is_cancelled() {
            return;
        } else {
            tokio::time::sleep(RETRY).await;
        }
    }
}
