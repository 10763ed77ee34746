//! JWTs that an issuer signed with one of its published keys.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde_json::{Map, Value};

pub use crate::issuer::fetch;
use crate::{CLOCK_SKEW, Rejection};

pub type Claims = Map<String, Value>;

/// A JWK set.
#[derive(Default)]
pub struct Keys(Vec<(Option<String>, DecodingKey)>);

impl Keys {
    /// Keys of unknown kinds are passed over.
    pub fn new(keys: Vec<Value>) -> Self {
        let usable = keys.into_iter().filter_map(|key| {
            // A SPIFFE bundle holds the authorities' keys too.
            let signs = (key.get("use")).is_none_or(|it| it == "sig" || it == "jwt-svid");
            let key = serde_json::from_value::<Jwk>(key).ok().filter(|_| signs)?;
            let decoding = DecodingKey::from_jwk(&key).ok()?;
            // Anyone could sign with a shared key that is published.
            (decoding.family() != AlgorithmFamily::Hmac).then_some((key.common.key_id, decoding))
        });
        Self(usable.collect())
    }

    pub(crate) fn parse(json: &[u8]) -> Result<Self, String> {
        let mut set: Value = serde_json::from_slice(json).unwrap_or_default();
        match set.get_mut("keys").map(Value::take) {
            Some(Value::Array(keys)) => Ok(Self::new(keys)),
            _ => Err("expected a JWK set, which is JSON with a list `keys`".into()),
        }
    }

    /// The claims of a token that has a subject, is valid now, and is meant for one of `audiences`.
    pub fn verify(
        &self,
        token: &str,
        issuer: Option<&str>,
        audiences: &[&str],
    ) -> Result<Claims, Rejection> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Rejection::Malformed)?;
        let mut validation = Validation::new(header.alg);
        validation.set_audience(audiences);
        validation.set_required_spec_claims(&["exp", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW);
        let fitting = (self.0.iter()).filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        for (_, key) in fitting {
            let claims = match jsonwebtoken::decode::<Claims>(token, key, &validation) {
                Ok(token) => token.claims,
                Err(error) => match error.kind() {
                    ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => {
                        return Err(Rejection::Expired);
                    }
                    ErrorKind::InvalidAudience => return Err(Rejection::WrongAudience),
                    ErrorKind::MissingRequiredClaim(_) => return Err(Rejection::Malformed),
                    _ => continue,
                },
            };
            if issuer.is_none_or(|issuer| text(&claims, "iss") == issuer) {
                return Ok(claims);
            }
        }
        Err(Rejection::Untrusted)
    }
}

/// What a token says of itself, for choosing the keys to check it with.
pub(crate) fn unverified(token: &str) -> Option<Claims> {
    jsonwebtoken::dangerous::insecure_decode_claims(token).ok()
}

pub(crate) fn text<'a>(claims: &'a Claims, name: &str) -> &'a str {
    claims.get(name).and_then(Value::as_str).unwrap_or_default()
}

/// Whether a claim that is a list, or words with spaces between them, has this item.
pub(crate) fn names(claim: Option<&Value>, item: &str) -> bool {
    match claim {
        Some(Value::Array(items)) => items.iter().any(|it| it == item),
        Some(Value::String(words)) => words.split(' ').any(|it| it == item),
        _ => false,
    }
}
