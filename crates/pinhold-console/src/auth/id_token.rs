//! Checks an ID token, as OpenID Connect Core, section 3.1.3.7, has it.

pub use pinhold_identity::jwt::Claims;
use pinhold_identity::jwt::Keys;
use serde_json::Value;

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

impl Expected<'_> {
    /// `keys` are the provider's published ones. Those of unknown kinds are passed over.
    pub fn verify(&self, token: &str, keys: Vec<Value>) -> Result<Claims, String> {
        let claims = Keys::new(keys).verify(token, Some(self.issuer), &[self.client_id]);
        let claims = claims.map_err(|rejection| rejection.to_string())?;
        if claims.get("nonce").is_none_or(|it| it != self.nonce) {
            return Err("it is from another login".into());
        }
        if claims.get("azp").is_some_and(|it| it != self.client_id) {
            return Err("it was issued to another client".into());
        }
        Ok(claims)
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
    use jsonwebtoken::jwk::Jwk;
    use jsonwebtoken::{Algorithm, EncodingKey, Header};
    use serde_json::json;

    use super::*;

    type Key = (EncodingKey, Algorithm);

    fn new_key() -> Key {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let der = pair.to_pkcs8v1().unwrap();
        (EncodingKey::from_ec_der(der.as_ref()), Algorithm::ES256)
    }

    /// Whether a good token passes, with one claim set or, by a null, left out.
    fn passes(signer: &Key, published: &Key, (name, value): (&str, Value)) -> bool {
        let exp = jsonwebtoken::get_current_timestamp() + 600;
        let mut claims = json!({"iss": "id", "aud": "us", "sub": "1", "nonce": "n", "exp": exp});
        claims[name] = value;
        claims
            .as_object_mut()
            .unwrap()
            .retain(|_, it| !it.is_null());
        let token = jsonwebtoken::encode(&Header::new(signer.1), &claims, &signer.0).unwrap();
        let key = Jwk::from_encoding_key(&published.0, published.1).unwrap();
        let expected = Expected {
            issuer: "id",
            client_id: "us",
            nonce: "n",
        };
        let keys = vec![json!({"kty": "future"}), json!(key)];
        expected.verify(&token, keys).is_ok()
    }

    #[test]
    fn each_claim_must_be_there_and_right() {
        let key = new_key();
        assert!(passes(&key, &key, ("azp", json!("us"))));
        for name in ["iss", "aud", "nonce", "azp"] {
            assert!(!passes(&key, &key, (name, json!("other"))), "{name}");
        }
        for name in ["iss", "aud", "nonce", "sub", "exp"] {
            assert!(!passes(&key, &key, (name, Value::Null)), "{name}");
        }
        assert!(!passes(&key, &key, ("exp", json!(1))));
    }

    #[test]
    fn only_a_published_private_key_can_sign() {
        let untouched = || ("sub", json!("1"));
        let shared = (
            EncodingKey::from_secret(&[7; 32]).unwrap(),
            Algorithm::HS256,
        );
        assert!(!passes(&new_key(), &new_key(), untouched()));
        assert!(!passes(&shared, &shared, untouched()));
    }
}
