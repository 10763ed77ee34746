//! How every server and tool stands, put together from the pins and the store.
//!
//! Pins count only if they verify here, as in a gateway. A picture is kept until something that it
//! was made from changes, so a page costs little however many tools there are.

mod alerts;
mod servers;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pinhold_config::Config;
use pinhold_core::{Pins, Severity};
use pinhold_store::Store;
use pinhold_trust::{Fingerprint, PinFile, Trust, VerifiedPins};
use tokio::sync::Mutex;

pub use alerts::Alert;
pub use servers::{Server, Tool};

use crate::problem::Problem;

/// Pins and keys also expire, which changes no file.
const PINS_MAX_AGE: Duration = Duration::from_mins(1);

pub struct Picture {
    /// By name.
    pub servers: Vec<Server>,
    /// The most pressing first.
    pub alerts: Vec<Alert>,
}

impl Picture {
    pub fn server(&self, name: &str) -> Result<&Server, Problem> {
        let found = self.servers.iter().find(|server| server.name == name);
        found.ok_or_else(|| Problem::not_found("The configuration has no server of that name."))
    }

    /// The alerts that wait for a person.
    pub fn open_alerts(&self) -> impl Iterator<Item = &Alert> {
        let is_open = |it: &&Alert| it.severity > Severity::Info && it.kept_by.is_none();
        self.alerts.iter().filter(is_open)
    }
}

/// Whether `pins` are newer than what a gateway said at `time`. A serial is a time in milliseconds.
fn signed_after(pins: &Pins, time: Timestamp) -> bool {
    pins.serial.cast_signed() > time.as_millisecond()
}

#[derive(Default)]
pub struct Cache(Mutex<Option<Kept>>);

struct Kept {
    activity: i64,
    pins: Arc<AllPins>,
    picture: Arc<Picture>,
}

impl Cache {
    pub async fn get(&self, config: &Arc<Config>, store: &Store) -> Result<Arc<Picture>, Problem> {
        let mut kept = self.0.lock().await;
        let activity = store.revision().activity;
        let source = Source {
            config: Arc::clone(config),
            files: pinhold_trust::fingerprint(config),
            serials: store.serials().await?,
        };
        let pins = match kept.as_ref() {
            Some(kept) if kept.pins.source == source && kept.pins.at.elapsed() < PINS_MAX_AGE => {
                if kept.activity == activity {
                    return Ok(Arc::clone(&kept.picture));
                }
                Arc::clone(&kept.pins)
            }
            stale => Arc::new(AllPins::load(source, stale.map(|kept| &*kept.pins))),
        };
        let (quarantines, signals) = (store.quarantines().await?, store.signals().await?);
        let (checks, rules) = (store.checks().await?, store.snapshot());
        let alerts = alerts::gather(&pins.by_server, &checks, quarantines, signals);
        let servers = servers::gather(config, &pins.by_server, &checks, &alerts, &rules);
        let picture = Arc::new(Picture { servers, alerts });
        *kept = Some(Kept {
            activity,
            pins,
            picture: Arc::clone(&picture),
        });
        Ok(picture)
    }
}

/// Each configured server's pins, or why it has none.
type ByServer = BTreeMap<String, Result<VerifiedPins, Unusable>>;

struct Unusable {
    is_missing: bool,
    message: String,
}

#[derive(PartialEq)]
struct Source {
    config: Arc<Config>,
    files: Fingerprint,
    serials: HashMap<String, u64>,
}

struct AllPins {
    source: Source,
    at: Instant,
    by_server: ByServer,
}

impl AllPins {
    fn load(source: Source, before: Option<&Self>) -> Self {
        let config = &source.config;
        let trust = Trust::load(config);
        let load = |name: &String| {
            let trust = trust.as_ref().map_err(|error| Unusable {
                is_missing: false,
                message: error.to_string(),
            })?;
            let seen = source.serials.get(name).copied().unwrap_or_default();
            // Parsing is the dear part, and a file that has not changed needs none.
            if let Some(Ok(pins)) = before.and_then(|before| before.by_server.get(name))
                && pins.serial >= seen
                && (PinFile::new(config, name).read()).is_ok_and(|file| file == *pins.signed())
                && pins.signers().iter().all(|key| trust.has(&key.fingerprint))
                && pins.recheck(trust).is_ok()
            {
                return Ok(pins.clone());
            }
            pinhold_trust::load(config, name, trust, seen).map_err(|refusal| Unusable {
                is_missing: matches!(refusal.reason, pinhold_trust::Reason::Missing),
                message: refusal.to_string(),
            })
        };
        let names = config.servers.keys();
        Self {
            by_server: names.map(|name| (name.clone(), load(name))).collect(),
            at: Instant::now(),
            source,
        }
    }
}
