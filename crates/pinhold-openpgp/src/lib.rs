//! Checks detached OpenPGP signatures, with no outside program.
//!
//! The `pgp` crate checks only the mathematics. Whether a key may sign is decided here, and for
//! the present moment: a signature's own date is the signer's word, so it excuses nothing.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{self, SignatureType};
use pgp::ser::Serialize;
use pgp::types::{KeyDetails, PublicParams, Tag};

pub const KEY_HEADER: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
pub const SIGNATURE_HEADER: &str = "-----BEGIN PGP SIGNATURE-----";

/// A 2048-bit modulus and its exponent take this many bytes at least.
const MIN_RSA_BYTES: usize = 256;

/// A primary key with its user ids and subkeys.
#[derive(Debug, PartialEq)]
pub struct Certificate(SignedPublicKey);

/// A detached signature.
#[derive(Debug)]
pub struct Signature(packet::Signature);

/// Why a key or its signature does not count. It displays as a clause about the key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("is revoked")]
    Revoked,
    #[error("has expired")]
    Expired,
    #[error("is not meant for signing")]
    NotForSigning,
    #[error("is too weak: DSA, or RSA under 2048 bits")]
    WeakKey,
    #[error("has no valid self-signature with a strong hash")]
    Unbound,
    #[error("signed with a weak hash, such as SHA-1")]
    WeakHash,
    #[error("made a signature that has expired")]
    SignatureExpired,
    #[error("did not sign this text")]
    Mismatch,
}

impl Signature {
    pub fn parse(armoured: &str) -> Option<Self> {
        let (detached, _) = DetachedSignature::from_string(armoured).ok()?;
        Some(Self(detached.signature))
    }

    /// The fingerprint or id of the key that it claims to be from.
    pub fn issuer(&self) -> String {
        let fingerprint = self.0.issuer_fingerprint().first().map(|it| it.as_bytes());
        let id = self.0.issuer_key_id().into_iter().next().map(AsRef::as_ref);
        hex::encode_upper(fingerprint.or(id).unwrap_or_default())
    }

    fn names(&self, key: &impl KeyDetails) -> bool {
        self.0.issuer_fingerprint().contains(&&key.fingerprint())
            || self.0.issuer_key_id().contains(&&key.legacy_key_id())
    }
}

impl Certificate {
    /// Every certificate in every armoured block of `text`; `None` if any is damaged.
    pub fn parse_all(text: &str) -> Option<Vec<Self>> {
        let mut certificates = Vec::new();
        for (start, _) in text.match_indices(KEY_HEADER) {
            for key in SignedPublicKey::from_string_many(&text[start..]).ok()?.0 {
                certificates.push(Self(key.ok()?));
            }
        }
        Some(certificates)
    }

    /// The primary key's, in upper-case hex. All its subkeys count as this one signer.
    pub fn fingerprint(&self) -> String {
        hex::encode_upper(self.0.primary_key.fingerprint().as_bytes())
    }

    pub fn user_id(&self) -> String {
        let first = self.0.details.users.first().map(|user| user.id.id());
        String::from_utf8_lossy(first.unwrap_or_default()).into_owned()
    }

    /// Whether `signature` claims to be from this key or one of its subkeys.
    pub fn is_issuer_of(&self, signature: &Signature) -> bool {
        signature.names(&self.0.primary_key) || self.subkey_of(signature).is_some()
    }

    /// Whether any of its keys may sign at `now`, in seconds since 1970.
    pub fn can_sign(&self, now: u64) -> Result<(), Rejection> {
        let primary_signs = self.check_primary(now)?;
        let mut subkeys = self.0.public_subkeys.iter();
        let usable = primary_signs || subkeys.any(|it| self.check_subkey(it, now).is_ok());
        usable.then_some(()).ok_or(Rejection::NotForSigning)
    }

    /// Checks that a key which may sign at `now` made `signature` over `message`.
    pub fn verify(&self, signature: &Signature, message: &[u8], now: u64) -> Result<(), Rejection> {
        let primary_signs = self.check_primary(now)?;
        if !has_strong_hash(&signature.0) {
            return Err(Rejection::WeakHash);
        }
        if has_lapsed(&signature.0, now) {
            return Err(Rejection::SignatureExpired);
        }
        let verified = match self.subkey_of(signature) {
            Some(subkey) => {
                self.check_subkey(subkey, now)?;
                signature.0.verify(&subkey.key, message)
            }
            None if primary_signs => signature.0.verify(&self.0.primary_key, message),
            None => return Err(Rejection::NotForSigning),
        };
        verified.map_err(|_| Rejection::Mismatch)
    }

    fn subkey_of(&self, signature: &Signature) -> Option<&SignedPublicSubKey> {
        let mut subkeys = self.0.public_subkeys.iter();
        subkeys.find(|subkey| signature.names(&subkey.key))
    }

    /// Returns whether the primary key itself is meant for signing.
    fn check_primary(&self, now: u64) -> Result<bool, Rejection> {
        let (key, details) = (&self.0.primary_key, &self.0.details);
        // One by a designated revoker cannot be checked here, so any revocation is believed.
        if !details.revocation_signatures.is_empty() {
            return Err(Rejection::Revoked);
        }
        check_strength(key)?;
        let on_user_ids = details.users.iter().filter_map(|user| {
            let own = |it: &&packet::Signature| {
                it.verify_certification(key, Tag::UserId, &user.id).is_ok()
            };
            let latest = newest(user.signatures.iter().filter(own))?;
            (latest.typ() != Some(SignatureType::CertRevocation)).then_some(latest)
        });
        let direct = details.direct_signatures.iter();
        let direct = direct.filter(|it| it.verify_key(key).is_ok());
        let bindings = [newest(on_user_ids), newest(direct)];
        let bindings = || bindings.iter().flatten();
        if bindings().any(|binding| has_expired(key, binding, now)) {
            return Err(Rejection::Expired);
        }
        let binding = bindings().find(|it| has_strong_hash(it));
        Ok(binding.ok_or(Rejection::Unbound)?.key_flags().sign())
    }

    fn check_subkey(&self, subkey: &SignedPublicSubKey, now: u64) -> Result<(), Rejection> {
        let (primary, key) = (&self.0.primary_key, &subkey.key);
        let of_type = |typ| {
            subkey
                .signatures
                .iter()
                .filter(move |it| it.typ() == Some(typ))
        };
        if of_type(SignatureType::SubkeyRevocation).next().is_some() {
            return Err(Rejection::Revoked);
        }
        check_strength(key)?;
        let bindings = of_type(SignatureType::SubkeyBinding);
        let binding = newest(bindings.filter(|it| it.verify_subkey_binding(primary, key).is_ok()));
        let binding = binding
            .filter(|it| has_strong_hash(it))
            .ok_or(Rejection::Unbound)?;
        if has_expired(key, binding, now) {
            return Err(Rejection::Expired);
        }
        if !binding.key_flags().sign() {
            return Err(Rejection::NotForSigning);
        }
        // Without the subkey's consent, anyone could claim another's subkey and its signatures.
        let consents = binding.embedded_signature().is_some_and(|back| {
            has_strong_hash(back) && back.verify_primary_key_binding(key, primary).is_ok()
        });
        consents.then_some(()).ok_or(Rejection::Unbound)
    }
}

fn newest<'a>(
    signatures: impl Iterator<Item = &'a packet::Signature>,
) -> Option<&'a packet::Signature> {
    signatures.max_by_key(|it| it.created().map(|time| time.as_secs()))
}

fn has_strong_hash(signature: &packet::Signature) -> bool {
    use HashAlgorithm::{Sha3_256, Sha3_512, Sha256, Sha384, Sha512};
    matches!(
        signature.hash_alg(),
        Some(Sha256 | Sha384 | Sha512 | Sha3_256 | Sha3_512)
    )
}

fn check_strength(key: &impl KeyDetails) -> Result<(), Rejection> {
    match key.public_params() {
        PublicParams::DSA(_) => Err(Rejection::WeakKey),
        PublicParams::RSA(rsa) if rsa.write_len() < MIN_RSA_BYTES => Err(Rejection::WeakKey),
        _ => Ok(()),
    }
}

fn has_expired(key: &impl KeyDetails, binding: &packet::Signature, now: u64) -> bool {
    let lifetime = binding.key_expiration_time().and_then(|it| it.as_secs());
    is_over(key.created_at().as_secs(), lifetime, now) || has_lapsed(binding, now)
}

fn has_lapsed(signature: &packet::Signature, now: u64) -> bool {
    let lifetime = signature
        .signature_expiration_time()
        .and_then(|it| it.as_secs());
    let created = signature.created().map_or(0, |it| it.as_secs());
    is_over(created, lifetime, now)
}

fn is_over(start: u32, lifetime: Option<u32>, now: u64) -> bool {
    lifetime.is_some_and(|lifetime| u64::from(start) + u64::from(lifetime) <= now)
}
