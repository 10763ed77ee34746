//! Files as people write them, good and bad.

use std::path::Path;
use std::sync::Arc;

use pinhold_config::{Config, Resolved, Time};
use pinhold_core::Mode;

const SAMPLE: &str = r#"mode = "warn"

[watch]
interval = "10s"

[servers."my files.v2"]
command = "./bin/serve"
args = ["--root", "/srv/café docs", "${SAMPLE_ROOT:-.}"]
env = { LOG_LEVEL = "warn" }
mode = "enforce"

[servers.crm]
url = "https://crm.example.com/mcp"
headers = { Authorization = "Bearer ${SAMPLE_TOKEN}" }
"#;

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("pinhold.toml")).unwrap()
}

#[test]
fn an_empty_file_has_the_safe_defaults() {
    let config = parse("");
    assert_eq!(config.mode, Mode::Enforce);
    assert!(config.enforce.calls && !config.enforce.allow_added_tools);
    assert_eq!(config.watch.interval, Time::seconds(30));
    assert_eq!(config.limits.message.get(), 32 << 20);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("pinhold.toml");
    let crlf = SAMPLE.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let trailing = SAMPLE
        .replace("\"]\nenv", "\",]\nenv")
        .replace(" }", ", } # why");
    for bytes in [crlf.into_bytes(), marked.into(), utf16, trailing.into()] {
        std::fs::write(&path, bytes).unwrap();
        assert_eq!(
            Config::load(&path).unwrap(),
            Config::parse(SAMPLE, &path).unwrap()
        );
    }
}

#[test]
fn a_command_runs_from_the_files_folder_in_a_minimal_environment() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config::parse(SAMPLE, &dir.path().join("pinhold.toml")).unwrap();
    let Ok(Resolved::Command(launch)) = config.resolve("my files.v2") else {
        panic!("not a command");
    };
    assert_eq!(launch.program, config.dir().join("bin/serve"));
    assert_eq!(launch.cwd, config.dir());
    assert_eq!(launch.args, ["--root", "/srv/café docs", "."]);
    assert_eq!(launch.env["PYTHONHASHSEED"], "0");
    assert_eq!(launch.env["LOG_LEVEL"], "warn");
    assert!(std::env::var_os("CARGO").is_some() && !launch.env.contains_key("CARGO"));
}

#[test]
fn a_missing_variable_stops_its_server_and_is_named() {
    let error = parse(SAMPLE).resolve("crm").err().unwrap().to_string();
    assert!(error.starts_with("servers.crm.headers.Authorization needs the variable SAMPLE_TOKEN"));
}

#[test]
fn a_variable_cannot_add_a_header() {
    let with = |token: &'static str| {
        let config = parse(SAMPLE).with_lender(Arc::new(move |_, _, _| Some(token.into())));
        config.resolve("crm")
    };
    let Ok(Resolved::Url(remote)) = with("s3cret\n") else {
        panic!("not a URL");
    };
    assert_eq!(remote.headers[0].1, "Bearer s3cret");
    let error = with("s3cret\r\nHost: other").err().unwrap().to_string();
    assert!(error.contains("control character") && !error.contains("s3cret"));
}

#[test]
fn every_spelling_of_a_path_has_one_id() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("sub")).unwrap();
    let id = |path: &str| Config::parse("", &dir.path().join(path)).unwrap().id();
    assert_eq!(id("pinhold.toml"), id("sub/../pinhold.toml"));
    assert_ne!(id("pinhold.toml"), id("sub/pinhold.toml"));
}

#[test]
fn errors_give_line_cause_and_next_step_but_no_value() {
    let server = |rest: &str| format!("[servers.a]\ncommand = \"x\"\n{rest}");
    let cases = [
        (
            "[watch]\nintervall = \"1s\"".to_owned(),
            2,
            "`watch.intervall` is not a setting",
            "`interval`?",
        ),
        (
            "[enforce]\nallowAddedTools = true".into(),
            2,
            "is not a setting",
            "`allow_added_tools`?",
        ),
        (
            "[enforce]\nmode = \"warn\"".into(),
            2,
            "`enforce.mode`",
            "above the first",
        ),
        ("hold = \"1s\"".into(), 1, "`hold`", "under [approvals]"),
        ("[mcpServers.a]".into(), 1, "`mcpServers`", "`servers`?"),
        ("mode = \"enforced\"".into(), 1, "`mode`", "enforce"),
        (
            "[watch]\ninterval = 30".into(),
            2,
            "`watch.interval` is not a length of time",
            "\"30s\"",
        ),
        (
            "[watch]\n\ninterval = \"0s\"".into(),
            3,
            "`watch.interval` is 0",
            "raise it",
        ),
        (
            "[limits]\ntools = -1".into(),
            2,
            "`limits.tools`",
            "a whole number",
        ),
        (
            server("args = \"--token SECRET\""),
            3,
            "`servers.a.args` has the wrong kind",
            "a list",
        ),
        (
            server("args = [\n\"SECRET\",\n8080]"),
            5,
            "`servers.a.args`",
            "text in quotes",
        ),
        (
            server("args = [\"${env:SECRET}\"]"),
            3,
            "starts no variable",
            "`${NAME}`",
        ),
        (
            server("args = [\"SECRET]"),
            3,
            "not valid TOML",
            "in quotes",
        ),
        (
            server("cwd = \"C:\\Users\\SECRET\""),
            3,
            "not valid TOML",
            "single quotes",
        ),
        (
            server("cwd = “SECRET”"),
            3,
            "not valid TOML",
            "curly quotes",
        ),
        (server("command = \"SECRET\""), 3, "duplicate", "keep one"),
        (
            server("url = \"http://a/SECRET\""),
            1,
            "both `command` and `url`",
            "keep one",
        ),
        (
            server("headers = { A = \"SECRET\" }"),
            3,
            "for servers with a `url`",
            "remove it",
        ),
        (
            server("zone = \"privat\""),
            3,
            "`servers.a.zone` has an unknown value",
            "\"private\"?",
        ),
        (
            server("[servers.A]\ncommand = \"x\""),
            1,
            "shares its pin file",
            "rename",
        ),
        (
            "[servers.a]\nurl = \"a.com/SECRET\"".into(),
            2,
            "not an http",
            "https://",
        ),
        (
            "\n[servers.a]".into(),
            2,
            "how to reach it",
            "add `command`",
        ),
        (
            "[servers.my.files]\ncommand = \"x\"".into(),
            1,
            "not a setting",
            "[servers.\"my.files\"]",
        ),
        (
            "[servers.\"../a\"]\ncommand = \"x\"".into(),
            1,
            "not a usable name",
            "letters",
        ),
        (
            "\"\\u001b[2J\" = 1".into(),
            1,
            "not a setting",
            "use one of",
        ),
        (
            "[approvals.email]\nfrom = \"a\"".into(),
            1,
            "`approvals.email` lacks `smtp`",
            "add it",
        ),
    ];
    let mut wrong = Vec::new();
    for (text, line, cause, next) in cases {
        let error = Config::parse(&text, Path::new("f.toml"))
            .unwrap_err()
            .to_string();
        let (first, second) = error.split_once("\n  next: ").unwrap();
        let right = first.starts_with(&format!("f.toml:{line}:"))
            && first.contains(cause)
            && second.contains(next)
            && !error.contains("SECRET")
            && !error.contains('\u{1b}');
        if !right {
            wrong.push(format!("{text}\n=> {error}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
