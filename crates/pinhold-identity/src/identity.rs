//! This process's SPIFFE identity, as it stands now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use pinhold_config::Config;

use crate::bundle::sole_uri;
use crate::jwt::Keys;
use crate::watched::{File, Watched};
use crate::workload::Workload;
use crate::{Bundles, Error, Svid, svid};

/// The names that spiffe-helper's examples use.
pub(crate) const CERTIFICATE: &str = "svid.pem";
pub(crate) const KEY: &str = "svid_key.pem";
pub(crate) const BUNDLE: &str = "svid_bundle.pem";
const JWT_BUNDLE: &str = "jwt_bundle.json";
const JWT: &str = "jwt_svid.token";

/// An identity, and the authorities that came with it.
pub struct Material {
    pub svid: Svid,
    pub bundles: Bundles,
}

/// By trust domain.
pub(crate) type JwtKeys = Arc<HashMap<String, Keys>>;

pub struct Identity(Source);

enum Source {
    Folder(PathBuf, Watched<(Arc<Material>, JwtKeys)>),
    Workload(Workload),
}

#[derive(PartialEq)]
enum Place {
    Folder(PathBuf),
    Workload(String),
}

impl Identity {
    /// The configured identity. A process has one for each source, however often it asks. The
    /// first use of the Workload API blocks until that answers.
    pub fn of(config: &Config) -> Result<Arc<Self>, Error> {
        static OPEN: Mutex<Vec<(Place, Arc<Identity>)>> = Mutex::new(Vec::new());
        let settings = config.identity.as_ref().ok_or(Error::NoIdentity)?;
        let place = match (&settings.folder, &settings.workload_api) {
            (Some(folder), _) => Place::Folder(config.locate(folder)),
            (_, Some(address)) => Place::Workload(config.expand("identity.workload_api", address)?),
            _ => return Err(Error::NoIdentity),
        };
        let mut open = OPEN.lock();
        if let Some((_, identity)) = open.iter().find(|(known, _)| *known == place) {
            return Ok(identity.clone());
        }
        let identity = Arc::new(match &place {
            Place::Folder(folder) => Self::in_folder(folder)?,
            Place::Workload(address) => Self(Source::Workload(Workload::follow(address)?)),
        });
        open.push((place, identity.clone()));
        Ok(identity)
    }

    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let paths = [CERTIFICATE, KEY, BUNDLE, JWT_BUNDLE].map(|name| folder.join(name));
        let watched = Watched::new(&paths, from_files)?;
        Ok(Self(Source::Folder(folder.to_owned(), watched)))
    }

    /// Fails while the Workload API has withdrawn the identity.
    pub fn current(&self) -> Result<Arc<Material>, Error> {
        match &self.0 {
            Source::Folder(_, files) => Ok(files.get().0.clone()),
            Source::Workload(workload) => workload.material(),
        }
    }

    pub(crate) fn jwt_keys(&self) -> JwtKeys {
        match &self.0 {
            Source::Folder(_, files) => files.get().1.clone(),
            Source::Workload(workload) => workload.jwt_keys(),
        }
    }

    /// A JWT identity to show to this audience, and when it expires.
    pub async fn jwt(&self, audience: &str) -> Result<(String, u64), Error> {
        let token = match &self.0 {
            Source::Folder(folder, _) => pinhold_system::read_text(&folder.join(JWT))?,
            Source::Workload(workload) => workload.jwt(audience).await?,
        };
        // A token for somebody else would let this server pass for us there.
        let claims = crate::jwt::unverified(token.trim());
        let claims = claims.filter(|claims| crate::jwt::names(claims.get("aud"), audience));
        let expires = claims.and_then(|claims| claims.get("exp")?.as_u64());
        let wrong = || Error::setting("jwt_audience", "is not the audience of the JWT identity");
        Ok((token.trim().to_owned(), expires.ok_or_else(wrong)?))
    }
}

fn from_files(files: &[File]) -> Result<(Arc<Material>, JwtKeys), Error> {
    let (certificate, key, bundle, jwt_bundle) = (&files[0], &files[1], &files[2], &files[3]);
    let chain = certificate.parse(svid::certificates)?;
    let svid = Svid::new(chain, key.parse(svid::private_key)?);
    let svid = svid.map_err(Error::file(&certificate.path))?;
    let (domain, mut bundles) = (svid.id.trust_domain(), Bundles::default());
    for authority in bundle.parse(svid::certificates)? {
        // spiffe-helper can add federated domains' authorities, which must not vouch for ours.
        let named = sole_uri(&authority).unwrap_or_default();
        let named = named
            .strip_prefix("spiffe://")
            .and_then(|it| it.split('/').next());
        let added = bundles.add(named.unwrap_or(domain), &[authority]);
        added.map_err(Error::file(&bundle.path))?;
    }
    let mut jwt_keys = HashMap::new();
    if jwt_bundle.exists() {
        jwt_keys = jwt_bundle.parse(|json| jwt_keys_in(json, domain))?;
    }
    Ok((Arc::new(Material { svid, bundles }), Arc::new(jwt_keys)))
}

/// One JWK set, which is for `domain`; or, as spiffe-helper writes it, one in base64 for each domain.
fn jwt_keys_in(json: &str, domain: &str) -> Result<HashMap<String, Keys>, String> {
    let Ok(sets) = serde_json::from_str::<HashMap<String, String>>(json) else {
        return Ok([(domain.to_owned(), Keys::parse(json.as_bytes())?)].into());
    };
    let parse = |set| Keys::parse(&BASE64_STANDARD.decode(set).unwrap_or_default());
    sets.into_iter()
        .map(|(domain, set)| Ok((domain, parse(set)?)))
        .collect()
}
