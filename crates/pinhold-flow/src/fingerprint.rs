//! What is kept of a credential: enough to find it in text, and useless without the user's key.
//!
//! A credential is known by its last 32 bytes. That bounds the work at each position of a text,
//! and issuers put the random part last.

use hmac::{Hmac, KeyInit, Mac};
use pinhold_secrets::MIN_LENGTH;
use pinhold_store::{MarkHash, NewMark};
use sha2::Sha256;

/// The most bytes of a credential that are hashed.
pub(crate) const TAIL: usize = 32;

/// Few enough that the probe says little about a password, even to someone with the key.
const PROBE_BITS: u32 = 20;
const PROBE_VERSION: u8 = 1;

pub(crate) struct Fingerprints {
    mac: Hmac<Sha256>,
    multiplier: u64,
}

/// Says where to compute a full hash: a short hash of the first bytes, and the length.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub start: u32,
    pub length: u8,
    /// Whether it has only ASCII letters, digits and signs, so that only words need be searched.
    pub is_word: bool,
}

impl Fingerprints {
    pub fn new(key: [u8; 32]) -> Self {
        let mac = Hmac::new_from_slice(&key).expect("HMAC takes a key of any length");
        let mut prints = Self { mac, multiplier: 0 };
        // No credential is empty, so this hash is never stored.
        prints.multiplier = u128::from_le_bytes(prints.hash(b"")) as u64 | 1;
        prints
    }

    /// `None` if `secret` is too short to be told from chance.
    pub fn mark(&self, secret: &[u8], kind: &str) -> Option<NewMark> {
        let tail = &secret[secret.len().saturating_sub(TAIL)..];
        let probe = Probe {
            start: self.start(tail.first_chunk()?),
            length: tail.len() as u8,
            is_word: tail.iter().all(u8::is_ascii_graphic),
        };
        Some(NewMark {
            hash: self.hash(tail),
            kind: kind.to_owned(),
            probe: probe.pack(),
        })
    }

    pub fn hash(&self, tail: &[u8]) -> MarkHash {
        let digest = self.mac.clone().chain_update(tail).finalize().into_bytes();
        std::array::from_fn(|index| digest[index])
    }

    #[inline]
    pub fn start(&self, &[a, b, c, d, e, f]: &[u8; MIN_LENGTH]) -> u32 {
        let word = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]);
        (word.wrapping_mul(self.multiplier) >> (64 - PROBE_BITS)) as u32
    }
}

impl Probe {
    fn pack(self) -> u64 {
        let shape = u64::from(self.is_word) << 7 | u64::from(self.length);
        u64::from(PROBE_VERSION) << 40 | shape << 32 | u64::from(self.start)
    }

    /// `None` for a probe that another version of pinhold made.
    pub fn unpack(packed: u64) -> Option<Self> {
        let probe = Self {
            start: packed as u32,
            length: (packed >> 32) as u8 & 0x7F,
            is_word: packed >> 39 & 1 == 1,
        };
        let is_possible = (MIN_LENGTH..=TAIL).contains(&probe.length.into());
        (probe.pack() == packed && is_possible).then_some(probe)
    }
}
