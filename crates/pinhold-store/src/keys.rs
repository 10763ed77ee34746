//! The user's state secret, and the keys derived from it.
//!
//! The secret is a file of its own, so a copy of the database alone reveals no waiting argument,
//! allows no guessing at hashed ones, and cannot be edited unnoticed. No key has two purposes.

use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::signature::Ed25519KeyPair;
use hmac::{Hmac, KeyInit, Mac};
use pinhold_system::{create_private, random_bytes, read_text};
use sha2::Sha256;

use crate::error::{Error, Result};

const HEADER: &str = "pinhold-state-key-1 ";

pub(crate) struct Keys {
    secret: MacKey,
    /// For BLAKE3, since every call is hashed and HMAC-SHA-256 is several times slower.
    pub arguments: [u8; 32],
    pub chain: MacKey,
    pub binding: MacKey,
    pub token: MacKey,
}

/// HMAC-SHA-256 with the key already absorbed.
pub(crate) struct MacKey(Hmac<Sha256>);

impl Keys {
    /// Reads the secret, making one on first use.
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            let line = format!("{HEADER}{}\n", hex::encode(random_bytes::<32>()));
            create_private(path, line.as_bytes())?;
        }
        let text = read_text(path)?;
        let mut secret = [0; 32];
        text.trim()
            .strip_prefix(HEADER)
            .and_then(|digits| hex::decode_to_slice(digits, &mut secret).ok())
            .ok_or_else(|| Error::Key(path.to_owned()))?;
        Ok(Self::of(&secret))
    }

    /// From a secret that an operator gave to every replica.
    pub fn given(secret: &str) -> Result<Self> {
        if secret.len() < 32 {
            return Err(Error::Setting(
                "store.key needs at least 32 random characters; `openssl rand -hex 32` makes one",
            ));
        }
        Ok(Self::of(
            pinhold_core::Digest::of(secret.as_bytes()).as_bytes(),
        ))
    }

    fn of(secret: &[u8; 32]) -> Self {
        let secret = MacKey::new(secret);
        let key = |purpose: &str| MacKey::new(&secret.of(purpose.as_bytes()));
        Self {
            arguments: secret.of(b"arguments"),
            chain: key("chain"),
            binding: key("binding"),
            token: key("token"),
            secret,
        }
    }

    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        self.secret.of(purpose.as_bytes())
    }

    pub fn checkpoint_signer(&self) -> Result<Ed25519KeyPair> {
        Ed25519KeyPair::from_seed_unchecked(&self.derive("checkpoint"))
            .map_err(|_| Error::Damaged("the checkpoint key".into()))
    }

    /// Encrypts `plain` so that it opens only for the same `owner`.
    pub fn seal(&self, owner: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce = random_bytes::<NONCE_LEN>();
        let mut sealed = plain.to_vec();
        self.cipher()?
            .seal_in_place_append_tag(
                Nonce::assume_unique_for_key(nonce),
                Aad::from(owner),
                &mut sealed,
            )
            .map_err(|_| unreadable())?;
        sealed.extend_from_slice(&nonce);
        Ok(sealed)
    }

    pub fn unseal(&self, owner: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let (body, nonce) = sealed.split_last_chunk().ok_or_else(unreadable)?;
        let mut body = body.to_vec();
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let opened = self
            .cipher()?
            .open_in_place(nonce, Aad::from(owner), &mut body);
        let length = opened.map_err(|_| unreadable())?.len();
        body.truncate(length);
        Ok(body)
    }

    fn cipher(&self) -> Result<LessSafeKey> {
        UnboundKey::new(&AES_256_GCM, &self.derive("sealing"))
            .map(LessSafeKey::new)
            .map_err(|_| unreadable())
    }
}

fn unreadable() -> Error {
    Error::Damaged("encrypted arguments do not match the state key".into())
}

impl MacKey {
    fn new(key: &[u8; 32]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes keys of any length"))
    }

    pub fn of(&self, bytes: &[u8]) -> [u8; 32] {
        let mac = self.0.clone().chain_update(bytes);
        mac.finalize().into_bytes().into()
    }

    /// The MAC of a list. Lengths are included, so no two lists give the same input.
    pub fn of_parts(&self, parts: &[&[u8]]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part);
        }
        mac.finalize().into_bytes().into()
    }
}
