//! From a request's credentials to an agent's name.
//!
//! Signatures and chains are checked on first sight and every few seconds after. In between, a
//! token costs one hash and a certificate one look at the clock.

use std::collections::HashMap;
use std::sync::Arc;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use parking_lot::{Mutex, RwLock};
use pinhold_config::{Config, Glob, ResourceServer, SpiffeId};
use pinhold_core::Digest;
use rustls::pki_types::CertificateDer;
use url::Url;
use webpki::KeyUsage;

use crate::issuer::{Issuer, is_private_enough, well_known};
use crate::{Error, Identity, Rejection, jwt, now};

const SHORTEST_TOKEN: usize = 16;
/// Evidence keeps 256 bytes of a name, and must tell agents apart.
const LONGEST_SUBJECT: usize = 190;
/// For how many seconds a verdict is kept, and so how long a withdrawn authority still counts.
const KEEP: u64 = 5;
/// Longer than a listener keeps an idle connection.
const CONNECTION_MARGIN: u64 = 150;
const MOST_KEPT: usize = 1 << 14;

pub struct Callers {
    /// By hash, so that the time a search takes says nothing about a token.
    named: HashMap<Digest, Arc<str>>,
    by_id: HashMap<SpiffeId, Arc<str>>,
    /// The exact ones first.
    subjects: Vec<(Glob, Arc<str>)>,
    oauth: Option<OAuth>,
    identity: Option<Arc<Identity>>,
    verified: RwLock<HashMap<Digest, Verified>>,
}

struct Verified {
    agent: Arc<str>,
    until: u64,
    /// Set if the token is for one server's address, and not for the whole gateway.
    only: Option<String>,
}

struct OAuth {
    issuer: Arc<Issuer>,
    resource: String,
    /// Whether `/mcp/SERVER` is a resource too. Its address follows only from one that ends in `/mcp`.
    has_servers: bool,
    audience: Option<String>,
    scopes: Vec<String>,
    metadata_url: Url,
}

/// The certificates that one connection's client showed, and whose key it holds.
#[derive(Default)]
pub struct Peer {
    chain: Vec<CertificateDer<'static>>,
    lasting: Mutex<Option<(SpiffeId, u64)>>,
}

impl Peer {
    pub fn new(chain: &[CertificateDer<'static>]) -> Self {
        Self {
            chain: chain.to_vec(),
            ..Self::default()
        }
    }

    /// Whether the connection should end with this response, so that the client comes back with
    /// its next certificate before this one expires.
    pub fn is_ending(&self) -> bool {
        !self.chain.is_empty() && self.lasting.lock().is_none()
    }

    fn with_id<T>(
        &self,
        identity: &Identity,
        then: impl FnOnce(&SpiffeId) -> T,
    ) -> Result<T, Rejection> {
        let (now, mut lasting) = (now(), self.lasting.lock());
        lasting.take_if(|(_, until)| *until <= now);
        if let Some((id, _)) = &*lasting {
            return Ok(then(id));
        }
        let bundles = &identity.current().or(Err(Rejection::Untrusted))?.bundles;
        let verify = |at| bundles.verify(&self.chain, KeyUsage::client_auth(), at);
        let id = verify(now)?;
        *lasting = (verify(now + CONNECTION_MARGIN).ok()).map(|id| (id, now + KEEP));
        Ok(then(&id))
    }
}

impl Callers {
    /// `before` lends the issuer's keys, so that a reload does not depend on the issuer.
    pub fn new(config: &Config, before: Option<&Self>) -> Result<Self, Error> {
        let oauth = config.serve.oauth.as_ref();
        let identity = config.identity.as_ref().map(|_| Identity::of(config));
        let mut callers = Self {
            named: HashMap::new(),
            by_id: HashMap::new(),
            subjects: Vec::new(),
            oauth: oauth.map(|it| OAuth::new(config, it, before)).transpose()?,
            identity: identity.transpose()?,
            verified: RwLock::default(),
        };
        for (name, agent) in &config.agents {
            let name = Arc::<str>::from(name.as_str());
            (callers.by_id).extend(agent.spiffe_id.clone().map(|id| (id, name.clone())));
            (callers.subjects).extend(agent.subject.clone().map(|it| (it, name.clone())));
            let Some(token) = &agent.token else { continue };
            let setting = format!("agents.{name}.token");
            let token = config.expand(&setting, token)?;
            let token = token.trim().as_bytes();
            if token.len() < SHORTEST_TOKEN || !token.iter().all(u8::is_ascii_graphic) {
                let cause = "must be 16 or more ASCII characters with no space; \
                             make one with `openssl rand -hex 32`";
                return Err(Error::setting(setting, cause));
            }
            if let Some(other) = callers.named.insert(Digest::of(token), name) {
                let cause = format!("is also the token of `{other}`; give each agent its own");
                return Err(Error::setting(setting, cause));
            }
        }
        callers.subjects.sort_by_key(|(glob, _)| !glob.is_exact());
        Ok(callers)
    }

    /// A request's bearer token decides if it has one, and otherwise its connection's certificate.
    /// `server` is the SERVER of a request to `/mcp/SERVER`, as the caller wrote it.
    pub async fn identify(
        &self,
        headers: &HeaderMap,
        peer: &Peer,
        server: Option<&str>,
    ) -> Result<Arc<str>, Rejection> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            let identity = self.identity.as_ref().filter(|_| !peer.chain.is_empty());
            return peer.with_id(identity.ok_or(Rejection::Missing)?, |id| self.with_id(id))?;
        };
        let token = (header.as_bytes().split_at_checked("Bearer ".len()))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .ok_or(Rejection::Malformed)?
            .1
            .trim_ascii();
        let hash = Digest::of(token);
        if let Some(agent) = self.named.get(&hash) {
            return Ok(agent.clone());
        }
        if let Some(known) = self.verified.read().get(&hash)
            && now() < known.until
            && (known.only.is_none() || known.only.as_deref() == server)
        {
            return Ok(known.agent.clone());
        }
        let token = std::str::from_utf8(token).map_err(|_| Rejection::Malformed)?;
        let verdict = Box::pin(self.verify(token, server)).await?;
        let agent = verdict.agent.clone();
        let mut verified = self.verified.write();
        if verified.len() >= MOST_KEPT {
            verified.clear();
        }
        verified.insert(hash, verdict);
        Ok(agent)
    }

    fn with_id(&self, id: &SpiffeId) -> Result<Arc<str>, Rejection> {
        self.by_id.get(id).cloned().ok_or(Rejection::Unknown)
    }

    async fn verify(&self, token: &str, server: Option<&str>) -> Result<Verified, Rejection> {
        let claimed = jwt::unverified(token).ok_or(Rejection::Unknown)?;
        let subject = jwt::text(&claimed, "sub");
        if let (Ok(id), Some(identity)) = (subject.parse::<SpiffeId>(), &self.identity) {
            let own = identity.current().or(Err(Rejection::Untrusted))?;
            let keys = identity.jwt_keys();
            let keys = keys.get(id.trust_domain()).ok_or(Rejection::Untrusted)?;
            let claims = keys.verify(token, None, &[own.svid.id.as_str()])?;
            return Ok(Verified::new(self.with_id(&id)?, &claims, None));
        }
        let oauth = self.oauth.as_ref().ok_or(Rejection::Untrusted)?;
        let whole = oauth.audience.as_ref().unwrap_or(&oauth.resource);
        let here = oauth.address(&oauth.resource, server);
        let here = oauth.audience.as_ref().unwrap_or(&here);
        let claims = oauth.issuer.verify(token, &[whole, here]).await?;
        let only = server.filter(|_| !jwt::names(claims.get("aud"), whole));
        let granted = claims.get("scope").or(claims.get("scp"));
        if !oauth.scopes.iter().all(|scope| jwt::names(granted, scope)) {
            return Err(Rejection::MissingScope);
        }
        let fits = (1..=LONGEST_SUBJECT).contains(&subject.len());
        let found = self.subjects.iter().find(|(glob, _)| glob.matches(subject));
        let agent = match found.filter(|_| fits).ok_or(Rejection::Unknown)? {
            (glob, name) if glob.is_exact() => name.clone(),
            (_, name) => format!("{name}/{subject}").into(),
        };
        Ok(Verified::new(agent, &claims, only))
    }

    /// The protected-resource metadata of RFC 9728, if callers can use OAuth, for a request to
    /// this well-known path. Any name gets an answer, so that strangers learn of no server.
    pub fn metadata(&self, path: &str) -> Option<String> {
        let oauth = self.oauth.as_ref()?;
        let server = path.strip_prefix(oauth.metadata_url.path());
        let server = server.and_then(|it| it.strip_prefix('/'));
        let mut metadata = serde_json::json!({
            "resource": oauth.address(&oauth.resource, server),
            "authorization_servers": [oauth.issuer.url],
            "bearer_methods_supported": ["header"],
        });
        if !oauth.scopes.is_empty() {
            metadata["scopes_supported"] = oauth.scopes.clone().into();
        }
        Some(metadata.to_string())
    }

    /// The `WWW-Authenticate` header of a refusal.
    pub fn challenge(&self, rejection: Rejection, server: Option<&str>) -> HeaderValue {
        let mut challenge = String::from(match rejection {
            Rejection::Missing => r#"Bearer realm="pinhold""#,
            Rejection::MissingScope => r#"Bearer error="insufficient_scope""#,
            _ => r#"Bearer error="invalid_token""#,
        });
        if let Some(oauth) = &self.oauth {
            let metadata = oauth.address(oauth.metadata_url.as_str(), server);
            challenge += &format!(r#", resource_metadata="{metadata}""#);
            if !oauth.scopes.is_empty() {
                challenge += &format!(r#", scope="{}""#, oauth.scopes.join(" "));
            }
        }
        HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"))
    }
}

impl Verified {
    fn new(agent: Arc<str>, claims: &jwt::Claims, only: Option<&str>) -> Self {
        let expires = claims.get("exp").and_then(|it| it.as_f64());
        Self {
            agent,
            until: (expires.unwrap_or_default() as u64).min(now() + KEEP),
            only: only.map(str::to_owned),
        }
    }
}

impl OAuth {
    /// An address of the whole gateway, narrowed to one server. RFC 9728, section 3.3, has a client
    /// refuse a resource that is not the address that it used.
    fn address(&self, whole: &str, server: Option<&str>) -> String {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !br#"/"\"#.contains(&byte);
        match server.filter(|name| self.has_servers && name.bytes().all(is_plain)) {
            Some(name) => format!("{}/{name}", whole.trim_end_matches('/')),
            None => whole.to_owned(),
        }
    }

    fn new(
        config: &Config,
        settings: &ResourceServer,
        before: Option<&Callers>,
    ) -> Result<Self, Error> {
        let address = |key, template| {
            let setting = format!("serve.oauth.{key}");
            let text = config.expand(&setting, template)?;
            let url = Url::parse(&text).ok().filter(is_private_enough);
            let wrong = || Error::setting(setting, "must be an https address, or one on loopback");
            Ok::<_, Error>((text, url.ok_or_else(wrong)?))
        };
        let (issuer, _) = address("issuer", &settings.issuer)?;
        let (resource, url) = address("resource", &settings.resource)?;
        let known = before.and_then(|it| Some(it.oauth.as_ref()?.issuer.clone()));
        let known = known.filter(|known| known.url == issuer);
        Ok(Self {
            issuer: known.unwrap_or_else(|| Arc::new(Issuer::new(issuer))),
            audience: (settings.audience.as_ref())
                .map(|audience| config.expand("serve.oauth.audience", audience))
                .transpose()?,
            has_servers: url.path().trim_end_matches('/').ends_with("/mcp")
                && url.query().is_none(),
            resource,
            scopes: settings.scopes.clone(),
            metadata_url: well_known(&url, "oauth-protected-resource"),
        })
    }
}
