//! The PostgreSQL driver, for replicas that share one state.
//!
//! Writers take turns on one advisory lock, as they do on SQLite's file. Every wait has a time
//! limit at both ends, so neither a silent database nor a replica that is cut off while it holds
//! the lock stops the others for long.
//!
//! Nothing outlasts a transaction, not even a prepared statement, so a pooler may hand each one to
//! another connection.

use std::path::Path;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::config::ChannelBinding;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config};

use super::address::Address;
use super::tls::Tls;
use super::{Access, Cell, Db, Driver, Param, Row};
use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(6);
const BEGIN_READ: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// A commit always waits for the disk: a gateway outlives the database's crash, and its chain
/// would otherwise go on from a batch that no longer exists.
const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL statement_timeout = '6s';
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_advisory_xact_lock(1885957736, hashtext(current_schema()))";

/// Connections live on a thread of their own, so that any other thread may block on them.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(1)
        .thread_name("postgres")
        .enable_all()
        .build()
});

pub(crate) struct Postgres {
    config: Config,
    tls: Tls,
    place: String,
}

struct Open {
    client: Arc<Client>,
    connection: AbortHandle,
    deferred: Vec<Statement>,
    place: String,
    timed_out: bool,
    /// The server has become a standby, and a new connection may find its successor.
    demoted: bool,
}

struct Statement {
    sql: String,
    values: Vec<(Type, Box<dyn ToSql + Send + Sync>)>,
}

impl Postgres {
    pub fn new(url: &str, ca: Option<&Path>) -> Result<Self> {
        let address = Address::parse(url, ca)?;
        let binds = address.config.get_channel_binding() == ChannelBinding::Require;
        Ok(Self {
            tls: Tls::new(address.ca.as_deref(), binds)?,
            place: address.place(),
            config: address.config,
        })
    }
}

impl Driver for Postgres {
    fn connect(&self) -> Result<Box<dyn Db>> {
        let (config, tls) = (self.config.clone(), self.tls.clone());
        let connected = wait(async move {
            let (client, connection) = config.connect(tls).await?;
            Ok((client, tokio::spawn(connection).abort_handle()))
        });
        let (client, connection) = connected.map_err(|fault| fault.at(&self.place))?;
        Ok(Box::new(Open {
            client: Arc::new(client),
            connection,
            deferred: Vec::new(),
            place: self.place.clone(),
            timed_out: false,
            demoted: false,
        }))
    }

    fn place(&self) -> String {
        self.place.clone()
    }
}

enum Fault {
    Silence,
    ReadOnly,
    Other(String),
}

impl Fault {
    fn at(self, place: &str) -> Error {
        Error::Database {
            place: place.to_owned(),
            cause: match self {
                Self::Silence => "the database does not answer".into(),
                Self::ReadOnly => "the database takes no writes".into(),
                Self::Other(cause) => cause,
            },
        }
    }
}

type Answer<T> = std::result::Result<T, tokio_postgres::Error>;

fn wait<T: Send + 'static>(
    work: impl Future<Output = Answer<T>> + Send + 'static,
) -> std::result::Result<T, Fault> {
    let runtime = (RUNTIME.as_ref()).map_err(|error| Fault::Other(error.to_string()))?;
    let (sender, answer) = mpsc::sync_channel(1);
    runtime.spawn(async move { sender.send(tokio::time::timeout(PATIENCE, work).await) });
    let Ok(Ok(answer)) = answer.recv() else {
        return Err(Fault::Silence);
    };
    // Without the server's "detail", which quotes values.
    answer.map_err(
        |error| match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) if *refusal.code() == SqlState::READ_ONLY_SQL_TRANSACTION => {
                Fault::ReadOnly
            }
            (Some(refusal), _) => Fault::Other(refusal.message().to_owned()),
            (None, Some(source)) => Fault::Other(format!("{error}: {source}")),
            (None, None) => Fault::Other(error.to_string()),
        },
    )
}

impl Open {
    fn run<T: Send + 'static, F: Future<Output = Answer<T>> + Send + 'static>(
        &mut self,
        work: impl FnOnce(Arc<Client>) -> F,
    ) -> Result<T> {
        if self.timed_out {
            return Err(Fault::Silence.at(&self.place));
        }
        wait(work(self.client.clone())).map_err(|fault| {
            self.timed_out = matches!(fault, Fault::Silence);
            self.demoted |= matches!(fault, Fault::ReadOnly);
            fault.at(&self.place)
        })
    }

    fn script(&mut self, script: &str) -> Result<()> {
        self.send_deferred()?;
        let script = script.to_owned();
        self.run(|client| async move { client.batch_execute(&script).await })
    }

    /// Sends them all before reading any answer, which makes them one round trip.
    fn send_deferred(&mut self) -> Result<()> {
        if self.deferred.is_empty() {
            return Ok(());
        }
        let deferred = std::mem::take(&mut self.deferred);
        self.run(|client| async move {
            let sent = deferred.iter().map(|statement| statement.execute(&client));
            try_join_all(sent.collect::<Vec<_>>()).await.map(drop)
        })
    }
}

impl Db for Open {
    fn begin(&mut self, access: Access) -> Result<()> {
        let begun = self.script(if access == Access::Read {
            BEGIN_READ
        } else {
            BEGIN_WRITE
        });
        begun.inspect_err(|_| self.rollback())
    }

    fn commit(&mut self) -> Result<()> {
        self.script("COMMIT")
    }

    fn rollback(&mut self) {
        self.deferred.clear();
        // If this fails the connection is dropped, which has the same effect.
        self.timed_out |= self.script("ROLLBACK").is_err();
    }

    fn execute(&mut self, sql: &str, params: &[Param]) -> Result<u64> {
        self.send_deferred()?;
        let statement = Statement::new(sql, params);
        self.run(|client| async move { statement.execute(&client).await })
    }

    fn defer(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        self.deferred.push(Statement::new(sql, params));
        match self.deferred.len() {
            512.. => self.send_deferred(),
            _ => Ok(()),
        }
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.send_deferred()?;
        let statement = Statement::new(sql, params);
        self.run(|client| async move {
            let rows = client
                .query_typed(&statement.sql, &statement.params())
                .await?;
            rows.iter().map(row).collect()
        })
    }

    fn define(&mut self, script: &str) -> Result<()> {
        self.script(
            &script
                .replace("ROW_KEY", "BIGINT PRIMARY KEY")
                .replace("CLUSTERED", ""),
        )
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?1";
        Ok(!self.query(sql, &[Param::Text(name)])?.is_empty())
    }

    fn is_usable(&self) -> bool {
        !self.timed_out && !self.demoted && !self.client.is_closed()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // A healthy connection says goodbye by itself. A silent one would wait for ever.
        if self.timed_out {
            self.connection.abort();
        }
    }
}

impl Statement {
    fn new(sql: &str, params: &[Param]) -> Self {
        Self {
            sql: sql.replace('?', "$"),
            values: params.iter().map(typed).collect(),
        }
    }

    fn params(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        let values = self.values.iter();
        values
            .map(|(kind, value)| (&**value as _, kind.clone()))
            .collect()
    }

    async fn execute(&self, client: &Client) -> Answer<u64> {
        client.execute_typed(&self.sql, &self.params()).await
    }
}

fn typed(param: &Param) -> (Type, Box<dyn ToSql + Send + Sync>) {
    match *param {
        Param::Int(value) => (Type::INT8, Box::new(value)),
        // PostgreSQL's text cannot hold a NUL, and a peer's name can.
        Param::Text(text) => (Type::TEXT, Box::new(text.replace('\0', "\u{2400}"))),
        Param::Bytes(bytes) => (Type::BYTEA, Box::new(bytes.to_vec())),
    }
}

fn row(row: &tokio_postgres::Row) -> Answer<Row> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Cell::Int),
            Type::INT4 => (row.try_get::<_, Option<i32>>(index)?).map(|int| Cell::Int(int.into())),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(Cell::Bytes),
            _ => (row.try_get::<_, Option<String>>(index)?).map(|text| Cell::Bytes(text.into())),
        };
        Ok(cell.unwrap_or(Cell::Null))
    });
    cells.collect::<Answer<_>>().map(Row)
}
