//! JWTs as bearer tokens: an OAuth issuer's, and SPIFFE's.

use std::sync::{Arc, Mutex};

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use pinhold_testkit::wait_until;

use super::*;

const RESOURCE: &str = "https://mcp.example.com/mcp";

struct Key(EncodingKey);

impl Key {
    fn new() -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self(EncodingKey::from_ec_der(
            pair.to_pkcs8v1().unwrap().as_ref(),
        ))
    }

    fn published(&self) -> Value {
        json!({"keys": [Jwk::from_encoding_key(&self.0, Algorithm::ES256).unwrap()]})
    }

    /// A null among the changes leaves that claim out.
    fn token(&self, claims: &Value, changes: Value) -> String {
        let mut claims = claims.as_object().unwrap().clone();
        claims.extend(changes.as_object().unwrap().clone());
        claims.retain(|_, it| !it.is_null());
        jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.0).unwrap()
    }
}

fn issuer(keys: Arc<Mutex<Value>>) -> http::Server {
    http::Server::start(move |request| {
        let own = format!("http://{}", request.header("host").unwrap());
        http::Response::new(200).with_json(match request.path() {
            "/keys" => keys.lock().unwrap().clone(),
            _ => json!({"issuer": own, "jwks_uri": format!("{own}/keys")}),
        })
    })
}

#[test]
fn an_access_token_must_be_right_in_every_claim() {
    let key = Key::new();
    let published = Arc::new(Mutex::new(key.published()));
    let issuer = issuer(published.clone());
    let (mock, url) = (notes(), issuer.url(""));
    let project = Project::pinned([("notes", &mock)]);
    project.configure(&format!(
        "[serve.oauth]\nissuer = '{url}'\nresource = '{RESOURCE}'\nscopes = ['mcp']\n\
         [agents.staff]\nsubject = 'user-*'\n"
    ));
    let gateway = project.serve();

    let place = "/.well-known/oauth-protected-resource/mcp";
    let metadata = http::get(&gateway.url(place)).json();
    assert_eq!(metadata["resource"], RESOURCE);
    assert_eq!(metadata["authorization_servers"], json!([url]));

    let good =
        json!({"iss": url, "aud": RESOURCE, "sub": "user-1", "scope": "a mcp", "exp": now() + 600});
    let status = |token: String| list(&gateway, "notes", Some(&token)).status;
    for (changes, expected) in [
        (json!({}), 200),
        (
            json!({"aud": ["other", RESOURCE], "scope": null, "scp": ["mcp"]}),
            200,
        ),
        (json!({"aud": "https://other.example.com/mcp"}), 401),
        (json!({"aud": null}), 401),
        (json!({"iss": "https://other.example.com"}), 401),
        (json!({"iss": null}), 401),
        (json!({"exp": now() - 120}), 401),
        (json!({"exp": null}), 401),
        (json!({"nbf": now() + 500}), 401),
        (json!({"sub": "guest"}), 401),
        (json!({"scope": "mcp2"}), 403),
    ] {
        assert_eq!(
            status(key.token(&good, changes.clone())),
            expected,
            "{changes}"
        );
    }

    let next = Key::new();
    assert_eq!(status(next.token(&good, json!({}))), 401);
    *published.lock().unwrap() = next.published();
    wait_until("the issuer's new key", || {
        status(next.token(&good, json!({}))) == 200
    });
    assert_eq!(status(key.token(&good, json!({}))), 401);

    let user = client(&gateway, "notes", &next.token(&good, json!({})));
    assert!(user.call("get_note", json!({})).succeeded());
    gateway.stop();
    project
        .run(&["log", "export"])
        .says(r#""agent":"staff/user-1""#);
}

#[test]
fn each_endpoint_is_a_resource_and_a_servers_token_reaches_no_other() {
    let key = Key::new();
    let issuer = issuer(Arc::new(Mutex::new(key.published())));
    let (own, other, url) = (notes(), notes(), issuer.url(""));
    let project = Project::pinned([("notes", &own)]);
    project.configure(&format!(
        "[serve.oauth]\nissuer = '{url}'\nresource = '{RESOURCE}'\n[agents.staff]\nsubject = '*'\n"
    ));
    other.set_tools([tool("get_mail", "Get a mail.")]);
    let gateway = project.add("notes2", &other).pin().serve();
    let request = |path: &str| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
        http::Request::post(&gateway.url(&format!("/mcp{path}")), body)
    };

    for path in ["", "/notes", "/absent"] {
        let place = format!("/.well-known/oauth-protected-resource/mcp{path}");
        let pointer = format!(r#"resource_metadata="https://mcp.example.com{place}""#);
        let refused = request(path).send();
        let challenge = refused.header("www-authenticate").unwrap();
        assert!(challenge.contains(&pointer), "{challenge}");
        let metadata = http::get(&gateway.url(&place)).json();
        assert_eq!(metadata["resource"], format!("{RESOURCE}{path}"));
    }

    let claims = json!({"iss": url, "sub": "user", "exp": now() + 600});
    let token = |path| key.token(&claims, json!({"aud": format!("{RESOURCE}{path}")}));
    let (whole, narrow) = (token(""), token("/notes"));
    let with =
        |token: &str, path| request(path).with_header("Authorization", &format!("Bearer {token}"));
    for path in ["", "/notes2", "/notes/../notes2"] {
        // The verdict on this request is kept, and must not serve the next.
        assert_eq!(with(&narrow, "/notes").send().status, 200);
        assert_eq!(with(&narrow, path).send().status, 401, "{path}");
    }
    for path in ["", "/notes", "/notes2"] {
        assert_eq!(with(&whole, path).send().status, 200, "{path}");
    }
    let user = client(&gateway, "notes", &narrow);
    assert!(user.call("get_note", json!({})).succeeded());
    assert_eq!((own.calls().len(), other.calls().len()), (1, 0));
}

#[test]
fn a_jwt_identity_is_sent_to_and_accepted_by_its_audience_alone() {
    let (domain, key, mock) = (Domain::new(), Key::new(), notes());
    let project = domain.project("self", AGENTS);
    project.write("ids/self/jwt_bundle.json", key.published().to_string());
    let gateway = project.add("notes", &mock).pin().serve();

    let good = json!({"sub": id("alice"), "aud": [id("self")], "exp": now() + 600});
    for changes in [
        json!({"aud": id("bob")}),
        json!({"sub": "spiffe://other.example/alice"}),
        json!({"sub": id("stranger")}),
        json!({"exp": now() - 120}),
    ] {
        let token = key.token(&good, changes.clone());
        assert_eq!(
            list(&gateway, "notes", Some(&token)).status,
            401,
            "{changes}"
        );
    }

    let agent = domain.project("alice", "[identity]\nfolder = 'ids/self'");
    let (url, audience) = (gateway.endpoint("notes"), id("self"));
    agent.append(&format!(
        "[servers.notes]\nurl = '{url}'\njwt_audience = '{audience}'"
    ));
    agent.write(
        "ids/self/jwt_svid.token",
        key.token(&good, json!({"aud": "other"})),
    );
    agent
        .run(&["pin", "--yes"])
        .exits(2)
        .says("is not the audience");
    agent.write(
        "ids/self/jwt_svid.token",
        key.token(&good, json!({})) + "\r\n",
    );
    assert!(
        agent
            .pin()
            .stdio("notes", Era::Modern)
            .call("get_note", json!({}))
            .succeeded()
    );
    assert_eq!(mock.calls().len(), 1);
}
