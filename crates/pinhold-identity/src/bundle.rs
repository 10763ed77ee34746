//! The authorities of each trust domain. One can vouch only for ids in its own domain.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use parking_lot::RwLock;
use pinhold_config::SpiffeId;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, KeyUsage};
use yasna::{ASN1Result, Tag};

use crate::jws::Signers;
use crate::{Error, Rejection, svid};

const LONGEST_CHAIN: usize = 6;
/// The object identifier 2.5.29.15, in DER.
const KEY_USAGE: [u8; 5] = [0x06, 3, 0x55, 0x1d, 0x0f];
/// `keyCertSign` and `cRLSign`, in the first byte of a key usage.
const AUTHORITY_USAGES: u8 = 0b0000_0110;

#[derive(Default)]
pub struct Bundles {
    anchors: HashMap<String, Vec<TrustAnchor<'static>>>,
    /// Goes with the bundles, so that a change of authorities forgets what they vouched for.
    pub(crate) signers: RwLock<Signers>,
}

impl Bundles {
    /// The authorities in a PEM file, for one trust domain.
    pub fn read(trust_domain: &str, path: &Path) -> Result<Self, Error> {
        let mut bundles = Self::default();
        svid::certificates(&pinhold_system::read_text(path)?)
            .and_then(|all| bundles.add(trust_domain, &all))
            .map_err(Error::file(path))?;
        Ok(bundles)
    }

    pub(crate) fn add(&mut self, domain: &str, all: &[CertificateDer]) -> Result<(), String> {
        let anchors = self.anchors.entry(domain.to_owned()).or_default();
        for certificate in all {
            let anchor = webpki::anchor_from_trusted_cert(certificate)
                .map_err(|error| format!("an authority's certificate is damaged ({error})"))?;
            anchors.push(anchor.to_owned());
        }
        Ok(())
    }

    /// Whose chain this is, if it was a valid X.509 identity at that time.
    pub(crate) fn verify(
        &self,
        chain: &[CertificateDer],
        usage: KeyUsage,
        at: u64,
    ) -> Result<SpiffeId, Rejection> {
        let (leaf, intermediates) = (chain.split_first())
            .filter(|_| chain.len() <= LONGEST_CHAIN)
            .ok_or(Rejection::Malformed)?;
        let id = id_of(leaf).ok_or(Rejection::Malformed)?;
        let anchors = (self.anchors.get(id.trust_domain())).ok_or(Rejection::Untrusted)?;
        let leaf = EndEntityCert::try_from(leaf).map_err(|_| Rejection::Malformed)?;
        let algorithms = pinhold_system::tls::PROVIDER
            .signature_verification_algorithms
            .all;
        let at = UnixTime::since_unix_epoch(Duration::from_secs(at));
        match leaf.verify_for_usage(algorithms, anchors, intermediates, at, usage, None, None) {
            // X509-SVID, section 5.2. webpki refuses a leaf with `cA`, but ignores its key usage.
            Ok(_) if has_authority_usage(&chain[0]) == Ok(false) => Ok(id),
            Ok(_) | Err(webpki::Error::CaUsedAsEndEntity) => Err(Rejection::NotLeaf),
            Err(webpki::Error::CertExpired { .. } | webpki::Error::CertNotValidYet { .. }) => {
                Err(Rejection::Expired)
            }
            Err(_) => Err(Rejection::Untrusted),
        }
    }
}

/// Whether a certificate's key may sign certificates or revocation lists (RFC 5280, 4.2.1.3).
fn has_authority_usage(certificate: &[u8]) -> ASN1Result<bool> {
    let items = |der: &[u8]| yasna::parse_der(der, |it| it.collect_sequence_of(|it| it.read_der()));
    let signed = items(certificate)?.into_iter().next().unwrap_or_default();
    // The extensions come last, and a certificate with a URI name has some.
    let last = items(&signed)?.pop().unwrap_or_default();
    let extensions = yasna::parse_der(&last, |it| {
        it.read_tagged(Tag::context(3), |it| it.read_der())
    })?;
    for extension in items(&extensions)? {
        if let [id, .., value] = &items(&extension)?[..]
            && *id == KEY_USAGE
        {
            let value = yasna::parse_der(value, |it| it.read_bytes())?;
            let (bits, _) = yasna::parse_ber(&value, |it| it.read_bitvec_bytes())?;
            if bits.first().is_some_and(|it| it & AUTHORITY_USAGES != 0) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The X509-SVID standard allows exactly one URI among a certificate's names.
pub(crate) fn sole_uri(certificate: &CertificateDer) -> Option<String> {
    let parsed = EndEntityCert::try_from(certificate).ok()?;
    let mut uris = parsed.valid_uri_names();
    let first = uris.next()?;
    uris.next().is_none().then(|| first.to_owned())
}

/// The id that a certificate claims.
pub(crate) fn id_of(certificate: &CertificateDer) -> Option<SpiffeId> {
    sole_uri(certificate)?.try_into().ok()
}
