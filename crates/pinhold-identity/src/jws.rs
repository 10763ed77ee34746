//! Compact JWS (RFC 7515) by an X.509 identity, whose chain travels in the header.
//!
//! Header and claims pass the same strict JSON check as messages, so that no other reader can find
//! other values in them. The header's `typ` keeps one kind of signature from passing for another.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self as aws, ParsedPublicKey, VerificationAlgorithm};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64_URL};
use pinhold_config::SpiffeId;
use pinhold_core::Digest;
use pinhold_json::{Doc, Raw};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use webpki::{EndEntityCert, KeyUsage};

use crate::{Bundles, CLOCK_SKEW, Error, Rejection, Svid};

const VERSION: u64 = 1;
const LONGEST: usize = 32 * 1024;
/// In seconds. It bounds how long a nonce must be remembered.
const LONGEST_LIFE: u64 = 600;
const LONGEST_NONCE: usize = 128;
const MOST_SIGNERS: usize = 4096;
/// For how many seconds a verified chain is taken as valid, provided that it lasts so long.
const KEEP: u64 = 60;

/// What a kind of signature says, besides the claims that all have.
pub trait Statement: Serialize + DeserializeOwned {
    const TYPE: &str;
}

/// A statement with its signature. It is made only by signing or by verifying.
#[derive(Debug)]
#[non_exhaustive]
pub struct Signed<T> {
    pub token: String,
    pub signer: SpiffeId,
    pub nonce: String,
    pub expires: u64,
    pub statement: T,
}

#[derive(Serialize, Deserialize)]
struct Claims<T> {
    v: u64,
    iss: SpiffeId,
    iat: u64,
    exp: u64,
    jti: String,
    #[serde(flatten)]
    statement: T,
}

pub(crate) struct Key {
    pair: Pair,
    /// The members of the header that every signature by this key has.
    header: String,
}

enum Pair {
    Ecdsa(aws::EcdsaKeyPair),
    Ed25519(aws::Ed25519KeyPair),
    Rsa(aws::RsaKeyPair),
}

/// By the text of the header that named them.
pub(crate) type Signers = HashMap<Box<str>, Arc<Signer>>;

pub(crate) struct Signer {
    id: SpiffeId,
    kind: String,
    key: ParsedPublicKey,
    valid: std::ops::Range<u64>,
}

impl Key {
    pub fn new(key: &PrivateKeyDer, chain: &[CertificateDer]) -> Result<Self, String> {
        let der = key.secret_der();
        let ecdsa = |curve| aws::EcdsaKeyPair::from_private_key_der(curve, der).map(Pair::Ecdsa);
        let ed25519 = || aws::Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Pair::Ed25519);
        let rsa = || aws::RsaKeyPair::from_pkcs8(der).or_else(|_| aws::RsaKeyPair::from_der(der));
        let (algorithm, pair) = (ecdsa(&aws::ECDSA_P256_SHA256_FIXED_SIGNING)
            .map(|it| ("ES256", it)))
        .or_else(|_| ecdsa(&aws::ECDSA_P384_SHA384_FIXED_SIGNING).map(|it| ("ES384", it)))
        .or_else(|_| ed25519().map(|it| ("EdDSA", it)))
        .or_else(|_| rsa().map(|it| ("RS256", Pair::Rsa(it))))
        .map_err(|_| "its key must be P-256, P-384, Ed25519 or RSA")?;
        let chain: Vec<_> = chain.iter().map(|it| BASE64_STANDARD.encode(it)).collect();
        let header = format!(r#""alg":"{algorithm}","x5c":["{}"]"#, chain.join(r#"",""#));
        Ok(Self { pair, header })
    }

    fn sign(&self, input: &[u8]) -> Result<Vec<u8>, aws_lc_rs::error::Unspecified> {
        let random = SystemRandom::new();
        Ok(match &self.pair {
            Pair::Ecdsa(pair) => pair.sign(&random, input)?.as_ref().to_vec(),
            Pair::Ed25519(pair) => pair.sign(input).as_ref().to_vec(),
            Pair::Rsa(pair) => {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&aws::RSA_PKCS1_SHA256, &random, input, &mut signature)?;
                signature
            }
        })
    }
}

impl Svid {
    /// Signs a statement that holds from `at` for `seconds`, with a new nonce.
    pub fn sign<T: Statement>(
        &self,
        statement: T,
        at: u64,
        seconds: u64,
    ) -> Result<Signed<T>, Error> {
        let claims = Claims {
            v: VERSION,
            iss: self.id.clone(),
            iat: at,
            exp: at + seconds,
            jti: hex::encode(pinhold_system::random_bytes::<16>()),
            statement,
        };
        let failed = |error: &dyn ToString| Error::Signing(error.to_string());
        let json = serde_json::to_vec(&claims).map_err(|error| failed(&error))?;
        let mut token =
            BASE64_URL.encode(format!(r#"{{"typ":"{}",{}}}"#, T::TYPE, self.key.header));
        token.push('.');
        BASE64_URL.encode_string(json, &mut token);
        let signature = self.key.sign(token.as_bytes());
        token.push('.');
        BASE64_URL.encode_string(signature.map_err(|error| failed(&error))?, &mut token);
        Ok(claims.signed(token))
    }
}

impl Bundles {
    /// Checks a signature, and the chain of whoever made it, as of the time `at`.
    pub fn open<T: Statement>(&self, token: &str, at: u64) -> Result<Signed<T>, Rejection> {
        let parts = token.rsplit_once('.').filter(|_| token.len() <= LONGEST);
        let (input, signature) = parts.ok_or(Rejection::Malformed)?;
        let (header, claims) = input.split_once('.').ok_or(Rejection::Malformed)?;
        let signer = self.signer(header, at)?;
        if signer.kind != T::TYPE {
            return Err(Rejection::Malformed);
        }
        (signer.key.verify_sig(input.as_bytes(), &decode(signature)?))
            .map_err(|_| Rejection::Untrusted)?;

        let claims = json(claims)?;
        match claims.root().get("v").and_then(Raw::as_u64) {
            Some(VERSION) => {}
            Some(version) if version > VERSION => return Err(Rejection::Newer),
            _ => return Err(Rejection::Malformed),
        }
        let claims: Claims<T> =
            serde_json::from_slice(claims.bytes()).map_err(|_| Rejection::Malformed)?;
        let is_nonce = (16..=LONGEST_NONCE).contains(&claims.jti.len())
            && claims.jti.bytes().all(|byte| byte.is_ascii_graphic());
        if claims.iss != signer.id || !is_nonce {
            return Err(Rejection::Malformed);
        }
        let life = claims.exp.saturating_sub(claims.iat);
        if claims.iat > at + CLOCK_SKEW || claims.exp <= at || life > LONGEST_LIFE {
            return Err(Rejection::Expired);
        }
        Ok(claims.signed(token.to_owned()))
    }

    fn signer(&self, header: &str, at: u64) -> Result<Arc<Signer>, Rejection> {
        let known = self.signers.read().get(header).cloned();
        if let Some(known) = known.filter(|known| known.valid.contains(&at)) {
            return Ok(known);
        }
        let doc = json(header)?;
        let text = |key| (doc.root().get(key).and_then(Raw::as_str)).ok_or(Rejection::Malformed);
        let algorithm: &'static dyn VerificationAlgorithm = match &*text("alg")? {
            _ if doc.root().get("crit").is_some() => return Err(Rejection::Malformed),
            "ES256" => &aws::ECDSA_P256_SHA256_FIXED,
            "ES384" => &aws::ECDSA_P384_SHA384_FIXED,
            "EdDSA" | "Ed25519" => &aws::ED25519,
            "RS256" => &aws::RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(Rejection::Malformed),
        };
        let chain = doc.root().get("x5c").into_iter().flat_map(Raw::items);
        let chain = chain.map(|it| Some(BASE64_STANDARD.decode(&*it.as_str()?).ok()?.into()));
        let chain: Vec<_> = chain.collect::<Option<_>>().ok_or(Rejection::Malformed)?;
        let verify = |at| self.verify(&chain, KeyUsage::client_auth(), at);
        let id = verify(at)?;
        let leaf = EndEntityCert::try_from(&chain[0]).map_err(|_| Rejection::Malformed)?;
        let key = ParsedPublicKey::new(algorithm, leaf.subject_public_key_info());
        let signer = Arc::new(Signer {
            id,
            kind: text("typ")?.into_owned(),
            key: key.map_err(|_| Rejection::Malformed)?,
            valid: at..at + verify(at + KEEP).map_or(1, |_| KEEP),
        });
        let mut signers = self.signers.write();
        if signers.len() >= MOST_SIGNERS {
            signers.clear();
        }
        signers.insert(header.into(), signer.clone());
        Ok(signer)
    }
}

impl<T> Claims<T> {
    fn signed(self, token: String) -> Signed<T> {
        Signed {
            token,
            signer: self.iss,
            nonce: self.jti,
            expires: self.exp,
            statement: self.statement,
        }
    }
}

impl<T> Signed<T> {
    /// What a vote is bound to.
    pub fn hash(&self) -> Digest {
        Digest::of(self.token.as_bytes())
    }
}

fn decode(part: &str) -> Result<Vec<u8>, Rejection> {
    BASE64_URL.decode(part).map_err(|_| Rejection::Malformed)
}

fn json(part: &str) -> Result<Doc, Rejection> {
    Doc::parse(decode(part)?.into(), 8).map_err(|_| Rejection::Malformed)
}
