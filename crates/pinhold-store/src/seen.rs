//! The state as commands without an async runtime need it. These calls block.

use std::collections::HashMap;

use crate::error::Result;
use crate::options::{Opened, Options};
use crate::quarantine::{self, Quarantine};
use crate::servers;
use crate::sql::{Access, transaction};
use crate::tx::Tx;

/// What earlier runs have seen of a configuration's pins.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// The highest serial that was accepted for each server.
    pub serials: HashMap<String, u64>,
    /// Without their live definitions.
    pub quarantines: Vec<Quarantine>,
}

impl Seen {
    /// Reads the state. If there is none yet, nothing is created.
    pub fn load(options: &Options) -> Result<Self> {
        if !options.state_exists() {
            return Ok(Self::default());
        }
        transact(options, Access::Read, |tx| {
            Ok(Self {
                serials: servers::serials(tx)?,
                quarantines: quarantine::all(tx)?,
            })
        })
    }

    /// 0 for a server whose pins were never seen.
    pub fn serial(&self, server: &str) -> u64 {
        self.serials.get(server).copied().unwrap_or(0)
    }

    /// The blocking form of [`Store::raise_serial`](crate::Store::raise_serial).
    pub fn raise_serial(options: &Options, server: &str, serial: u64) -> Result<u64> {
        transact(options, Access::Durable, |tx| {
            servers::raise(tx, server, serial)
        })
    }
}

fn transact<T>(
    options: &Options,
    access: Access,
    work: impl FnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    let Opened { mut db, keys, .. } = Opened::new(options)?;
    transaction(&mut *db, access, |db| work(&mut Tx::new(db, &keys)))
}
