//! A running gateway tightens by itself and never loosens.

use std::path::Path;

use pinhold_config::Config;
use pinhold_core::Mode;

const SERVER: &str = "servers.a.command = 'x'\n";

fn parse(text: &str) -> Config {
    Config::parse(text, Path::new("pinhold.toml")).unwrap()
}

#[test]
fn stricter_is_taken_and_weaker_is_held_back() {
    for (key, strict, weak) in [
        ("mode", "'enforce'", "'warn'"),
        ("mode", "'warn'", "'observe'"),
        ("enforce.allow_added_tools", "false", "true"),
        ("enforce.allow_removed_tools", "false", "true"),
        ("enforce.calls", "true", "false"),
        ("shadowing.max_edit_distance", "3", "2"),
        ("watch.interval", "'1s'", "'1h'"),
        ("watch.max_age", "'1m'", "'1h'"),
        ("approvals.timeout", "'1m'", "'1h'"),
        ("approvals.elicitation", "false", "true"),
        ("limits.message", "'1MiB'", "'1GiB'"),
        ("serve.allowed_origins", "[]", "['https://a.example']"),
        ("scan.results", "'refuse'", "'warn'"),
        ("trust.threshold", "2", "1"),
        ("servers.a.mode", "'enforce'", "'observe'"),
        ("servers.a.sampling", "false", "true"),
        ("servers.a.tools", "['get_user']", "['get_user', 'get_*']"),
        ("servers.a.allow_methods", "[]", "['x/y']"),
    ] {
        let [strict, weak] = [strict, weak].map(|value| parse(&format!("{SERVER}{key} = {value}")));
        let tightened = weak.tighten(&strict);
        assert_eq!(
            (tightened.config, tightened.held_back),
            (strict.clone(), vec![]),
            "{key}"
        );
        let loosened = strict.tighten(&weak);
        assert_eq!(
            (loosened.config, loosened.held_back),
            (strict, vec![key.to_owned()])
        );
    }
}

#[test]
fn whatever_redirects_trust_is_held_back() {
    let running = parse(SERVER);
    for (key, value) in [
        ("trust.dir", "'elsewhere'"),
        ("approvals.webhook", "'https://a.example'"),
        ("servers.a.approvals.webhook", "'https://a.example'"),
        ("policy.files", "['waive.rego']"),
    ] {
        let reload = running.tighten(&parse(&format!("{SERVER}{key} = {value}")));
        assert_eq!(
            (&reload.config, reload.held_back),
            (&running, vec![key.to_owned()])
        );
    }
}

#[test]
fn servers_come_and_go() {
    let new = parse("[servers.b]\nurl = 'https://b.example'\nca = 'b.pem'\ntimeout = '1h'");
    let reload = parse(SERVER).tighten(&new);
    assert_eq!((reload.config, reload.held_back), (new, vec![]));
}

#[test]
fn a_new_server_cannot_bring_a_weaker_mode() {
    let reload = parse("").tighten(&parse(&format!("{SERVER}servers.a.mode = 'observe'")));
    assert_eq!(
        reload.config.mode_of(&reload.config.servers["a"]),
        Mode::Enforce
    );
    assert_eq!(reload.held_back, ["servers.a.mode"]);
}

#[test]
fn dropping_a_servers_own_mode_does_not_loosen_it() {
    let running = parse(&format!(
        "mode = 'observe'\n{SERVER}servers.a.mode = 'enforce'"
    ));
    let reload = running.tighten(&parse(&format!("mode = 'observe'\n{SERVER}")));
    assert_eq!(reload.config, running);
}

#[test]
fn removing_and_adding_a_server_does_not_loosen_it() {
    let running = parse(&format!(
        "{SERVER}servers.a.zone = 'public'\nservers.a.tools = ['t']"
    ));
    let without = running.tighten(&parse("")).config;
    assert!(without.servers.is_empty());
    let reload = without.tighten(&parse(SERVER));
    assert_eq!(reload.config, running);
    assert_eq!(reload.held_back, ["servers.a.zone", "servers.a.tools"]);
}
