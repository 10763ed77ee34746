//! One running gateway: what its parts share, and how it starts and stops.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use pinhold_config::Config;
use pinhold_notify::Notifier;
use pinhold_store::Store;
use pinhold_telemetry::{Exporter, Metrics};
use tokio::sync::Notify;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audience::Audiences;
use crate::methods::{Owners, Tasks};
use crate::pipeline::Judge;
use crate::reload;
use crate::sources::Sources;
use crate::world::World;

/// The agent of callers that do not say who they are.
pub const LOCAL_AGENT: &str = "local";

const CLOSING_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Many clients. Every server is started and watched from the outset.
    Serve,
    /// Votes on the calls that gateways propose, and contacts no server.
    Auditor,
    /// One client, of one server or of all. A server is started when the client needs it.
    Stdio {
        agent: String,
        server: Option<String>,
    },
}

impl Role {
    pub(crate) fn serves(&self, name: &str) -> bool {
        !matches!(self, Role::Stdio { server: Some(only), .. } if only != name)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] pinhold_config::Error),
    #[error(transparent)]
    Identity(#[from] pinhold_identity::Error),
    #[error(transparent)]
    Policy(#[from] pinhold_policy::PolicyError),
    #[error(transparent)]
    Store(#[from] pinhold_store::Error),
    #[error(transparent)]
    System(#[from] pinhold_system::Error),
    #[error(transparent)]
    Telemetry(#[from] pinhold_telemetry::Error),
    #[error(transparent)]
    Trust(#[from] pinhold_trust::Error),
}

pub struct Gateway {
    pub(crate) role: Role,
    pub(crate) world: ArcSwap<World>,
    pub(crate) store: Store,
    pub(crate) notifier: Notifier,
    pub(crate) metrics: Metrics,
    pub(crate) otlp: Exporter,
    pub(crate) audiences: Audiences,
    pub(crate) tasks: Tasks,
    pub(crate) owners: Owners,
    pub(crate) sources: Sources,
    pub(crate) tls: Option<TlsAcceptor>,
    pub(crate) judge: OnceLock<Judge>,
    /// The minute in which expired nonces were last deleted.
    pub(crate) nonces_swept: AtomicU64,
    pub(crate) hang_up: Notify,
    /// Ends the streams that would never end by themselves.
    pub(crate) draining: CancellationToken,
    pub(crate) stopped: CancellationToken,
    /// What must finish before the process exits: above all, stopping the servers.
    pub(crate) workers: TaskTracker,
}

impl Gateway {
    pub async fn start(config: Config, role: Role) -> Result<Arc<Gateway>, Error> {
        let role_name = match &role {
            Role::Serve => "serve",
            Role::Auditor => "auditor",
            Role::Stdio { server, .. } => {
                server
                    .as_deref()
                    .map(|name| config.server(name))
                    .transpose()?;
                "stdio"
            }
        };
        let tls = match role {
            Role::Stdio { .. } => None,
            _ => pinhold_identity::tls::server(&config)?.map(|tls| Arc::new(tls).into()),
        };
        let store = Store::open(pinhold_store::Options::for_gateway(&config, role_name)?).await?;
        let (metrics, otlp) = (Metrics::new(), Exporter::from_config(&config)?);
        let stamps = reload::Stamps::take(&config);
        let world = World::first(config, &role, &store, &metrics).await?;
        let gateway = Arc::new(Gateway {
            role,
            notifier: Notifier::new(store.clone(), world.config.clone()),
            world: ArcSwap::from_pointee(world),
            store,
            metrics,
            otlp,
            audiences: Audiences::default(),
            tasks: Tasks::default(),
            owners: Owners::default(),
            sources: Sources::default(),
            tls,
            judge: OnceLock::new(),
            nonces_swept: 0.into(),
            hang_up: Notify::new(),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
            workers: TaskTracker::new(),
        });
        gateway.enter(None);
        gateway.spawn(reload::follow_files(gateway.clone(), stamps));
        gateway.spawn(crate::changes::follow_store(gateway.clone()));
        gateway.spawn(gateway.notifier.clone().run());
        Ok(gateway)
    }

    /// The settings in force, which are never weaker than those it started with.
    pub fn config(&self) -> Arc<Config> {
        self.world.load().config.clone()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    /// Where the links in approval requests lead, unless `approvals.public_url` says.
    pub fn set_console_url(&self, url: String) {
        self.notifier.set_console_url(url);
    }

    /// Gives an auditor its second opinion. Only the first counts.
    pub fn set_judge(&self, judge: Judge) {
        _ = self.judge.set(judge);
    }

    /// Whether [`Gateway::serve_http`] speaks TLS.
    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// Takes the files as they now stand, new keys and weaker settings included, as on SIGHUP.
    pub fn reload(&self) {
        self.hang_up.notify_one();
    }

    /// Stops every server, and writes out the evidence.
    pub async fn close(&self) -> Result<(), Error> {
        self.draining.cancel();
        self.stopped.cancel();
        self.workers.close();
        _ = tokio::time::timeout(CLOSING_TIME, self.workers.wait()).await;
        self.notifier.flush().await;
        self.otlp.flush().await;
        Ok(self.store.close().await?)
    }

    /// Runs work in the background until the gateway stops.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.child_token().run_until_cancelled_owned(work));
    }
}
