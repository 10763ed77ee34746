//! How a server and each of its items stand right now, as a gateway would find them.

use std::collections::BTreeMap;
use std::sync::Arc;

use pinhold_config::{Config, Time};
use pinhold_core::{
    Class, Era, Item, Kind, Mode, PinnedNames, Pins, Settings, Signal, State, compare,
};
use pinhold_store::{Block, Options, Store, Target};
use pinhold_trust::{Refusal, Trust, VerifiedPins};

use crate::commands::pin::{list, signing, state};

/// A report should come quickly. `audit` waits for the server's whole `start_timeout`.
const PATIENCE: Time = Time::seconds(15);

pub struct Examiner {
    pub config: Config,
    pub trust: Trust,
    /// There is none until a gateway has run or something has been pinned.
    pub store: Option<Store>,
    state: state::State,
    settings: Settings,
    names: PinnedNames,
    /// The pins that were read for `names`.
    verified: BTreeMap<String, VerifiedPins>,
}

pub struct Examined {
    pub name: String,
    pub mode: Mode,
    pub pins: Option<VerifiedPins>,
    pub trouble: Option<Trouble>,
    pub rows: Vec<Row>,
    pub signals: Vec<Signal>,
}

/// Why nothing of a server can be called.
pub enum Trouble {
    Refused(Refusal),
    Blocked(Block),
    NeedsLogin(String),
    Unreachable(String),
}

pub struct Row {
    pub kind: Kind,
    pub name: String,
    pub class: Class,
    pub standing: Standing,
    /// The comparison, if the server could be listed.
    pub item: Option<Item>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Compared(State),
    Quarantined,
    Blocked,
    /// Its server is in trouble.
    Unavailable,
}

impl Examiner {
    pub async fn new(mut config: Config) -> anyhow::Result<Examiner> {
        for server in config.servers.values_mut().map(Arc::make_mut) {
            server.start_timeout = server.start_timeout.min(PATIENCE);
        }
        let (trust, options) = (signing::trust(&config)?, Options::of(&config)?);
        let load = |name: &String| {
            let pins = pinhold_trust::load(&config, name, &trust, 0).ok()?;
            Some((name.clone(), pins))
        };
        let verified: BTreeMap<_, _> = config.servers.keys().filter_map(load).collect();
        Ok(Examiner {
            store: if options.state_exists() {
                Some(Store::open(options).await?)
            } else {
                None
            },
            state: state::State::open(&config)?,
            settings: pinhold_trust::settings_of(&config)?,
            names: PinnedNames::new(verified.values().map(|pins| &**pins)),
            verified,
            trust,
            config,
        })
    }

    pub async fn examine(&self, name: &str) -> Examined {
        let (config, server) = (&self.config, &self.config.servers[name]);
        let seen = self.state.serial(name);
        let loaded = match self.verified.get(name) {
            Some(pins) if pins.serial >= seen => Ok(pins.clone()),
            _ => pinhold_trust::load(config, name, &self.trust, seen),
        };
        let loaded = match loaded {
            Err(_) if server.source.is_some() => {
                pinhold_trust::fetch(config, name, &self.trust, seen).await
            }
            loaded => loaded,
        };
        let pins = loaded.as_ref().ok().cloned();
        let refusal = loaded.and_then(|pins| pins.check_endpoint(server)).err();
        let block = self.block(&Target::Server {
            server: name.into(),
        });
        let mut trouble = refusal
            .map(Trouble::Refused)
            .or(block.map(Trouble::Blocked));

        let (none, mut signals) = (Pins::empty(name), Vec::new());
        let pinned = pins.as_deref().unwrap_or(&none);
        let era = pinned
            .capabilities
            .keys()
            .next()
            .copied()
            .unwrap_or(Era::Handshake);
        let mut rows: Vec<Row> = (pinned.iter())
            .map(|pin| Row {
                kind: pin.kind,
                name: pin.name.clone(),
                class: pin.class,
                standing: Standing::Unavailable,
                item: None,
            })
            .collect();
        if trouble.is_none() {
            match list::once(config, name, era).await {
                Ok(listing) => {
                    let comparison = compare(pinned, &listing, &self.settings, &self.names);
                    (rows, signals) = (
                        comparison.items.into_iter().map(Row::of).collect(),
                        comparison.signals,
                    );
                }
                Err(error) if list::needs_login(&error) => {
                    trouble = Some(Trouble::NeedsLogin(format!("{error:#}")))
                }
                Err(error) => trouble = Some(Trouble::Unreachable(format!("{error:#}"))),
            }
        }

        let (mode, quarantined) = (config.mode_of(server), self.state.quarantined(pinned));
        rows.retain(|row| row.kind != Kind::Tool || server.offers(&row.name));
        for row in &mut rows {
            let tool = Target::Tool {
                server: name.into(),
                tool: row.name.clone(),
            };
            if row.kind == Kind::Tool && self.block(&tool).is_some() {
                row.standing = Standing::Blocked;
            } else if mode == Mode::Enforce && quarantined.contains(&(row.kind, row.name.clone())) {
                row.standing = Standing::Quarantined;
            }
        }
        Examined {
            name: name.into(),
            mode,
            pins,
            trouble,
            rows,
            signals,
        }
    }

    pub fn block(&self, target: &Target) -> Option<Block> {
        self.store
            .as_ref()?
            .snapshot()
            .blocks()
            .iter()
            .find(|block| block.target == *target)
            .cloned()
    }
}

impl Examined {
    pub fn serves(&self, row: &Row) -> bool {
        match row.standing {
            Standing::Compared(State::Pinned | State::Added) => true,
            Standing::Compared(State::Drifted | State::Unpinned | State::Shadowing) => {
                self.mode != Mode::Enforce
            }
            _ => false,
        }
    }
}

impl Row {
    fn of(item: Item) -> Row {
        let (kind, name, class) = (item.kind, item.name.clone(), item.class);
        Row {
            kind,
            name,
            class,
            standing: Standing::Compared(item.state),
            item: Some(item),
        }
    }

    /// Whether a person should look at it.
    pub fn needs_attention(&self) -> bool {
        !matches!(
            self.standing,
            Standing::Compared(State::Pinned | State::Added | State::Removed)
                | Standing::Unavailable
        )
    }
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Standing::Compared(state) => state.as_str(),
            Standing::Quarantined => "quarantined",
            Standing::Blocked => "blocked",
            Standing::Unavailable => "unavailable",
        }
    }
}

impl Trouble {
    pub fn word(&self) -> &'static str {
        match self {
            Trouble::Refused(refusal) => match refusal.reason {
                pinhold_trust::Reason::Missing => "unpinned",
                pinhold_trust::Reason::EndpointChanged(_) => "endpoint_drift",
                _ => "pin_unavailable",
            },
            Trouble::Blocked(_) => "blocked",
            Trouble::NeedsLogin(_) => "needs_login",
            Trouble::Unreachable(_) => "unreachable",
        }
    }

    /// The cause and the next step, safe to print.
    pub fn describe(&self, config: &Config, server: &str) -> String {
        let text = match self {
            Trouble::Refused(refusal) => refusal.to_string(),
            Trouble::Blocked(block) => blocked(config, block, server),
            Trouble::NeedsLogin(cause) | Trouble::Unreachable(cause) => cause.clone(),
        };
        pinhold_core::visible_lines(&text).to_string()
    }
}

pub fn blocked(config: &Config, block: &Block, subject: &str) -> String {
    let why = if block.note.is_empty() {
        String::new()
    } else {
        format!(" ({})", block.note)
    };
    let lift = crate::commands::pin::select::on(config, "unblock", subject);
    format!("{} blocked it{why}; lift that with `{lift}`", block.by)
}
