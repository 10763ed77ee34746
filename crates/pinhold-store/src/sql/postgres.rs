//! The PostgreSQL driver, for replicas that share one state.
//!
//! Writers take turns on one advisory lock, as they do on SQLite's file. Every wait has a time
//! limit at both ends, so neither a silent database nor a replica that is cut off while it holds
//! the lock stops the others for long.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Statement};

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
    statements: HashMap<String, Statement>,
    deferred: Vec<(Statement, Values)>,
    place: String,
    timed_out: bool,
}

type Values = Vec<Box<dyn ToSql + Send + Sync>>;

impl Postgres {
    /// TLS is required and its certificate checked, unless the address says `sslmode=disable` or
    /// is on this machine and says nothing.
    pub fn new(url: &str, ca: Option<&Path>) -> Result<Self> {
        let url = (url.replace("sslmode=verify-full", "sslmode=require"))
            .replace("sslmode=verify-ca", "sslmode=require");
        // The parser's own words may quote the address, which holds a password.
        let mut config: Config = url.parse().map_err(|_| {
            Error::Setting(
                "store.url cannot be read; write it as in \
                 postgres://user:${PASSWORD}@db.example.com/pinhold, with special characters \
                 percent-encoded, and give a certificate authority in store.ca",
            )
        })?;
        if config.get_ssl_mode() == SslMode::Prefer {
            let local =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().is_empty();
            config.ssl_mode(match local && ca.is_none() {
                true => SslMode::Disable,
                false => SslMode::Require,
            });
        }
        if config.get_application_name().is_none() {
            config.application_name("pinhold");
        }
        let host = match config.get_hosts().first() {
            Some(Host::Tcp(name)) => name,
            _ => "localhost",
        };
        let port = config.get_ports().first().unwrap_or(&5432);
        let place = format!(
            "postgres://{host}:{port}/{}",
            config.get_dbname().unwrap_or_default()
        );
        let tls = Tls::new(ca)?;
        Ok(Self { config, tls, place })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost"
                || name
                    .parse()
                    .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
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
            statements: HashMap::new(),
            deferred: Vec::new(),
            place: self.place.clone(),
            timed_out: false,
        }))
    }

    fn place(&self) -> String {
        self.place.clone()
    }
}

enum Fault {
    Silence,
    Other(String),
}

impl Fault {
    fn at(self, place: &str) -> Error {
        Error::Database {
            place: place.to_owned(),
            cause: match self {
                Self::Silence => "the database does not answer".into(),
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
            fault.at(&self.place)
        })
    }

    fn script(&mut self, script: &str) -> Result<()> {
        self.send_deferred()?;
        let script = script.to_owned();
        self.run(|client| async move { client.batch_execute(&script).await })
    }

    fn prepare(&mut self, sql: &str, params: &[Param]) -> Result<(Statement, Values)> {
        let (types, values): (Vec<_>, Values) = params.iter().map(typed).unzip();
        if let Some(statement) = self.statements.get(sql) {
            return Ok((statement.clone(), values));
        }
        let text = sql.replace('?', "$");
        let statement =
            self.run(|client| async move { client.prepare_typed(&text, &types).await })?;
        // Searches are put together from filters, so there is no end to their forms.
        if self.statements.len() >= 256 {
            self.statements.clear();
        }
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok((statement, values))
    }

    /// Sends them all before reading any answer, which makes them one round trip.
    fn send_deferred(&mut self) -> Result<()> {
        if self.deferred.is_empty() {
            return Ok(());
        }
        let deferred = std::mem::take(&mut self.deferred);
        self.run(|client| async move {
            let sent = (deferred.iter())
                .map(|(statement, values)| client.execute_raw(statement, borrowed(values)));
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
        let (statement, values) = self.prepare(sql, params)?;
        self.run(|client| async move { client.execute(&statement, &borrowed(&values)).await })
    }

    fn defer(&mut self, sql: &str, params: &[Param]) -> Result<()> {
        let statement = self.prepare(sql, params)?;
        self.deferred.push(statement);
        match self.deferred.len() {
            512.. => self.send_deferred(),
            _ => Ok(()),
        }
    }

    fn query(&mut self, sql: &str, params: &[Param]) -> Result<Vec<Row>> {
        self.send_deferred()?;
        let (statement, values) = self.prepare(sql, params)?;
        self.run(|client| async move {
            let rows = client.query(&statement, &borrowed(&values)).await?;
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
        !self.timed_out && !self.client.is_closed()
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

fn typed(param: &Param) -> (Type, Box<dyn ToSql + Send + Sync>) {
    match *param {
        Param::Int(value) => (Type::INT8, Box::new(value)),
        // PostgreSQL's text cannot hold a NUL, and a peer's name can.
        Param::Text(text) => (Type::TEXT, Box::new(text.replace('\0', "\u{2400}"))),
        Param::Bytes(bytes) => (Type::BYTEA, Box::new(bytes.to_vec())),
    }
}

fn borrowed(values: &Values) -> Vec<&(dyn ToSql + Sync)> {
    values.iter().map(|value| &**value as _).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_told() {
        for (url, mode) in [
            ("postgres://db.example.com/a", SslMode::Require),
            (
                "postgres://db.example.com/a?sslmode=prefer",
                SslMode::Require,
            ),
            ("postgres://127.0.0.1,db.example.com/a", SslMode::Require),
            (
                "postgres://127.0.0.1/a?sslmode=verify-full",
                SslMode::Require,
            ),
            (
                "postgres://db.example.com/a?sslmode=disable",
                SslMode::Disable,
            ),
            ("postgres://127.0.0.1/a", SslMode::Disable),
        ] {
            assert_eq!(
                Postgres::new(url, None).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }

    #[test]
    fn no_message_holds_the_password() {
        let good = Postgres::new("postgres://ann:hunter2@db.example.com/a", None).unwrap();
        assert_eq!(good.place(), "postgres://db.example.com:5432/a");
        let bad = Postgres::new("postgres://ann:hunter2@db:port/a", None)
            .err()
            .unwrap();
        assert!(!bad.to_string().contains("hunter2"));
    }
}
