//! Masked text keeps its meaning for a reader and loses its credentials.

use pinhold_secrets::{mask, mask_args, mask_json, mask_named};

#[test]
fn text_loses_only_its_credentials() {
    assert_eq!(
        mask("é DB_PASSWORD=mango4517tree at https://app:abc@db/x"),
        "é DB_PASSWORD=[masked] at https://app:[masked]@db/x"
    );
}

#[test]
fn even_a_weak_secret_is_masked_under_its_name() {
    assert_eq!(mask_named("DB_PASSWORD", "abc"), "[masked]");
    assert_eq!(mask_named("Authorization", "Bearer abc"), "Bearer [masked]");
    assert_eq!(
        mask_args(&[
            "-y",
            "--token",
            "abc",
            "--api-key=abc",
            "-e",
            "API_TOKEN=abc",
            "X-Api-Key: a"
        ]),
        [
            "-y",
            "--token",
            "[masked]",
            "--api-key=[masked]",
            "-e",
            "API_TOKEN=[masked]",
            "X-Api-Key: [masked]"
        ]
    );
}

#[test]
fn references_and_other_settings_stay() {
    for (name, value) in [
        ("Authorization", "Bearer ${CRM_TOKEN}"),
        ("DATABASE_URL", "postgres://app:${PASSWORD}@db/main"),
        ("PRIVATE_KEY", "/etc/keys/app.pem"),
        ("LOG_LEVEL", "warn"),
    ] {
        assert_eq!(mask_named(name, value), value);
    }
    let args = [
        "--no-auth",
        "server.js",
        "--token-file",
        "t1.txt",
        "--secret",
        "--port",
        "80",
    ];
    assert_eq!(mask_args(&args), args);
}

#[test]
fn json_stays_json_with_its_numbers_and_order() {
    assert_eq!(
        mask_json(r#"{"z":1.50, "p\u0061ssword":"a\"b", "env":[{"name":"API_KEY","value":"k"}]}"#),
        r#"{"z":1.50,"password":"[masked]","env":[{"name":"API_KEY","value":"[masked]"}]}"#
    );
    assert_eq!(
        mask_json(r#"{"a://u:one@h":1,"a://u:two@h":2}"#),
        r#"{"a://u:[masked]@h":1,"a://u:[masked]@h 1":2}"#
    );
}

#[test]
fn masking_twice_changes_nothing_more() {
    let once = mask("password: mango4517tree, https://app:mango4517tree@db");
    assert_eq!(mask(&once), once);
}
