//! A certificate authority in a folder, for a trust domain that has no SPIRE.

use std::path::Path;
use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::Ed25519KeyPair;
use pinhold_config::SpiffeId;
use pinhold_system::{create_private, read_text, write_atomic, write_private};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, SanType,
};

use crate::identity::{BUNDLE, CERTIFICATE, KEY};
use crate::{CLOCK_SKEW, Error, bundle, svid};

const OWN_KEY: &str = "authority_key.pem";
const OWN_LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

pub struct Authority {
    domain: String,
    bundle: String,
    issuer: Issuer<'static, KeyPair>,
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Signing(error.to_string())
    }
}

impl Authority {
    /// Makes a new one. It never replaces a key.
    pub fn create(folder: &Path, domain: &str) -> Result<Self, Error> {
        if !SpiffeId::is_trust_domain(domain) {
            let cause = "takes lowercase letters, digits, `.`, `-` and `_`, as in example.org";
            return Err(Error::setting("a trust domain", cause));
        }
        let key = KeyPair::generate()?;
        let certificate = own_params(domain)?.self_signed(&key)?;
        if !create_private(&folder.join(OWN_KEY), key.serialize_pem().as_bytes())? {
            let cause = "it holds an authority already; choose another folder";
            return Err(Error::file(folder)(cause));
        }
        write_atomic(&folder.join(BUNDLE), certificate.pem().as_bytes())?;
        Self::open(folder)
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let (key_path, bundle_path) = (folder.join(OWN_KEY), folder.join(BUNDLE));
        let key = match read_text(&key_path) {
            Err(error) if error.is_not_found() => {
                let cause = "it holds no authority; make one with `pinhold identity init`";
                return Err(Error::file(folder)(cause));
            }
            text => KeyPair::from_pem(&text?).map_err(Error::file(&key_path))?,
        };
        let bundle = read_text(&bundle_path)?;
        let own = svid::certificates(&bundle).map_err(Error::file(&bundle_path))?;
        let uri = bundle::sole_uri(&own[0]).unwrap_or_default();
        let domain = uri
            .strip_prefix("spiffe://")
            .ok_or("it names no trust domain");
        let domain = domain.map_err(Error::file(&bundle_path))?.to_owned();
        let issuer = Issuer::new(own_params(&domain)?, key);
        Ok(Self {
            domain,
            bundle,
            issuer,
        })
    }

    pub fn trust_domain(&self) -> &str {
        &self.domain
    }

    /// Writes an identity, with a new key, into a folder that `[identity]` can name. `hosts` are
    /// names and addresses for clients that check those.
    pub fn issue(
        &self,
        id: &SpiffeId,
        hosts: &[String],
        lifetime: Duration,
        folder: &Path,
    ) -> Result<(), Error> {
        if id.trust_domain() != self.domain {
            let cause = format!("is outside this authority's trust domain, {}", self.domain);
            return Err(Error::setting(id.as_str(), cause));
        }
        let mut params = params(id.as_str(), "workload", hosts, lifetime)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        params.use_authority_key_identifier_extension = true;
        // A quorum checks a dozen signatures for each call, and these take half the time of P-256's.
        // OpenSSL 3.0 reads only the first version of PKCS #8, which rcgen would not write.
        let key = Ed25519KeyPair::generate_pkcs8v1(&SystemRandom::new());
        let key = KeyPair::try_from(key.map_err(|_| rcgen::Error::RingUnspecified)?.as_ref())?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        write_private(&folder.join(KEY), key.serialize_pem().as_bytes())?;
        write_atomic(&folder.join(CERTIFICATE), certificate.pem().as_bytes())?;
        Ok(write_atomic(&folder.join(BUNDLE), self.bundle.as_bytes())?)
    }
}

fn own_params(domain: &str) -> Result<CertificateParams, Error> {
    let mut params = params(&format!("spiffe://{domain}"), domain, &[], OWN_LIFETIME)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}

fn params(
    uri: &str,
    unit: &str,
    hosts: &[String],
    lifetime: Duration,
) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    (params.subject_alt_names).push(SanType::URI(uri.try_into()?));
    params.distinguished_name = DistinguishedName::new();
    (params.distinguished_name).push(DnType::OrganizationName, "pinhold");
    (params.distinguished_name).push(DnType::OrganizationalUnitName, unit);
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(crate::now());
    params.not_before = now - Duration::from_secs(CLOCK_SKEW);
    params.not_after = now + lifetime;
    Ok(params)
}
