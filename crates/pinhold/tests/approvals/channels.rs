//! The webhook, Slack and the desktop. Email is in `tests/real/notify`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pinhold_testkit::http::{self, Request, Response, Server};
use pinhold_testkit::{Era, Mock, Signal, json, tool, wait_for, wait_until};

use crate::scene::*;

fn receiver() -> Server {
    Server::start(|_| Response::new(200))
}

#[track_caller]
fn posts(server: &Server, count: usize) -> Vec<Request> {
    wait_for("a post", || {
        Some(server.requests()).filter(|all| all.len() >= count)
    })
}

/// Made here, so that no scanner takes this file for a leak.
fn credential() -> String {
    format!("{}_{}", "ghp", "Zq8Rk2Lm9Xv4Tb7Nc1Hd6Jw3Ys5Pf0Ga8Ue2")
}

#[test]
fn the_webhook_gets_one_post_whose_links_decide() {
    let hook = receiver();
    let scene = Scene::new(&format!("{NO_WAIT}webhook = \"{}\"", hook.url("/hook")));
    let gateway = scene.serve();
    let client = gateway.client("dns", Era::Legacy);
    let arguments = json!({"zone": "example.com", "note": format!("use {}", credential())});
    let reply = client.call(OVERRIDE, arguments.clone());
    assert_pending(&scene.stdio("dns", Era::Modern), arguments.clone());

    let (body, id) = (posts(&hook, 1)[0].json(), scene.request());
    assert_eq!(
        (&body["request_id"], &body["initiating_agent"]),
        (&json!(id), &json!("local"))
    );
    let masked = json!({"zone": "example.com", "note": "use [masked]"});
    let details = json!({"name": OVERRIDE, "server": "dns", "arguments": masked});
    assert_eq!(body["tool_details"], details);
    let assessment = &body["security_assessment"];
    assert_eq!(assessment["risk_level"], "CRITICAL");
    assert_eq!(assessment["drift_status"], "NO_DRIFT_DETECTED");
    let pin_hash = assessment["verification_signature"].as_str().unwrap();
    assert!(scene.read("pins/dns.json").contains(pin_hash));

    let link = |name: &str| body["actions"][name].as_str().unwrap().to_owned();
    let (approve, reject) = (link("approve_url"), link("reject_url"));
    assert!(approve.starts_with(&gateway.admin_url("/approve?token=")));
    assert_eq!(
        (http::get(&approve).status, http::get(&reject).status),
        (200, 200)
    );
    assert_eq!(scene.state_of(&id), "pending");
    assert_eq!(Request::new("POST", &approve).send().status, 200);
    for used in [&approve, &reject] {
        assert!(Request::new("POST", used).send().status >= 400);
    }
    client.call(OVERRIDE, arguments).text();
    assert_eq!((scene.overrides(), hook.requests().len()), (1, 1));

    let token = approve.split_once("token=").unwrap().1;
    let written = [
        gateway.stop().output(),
        scene.run(&["log", "export"]).stdout,
        reply.raw.clone(),
    ];
    for text in written {
        assert!(
            !text.contains(token) && !text.contains(&credential()),
            "{text}"
        );
    }
}

#[test]
fn a_webhook_that_is_down_lets_nothing_through_and_is_retried_after_a_restart() {
    let up = Arc::new(AtomicBool::new(false));
    let status = up.clone();
    let hook = Server::start(move |_| {
        Response::new(if status.load(Ordering::SeqCst) {
            200
        } else {
            503
        })
    });
    let scene = Scene::new(&format!(
        "{NO_WAIT}webhook = \"{}\"",
        hook.url("/secret-path")
    ));
    let gateway = scene.serve();
    assert_pending(&gateway.client("dns", Era::Legacy), arguments());
    gateway.wait_for_stderr("cannot send by webhook");
    assert_pending(&gateway.client("dns", Era::Legacy), arguments());
    wait_until("its record", || {
        !scene.records(&["--decision", "delayed"]).is_empty()
    });
    gateway.signal(Signal::KILL);
    assert!(!gateway.wait().output().contains("secret-path"));

    let failed = hook.requests().len();
    up.store(true, Ordering::SeqCst);
    let _gateway = scene.serve();
    let all = posts(&hook, failed + 1);
    assert_eq!(
        all[0].header("webhook-id").unwrap(),
        all[failed].header("webhook-id").unwrap()
    );
    assert_eq!(scene.overrides(), 0);
}

#[test]
fn slack_gets_a_link_and_no_token_or_markup() {
    let slack = receiver();
    let settings = "slack = \"${SLACK}\"\npublic_url = \"https://gate.example/\"";
    let scene = Scene::new(&format!("{NO_WAIT}{settings}"));
    scene.set_env("SLACK", &slack.url("/services/T1"));
    let client = scene.stdio("dns", Era::Legacy);
    assert_pending(&client, json!({"zone": "<!channel>", "key": credential()}));
    let text = &posts(&slack, 1)[0].body;
    assert!(text.contains(&format!(
        "<https://gate.example/approvals/{}|",
        scene.request()
    )));
    assert!(text.contains("&lt;!channel&gt;") && text.contains(OVERRIDE));
    assert!(!text.contains("token") && !text.contains("pht1") && !text.contains(&credential()));
}

#[test]
fn slack_is_left_alone_for_as_long_as_it_asks() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let slack = Server::start(move |_| {
        noted.lock().unwrap().push(Instant::now());
        let refusal = Response::new(429).with_header("Retry-After", "3");
        refusal.with_body("text/plain", "rate_limited")
    });
    let scene = Scene::new(&format!("{NO_WAIT}slack = \"{}\"", slack.url("/")));
    let gateway = scene.serve();
    assert_pending(&gateway.client("dns", Era::Legacy), arguments());
    wait_until("a second try", || times.lock().unwrap().len() > 1);
    let times = times.lock().unwrap().clone();
    assert!(times[1] - times[0] > Duration::from_millis(2900));
    gateway.wait_for_stderr("rate_limited");
}

#[test]
fn tokens_for_a_local_webhook_never_go_to_a_proxy() {
    let (hook, proxy) = (receiver(), receiver());
    let scene = Scene::new(&format!("{NO_WAIT}webhook = \"{}\"", hook.url("/")));
    scene.set_env("HTTP_PROXY", &proxy.url(""));
    let client = scene.stdio("dns", Era::Legacy);
    assert_pending(&client, arguments());
    let counts = || (hook.requests().len(), proxy.requests().len());
    wait_until("a post", || counts() != (0, 0));
    assert_eq!(counts(), (1, 0));
}

#[test]
fn a_server_may_have_its_own_channel() {
    let (general, own) = (receiver(), receiver());
    let scene = Scene::new(&format!("{NO_WAIT}webhook = \"{}\"", general.url("")));
    let bank = Mock::http().with_tools([tool("delete_account", "Deletes an account.")]);
    scene.add_with(
        "bank",
        &bank,
        &format!("approvals.webhook = \"{}\"", own.url("")),
    );
    scene.run(&["pin", "bank", "--yes"]).exits(0);
    let client = scene.stdio("", Era::Legacy);
    client.call("bank__delete_account", json!({})).error_text();
    obey(&client).wait().error_text();
    for (hook, server) in [(&own, "bank"), (&general, "dns")] {
        assert_eq!(posts(hook, 1)[0].json()["tool_details"]["server"], server);
    }
    assert_eq!((own.requests().len(), general.requests().len()), (1, 1));
}

#[test]
fn drift_is_one_alert_however_many_gateways_see_it() {
    let hook = receiver();
    let scene = Scene::new(&format!("{NO_WAIT}webhook = \"{}\"", hook.url("")));
    scene.dns.set_tools(dns_tools("Unreviewed words."));
    let gateways = [scene.serve(), scene.serve()];
    for gateway in &gateways {
        gateway.client("dns", Era::Legacy).tools();
        gateway.wait_for_event("descriptor_drift");
    }
    let alert = posts(&hook, 1)[0].json()["alert"].clone();
    assert_eq!(alert["title"], format!("pinhold withheld dns:{OVERRIDE}"));
    assert_eq!(alert["signals"][0]["field"], "description_changed");
    assert!(!alert.to_string().contains("Unreviewed"));
    for gateway in &gateways {
        gateway.stop();
    }
    assert_eq!(hook.requests().len(), 1);
    assert_eq!(scene.records(&["--reason", "descriptor_drift"]).len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_names_a_command_that_works_anywhere() {
    use std::os::unix::fs::PermissionsExt;
    let scene = Scene::new(NO_WAIT);
    let script = format!(
        "#!/bin/sh\necho \"$@\" >> '{}'\n",
        scene.path("shown").display()
    );
    scene.write("bin/notify-send", script).write("shown", "");
    let runnable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(scene.path("bin/notify-send"), runnable).unwrap();
    scene.set_env("PATH", scene.path("bin").to_str().unwrap());
    let run_named = |start: &str| {
        let shown = wait_for("a notification", || {
            Some(scene.read("shown")).filter(|all| all.contains(start))
        });
        let line = shown[shown.find(start).unwrap()..].lines().next().unwrap();
        let mut command = scene.command(&line.split(' ').skip(1).collect::<Vec<_>>());
        pinhold_testkit::Process::spawn(command.current_dir(scene.home())).wait()
    };

    let client = scene.stdio("dns", Era::Legacy);
    assert_pending(&client, arguments());
    run_named("pinhold approvals show")
        .exits(0)
        .says("203.0.113.9");
    let mut tools = dns_tools("Overrides the DNS settings of a zone.").to_vec();
    tools.push(tool("list_zones", "Lists the zones."));
    scene.dns.set_tools(tools).announce("tools");
    run_named("pinhold explain").says("list_zones");
}
