//! `[store]`: a database that replicas share. Any change waits for a restart.

use super::prelude::*;

/// PostgreSQL for several gateways. Without a `url`, the state is in SQLite on this machine.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    /// The database, as in `postgres://user:${PASSWORD}@db.example.com/pinhold`.
    pub url: Option<Template>,
    /// A secret of at least 32 characters, the same on every replica. Needed with `url`.
    pub key: Option<Template>,
    /// A PEM file with the database's certificate authority, in place of the system's.
    pub ca: Option<ConfigPath>,
    /// How long read-only calls go on while the database is away.
    pub grace: Time,
}

impl Default for Store {
    fn default() -> Self {
        Self {
            url: None,
            key: None,
            ca: None,
            grace: Time::seconds(30),
        }
    }
}

impl Store {
    pub(crate) fn check(&self) -> Result<(), Problem> {
        let Some(url) = &self.url else { return Ok(()) };
        let postgres =
            |url: &str| url.starts_with("postgres://") || url.starts_with("postgresql://");
        if url.constant().is_some_and(|url| !postgres(&url)) {
            let next = r#"write it as in "postgres://user:${PASSWORD}@db.example.com/pinhold""#;
            return Err(Problem::new(&["url"], "is not a PostgreSQL address", next));
        }
        if self.key.is_none() {
            let next = r#"add key = "${PINHOLD_STATE_KEY}"; `openssl rand -hex 32` makes one"#;
            return Err(Problem::new(&["url"], "needs a `key` beside it", next));
        }
        Ok(())
    }
}
