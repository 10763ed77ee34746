//! TLS in which a peer is known by its SPIFFE id. Each handshake uses the identity and the
//! authorities of that moment, so none is ever resumed.

use std::fmt;
use std::sync::Arc;

use pinhold_config::{Config, SpiffeId};
use pinhold_system::tls::PROVIDER;
use pinhold_system::verify_handshake_signatures;
use rustls::client::danger::{ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, Resumption};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, DistinguishedName, ServerConfig, SignatureScheme};
use webpki::KeyUsage;

use crate::watched::Watched;
use crate::{Error, Identity, svid};

/// Shows our identity, and accepts only a server with this id, whatever its host is called.
pub fn client(identity: Arc<Identity>, server: SpiffeId) -> Result<ClientConfig, Error> {
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Expected(identity.clone(), server)))
        .with_client_cert_resolver(Arc::new(Own::Svid(identity)));
    config.resumption = Resumption::disabled();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// The gateway's TLS, if `[serve]` asks for any.
pub fn server(config: &Config) -> Result<Option<ServerConfig>, Error> {
    listener(config, config.serve.mutual_tls)
}

/// The console's TLS, if there is a `[serve.tls]`. Browsers know no SPIFFE ids, and would trouble
/// a person with a request for a certificate.
pub fn console(config: &Config) -> Result<Option<ServerConfig>, Error> {
    listener(config, false)
}

fn listener(config: &Config, mutual: bool) -> Result<Option<ServerConfig>, Error> {
    let own = match &config.serve.tls {
        Some(tls) => {
            let paths = [&tls.certificate, &tls.key].map(|path| config.locate(path));
            Own::Files(Watched::new(&paths, |files| {
                let chain = files[0].parse(svid::certificates)?;
                files[1].parse(|key| svid::certified(chain, svid::private_key(key)?))
            })?)
        }
        None if mutual => Own::Svid(Identity::of(config)?),
        None => return Ok(None),
    };
    let builder = ServerConfig::builder_with_provider(PROVIDER.clone());
    let builder = builder.with_safe_default_protocol_versions()?;
    let builder = match mutual {
        true => builder.with_client_cert_verifier(Arc::new(KeyHolder)),
        false => builder.with_no_client_auth(),
    };
    let mut config = builder.with_cert_resolver(Arc::new(own));
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Some(config))
}

enum Own {
    Svid(Arc<Identity>),
    Files(Watched<Arc<CertifiedKey>>),
}

impl Own {
    fn current(&self) -> Option<Arc<CertifiedKey>> {
        Some(match self {
            Self::Svid(identity) => identity.current().ok()?.svid.tls.clone(),
            Self::Files(files) => Arc::clone(&files.get()),
        })
    }
}

impl ResolvesServerCert for Own {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}

impl ResolvesClientCert for Own {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.current()
    }

    fn has_certs(&self) -> bool {
        true
    }
}

struct Expected(Arc<Identity>, SpiffeId);

impl ServerCertVerifier for Expected {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Self(identity, expected) = self;
        let chain: Vec<_> = [leaf].into_iter().chain(intermediates).cloned().collect();
        let own = identity.current();
        let bundles = &own
            .map_err(|it| rustls::Error::General(it.to_string()))?
            .bundles;
        let cause = match bundles.verify(&chain, KeyUsage::server_auth(), now.as_secs()) {
            Ok(id) if id == *expected => return Ok(ServerCertVerified::assertion()),
            Ok(_) => "it has another id".to_owned(),
            Err(rejection) => rejection.to_string(),
        };
        let message = format!("its certificate does not show it to be {expected}: {cause}");
        Err(rustls::Error::General(message))
    }

    verify_handshake_signatures!();
}

/// Takes any certificate whose key the client holds, or none. [`Peer`](crate::Peer) judges the
/// chain for each request, since a connection can outlast it, and a refusal can then say why.
#[derive(Debug)]
struct KeyHolder;

impl ClientCertVerifier for KeyHolder {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    verify_handshake_signatures!();
}

impl fmt::Debug for Own {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Own")
    }
}

impl fmt::Debug for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}
