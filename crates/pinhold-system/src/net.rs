//! TLS and the HTTP client for everything that pinhold sends.
//!
//! Reading the system's roots takes milliseconds, so it waits for the first certificate.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use reqwest::{NoProxy, Proxy};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::{Error, read_text};

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(crypto::aws_lc_rs::default_provider()));
static SYSTEM: LazyLock<Result<Verifier, rustls::Error>> =
    LazyLock::new(|| Verifier::new(PROVIDER.clone()));

/// TLS settings for HTTP/1.1 that trust the system's roots or, given `ca`, only the certificates
/// in that PEM file.
pub fn tls_config(ca: Option<&Path>) -> Result<ClientConfig, Error> {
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

/// A client that follows no redirect, repeats no request, trusts what [`tls_config`] does, and
/// honours `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. The caller sets time-outs.
pub fn http_client(ca: Option<&Path>) -> Result<reqwest::ClientBuilder, Error> {
    let builder = reqwest::Client::builder().no_proxy();
    Ok(proxies()
        .fold(builder, reqwest::ClientBuilder::proxy)
        .tls_backend_preconfigured(tls_config(ca)?)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("pinhold/", env!("CARGO_PKG_VERSION"))))
}

/// Plain HTTP is allowed on loopback because it stays on this machine, so that never takes a proxy.
fn proxies() -> impl Iterator<Item = Proxy> {
    let variable = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()]
            .into_iter()
            .flat_map(std::env::var);
        values.find(|value| !value.is_empty())
    };
    let excepted = variable("NO_PROXY").unwrap_or_default();
    let all_direct = excepted.split(',').any(|entry| entry.trim() == "*");
    let direct = NoProxy::from_string(&format!("localhost,127.0.0.0/8,::1,{excepted}"));
    let given = [
        variable("HTTPS_PROXY").map(Proxy::https),
        variable("HTTP_PROXY").map(Proxy::http),
        variable("ALL_PROXY").map(Proxy::all),
    ];
    let usable = given
        .into_iter()
        .flatten()
        .flatten()
        .filter(move |_| !all_direct);
    usable.map(move |proxy| proxy.no_proxy(direct.clone()))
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

/// Hands every decision to the platform's verifier, which it builds on first use.
#[derive(Debug)]
struct SystemRoots;

fn system() -> Result<&'static Verifier, rustls::Error> {
    SYSTEM.as_ref().map_err(Clone::clone)
}

impl ServerCertVerifier for SystemRoots {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        system()?.verify_server_cert(end_entity, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        system()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        system()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER
            .signature_verification_algorithms
            .supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reqwest_accepts_our_tls_settings() {
        http_client(None).unwrap().build().unwrap();
    }

    #[test]
    fn a_ca_file_without_certificates_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = tls_config(Some(file.path())).unwrap_err();
        assert!(error.to_string().contains("holds no certificate"));
    }
}
