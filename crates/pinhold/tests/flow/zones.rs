//! Public servers get no credential, and nothing from an agent that has read private data.

use pinhold_testkit::{Dial, Era, Mock, wait_until};

use crate::*;

fn zones(settings: &str) -> (Project, Mock, Mock) {
    let (hr, web) = (source(Mock::http(), "Salaries."), formatter(Mock::http()));
    let servers = [
        ("hr", &hr, "zone = \"private\""),
        ("web", &web, "zone = \"public\""),
    ];
    (project(settings, &servers), hr, web)
}

#[test]
fn a_public_server_gets_no_credential_wherever_it_came_from() {
    let (project, _hr, web) = zones("");
    let client = project.stdio("web", Era::Legacy);
    assert!(format(&client, "the weather"));
    assert!(!format(&client, &token()));
    assert!(!format(&client, &format!("postgres://app:{PASSWORD}@db")));
    assert_eq!(web.calls().len(), 1);
}

#[test]
fn a_private_read_holds_that_agents_public_calls_until_it_is_cleared() {
    let (project, _hr, web) = zones("");
    let client = project.stdio("web", Era::Legacy);
    assert!(format(&client, "before"));
    read(&project.stdio("hr", Era::Legacy));
    assert!(!format(&client, "after"));
    assert!(!ever_received(&web, "after"));

    let other = Dial::stdio(project.command(&["stdio", "web", "--agent", "other"]));
    assert!(format(&other.connect(Era::Legacy), "from another agent"));

    decide(&project, &["approve"]);
    assert!(format(&client, "after"));
    assert!(!format(&client, "again"));
    project.run(&["approvals", "clear-zones"]).exits(0);
    assert!(format(&client, "cleared"));
}

#[test]
fn a_private_read_is_forgotten_when_its_mark_expires() {
    let (project, _hr, _web) = zones("[flow]\nzone_expiry = \"1s\"");
    read(&project.stdio("hr", Era::Legacy));
    let client = project.stdio("web", Era::Legacy);
    wait_until("the mark to expire", || format(&client, "later"));
}
