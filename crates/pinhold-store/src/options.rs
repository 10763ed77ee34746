//! Where the state lives, and the first connection to it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pinhold_config::Config;

use crate::error::{Error, Result};
use crate::evidence::{self, Retention};
use crate::keys::Keys;
use crate::schema;
use crate::sql::postgres::Postgres;
use crate::sql::sqlite::Sqlite;
use crate::sql::{Db, Driver, ToParam, params};
use crate::tx::Tx;

/// Where the state lives, and how this process writes evidence.
#[derive(Clone, Debug)]
pub struct Options {
    /// pinhold's home folder.
    pub home: PathBuf,
    /// The configuration's id, which chooses the folder in that home.
    pub id: String,
    /// A database that replicas share, in place of that folder's.
    pub shared: Option<Shared>,
    /// What this process is, such as `serve`; shown beside its chain of evidence.
    pub role: String,
    /// Evidence is removed only by processes that set this.
    pub retention: Option<Retention>,
    /// The least time between the checkpoints that are printed on standard error while
    /// records are written. A last one is printed on closing. `None` prints none.
    pub checkpoint_interval: Option<Duration>,
}

/// A PostgreSQL database.
#[derive(Clone)]
pub struct Shared {
    pub url: String,
    /// The secret from which all keys are derived, the same on every replica.
    pub key: String,
    pub ca: Option<PathBuf>,
    /// How long read-only calls go on while the database is away.
    pub grace: Duration,
}

impl Options {
    /// For a command that looks at the state or changes it.
    pub fn of(config: &Config) -> Result<Self> {
        let expand = |name, value: &Option<_>| match value {
            Some(value) => config
                .expand(name, value)
                .map(|text| text.trim().to_owned()),
            None => Ok(String::new()),
        };
        let mut options = Self::new(pinhold_system::data_dir()?, &config.id());
        let url = expand("store.url", &config.store.url)?;
        // Only `${NAME:-}` asks for this machine's own state; an empty variable may be a mistake.
        let optional = |url: &pinhold_config::Template| url.as_written().ends_with(":-}");
        if !url.is_empty() {
            options.shared = Some(Shared {
                url,
                key: expand("store.key", &config.store.key)?,
                ca: config.store.ca.as_ref().map(|ca| config.locate(ca)),
                grace: config.store.grace.get(),
            });
        } else if !config.store.url.as_ref().is_none_or(optional) {
            return Err(Error::Setting(
                "store.url is empty; set its variable, or leave it out",
            ));
        }
        Ok(options)
    }

    /// For a gateway, which also applies retention and prints checkpoints.
    pub fn for_gateway(config: &Config, role: &str) -> Result<Self> {
        let evidence = &config.evidence;
        Ok(Self {
            role: role.to_owned(),
            retention: Some(Retention {
                age: evidence.retention.get(),
                max_records: evidence.max_records,
            }),
            checkpoint_interval: Some(evidence.checkpoint_interval.get()),
            ..Self::of(config)?
        })
    }

    /// For a state on this machine, with the home folder given.
    pub fn new(home: impl Into<PathBuf>, id: &str) -> Self {
        Self {
            home: home.into(),
            id: id.to_owned(),
            shared: None,
            role: "command".into(),
            retention: None,
            checkpoint_interval: None,
        }
    }

    /// Whether any process may have opened this state before.
    pub fn state_exists(&self) -> bool {
        self.shared.is_some() || self.file("state.db").exists()
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.home.join("state")
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.root().join(&self.id).join(name)
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Shared(..)")
    }
}

/// A first connection, to a database whose tables are up to date.
pub(crate) struct Opened {
    /// The same for every process that uses this state.
    pub id: String,
    pub db: Box<dyn Db>,
    pub keys: Arc<Keys>,
    pub driver: Arc<dyn Driver>,
}

impl Opened {
    pub fn new(options: &Options) -> Result<Self> {
        let (keys, driver): (_, Arc<dyn Driver>) = match &options.shared {
            Some(shared) => (
                Keys::given(&shared.key)?,
                Arc::new(Postgres::new(&shared.url, shared.ca.as_deref())?),
            ),
            None => (
                Keys::load(&options.root().join("state.key"))?,
                Arc::new(Sqlite(options.file("state.db"))),
            ),
        };
        let (mut db, place) = (driver.connect()?, driver.place());
        let shared_id = format!("shared-{}", hex::encode(&keys.derive("id")[..8]));
        schema::migrate(&mut *db, &place, "state", schema::STATE, |db| {
            let sql = "INSERT INTO records VALUES ('store', 'key', ?1, ?2)";
            db.execute(sql, params![i64::MAX, shared_id])?;
            evidence::seed(&mut Tx::new(db, &keys))
        })?;

        let mut id = options.id.clone();
        if options.shared.is_some() {
            schema::migrate(&mut *db, &place, "marks", schema::MARKS, |_| Ok(()))?;
            // With another key, a replica would know no marked credential and spoil the log.
            let sql = "SELECT 1 FROM records WHERE space = 'store' AND name = 'key' AND body = ?1";
            if db.query(sql, params![shared_id])?.is_empty() {
                return Err(Error::Setting(
                    "store.key is not the key with which this database was set up; give every \
                     replica the same one",
                ));
            }
            id = shared_id;
        }
        let keys = Arc::new(keys);
        Ok(Self {
            id,
            db,
            keys,
            driver,
        })
    }
}
