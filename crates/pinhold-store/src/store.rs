//! Opening the store, and running its blocking work off the async runtime.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::evidence::Log;
use crate::keys::Keys;
use crate::marks::MarkStore;
use crate::options::{Opened, Options};
use crate::snapshot::Current;
use crate::sql::{Access, Db, Driver, ToParam, connected, params, transaction};
use crate::tx::Tx;

/// The state of one configuration. Clones share everything.
///
/// Dropping one of its futures never leaves a change half made: the change is made whole, or
/// not begun.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub id: String,
    pub keys: Arc<Keys>,
    pub current: Arc<Current>,
    pub log: Log,
    pub marks: MarkStore,
    /// Approvals that were taken for callers who then left, each with its claim's ticket.
    pub unspent: Mutex<Vec<(String, String)>>,
    writes: Lane,
    reads: Lane,
    searches: Lane,
}

impl Store {
    /// Opens the state, creating it if need be, and keeps its snapshot fresh from then on.
    pub async fn open(options: Options) -> Result<Self> {
        let store = blocking(move || Self::open_blocking(options)).await?;
        store.keep_fresh();
        Ok(store)
    }

    fn open_blocking(options: Options) -> Result<Self> {
        let Opened {
            id,
            mut db,
            keys,
            driver,
        } = Opened::new(&options)?;
        let current = Arc::new(Current::new(options.shared.is_some()));
        current.refresh(&mut *db, &keys)?;

        Ok(Self(Arc::new(Inner {
            marks: match options.shared {
                Some(_) => MarkStore::shared(driver.clone()),
                None => MarkStore::local(&options.root())?,
            },
            log: Log::new(&id, driver.clone(), keys.clone(), current.clone(), options),
            unspent: Mutex::default(),
            writes: Lane::new(driver.clone(), None),
            searches: Lane::new(driver.clone(), None),
            reads: Lane::new(driver, Some(db)),
            id,
            keys,
            current,
        })))
    }

    /// Tells this configuration from the user's others.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// A secret key for another part of pinhold, the same in every process of this user and on
    /// every replica.
    pub fn derive_key(&self, purpose: &str) -> [u8; 32] {
        self.0.keys.derive(&format!("outside:{purpose}"))
    }

    /// Writes what is still in memory. Call it before the process exits.
    pub async fn close(&self) -> Result<()> {
        let returned = self.return_unspent().await;
        self.0.log.close().await.and(returned)
    }

    /// A short read.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.0.reads, Access::Read, work).await
    }

    /// A read that may be long, on a connection that no call waits for.
    pub(crate) async fn search<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.0.searches, Access::Read, work).await
    }

    /// A change that a power cut may undo, because it would be made again.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.0.writes, Access::Write, work).await
    }

    /// A change that is on disk when this returns.
    pub(crate) async fn write_durably<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.transact(&self.0.writes, Access::Durable, work).await
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        let (keys, current) = (self.0.keys.clone(), self.0.current.clone());
        self.0.reads.run(move |db| current.refresh(db, &keys)).await
    }

    async fn transact<T: Send + 'static>(
        &self,
        lane: &Lane,
        access: Access,
        work: impl FnOnce(&mut Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (keys, current) = (self.0.keys.clone(), self.0.current.clone());
        lane.run_if_reachable(&self.0.current, move |db| {
            let (value, changed, erased) = transaction(db, access, |db| {
                let mut tx = Tx::new(db, &keys);
                let value = work(&mut tx)?;
                let changed = tx.rules_changed || tx.activity;
                if changed {
                    let sql = "UPDATE revision SET rules = rules + ?1, activity = activity + 1";
                    tx.run(sql, params![i64::from(tx.rules_changed)])?;
                }
                Ok((value, changed, tx.erased))
            })?;
            if changed {
                // The change stands whether or not this works, and the next poll tries again.
                let _ = current.refresh(db, &keys);
            }
            if erased {
                db.scrub();
            }
            Ok(value)
        })
        .await
    }
}

/// One connection, opened on first use, whose users take turns without holding a thread.
pub(crate) struct Lane {
    driver: Arc<dyn Driver>,
    db: Arc<tokio::sync::Mutex<Option<Box<dyn Db>>>>,
}

impl Lane {
    pub fn new(driver: Arc<dyn Driver>, db: Option<Box<dyn Db>>) -> Self {
        let db = Arc::new(db.into());
        Self { driver, db }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(self.db.clone().lock_owned().await, work).await
    }

    /// Fails at once while a shared database is away. It asks again when its turn comes, or each
    /// of those who queued behind a silent connection would wait out a time-out of its own.
    pub async fn run_if_reachable<T: Send + 'static>(
        &self,
        current: &Current,
        work: impl FnOnce(&mut dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        current.check_reachable()?;
        let slot = self.db.clone().lock_owned().await;
        current.check_reachable()?;
        self.run_on(slot, work).await
    }

    async fn run_on<T: Send + 'static>(
        &self,
        mut slot: tokio::sync::OwnedMutexGuard<Option<Box<dyn Db>>>,
        work: impl FnOnce(&mut dyn Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let driver = self.driver.clone();
        blocking(move || work(connected(&mut slot, &*driver)?)).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(Error::Closing),
        },
    }
}
