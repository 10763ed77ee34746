//! One X.509 identity: a certificate chain with its private key.

use std::sync::Arc;

use pinhold_config::SpiffeId;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::{bundle, jws};

pub struct Svid {
    pub id: SpiffeId,
    pub(crate) tls: Arc<CertifiedKey>,
    pub(crate) key: jws::Key,
}

impl Svid {
    pub(crate) fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, String> {
        let id = chain.first().and_then(bundle::id_of);
        Ok(Self {
            id: id.ok_or("the certificate must have one URI name, which is a SPIFFE id")?,
            key: jws::Key::new(&key, &chain)?,
            tls: certified(chain, key)?,
        })
    }
}

pub(crate) fn certified(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Result<Arc<CertifiedKey>, String> {
    match CertifiedKey::from_der(chain, key, &pinhold_system::tls::PROVIDER) {
        Ok(certified) => Ok(Arc::new(certified)),
        Err(rustls::Error::InconsistentKeys(_)) => Err("the key is not the certificate's".into()),
        Err(error) => Err(error.to_string()),
    }
}

pub(crate) fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    (all.ok().filter(|all| !all.is_empty())).ok_or("expected certificates in PEM form".into())
}

pub(crate) fn private_key(pem: &str) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(pem.as_bytes())
        .map_err(|_| "expected a private key in PEM form, with no passphrase".into())
}
