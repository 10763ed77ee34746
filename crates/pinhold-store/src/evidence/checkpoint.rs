//! Signed statements of where a chain stood, to be kept away from the log.

use std::fmt;

use aws_lc_rs::signature::{ED25519, KeyPair, UnparsedPublicKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::append::{Extent, Head};
use crate::error::Result;
use crate::keys::Keys;
use crate::store::Store;
use crate::time;

/// What a checkpoint's line starts with. JSON follows.
pub const CHECKPOINT_PREFIX: &str = "pinhold-checkpoint ";
const VERSION: u32 = 1;

/// Its `Display` form is the line to keep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub v: u32,
    /// The configuration whose log it is.
    pub log: String,
    pub writer: String,
    pub seq: i64,
    pub batch: i64,
    pub hash: String,
    pub time: Timestamp,
    /// The Ed25519 public key and the signature, in hex.
    pub key: String,
    pub signature: String,
}

/// Where one writer's chain stands, according to the database.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Chain {
    pub writer: String,
    pub role: String,
    /// How many records it has written, including any that retention has removed.
    pub records: i64,
    pub hash: String,
    pub last_write: Timestamp,
}

impl Checkpoint {
    /// Finds a checkpoint in a line of some log file, whatever was put before it. `None` if the
    /// line has none; an error says why one cannot be read.
    pub fn find(line: &str) -> Option<std::result::Result<Self, String>> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u32,
        }
        let text = line.split_once(CHECKPOINT_PREFIX)?.1;
        let stream = || serde_json::Deserializer::from_str(text);
        Some(match Versioned::deserialize(&mut stream()) {
            Ok(Versioned { v }) if v > VERSION => Err(format!(
                "the checkpoint has format {v}, and this pinhold reads up to {VERSION}; \
                 upgrade pinhold"
            )),
            _ => Self::deserialize(&mut stream())
                .map_err(|error| format!("the checkpoint is incomplete: {error}")),
        })
    }

    pub(super) fn sign(keys: &Keys, log: &str, head: &Head) -> Result<Self> {
        let signer = keys.checkpoint_signer()?;
        let mut checkpoint = Self {
            v: VERSION,
            log: log.to_owned(),
            writer: head.writer.clone(),
            seq: head.seq,
            batch: head.batch,
            hash: hex::encode(head.hash),
            time: time::stamp(time::now()),
            key: hex::encode(signer.public_key()),
            signature: String::new(),
        };
        checkpoint.signature = hex::encode(signer.sign(checkpoint.statement().as_bytes()));
        Ok(checkpoint)
    }

    pub(super) fn is_signed_by(&self, public_key: &[u8]) -> bool {
        hex::decode(&self.signature).is_ok_and(|signature| {
            let key = UnparsedPublicKey::new(&ED25519, public_key);
            key.verify(self.statement().as_bytes(), &signature).is_ok()
        })
    }

    fn statement(&self) -> String {
        let Self {
            v,
            log,
            writer,
            seq,
            batch,
            hash,
            ..
        } = self;
        let time = self.time.as_millisecond();
        format!("pinhold-checkpoint-{v}\n{log}\n{writer}\n{seq}\n{batch}\n{hash}\n{time}\n")
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        write!(f, "{CHECKPOINT_PREFIX}{json}")
    }
}

impl Store {
    /// Every chain, the most recently written first. Nothing is verified.
    pub async fn chains(&self) -> Result<Vec<Chain>> {
        self.search(|tx| {
            let sql = "SELECT writer, role, seq, hash, at FROM evidence_chains ORDER BY batch DESC";
            let rows = tx.db.query(sql, &[])?;
            let chains = rows.iter().map(|row| {
                Ok(Chain {
                    writer: row.text(0)?.to_owned(),
                    role: row.text(1)?.to_owned(),
                    records: row.int(2)?,
                    hash: hex::encode(row.bytes(3)?),
                    last_write: time::stamp(row.int(4)?),
                })
            });
            chains.collect()
        })
        .await
    }

    /// A checkpoint for the head of every chain.
    pub async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let log = self.0.id.clone();
        self.write_durably(move |tx| {
            // A write, however small, makes the commit put all earlier batches on disk.
            Extent::for_writing(tx)?.save(tx)?;
            let sql = "SELECT writer, seq, hash, batch FROM evidence_chains ORDER BY batch";
            let rows = tx.db.query(sql, &[])?;
            let checkpoints = rows.iter().map(|row| {
                let mut head = Head::start(row.text(0)?.to_owned(), String::new());
                (head.seq, head.hash, head.batch) = (row.int(1)?, row.array(2)?, row.int(3)?);
                Checkpoint::sign(tx.keys, &log, &head)
            });
            checkpoints.collect()
        })
        .await
    }
}
