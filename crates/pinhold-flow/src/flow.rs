//! The state behind both directions: the configuration's credentials and a copy of the marks.
//!
//! The copy is never trusted to be fresh. Each check compares the store's stamp first, so a mark
//! that another process has stored cannot be missed.

use std::collections::{BTreeMap, HashSet};

use parking_lot::RwLock;
use pinhold_config::{Config, Zone};
use pinhold_scan::Scanner;
use pinhold_store::{MarkHash, Store};
use tokio::sync::{Mutex, OnceCell};

use crate::{configured, fingerprint::Fingerprints, index::Index};

/// Why a message could not be checked or marked. It must then not be passed on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] pinhold_store::Error),
    #[error(
        "the message holds more than {0} credentials, which is more than can be tracked; ask for \
         less at a time, or raise `flow.max_marks`"
    )]
    TooMany(usize),
    #[error("a newer pinhold has stored credential marks that this one cannot read; upgrade it")]
    NewerMarks,
}

/// Flow control for one configuration. Make a new one when the configuration changes.
pub struct Flow {
    pub(crate) store: Store,
    pub(crate) config: Config,
    pub(crate) scanner: Scanner,
    pub(crate) prints: Fingerprints,
    /// By server, the credentials that the configuration gives it. Set once they are stored.
    pub(crate) given: OnceCell<BTreeMap<String, HashSet<MarkHash>>>,
    pub(crate) index: RwLock<Index>,
    progress: Mutex<Progress>,
}

/// How far the index has read the store.
#[derive(Default)]
struct Progress {
    cursor: i64,
    /// The size of the index when it was last read whole.
    loaded: usize,
}

impl Flow {
    /// Touches neither the disk nor the environment.
    pub fn new(store: Store, config: &Config) -> Self {
        Self {
            prints: Fingerprints::new(store.mark_key()),
            store,
            // Loading a configuration has checked its patterns.
            scanner: config.scan.scanner().unwrap_or_default(),
            config: config.clone(),
            given: OnceCell::new(),
            index: RwLock::default(),
            progress: Mutex::default(),
        }
    }

    /// Marks the credentials in the configuration, once. The other steps see to this themselves;
    /// call it at the start so that other processes know of them before any message.
    pub async fn prepare(&self) -> Result<(), Error> {
        let store_all = || async {
            let mut given = BTreeMap::new();
            for (name, server) in &self.config.servers {
                let marks = configured::marks(&self.config, name, server, &self.prints);
                if !marks.is_empty() {
                    given.insert(name.clone(), marks.iter().map(|mark| mark.hash).collect());
                    let cap = self.config.flow.max_marks.max(marks.len());
                    self.store
                        .add_marks(&configured::origin(name), marks, cap)
                        .await?;
                }
            }
            Ok(given)
        };
        self.given.get_or_try_init(store_all).await.map(drop)
    }

    /// Brings the index up to date with what any process has stored.
    pub(crate) async fn catch_up(&self) -> Result<(), Error> {
        let mut progress = self.progress.lock().await;
        let stamp = self.store.marks_stamp()?;
        let (known, size) = {
            let index = self.index.read();
            (index.stamp, index.len())
        };
        if stamp == known {
            return Ok(());
        }
        // The store does not say what it has dropped, so a copy that has doubled is read afresh.
        let afresh = size > 2 * progress.loaded + self.config.flow.max_marks;
        let (marks, cursor) = self
            .store
            .marks_since(if afresh { 0 } else { progress.cursor })
            .await?;
        let mut index = self.index.write();
        if afresh {
            *index = Index::default();
            *progress = Progress {
                cursor: 0,
                loaded: marks.len(),
            };
        }
        index.add(marks)?;
        index.stamp = stamp;
        progress.cursor = cursor;
        Ok(())
    }

    pub(crate) fn zone(&self, server: &str) -> Option<Zone> {
        self.config.servers.get(server)?.zone
    }
}
