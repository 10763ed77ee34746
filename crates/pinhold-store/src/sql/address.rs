//! A PostgreSQL address in libpq's form, as providers hand it out.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, TargetSessionAttrs};

use crate::error::{Error, Result};

/// How long each of several hosts is tried, so that a silent one leaves time for the next.
const ONE_HOST: Duration = Duration::from_secs(2);

pub(super) struct Address {
    pub config: Config,
    pub ca: Option<PathBuf>,
}

impl Address {
    /// TLS is required and its certificate checked, unless the address says `sslmode=disable` or
    /// is on this machine and says nothing. `ca` comes before the address's `sslrootcert`.
    pub fn parse(url: &str, ca: Option<&Path>) -> Result<Self> {
        let (url, roots) = take_parameter(url, "sslrootcert=");
        let has_roots = ca.is_some() || roots.is_some();
        let roots = roots.filter(|path| path != "system").map(PathBuf::from);
        let url = (url.replace("sslmode=verify-full", "sslmode=require"))
            .replace("sslmode=verify-ca", "sslmode=require")
            .replace("sslmode=allow", "sslmode=prefer");
        // The parser's own words may quote the address, which holds a password.
        let mut config: Config = url.parse().map_err(|_| {
            Error::Setting(
                "store.url cannot be read; write it as in \
                 postgres://user:${PASSWORD}@db.example.com/pinhold, with special characters \
                 percent-encoded, and without sslcert, sslkey or other programs' parameters",
            )
        })?;
        if config.get_ssl_mode() == SslMode::Prefer {
            let local =
                config.get_hosts().iter().all(is_local) && config.get_hostaddrs().is_empty();
            let binds = config.get_channel_binding() == ChannelBinding::Require;
            config.ssl_mode(match local && !has_roots && !binds {
                true => SslMode::Disable,
                false => SslMode::Require,
            });
        }
        // A standby cannot take evidence, and its blocks and marks may be behind.
        if !url.contains("target_session_attrs=") {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if config.get_hosts().len() > 1 && config.get_connect_timeout().is_none() {
            config.connect_timeout(ONE_HOST);
        }
        if config.get_application_name().is_none() {
            config.application_name("pinhold");
        }
        let ca = ca.map(Path::to_owned).or(roots);
        Ok(Self { config, ca })
    }

    /// Names the database, without the login.
    pub fn place(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name,
            _ => "localhost",
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let name = self.config.get_dbname().unwrap_or_default();
        format!("postgres://{host}:{port}/{name}")
    }
}

/// The address without a parameter that the client library does not know, and that one's value.
fn take_parameter(url: &str, start: &str) -> (String, Option<String>) {
    let Some((base, query)) = url.rsplit_once('?').filter(|(_, it)| it.contains(start)) else {
        return (url.to_owned(), None);
    };
    let (taken, kept): (Vec<_>, Vec<_>) = query.split('&').partition(|it| it.starts_with(start));
    let value = taken
        .last()
        .map(|it| percent_decode_str(&it[start.len()..]));
    let value = value.map(|it| it.decode_utf8_lossy().into_owned());
    (format!("{base}?{}", kept.join("&")), value)
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => pinhold_system::is_loopback(name),
        #[cfg(unix)]
        Host::Unix(_) => true,
    }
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
            (
                "postgres://db.example.com/a?sslmode=allow",
                SslMode::Require,
            ),
            (
                "postgres://127.0.0.1/a?sslrootcert=system",
                SslMode::Require,
            ),
            ("postgres://127.0.0.1/a", SslMode::Disable),
        ] {
            assert_eq!(
                Address::parse(url, None).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }

    #[test]
    fn no_message_holds_the_password() {
        let good = Address::parse("postgres://ann:hunter2@db.example.com/a", None).unwrap();
        assert_eq!(good.place(), "postgres://db.example.com:5432/a");
        let bad = Address::parse("postgres://ann:hunter2@db:port/a", None)
            .err()
            .unwrap();
        assert!(!bad.to_string().contains("hunter2"));
    }
}
