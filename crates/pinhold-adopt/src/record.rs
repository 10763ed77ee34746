//! What `pinhold init` did, kept with the configuration's state so that it can be undone.
//!
//! An entry's earlier text holds its tokens, so it is stored encrypted. The key is a private file
//! in pinhold's home: that keeps tokens out of searches and copies of the state, no more.

use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pinhold_config::Config;
use pinhold_system::FileLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::translate::Moved;
use crate::{ClientFile, Error};

const VERSION: u64 = 1;

#[derive(Deserialize, Serialize)]
pub(crate) struct Record {
    version: u64,
    /// Oldest first.
    pub entries: Vec<Adopted>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Adopted {
    #[serde(flatten)]
    pub file: ClientFile,
    pub key: Vec<String>,
    pub server: String,
    /// A [`Change`], encrypted.
    pub sealed: String,
}

/// One entry's rewrite, as values and as the stretch of text that differs.
#[derive(Deserialize, Serialize)]
pub(crate) struct Change {
    pub before: Value,
    pub after: Value,
    pub old_text: String,
    pub new_text: String,
    pub moved: Vec<Moved>,
}

impl Record {
    /// Held from loading a record until it is saved.
    pub fn lock(config: &Config) -> Result<FileLock, Error> {
        Ok(FileLock::acquire(
            &config.state_dir()?.join("adopted.lock"),
        )?)
    }

    /// The record for the configuration at `config`, which need not exist any more.
    pub fn load(config: &Path) -> Result<Self, Error> {
        let path = Config::parse("", config)?.state_dir()?.join("adopted.json");
        let text = match pinhold_system::read_text(&path) {
            Err(error) if error.is_not_found() => {
                format!(r#"{{"version":{VERSION},"entries":[]}}"#)
            }
            text => text?,
        };
        let tree: Value = serde_json::from_str(&text).unwrap_or_default();
        if let Some(version) = tree["version"]
            .as_u64()
            .filter(|&version| version > VERSION)
        {
            return Err(Error::NewerRecord { path, version });
        }
        match Self::deserialize(tree) {
            Ok(record) => Ok(Self { path, ..record }),
            Err(_) => Err(Error::BadRecord { path }),
        }
    }

    pub fn save(&self) -> Result<(), Error> {
        let text = serde_json::to_vec_pretty(self).map_err(|_| self.damaged())?;
        Ok(pinhold_system::write_private(&self.path, &text)?)
    }

    /// The recorded files that still exist, and then the usual ones.
    pub fn files(&self) -> Vec<ClientFile> {
        let mut files = Vec::new();
        let recorded = self.entries.iter().map(|adopted| adopted.file.clone());
        for file in recorded
            .filter(|file| file.path.exists())
            .chain(ClientFile::discover())
        {
            file.add_to(&mut files);
        }
        files
    }

    pub fn seal(&self, change: &Change) -> Result<String, Error> {
        let mut bytes = serde_json::to_vec(change).map_err(|_| self.damaged())?;
        let nonce = self
            .key()?
            .seal_in_place_append_tag(Aad::empty(), &mut bytes);
        let nonce = nonce.map_err(|_| self.damaged())?;
        Ok(BASE64_STANDARD.encode([&nonce.as_ref()[..], &bytes].concat()))
    }

    pub fn open(&self, adopted: &Adopted) -> Result<Change, Error> {
        let key = self.key()?;
        let open = || {
            let mut bytes = BASE64_STANDARD.decode(&adopted.sealed).ok()?;
            let (nonce, rest) = bytes.split_first_chunk_mut()?;
            let plain = key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest);
            serde_json::from_slice(plain.ok()?).ok()
        };
        open().ok_or_else(|| self.damaged())
    }

    fn key(&self) -> Result<RandomizedNonceKey, Error> {
        let path = pinhold_system::data_dir()?.join("undo.key");
        if !path.exists() {
            pinhold_system::create_private(&path, &pinhold_system::random_bytes::<32>())?;
        }
        let bytes = std::fs::read(&path).map_err(pinhold_system::Error::io("read", &path))?;
        RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(|_| self.damaged())
    }

    fn damaged(&self) -> Error {
        Error::BadRecord {
            path: self.path.clone(),
        }
    }
}
