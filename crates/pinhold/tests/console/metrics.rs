//! `/metrics`: its figures, its bounds and who may read it.

use pinhold_testkit::http::{Request, get};
use pinhold_testkit::{Era, Gateway, Project, json, wait_until};

use crate::browser::Browser;
use crate::{crm, delete_user, get_user};

#[track_caller]
fn wait_for_line(gateway: &Gateway, line: &str) {
    wait_until(line, || {
        let scrape = get(&gateway.admin_url("/metrics")).body;
        scrape.lines().any(|found| found == line)
    });
}

#[test]
fn figures_follow_calls_and_a_drift_from_alert_to_resolution() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    assert!(client.call("get_user", json!({})).succeeded());
    let _held = client.start_call("delete_user", json!({}));
    wait_for_line(&gateway, "pinhold_pending_approvals 1");
    crm.set_tools([get_user("Changed."), delete_user()])
        .announce("tools");
    gateway.wait_for_event("descriptor_drift");
    assert_eq!(client.call("get_user", json!({})).reason(), "tool_poisoned");
    for line in [
        r#"pinhold_calls_total{server="crm",outcome="answered"} 1"#,
        r#"pinhold_call_duration_seconds_count{server="crm"} 1"#,
        r#"pinhold_refusals_total{server="crm",reason="tool_poisoned"} 1"#,
        r#"pinhold_tools{server="crm",state="drifted"} 1"#,
        r#"pinhold_verified_tools_ratio{server="crm"} 0.5"#,
        r#"pinhold_drift_alert_seconds_count{server="crm"} 1"#,
    ] {
        wait_for_line(&gateway, line);
    }

    Browser::log_in(&project, "viewer").wait_for("/evidence?decision=quarantined", "/records/0");
    project
        .run(&["pin", "--yes", "--accept", "crm:get_user"])
        .exits(0);
    wait_for_line(
        &gateway,
        r#"pinhold_drift_resolution_seconds_count{server="crm"} 1"#,
    );
    wait_for_line(&gateway, r#"pinhold_tools{server="crm",state="drifted"} 0"#);
}

#[test]
fn callers_cannot_make_new_series() {
    let crm = crm();
    let project = Project::pinned([("crm", &crm)]);
    let gateway = project.serve();
    let client = gateway.client("crm", Era::Legacy);
    for number in 0..20 {
        assert!(
            !client
                .call(&format!("made_up_{number}"), json!({}))
                .succeeded()
        );
    }
    wait_for_line(
        &gateway,
        r#"pinhold_calls_total{server="crm",outcome="refused"} 20"#,
    );
    assert!(!get(&gateway.admin_url("/metrics")).body.contains("made_up"));
}

#[test]
fn only_this_machine_or_a_token_reads_them() {
    let project = Project::pinned([("crm", &crm())]);
    let status = |gateway: &Gateway, name, value| {
        let request = Request::new("GET", &gateway.admin_url("/metrics"));
        request.with_header(name, value).send().status
    };
    let open = project.serve();
    assert_eq!(status(&open, "Accept", "*/*"), 200);
    assert_eq!(status(&open, "X-Forwarded-For", "192.0.2.1"), 401);
    assert_eq!(status(&open, "Host", "rebound.test"), 403);

    // By default nginx rewrites `Host` to the address that it passes to, and adds no header.
    project.configure("[approvals]\npublic_url = \"https://pinhold.test\"");
    assert_eq!(status(&project.serve(), "Accept", "*/*"), 401);

    project.set_env("SCRAPE", "s3cret");
    project.configure("[console]\nmetrics_token = \"${SCRAPE}\"");
    let guarded = project.serve();
    assert_eq!(status(&guarded, "Accept", "*/*"), 401);
    assert_eq!(status(&guarded, "Authorization", "Bearer s3cre"), 401);
    assert_eq!(status(&guarded, "Authorization", "Bearer s3cret"), 200);
}
