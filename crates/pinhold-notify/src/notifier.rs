//! What the parts of this crate share.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pinhold_config::Approvals;
use pinhold_config::Config;
use pinhold_store::Store;
use tokio::sync::Semaphore;

use crate::courier::AT_ONCE;

/// Where the store keeps the console's address, for gateways that have no listener.
const CONSOLE: (&str, &str) = ("notify", "console_url");

/// A gateway's way to people. Clones share everything. Spawn [`run`](Self::run) once.
#[derive(Clone)]
pub struct Notifier(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub store: Store,
    config: Mutex<Arc<Config>>,
    console_url: Mutex<Option<String>>,
    /// The latest requests that this process has mentioned on standard error.
    pub mentioned: Mutex<VecDeque<String>>,
    pub sending: Arc<Semaphore>,
    pub http: OnceLock<Result<reqwest::Client, String>>,
}

impl Notifier {
    pub fn new(store: Store, config: Arc<Config>) -> Self {
        Self(Arc::new(Inner {
            store,
            config: Mutex::new(config),
            console_url: Mutex::default(),
            mentioned: Mutex::default(),
            sending: Arc::new(Semaphore::new(AT_ONCE as usize)),
            http: OnceLock::new(),
        }))
    }

    pub fn set_config(&self, config: Arc<Config>) {
        *self.0.config.lock() = config;
    }

    /// Says where the admin listener is, for links when `approvals.public_url` is not set.
    pub fn set_console_url(&self, url: String) {
        *self.0.console_url.lock() = Some(url.clone());
        let store = self.0.store.clone();
        tokio::spawn(async move { store.put(CONSOLE.0, CONSOLE.1, &url, None).await });
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.0.config.lock().clone()
    }

    /// The settings for a server, or the general ones if there is no such server.
    pub(crate) fn settings(&self, server: &str) -> Approvals {
        let config = self.config();
        match config.servers.get(server) {
            Some(server) => config.approvals_of(server),
            None => config.approvals.clone(),
        }
    }

    /// The start of every link, without a final slash.
    pub(crate) async fn console_url(&self) -> Result<String, String> {
        let (config, own) = (self.config(), self.0.console_url.lock().clone());
        let url = match (&config.approvals.public_url, own) {
            (Some(url), _) => (config.expand("approvals.public_url", url)).map_err(text)?,
            (None, Some(url)) => url,
            (None, None) => (self.0.store.get(CONSOLE.0, CONSOLE.1).await.map_err(text)?)
                .unwrap_or_else(|| format!("http://{}", config.serve.admin_listen)),
        };
        Ok(url.trim_end_matches('/').to_owned())
    }
}

pub(crate) fn text(error: impl ToString) -> String {
    error.to_string()
}

/// One write, so that lines do not mix; and no panic if nobody reads standard error any more.
pub(crate) fn print_line(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
