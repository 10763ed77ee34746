//! TLS for everything that pinhold sends.
//!
//! Reading the system's roots takes milliseconds, so it waits for the first certificate.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

use crate::{Error, read_text};

/// The cryptography behind every TLS connection.
pub static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));
static SYSTEM: LazyLock<Result<Verifier, rustls::Error>> =
    LazyLock::new(|| Verifier::new(PROVIDER.clone()));

/// TLS settings for HTTP/1.1 that trust the system's roots or, given `ca`, only the certificates
/// in that PEM file.
pub fn client_config(ca: Option<&Path>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .map_err(Error::Tls)?;
    let builder = match ca {
        Some(path) => builder.with_root_certificates(read_roots(path)?),
        None => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(SystemRoots)),
    };
    let mut config = builder.with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

fn read_roots(path: &Path) -> Result<RootCertStore, Error> {
    let bad = |cause: String| Error::BadCa {
        path: path.to_owned(),
        cause,
    };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(read_text(path)?.as_bytes()) {
        let certificate = certificate.map_err(|_| bad("a PEM block is damaged".into()))?;
        roots.add(certificate).map_err(|e| bad(e.to_string()))?;
    }
    if roots.is_empty() {
        return Err(bad("it holds no certificate".into()));
    }
    Ok(roots)
}

/// Hands every certificate to the platform's verifier, which it builds on first use.
#[derive(Debug)]
struct SystemRoots;

impl ServerCertVerifier for SystemRoots {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let system = SYSTEM.as_ref().map_err(Clone::clone)?;
        system.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    crate::verify_handshake_signatures!();
}

/// The proof that the peer holds its certificate's key, which every verifier must ask for.
#[macro_export]
macro_rules! verify_handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &rustls::pki_types::CertificateDer<'_>,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::tls::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls12_signature(message, certificate, signature, algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &rustls::pki_types::CertificateDer<'_>,
            signature: &rustls::DigitallySignedStruct,
        ) -> Result<rustls::client::danger::HandshakeSignatureValid, rustls::Error> {
            let algorithms = &$crate::tls::PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature(message, certificate, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
            ($crate::tls::PROVIDER.signature_verification_algorithms).supported_schemes()
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ca_file_without_certificates_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = client_config(Some(file.path())).unwrap_err();
        assert!(error.to_string().contains("holds no certificate"));
    }
}
