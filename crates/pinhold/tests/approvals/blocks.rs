//! The stop switch.

use pinhold_testkit::{Dial, Era, json, wait_until};

use crate::scene::*;

#[test]
fn a_block_reaches_running_gateways_and_is_lifted() {
    let scene = Scene::new(NO_WAIT);
    let gateway = scene.serve();
    let clients = [
        gateway.client("dns", Era::Modern),
        scene.stdio("dns", Era::Legacy),
    ];
    let bystander = gateway.client("invoices", Era::Legacy);
    let works = |client: &pinhold_testkit::Client| client.call(LOOK_UP, json!({})).succeeded();
    for target in [&["dns"][..], &["dns:get_record"], &["--agent", "local"]] {
        assert!(clients.iter().all(works));
        scene.run(&[&["block"], target].concat()).exits(0);
        wait_until("the block", || !clients.iter().any(works));
        scene.dns.clear();
        assert!(!clients.iter().any(works));
        assert!(!works(&scene.stdio("dns", Era::Legacy)));
        assert_eq!(scene.dns.calls().len(), 0);
        let elsewhere = bystander.call("fetch_invoice_template", json!({}));
        assert_eq!(elsewhere.succeeded(), target.len() == 1);

        scene.run(&["block"]).says(target.last().unwrap());
        scene.run(&[&["unblock"], target].concat()).exits(0);
        wait_until("the block to lift", || clients.iter().all(works));
    }
    assert_eq!(
        scene
            .records(&["--kind", "control", "--decision", "blocked"])
            .len(),
        3
    );
}

#[test]
fn a_block_on_one_agent_spares_another() {
    let scene = Scene::new(NO_WAIT);
    scene
        .run(&["block", "--agent", "bot"])
        .exits(0)
        .says("knows no agent");
    for (agent, works) in [("bot", false), ("local", true)] {
        let client = Dial::stdio(scene.command(&["stdio", "dns", "--agent", agent]));
        assert_eq!(
            client
                .connect(Era::Legacy)
                .call(LOOK_UP, json!({}))
                .succeeded(),
            works
        );
    }
    assert_eq!(scene.dns.calls().len(), 1);
}

#[test]
fn a_block_ends_a_waiting_call() {
    let scene = Scene::new(LONG_WAIT);
    let client = scene.stdio("dns", Era::Legacy);
    let call = client.start_call(OVERRIDE, arguments());
    let id = scene.request();
    scene
        .run(&["block", "dns", "--reason", "incident 7"])
        .exits(0);
    assert!(call.wait().error_text().contains("blocked"));
    scene.run(&["approvals", "approve", &id]).exits(2);
    assert_eq!(scene.overrides(), 0);
}

#[test]
fn a_mistyped_block_is_an_error() {
    let scene = Scene::new("");
    scene
        .run(&["block", "dsn"])
        .exits(2)
        .says("no server `dsn`");
    scene
        .run(&["block", "dns:get_recrod"])
        .exits(2)
        .says("nothing was blocked");
    scene
        .run(&["unblock", "dns"])
        .exits(2)
        .says("no block on server dns");
    scene.run(&["block"]).exits(0).says("Nothing is blocked");
}

#[test]
fn the_switch_works_while_the_configuration_is_broken() {
    let scene = Scene::new("");
    let client = scene.stdio("dns", Era::Legacy);
    client.call(LOOK_UP, json!({})).text();
    scene.append("[half a line");
    scene.run(&["block", "dns"]).exits(0);
    wait_until("the block", || !client.call(LOOK_UP, json!({})).succeeded());
}
