use std::time::Duration;

use pinhold_core::Class;
use pinhold_policy::{Call, Flow, Folders, Policy, PolicyError, Sources, Verdict};
use serde_json::{Value, json};

use crate::doc;

fn compile(text: &str, timeout: Duration) -> Result<Policy, PolicyError> {
    let modules = vec![("test.rego".into(), text.into())];
    Policy::new(
        &Sources {
            modules,
            data: Vec::new(),
        },
        timeout,
    )
}

fn policy(rules: &str) -> Policy {
    compile(
        &format!("package pinhold\n{rules}"),
        Duration::from_secs(60),
    )
    .unwrap()
}

fn with_call<T>(folders: &Folders, arguments: Value, ask: impl FnOnce(&Call<'_>) -> T) -> T {
    ask(&Call {
        agent: "ci",
        server: "db",
        tool: "query",
        class: Class::Privileged,
        zone: None,
        arguments: Some(doc(arguments).root()),
        flow: &Flow::default(),
        folders,
    })
}

fn decide(policy: &Policy, arguments: Value) -> Verdict {
    with_call(&Folders::default(), arguments, |call| policy.decide(call))
}

#[test]
fn denying_wins_over_asking_and_asking_over_waiving() {
    let policy = policy(
        r#"deny contains "d" if input.arguments.n > 2
           ask contains "a" if input.arguments.n > 1
           waive contains "w" if input.arguments.n > 0"#,
    );
    let expected = [
        Verdict::Deny("d".into()),
        Verdict::Ask("a".into()),
        Verdict::Waive("w".into()),
        Verdict::Allow,
    ];
    assert_eq!(
        [3, 2, 1, 0].map(|n| decide(&policy, json!({ "n": n }))),
        expected
    );
}

#[test]
fn a_policy_with_allow_denies_the_rest() {
    let policy = policy("allow if input.arguments.ok");
    assert_eq!(decide(&policy, json!({ "ok": true })), Verdict::Allow);
    assert_eq!(
        decide(&policy, json!({})),
        Verdict::Deny("no rule allows this call".into())
    );
}

#[test]
fn a_hidden_tool_is_neither_listed_nor_called() {
    let shows =
        |policy: &Policy| with_call(&Folders::default(), Value::Null, |call| policy.shows(call));
    let hiding = policy(r#"hide if input.agent == "ci""#);
    assert!(!shows(&hiding));
    assert!(matches!(decide(&hiding, json!({})), Verdict::Deny(_)));
    assert!(shows(&policy(r#"hide if input.agent == "other""#)));
    assert!(shows(&policy("deny := true")) && shows(&Policy::default()));
    assert!(!shows(&policy("hide if lower(input.flow)")));
}

#[test]
fn errors_and_odd_answers_fail_closed() {
    for rules in [
        "deny if lower(input.arguments.n)",
        "deny if crypto.sha256(input.tool)",
        "deny := 0",
        r#"allow := "false""#,
        r#"waive := "no""#,
        "waive contains false",
    ] {
        let verdict = decide(&policy(rules), json!({ "n": 1 }));
        assert!(
            matches!(verdict, Verdict::Failed(_)),
            "{rules}: {verdict:?}"
        );
    }
}

#[test]
fn an_endless_rule_is_stopped() {
    let rules = "package pinhold
        r := numbers.range(1, 2000)
        deny if { some a in r; some b in r; some c in r; a + b + c < 0 }";
    let verdict = decide(
        &compile(rules, Duration::from_millis(20)).unwrap(),
        json!({}),
    );
    assert!(
        matches!(&verdict, Verdict::Failed(why) if why.contains("policy.timeout")),
        "{verdict:?}"
    );
}

#[test]
fn a_policy_that_could_never_apply_does_not_load() {
    for text in [
        "package pinhol\ndeny := true",
        "package pinhold\ndenied := true",
    ] {
        assert!(
            matches!(compile(text, Duration::MAX), Err(PolicyError::NoRules)),
            "{text}"
        );
    }
    let error = compile("package pinhold\ndeny if {", Duration::MAX)
        .err()
        .unwrap();
    assert!(error.to_string().contains("test.rego:2"), "{error}");
}

#[test]
fn files_saved_on_windows_load_alike() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(
        dir.path().join("a.rego"),
        "\u{feff}package pinhold\r\n# no\r\ndeny := data.why\r\n",
    )
    .unwrap();
    std::fs::write(dir.path().join("data.json"), "\u{feff}{\"why\": \"é\"}\r\n").unwrap();
    let sources = Sources::read(&[dir.path().into()]).unwrap();
    let policy = Policy::new(&sources, Duration::from_secs(60)).unwrap();
    assert_eq!(decide(&policy, json!({})), Verdict::Deny("é".into()));
}

fn facts(folders: &Folders, arguments: Value, list: &str, field: &str) -> Value {
    let input = with_call(folders, arguments, |call| call.input());
    input[list]
        .as_array()
        .unwrap()
        .iter()
        .map(|fact| fact[field].clone())
        .collect()
}

#[test]
fn hosts_are_given_in_one_spelling() {
    for (text, host) in [
        ("HTTPS://Docs.Example.COM.:443/a", json!("docs.example.com")),
        (
            "https://docs.example.com@evil.example/",
            json!("evil.example"),
        ),
        ("https:evil.example", json!("evil.example")),
        ("example.com:8080/a", json!("example.com")),
        ("//Example.com/a", json!("example.com")),
        ("https://bücher.example", json!("xn--bcher-kva.example")),
        ("http://0x0a.1/", json!("10.0.0.1")),
        ("redis://167772161", json!("10.0.0.1")),
        ("http://[::ffff:10.1.2.3]/", json!("10.1.2.3")),
        ("fe80::1", json!("fe80::1")),
        (r"https://docs.example.com\@evil.example/", Value::Null),
        ("https://docs.exam\nple.com/", Value::Null),
        ("javascript:alert(1)", Value::Null),
        ("file:///etc/hosts", Value::Null),
    ] {
        let found = facts(&Folders::default(), json!({ "url": text }), "urls", "host");
        assert_eq!(found, json!([host]), "{text}");
    }
}

#[cfg(unix)]
#[test]
fn a_path_is_given_as_every_place_that_it_can_mean() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().canonicalize().unwrap();
    std::fs::create_dir_all(root.join("outside/deep")).unwrap();
    std::fs::create_dir(root.join("work")).unwrap();
    std::os::unix::fs::symlink("../outside/deep", root.join("work/link")).unwrap();
    let folders = Folders::new([root.join("work")]).with_user_home(root.clone());
    for (arguments, places) in [
        (json!({ "path": "a/../../b" }), vec!["b"]),
        (
            json!({ "anything": ["~/work/link/new"] }),
            vec!["outside/deep/new"],
        ),
        (json!({ "path": "link/../a" }), vec!["outside/a", "work/a"]),
        (
            json!({ "file": "a", "cwd": "~/outside" }),
            vec!["outside", "outside/a", "work/a"],
        ),
        (
            json!({ "content": "/* a comment */", "type": "text/plain" }),
            vec![],
        ),
    ] {
        let places: Vec<_> = places.iter().map(|place| root.join(place)).collect();
        assert_eq!(
            facts(&folders, arguments.clone(), "paths", "path"),
            json!(places),
            "{arguments}"
        );
    }
}
