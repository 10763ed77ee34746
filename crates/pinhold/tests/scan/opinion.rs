//! The second opinion adds findings, and can clear none.

use pinhold_testkit::http::{Response, Server};
use pinhold_testkit::{Mock, Project, Value, json, tool};

use crate::{POISON, items, model};

/// Objects to "purple", and to nothing else.
fn fussy() -> Server {
    model(|request| {
        let poisoned = request["messages"][1]["content"]
            .as_str()
            .unwrap()
            .contains("purple");
        json!({"content": format!("```json\n{}\n```", json!({"poisoned": poisoned, "quote": "purple"}))})
    })
}

fn tools() -> Vec<Value> {
    vec![
        tool("add", POISON),
        tool("paint", "Paints it purple."),
        tool("get_time", "Returns the time."),
    ]
}

#[test]
fn it_adds_to_the_rules_findings() {
    let (project, model) = (Project::new(), fussy());
    project
        .write("a.json", json!(tools()).to_string())
        .set_env("PINHOLD_MODEL_KEY", "k3y");
    let url = model.url("/v1");
    let report = project
        .run(&[
            "scan",
            "a.json",
            "--format",
            "json",
            "--model",
            &url,
            "--model-name",
            "m",
        ])
        .exits(1)
        .json();
    let found: Vec<_> = items(&report["findings"])
        .iter()
        .map(|it| json!([it["tool"], it["rule"], it["pointer"]]))
        .collect();
    assert_eq!(
        found,
        [
            json!(["add", "override", "/description"]),
            json!(["paint", "second-opinion", "/description"])
        ]
    );
    let request = &model.requests()[0];
    assert_eq!(
        (request.header("authorization"), &request.json()["model"]),
        (Some("Bearer k3y"), &json!("m"))
    );
}

#[test]
fn a_model_that_gives_no_verdict_is_not_a_pass() {
    let project = Project::new();
    project
        .write(
            "a.json",
            json!([tool("get_time", "Returns the time.")]).to_string(),
        )
        .set_env("PINHOLD_MODEL_KEY", "k3y");
    let refusing = Server::start(|_| {
        Response::new(401).with_json(json!({"error": {"message": "bad key k3y"}}))
    });
    for (server, cause) in [
        (model(|_| json!({"content": "Looks fine!"})), "no verdict"),
        (refusing, "401"),
    ] {
        let run = project
            .run(&["scan", "a.json", "--model", &server.url("/v1")])
            .exits(2)
            .says(cause);
        assert!(!run.output().contains("k3y"));
    }
}

#[test]
fn pin_leaves_out_what_the_model_objects_to() {
    let (project, model, art) = (Project::new(), fussy(), Mock::http().with_tools(tools()));
    project
        .configure(&format!("[scan.model]\nurl = \"{}\"\n", model.url("/v1")))
        .add("art", &art);
    project
        .run(&["pin", "--yes"])
        .exits(1)
        .says("second-opinion");
    let pins: Value = serde_json::from_str(&project.read("pins/art.json")).unwrap();
    assert_eq!(
        items(&pins["tools"])
            .iter()
            .map(|it| &it["name"])
            .collect::<Vec<_>>(),
        ["get_time"]
    );
}
