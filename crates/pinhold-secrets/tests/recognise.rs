//! What is taken for a credential, and what is not. Every value here is made up, and those in an
//! issuer's format are put together at run time so that no secret scanner reports this file.

use pinhold_secrets::{Finder, Hit, find, find_in_args, find_named, reveal};
use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};

const RANDOM: &str = "q7Zt3LmX9vRb2KpW8sNd4HyC6jFg1TaE5uVo0iBx";
const UUID: &str = "3f2b8c1e-9d47-4a6b-b5e0-71c2d8a94f63";
const COMMIT: &str = "9c1f4e7ab20d83655e0f1a7c4b92d6e8f3a05b71";

fn secrets(text: &str) -> Vec<String> {
    let text = reveal(text.as_bytes());
    let mut all = Vec::new();
    Finder::new(&[]).search(&text, |hit| {
        if let Hit::Credential(found) = hit {
            all.push(String::from_utf8(found.secret(&text).into_owned()).unwrap());
        }
    });
    all.dedup();
    all
}

/// The text alone, in a message, in JSON in a message, and with every character escaped.
fn layers(text: &str) -> [String; 4] {
    let quote = |text: &str| format!("{{\"text\":{},\"n\":1}}", pinhold_json::Value::from(text));
    let escaped: String = text
        .encode_utf16()
        .map(|unit| format!("\\u{unit:04x}"))
        .collect();
    [
        text.to_owned(),
        quote(text),
        quote(&quote(text)),
        format!("[\"{escaped}\"]"),
    ]
}

#[track_caller]
fn assert_finds(text: &str, expected: &[&str]) {
    for text in layers(text) {
        assert_eq!(secrets(&text), expected, "in {text}");
    }
}

#[test]
fn issuers_formats_are_recognised_anywhere() {
    for (secret, kind) in [
        (format!("ghp_{}", &RANDOM[..36]), "github-token"),
        (
            format!("AKIA{}", RANDOM[..16].to_uppercase()),
            "aws-access-key",
        ),
        (format!("sk-ant-api03-{RANDOM}-{RANDOM}"), "api-key"),
        (format!("sk_live_{}", &RANDOM[..24]), "stripe-key"),
        (
            format!("xoxb-1234567890-1234567890-{}", &RANDOM[..24]),
            "slack-token",
        ),
        (
            format!(
                "hooks.slack.com/services/T01234567/B01234567/{}",
                &RANDOM[..24]
            ),
            "slack-webhook",
        ),
        (
            format!("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI0MiJ9.{RANDOM}"),
            "jwt",
        ),
    ] {
        for (before, after) in [
            ("", ""),
            ("one\n", "\ntwo"),
            ("“", "”"),
            ("It is ", "."),
            ("a%3D", ""),
        ] {
            assert_finds(&format!("{before}{secret}{after}"), &[&secret]);
        }
        let found = find(&format!("API_TOKEN={secret}"));
        assert_eq!(
            found.iter().map(|found| found.kind).collect::<Vec<_>>(),
            [kind]
        );
    }
}

#[test]
fn a_secrets_name_introduces_its_value() {
    for template in [
        "HOST=db\r\nDB_PASSWORD=@\r\nPORT=5432",
        "export PGPASSWORD='@' # main",
        r#"{"user": "app", "password": "@"}"#,
        "{\n  \"clientSecret\":\n    \"@\"\n}",
        "db:\n  password: @\n  port: 1",
        "aws_secret_access_key = @",
        "Server=db;Password=@;User Id=app",
        "https://api.test/v1?api_key=@&page=2",
        "<password>@</password>",
        r#"<add key="ApiKey" value="@"/>"#,
        "- name: DB_PASSWORD\n  value: @",
        r#"[{"name":"SECRET_KEY_BASE","value":"@"}]"#,
        "define('DB_PASSWORD', '@');",
        "run --api-key @ --verbose",
        "**API key:** `@`",
        "| password | @ |",
        "The password is @.",
        "CREATE ROLE app WITH PASSWORD '@';",
        "const API_KEY: &str = \"@\";",
        "Authorization: Bearer @",
        "{'access_token' => '@'}",
        "postgres://app:@\0db:5432/main",
        "redis://:@\0cache",
    ] {
        for secret in [RANDOM, "Wint3r-harbour", "mango4517tree"] {
            assert_finds(&template.replace('@', secret).replace('\0', "@"), &[secret]);
        }
    }
}

#[test]
fn odd_passwords_are_taken_whole() {
    assert_finds(r#"{"password":"a1\"b\\c-d9"}"#, &["a1\"b\\c-d9"]);
    assert_finds("DB_PASS=p4&s;(w)#0rd!", &["p4&s;(w)#0rd!"]);
    assert_finds(
        "PASSWORD=\"plum orchard lantern\"",
        &["plum orchard lantern"],
    );
    assert_finds("password: plum-orchard-lantern", &["plum-orchard-lantern"]);
    assert_finds("mysql://root:p%40ss%2Fw0rd@db", &["p@ss/w0rd"]);
    assert_finds("mysql://root:w0/rd@x9@db/a@b", &["w0/rd@x9"]);
    assert_finds(
        "Authorization: Basic YXBwOm1hbmdvNDUxN3RyZWU=",
        &["mango4517tree"],
    );
    assert_finds(&format!("api_key: {UUID}"), &[UUID]);
    assert_finds(&format!("token: {RANDOM}"), &[RANDOM]);
}

#[test]
fn a_private_key_is_known_by_one_of_its_lines() {
    let lines: Vec<_> = (0..5)
        .map(|n| format!("{n}{RANDOM}+/{}", &RANDOM[..21]))
        .collect();
    let armour = |edge| format!("-----{edge} OPENSSH PRIVATE KEY-----");
    let key = format!(
        "{}\n{}\nAAb=\n{}\n",
        armour("BEGIN"),
        lines.join("\n"),
        armour("END")
    );
    assert_finds(&key, &[&lines[3]]);
    assert_finds(&key.replace("OPENSSH PRIVATE", "PUBLIC"), &[]);
    let masked = format!("{}\n[masked]\n{}\n", armour("BEGIN"), armour("END"));
    assert_eq!(pinhold_secrets::mask(&key), masked);
}

#[test]
fn identifiers_placeholders_and_code_are_no_credentials() {
    for text in [
        &format!("request {UUID} at commit {COMMIT} used one token"),
        &format!("token: {UUID}\ntoken: {COMMIT}"),
        &format!(r#"{{"nextPageToken":"{RANDOM}","progressToken":"{RANDOM}","key":"{RANDOM}"}}"#),
        &format!("STRIPE_KEY=pk_live_{RANDOM}\nNEXT_PUBLIC_API_KEY={RANDOM}\npublic_key: {RANDOM}"),
        &format!("apikey: eyJhbGciOiJIUzI1NiJ9.eyJyb2xlIjoiYW5vbiJ9.{RANDOM}"),
        &format!("https://{}@o1.ingest.sentry.io/2", &COMMIT[..32]),
        "Put your API key in `.env`:\n\nAPI_KEY=your-api-key-here\nTOKEN=<token>\nSECRET=",
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx\nPASSWORD=changeme\nDB_PASSWORD=${DB_PASSWORD}",
        "PASSWORD= PORT=54321abc",
        "postgres://postgres:postgres@localhost:5432 http://localhost:8080/@scope/pkg1",
        "password = os.environ['DB_PASSWORD2']; token = self.next_token_v2()",
        "fn login(password: &Secret<Sha256>, api_key: Option<String>) { secret = sha256(x1) }",
        "password_file: /run/secrets/db1\nPWD=/home/user1/src\ntoken_type: Bearer2000",
        r#"{"password":"Must have at least 8 characters","secret":"db-credentials"}"#,
        "--- PASS: TestParse2Files (0.01s)\nrisk-assessment-for-the-2026-season sk-learn-pipeline-for-beginners",
        "arn:aws:secretsmanager:us-west-2:123456789012:secret:Main-a1b2c3",
        "let signing_key = P256SigningKey::new(bytes); private_key: PKCS7PrivateKeyTypes",
        r#"["DB_PASSWORD", "UserCreateDate", "password", "address1", "^(?P<secret>[a-z0-9]{8})"]"#,
        "export {\n  generateSecret,\n  importPKCS8,\n}; type Fill = 'new-password' | 'one-time-code';",
        "author: someone1234\nASIAN MARKETS",
    ] {
        assert_finds(text, &[]);
    }
}

#[test]
fn settings_are_read_with_their_names() {
    assert_eq!(
        find_named("Authorization", "Bearer mango4517tree")[0].range,
        7..20
    );
    assert_eq!(find_named("LOG_LEVEL", "mango4517tree"), []);
    assert_eq!(find_named("POSTGRES_PASSWORD", "postgres"), []);
    let args = [
        "--api-key",
        "mango4517tree",
        "--name",
        "mango4517tree",
        "--password=mango4517",
    ];
    let counts: Vec<_> = find_in_args(&args).iter().map(Vec::len).collect();
    assert_eq!(counts, [0, 1, 0, 0, 1]);
}

#[test]
fn nearly_every_random_value_is_recognised_even_under_a_doubtful_name() {
    const BASE62: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for (alphabet, length) in [(16, 32), (36, 32), (62, 24), (62, 48)] {
        let (mut named, mut doubtful) = (0, 0);
        for _ in 0..1000 {
            let pick = |_| char::from(BASE62.as_bytes()[random.next_u32() as usize % alphabet]);
            let value: String = (0..length).map(pick).collect();
            named += find(&format!("api_key: {value}")).len();
            doubtful += find(&format!("token: {value}")).len();
        }

        assert!(
            named >= 995 && doubtful >= 975,
            "base {alphabet}: {named} and {doubtful}"
        );
    }
}

#[test]
fn a_secrets_name_heads_its_column() {
    for table in [
        "id,password,city\r\n1,mango4517tree,Area51North\r\n\"2,5\",\"Wint3r-harbour\",x",
        "name\tapi_key\nArea51North\tmango4517tree\nb\t\nc\tWint3r-harbour",
        "Found:\n| User | API key |\n|---|---|\n| a | mango4517tree |\n| b | Wint3r-harbour |",
        " id | secret \n----+--------\n 1 | mango4517tree\n 2 | Wint3r-harbour\n(2 rows)\n3 | Area51North",
    ] {
        assert_finds(table, &["mango4517tree", "Wint3r-harbour"]);
    }
    assert_finds("connect(\n  user,password,\n  host1,password1,\n)", &[]);
}
