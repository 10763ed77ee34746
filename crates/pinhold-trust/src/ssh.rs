//! SSH signatures, in the form that `ssh-keygen -Y sign` makes and `-Y verify` checks.

use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_2048_8192_SHA512, RsaPublicKeyComponents,
};
use ssh_key::public::{KeyData, RsaPublicKey};
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, Mpint, PublicKey, SshSig};

/// Keeps a signature that was made for something else, such as a commit, from passing for a pin's.
pub(crate) const NAMESPACE: &str = "pinhold";
pub(crate) const SIGNATURE_HEADER: &str = "-----BEGIN SSH SIGNATURE-----";

/// Reads one line of a `.pub` file.
pub(crate) fn public_key(line: &str) -> Result<PublicKey, String> {
    let key = PublicKey::from_openssh(line)
        .map_err(|_| "it is neither an SSH public key nor an armoured OpenPGP one")?;
    match key.algorithm() {
        Algorithm::Ed25519
        | Algorithm::SkEd25519
        | Algorithm::SkEcdsaSha2NistP256
        | Algorithm::Rsa { .. }
        | Algorithm::Ecdsa {
            curve: EcdsaCurve::NistP256,
        } => Ok(key),
        _ => Err("its type is not Ed25519, ECDSA P-256 or RSA".into()),
    }
}

pub(crate) fn fingerprint(key: &KeyData) -> String {
    key.fingerprint(HashAlg::Sha256).to_string()
}

pub(crate) fn signature(text: &str) -> Option<SshSig> {
    SshSig::from_pem(text.trim().replace("\r\n", "\n")).ok()
}

/// Whether `signature` is `key`'s, over `message`.
pub(crate) fn verifies(key: &PublicKey, signature: &SshSig, message: &[u8]) -> bool {
    match key.key_data() {
        KeyData::Rsa(rsa) => verify_rsa(rsa, signature, message).is_some(),
        _ => key.verify(NAMESPACE, message, signature).is_ok(),
    }
}

/// RSA goes through the library that TLS already brings. SHA-1 and keys under 2048 bits fail.
fn verify_rsa(key: &RsaPublicKey, signature: &SshSig, message: &[u8]) -> Option<()> {
    let Algorithm::Rsa { hash: Some(hash) } = signature.algorithm() else {
        return None;
    };
    let scheme = match hash {
        HashAlg::Sha256 => &RSA_PKCS1_2048_8192_SHA256,
        _ => &RSA_PKCS1_2048_8192_SHA512,
    };
    let signed = SshSig::signed_data(NAMESPACE, signature.hash_alg(), message).ok()?;
    let key = RsaPublicKeyComponents {
        n: unsigned(key.n()),
        e: unsigned(key.e()),
    };
    key.verify(scheme, &signed, signature.signature_bytes())
        .ok()
}

fn unsigned(number: &Mpint) -> &[u8] {
    let bytes = number.as_bytes();
    bytes.strip_prefix(&[0]).unwrap_or(bytes)
}
